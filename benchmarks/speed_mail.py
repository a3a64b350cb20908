"""The mail model beside bogofilter's bulk mode, from Python and from the command line.

Both learn the same mails and then classify the same others. bogofilter reads files from the page
cache. It is started once for each batch, or for each label when it learns.
"""

import itertools
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.bogofilter import Bogofilter
from benchmarks.inputs import Labelled
from benchmarks.timing import Figure, Row, side_by_side
from stream_nb import Classifier

PEER = "bogofilter"


def run(data: Path) -> Iterator[Row | Figure]:
    generator = inputs.Generator()
    corpus, modern = inputs.stream(data / "spamassassin"), generator.modern(600)
    shapes = [
        ("short texts", inputs.short_texts(data), None),
        ("spamassassin", corpus, 5),
        ("modern", modern, 8),
        ("CJK", generator.cjk(1000), None),
        ("10 MB attachments", generator.with_attachment(4), None),
    ]
    for name, mails, target in shapes:
        with tempfile.TemporaryDirectory() as folder:
            yield from _python_rows(name, mails, target, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        yield from _command_rows(corpus, Path(folder))


def _write(mails: Labelled, folder: Path) -> list[Path]:
    folder.mkdir(parents=True)
    paths = [folder / str(number) for number in range(len(mails))]
    for path, (mail, _) in zip(paths, mails, strict=True):
        path.write_bytes(mail)
    return paths


def _python_rows(name: str, mails: Labelled, target: float | None, folder: Path) -> Iterator[Row]:
    is_text = name == "short texts"
    messages = [mail.decode() if is_text else mail for mail, _ in mails]
    labels = [label for _, label in mails]
    # A text is the body of a mail without headers.
    paths = _write([(b"\n" * is_text + mail, label) for mail, label in mails], folder / "mails")
    ours, theirs = Classifier(), Bogofilter(folder / "trained")
    ours.learn_many(messages[::2], labels[::2])
    theirs.learn(paths[::2], labels[::2])
    unseen, unseen_paths = messages[1::2], paths[1::2]
    ours.classify_many(unseen)

    many, single, peer = side_by_side(
        lambda: ours.classify_many(unseen),
        lambda: [ours.classify(message) for message in unseen],
        lambda: theirs.classify(unseen_paths),
    )
    yield Row("`classify_many`", name, len(unseen), many, PEER, peer, target)
    yield Row("`classify`, one a call", name, len(unseen), single, PEER, peer, target and 3)

    fresh = (Bogofilter(folder / str(number)) for number in itertools.count())
    learning, peer = side_by_side(
        lambda: Classifier().learn_many(messages, labels),
        lambda: next(fresh).learn(paths, labels),
    )
    yield Row("`learn_many`", name, len(mails), learning, PEER, peer, target and 3)

    more = inputs.multiplied(mails[1::2], 10)
    more_paths = _write([(b"\n" * is_text + mail, label) for mail, label in more], folder / "more")
    more_messages = [mail.decode() if is_text else mail for mail, _ in more]
    many, peer = side_by_side(
        lambda: ours.classify_many(more_messages), lambda: theirs.classify(more_paths), runs=1
    )
    yield Row("`classify_many`", f"{name} × 10", len(more), many, PEER, peer, target)


def _write_mbox(mails: Labelled, path: Path) -> None:
    with path.open("wb") as mbox:
        for mail, _ in mails:
            content = mail.partition(b"\n")[2] if mail.startswith(b"From ") else mail
            mbox.write(b"From sender@example.com Mon Jan  5 10:00:00 2026\n")
            mbox.write(re.sub(rb"\n(>*From )", rb"\n>\1", content).rstrip() + b"\n\n")


def _command(*arguments: object) -> None:
    command = [sys.executable, "-m", "stream_nb", *map(str, arguments), "--json"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _command_rows(corpus: Labelled, folder: Path) -> Iterator[Row | Figure]:
    """One run each, start-up included, on five copies of the corpus."""
    mails = inputs.multiplied(corpus, 5)
    name, count = "spamassassin × 5", len(mails)
    state, theirs = folder / "state", Bogofilter(folder / "peer")
    boxes = {label: folder / f"{label}.mbox" for label in ("ham", "spam")}
    for label, box in boxes.items():
        _write_mbox([mail for mail in mails if mail[1] == label], box)
    learning, peer = side_by_side(
        lambda: [_command("learn", "--state", state, "--label", *box) for box in boxes.items()],
        lambda: [theirs.learn_mailbox(box, label) for label, box in boxes.items()],
        runs=1,
    )
    yield Row("`stream-nb learn`, mbox", name, count, learning, PEER, peer, 3)

    mbox, maildir = folder / "all.mbox", folder / "Maildir"
    _write_mbox(mails, mbox)
    _write(mails, maildir / "cur")
    for empty in ("new", "tmp"):
        (maildir / empty).mkdir()
    for kind, path in (("mbox", mbox), ("Maildir", maildir)):
        one, two, peer = side_by_side(
            lambda path=path: _command("classify", "--state", state, "--jobs", 1, path),
            lambda path=path: _command("classify", "--state", state, "--jobs", 2, path),
            lambda path=path: theirs.classify_mailbox(path),
            runs=1,
        )
        yield Row(f"`stream-nb classify`, {kind}", name, count, two, PEER, peer, 5)
        yield Figure(
            f"`stream-nb classify`, {kind}: two cores", one.wall / two.wall, "×", None, 1.6
        )
