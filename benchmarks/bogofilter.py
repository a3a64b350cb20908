"""Drive bogofilter, the fastest peer, on a word list of its own."""

import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path


class Bogofilter:
    """Default settings. Mails are files, which its bulk mode reads in one process."""

    def __init__(self, folder: Path) -> None:
        if shutil.which("bogofilter") is None:
            raise SystemExit("bogofilter is not installed")
        folder.mkdir(parents=True, exist_ok=True)
        self._command = ["bogofilter", "-C", "-d", str(folder)]

    def learn(self, paths: Sequence[Path], labels: Sequence[str]) -> None:
        for label, flag in (("ham", "-n"), ("spam", "-s")):
            if chosen := [path for path, own in zip(paths, labels, strict=True) if own == label]:
                self._run([flag, "-b"], chosen)

    def classify(self, paths: Sequence[Path]) -> list[float]:
        """Each mail's spamicity, from 0 to 1."""
        return self._spamicities(self._run(["-TT", "-b"], paths))

    def classify_mailbox(self, path: Path) -> list[float]:
        """The same for each mail of an mbox or a Maildir."""
        return self._spamicities(self._run(["-TT", "-M", "-B", str(path)]))

    def learn_mailbox(self, path: Path, label: str) -> None:
        self._run(["-s" if label == "spam" else "-n", "-M", "-B", str(path)])

    @staticmethod
    def _spamicities(output: bytes) -> list[float]:
        return [float(line.split()[-1]) for line in output.splitlines()]

    def _run(self, options: list[str], paths: Iterable[Path] = ()) -> bytes:
        names = "".join(f"{path}\n" for path in paths).encode()
        done = subprocess.run([*self._command, *options], input=names, capture_output=True)
        if done.returncode not in (0, 1, 2):  # spam, ham, unsure
            raise RuntimeError(f"bogofilter failed: {done.stderr.decode(errors='replace')}")
        return done.stdout
