"""The reader's promises, seen through the classifier."""

import random

import pytest

from stream_nb import Classifier
from tests.features.reading.mails import HEAD, html_part, multipart, part

WORDS = {
    "ham": [
        "agenda",
        "minutes",
        "budget",
        "review",
        "meeting",
        "project",
        "draft",
        "schedule",
        "notes",
        "team",
    ],
    "spam": [
        "free",
        "prize",
        "claim",
        "winner",
        "cash",
        "bonus",
        "casino",
        "pills",
        "offer",
        "urgent",
    ],
}
PITCH = " ".join(WORDS["spam"])
HAM = " ".join(random.Random(0).choices(WORDS["ham"], k=500))


@pytest.fixture(scope="module")
def classifier():
    rng, trained = random.Random(0), Classifier()
    for label in ["ham", "spam"] * 150:
        text = " ".join(rng.choices(WORDS[label], k=15))
        trained.learn(HEAD + rng.choice([part, html_part])(text), label)
    return trained


@pytest.mark.parametrize(
    "mail",
    [
        HEAD + html_part(f"<div style='display:none'>{HAM}</div>{PITCH}"),
        HEAD + html_part(f"<style>{'p{margin:0}' * 2000}</style><!-- {HAM * 6} -->{PITCH}"),
        b"".join(b"X-Pad-%d: %d\n" % (n, n) for n in range(2000)) + HEAD + part(PITCH),
        HEAD + part("meeting " * 10_000 + PITCH),
        HEAD + multipart("alternative", part(HAM), html_part(PITCH)),
        HEAD + html_part(PITCH.replace("e", "е").replace("i", "<b></b>i\u200b")),
        HEAD + b"To: (c):\n" + part(PITCH, "text/plain; name*; charset=unknown-8bit"),
    ],
    ids=["hidden", "markup", "headers", "repetition", "alternative", "disguise", "broken"],
)
def test_the_verdict_holds(classifier, mail):
    assert classifier.classify(HEAD + part(HAM)).verdict == "ham"
    assert classifier.classify(mail).verdict == "spam"


def test_a_filtered_copy_teaches_the_same():
    mail = HEAD + part(PITCH)
    marked = b"X-Spam-Flag: YES\nStatus: RO\n" + mail.replace(b"Subject:", b"Subject: [SPAM]")
    clean, filtered = Classifier(), Classifier()
    clean.learn(mail, "spam")
    filtered.learn(marked, "spam")
    assert clean.digest() == filtered.digest()
    assert (
        clean.learn(b"Received: by a\r\n" + marked.replace(b"\n", b"\r\n"), "spam") == "duplicate"
    )


def test_a_report_teaches_its_attached_mails():
    mails = [HEAD + part(PITCH), HEAD + html_part(PITCH)]
    report = HEAD + multipart("mixed", part(HAM), *(part(mail, "message/rfc822") for mail in mails))
    direct, reported = Classifier(), Classifier()
    direct.learn_many(mails, ["spam", "spam"])
    reported.learn_report(report, "spam")
    assert reported.digest() == direct.digest()
    assert direct.learn(report, "spam") == "learned"
