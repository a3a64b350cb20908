"""Labelled mail as the files that commands read, and the running of a command."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.inputs import Labelled


def command(*arguments: object) -> None:
    words = [sys.executable, "-m", "stream_nb", *map(str, arguments)]
    subprocess.run(words, stdout=subprocess.DEVNULL, check=True)


def write_maildir(mails: Labelled, folder: Path) -> list[Path]:
    """Returns each mail's path."""
    for name in ("cur", "new", "tmp"):
        (folder / name).mkdir(parents=True)
    paths = [folder / "cur" / str(number) for number in range(len(mails))]
    for path, (mail, _) in zip(paths, mails, strict=True):
        path.write_bytes(mail)
    return paths


def write_mbox(mails: Labelled, path: Path) -> None:
    with path.open("wb") as mbox:
        for mail, _ in mails:
            content = mail.partition(b"\n")[2] if mail.startswith(b"From ") else mail
            mbox.write(b"From sender@example.com Mon Jan  5 10:00:00 2026\n")
            mbox.write(re.sub(rb"\n(>*From )", rb"\n>\1", content).rstrip() + b"\n\n")


def write_mbox_per_label(mails: Labelled, folder: Path) -> dict[str, Path]:
    """`stream-nb learn` takes the labels from the files' names."""
    folder.mkdir()
    paths = {label: folder / f"{label}.mbox" for label in ("ham", "spam")}
    for label, path in paths.items():
        write_mbox([mail for mail in mails if mail[1] == label], path)
    return paths
