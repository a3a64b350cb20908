"""How long the command takes to start, and how much a second core adds to bulk work."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.timing import Figure, side_by_side
from stream_nb.sources import Item, read

_COPIES = 15


def command(*arguments: object) -> Callable[[], object]:
    words = [sys.executable, "-m", "stream_nb", *map(str, arguments)]
    return lambda: subprocess.run(words, stdout=subprocess.DEVNULL, check=True)


def write_mailboxes(items: list[Item], folder: Path) -> None:
    """Each mail many times, with a last line that makes it a new one."""
    folder.mkdir()
    for label in ("ham", "spam"):
        raw = [item.message for item in items if item.label == label]
        mails = [
            re.sub(rb"\AFrom .*\n", b"", mail).replace(b"\nFrom ", b"\n>From ") for mail in raw
        ]
        with (folder / f"{label}.mbox").open("wb") as mailbox:
            for copy in range(_COPIES):
                for mail in mails:
                    mailbox.write(
                        b"From - Thu Jan  1 00:00:00 1970\n%s\ncopy %d\n\n" % (mail, copy)
                    )


def run(data: Path) -> Iterator[Figure]:
    corpus = data / "spamassassin"
    items = list(read(corpus))
    with tempfile.TemporaryDirectory() as scratch:
        state, fresh, bulk = (Path(scratch, name) for name in ("state", "fresh", "bulk"))
        command("learn", "--state", state, corpus)()
        one_mail = command("classify", "--state", state, items[0].name)
        one_mail()  # Leaves the kernels compiled.
        helping, classifying = side_by_side(command("--help"), one_mail, runs=5)
        yield Figure("`stream-nb --help`", helping.wall, "s", at_most=0.2)
        what = f"`stream-nb classify` of one mail, after learning {len(items):,}"
        yield Figure(what, classifying.wall, "s", at_most=2)

        write_mailboxes(items, bulk)

        def learn(jobs: int) -> None:
            shutil.rmtree(fresh, ignore_errors=True)
            command("learn", "--state", fresh, "--jobs", jobs, bulk)()

        def classify(jobs: int) -> None:
            mailboxes = 2 * sorted(bulk.iterdir())
            command("classify", "--state", state, "--jobs", jobs, "--json", *mailboxes)()

        for job, count in ((classify, 2 * _COPIES), (learn, _COPIES)):
            one, two = side_by_side(lambda job=job: job(1), lambda job=job: job(2), runs=1)
            what = f"`stream-nb {job.__name__}` of {count * len(items):,} mails: two cores over one"
            yield Figure(what, one.wall / two.wall, "×", at_least=1.6)
