"""The public text and table sets, split to learn and to test, and each kind's peer."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import BayesianRidge
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

SKLEARN = {
    "multinomial": MultinomialNB,
    "bernoulli": BernoulliNB,
    "complement": ComplementNB,
    "categorical": CategoricalNB,
    "gaussian": GaussianNB,
    "ridge": BayesianRidge,
}
COUNT_KINDS = ("multinomial", "bernoulli", "complement")


class Split(NamedTuple):
    name: str
    train: Any
    train_labels: list[str]
    test: Any
    test_labels: list[str]


def _every_fourth(name: str, messages: Any, labels: list[str]) -> Split:
    """Tests on every fourth row. The rest are shuffled, since some files are sorted by label."""
    train = np.random.default_rng(0).permutation([at for at in range(len(labels)) if at % 4])
    some = messages[train] if isinstance(messages, np.ndarray) else [messages[at] for at in train]
    return Split(name, some, [labels[at] for at in train], messages[::4], labels[::4])


def _fields(path: Path, separator: str) -> list[list[str]]:
    return [line.split(separator) for line in path.read_text("utf-8").split("\n") if line]


def newsgroups(data: Path) -> Split:
    parts = []
    for part in ("train", "test"):
        paths = sorted((data / "text" / f"20news-bydate-{part}").glob("*/*"))
        paths = [paths[at] for at in np.random.default_rng(0).permutation(len(paths))]
        parts += [[p.read_text("latin-1") for p in paths], [p.parent.name for p in paths]]
    return Split("20 Newsgroups", *parts)


def sms(data: Path) -> Split:
    rows = _fields(data / "text" / "SMSSpamCollection", "\t")
    return _every_fourth("SMS", [row[1] for row in rows], [row[0] for row in rows])


def korean(data: Path) -> Split:
    rows = _fields(data / "text" / "korean-reviews.tsv", "\t")[1:]
    return _every_fourth("Korean reviews", [row[1] for row in rows], [row[2] for row in rows])


def mushroom(data: Path) -> Split:
    """`?` is a category like any other."""
    rows = np.array(_fields(data / "tables" / "agaricus-lepiota.data", ","))
    return _every_fourth("Mushroom", rows[:, 1:], rows[:, 0].tolist())


def spambase(data: Path) -> Split:
    rows = np.array(_fields(data / "tables" / "spambase.data", ","))
    return _every_fourth("Spambase", rows[:, :-1].astype(float), rows[:, -1].tolist())


def as_dicts(table: np.ndarray) -> list[dict[str, Any]]:
    names = [f"x{column}" for column in range(table.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in table.tolist()]
