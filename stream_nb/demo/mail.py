"""An endless, repeatable stream of made-up ham and spam.

Both sides write in the same style and borrow each other's words, and new senders keep appearing,
so a filter starts out wrong and has to learn. All addresses are in reserved domains.
"""

import quopri
import re
from collections.abc import Iterator
from email.utils import formatdate
from itertools import count
from random import Random

from stream_nb.demo import phrases

_SPAM_SHARE = 0.4
_BORROWED = 0.08
_NEW_SENDER = 0.25
_MOST_SENDERS = 400
_FIRST_DATE = 1_750_000_000
_SLOT = re.compile(r"\{(\w+)\}")
_WORDS = {name: words.split() for name, words in phrases.WORDS.items()}
_SIDED = {
    side: {name: words.split() for name, words in slots.items()}
    for side, slots in phrases.SIDED_WORDS.items()
}
_OTHER = {"ham": "spam", "spam": "ham"}


def generate(seed: int = 0) -> Iterator[tuple[bytes, str]]:
    """Distinct raw mails, each with its label: "ham" or "spam"."""
    writer = _Writer(seed)
    for number in count():
        label = "spam" if writer.random.random() < _SPAM_SHARE else "ham"
        yield writer.mail(number, label), label


class _Writer:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self._seed = seed
        self._domains: dict[str, list[str]] = {"ham": [], "spam": []}

    def mail(self, number: int, label: str) -> bytes:
        random, domain = self.random, self._domain(label)
        lines = [self._fill(line, label) for line in random.sample(phrases.SENTENCES, 4)]
        if random.random() < 0.6:
            lines.insert(
                random.randrange(4), random.choice(phrases.SIDED_SENTENCES[self._side(label)])
            )
        link = f"https://{domain}/{self._fill('{act}/{number}', label)}"
        content_type, body = "text/plain", "\n".join([*lines, "", link, ""])
        if random.random() < (0.6 if label == "spam" else 0.4):
            paragraphs = "".join(f"<p>{line}</p>\n" for line in lines)
            content_type = "text/html"
            body = f'<html><body>\n{paragraphs}<a href="{link}">Read more</a>\n</body></html>\n'
        date = formatdate(_FIRST_DATE + 47 * number)
        head = (
            f"Received: from mail.{domain} by mx.example.com with ESMTPS; {date}\n"
            f"From: {random.choice(_WORDS['team'])}@{domain}\n"
            f"To: {random.choice(_WORDS['team'])}@example.com\n"
            f"Subject: {self._fill(random.choice(phrases.SUBJECTS), label)}\n"
            f"Date: {date}\n"
            f"Message-ID: <{self._seed}.{number}@{domain}>\n"
            "MIME-Version: 1.0\n"
            f"Content-Type: {content_type}; charset=utf-8\n"
            "Content-Transfer-Encoding: quoted-printable\n\n"
        )
        return head.encode() + quopri.encodestring(body.encode())

    def _domain(self, label: str) -> str:
        known = self._domains[label]
        if len(known) < 20 or self.random.random() < _NEW_SENDER:
            known.append("".join(self.random.choices(_WORDS["syllable"], k=3)) + ".test")
            del known[:-_MOST_SENDERS]
            return known[-1]
        return self.random.choice(known)

    def _side(self, label: str) -> str:
        return _OTHER[label] if self.random.random() < _BORROWED else label

    def _fill(self, template: str, label: str) -> str:
        def word(slot: re.Match[str]) -> str:
            if slot[1] == "number":
                return str(self.random.randrange(10_000, 100_000))
            return self.random.choice(_WORDS.get(slot[1]) or _SIDED[self._side(label)][slot[1]])

        return _SLOT.sub(word, template)
