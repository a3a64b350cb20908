"""The mail model beside bogofilter when labels are late, few or wrong, and when they are sorted."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy_streams import (
    STREAMS,
    VERDICT_RATES,
    heading,
    load,
    ranking_error,
    row,
    verdict_rates,
)
from benchmarks.bogofilter import Bogofilter
from stream_nb import Classifier

BLOCK = 10
"""Both filters score this many mails and then learn, since bogofilter starts a process for each."""


class Condition(NamedTuple):
    delay: int = 0
    only_mistakes: bool = False
    wrong_share: float = 0.0


CONDITIONS = {
    "Every label": Condition(),
    "500 mails late": Condition(delay=500),
    "Only mistakes and unsure mail": Condition(only_mistakes=True),
    "3% wrong": Condition(wrong_share=0.03),
}


class _Ours:
    def __init__(self, mails: Sequence[bytes]) -> None:
        self._mails, self._classifier = mails, Classifier()

    def judge(self, numbers: Sequence[int]) -> list[tuple[float, object]]:
        predictions = self._classifier.classify_many([self._mails[n] for n in numbers])
        return [(prediction.score, prediction.verdict) for prediction in predictions]

    def learn(self, numbers: Sequence[int], labels: Sequence[str]) -> None:
        self._classifier.learn_many([self._mails[n] for n in numbers], labels)


class _Theirs:
    """With bogofilter's default cut-offs, and its score for an unknown mail before it learns."""

    def __init__(self, source: Path, folder: Path) -> None:
        self._paths = [source / path for path in (source / "index").read_text().split()[1::2]]
        self._filter, self._has_learned = Bogofilter(folder), False

    def judge(self, numbers: Sequence[int]) -> list[tuple[float, object]]:
        paths = [self._paths[n] for n in numbers]
        scores = self._filter.classify(paths) if self._has_learned else [0.52] * len(paths)
        return [(s, "spam" if s >= 0.99 else "ham" if s <= 0.45 else "unsure") for s in scores]

    def learn(self, numbers: Sequence[int], labels: Sequence[str]) -> None:
        self._filter.learn([self._paths[n] for n in numbers], labels)
        self._has_learned |= bool(numbers)


def _run(learner: _Ours | _Theirs, labels: Sequence[str], condition: Condition) -> float:
    is_wrong = np.random.default_rng(0).random(len(labels)) < condition.wrong_share
    given = np.where((np.array(labels) == "spam") ^ is_wrong, "spam", "ham").tolist()
    judged: list[tuple[float, object]] = []
    for start in range(0, len(labels), BLOCK):
        stop = min(start + BLOCK, len(labels))
        judged += learner.judge(range(start, stop))
        due = range(max(start - condition.delay, 0), stop - condition.delay)
        numbers = [n for n in due if not condition.only_mistakes or judged[n][1] != labels[n]]
        learner.learn(numbers, [given[n] for n in numbers])
    return ranking_error([score for score, _ in judged], labels)


def feedback(data: Path) -> Iterator[str]:
    yield heading("Labels", *STREAMS)
    for title, condition in CONDITIONS.items():
        cells = []
        for name in STREAMS:
            mails, labels = load(data, name)
            with tempfile.TemporaryDirectory() as folder:
                theirs = _run(_Theirs(data / name, Path(folder)), labels, condition)
            cells.append(f"{_run(_Ours(mails), labels, condition):.3g} ({theirs:.3g})")
        yield row(title, *cells)


def order(data: Path) -> Iterator[str]:
    """Every other mail is learned in some order, and the rest classified."""
    places = {
        "Shuffled": lambda label: 0,
        "All ham, then all spam": lambda label: label == "spam",
        "All spam, then all ham": lambda label: label == "ham",
    }
    yield heading("Order", *VERDICT_RATES)
    for title, place in places.items():
        predictions, truth = [], []
        for name in STREAMS:
            mails, labels = load(data, name)
            shuffled = np.random.default_rng(0).permutation(range(0, len(mails), 2))
            numbers = sorted(shuffled, key=lambda number: place(labels[number]))
            classifier = Classifier()
            classifier.learn_many([mails[n] for n in numbers], [labels[n] for n in numbers])
            predictions += classifier.classify_many(mails[1::2])
            truth += labels[1::2]
        yield row(title, *verdict_rates(predictions, truth))
