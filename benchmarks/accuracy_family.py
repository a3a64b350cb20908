"""Accuracy and agreement beside scikit-learn: `python -m benchmarks.accuracy_family DATA`."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import OrdinalEncoder

from benchmarks import family_data
from benchmarks.family_data import COUNT_KINDS, SKLEARN, Split, as_dicts
from stream_nb import Classifier

TOLERANCE = 1e-6


def _accuracy(kind: str, split: Split) -> float:
    classifier = Classifier(kind)
    classifier.learn_many(split.train, split.train_labels)
    return np.mean(np.array(classifier.classify_many(split.test).labels) == split.test_labels)


def _peer_accuracy(kind: str, split: Split) -> float:
    return SKLEARN[kind]().fit(split.train, split.train_labels).score(split.test, split.test_labels)


def _encoded(split: Split, encoder) -> Split:
    return split._replace(
        train=encoder.fit_transform(split.train), test=encoder.transform(split.test)
    )


def _word_counts(matrix) -> list[dict[int, int]]:
    rows = matrix.tolil()
    return [dict(zip(*row, strict=True)) for row in zip(rows.rows, rows.data, strict=True)]


def _difference(kind: str, rows: Split, tables: Split, peer_kind: str) -> float:
    """Ours learns one row at a time and scikit-learn all at once. The largest gap on the test."""
    labels = np.array(rows.train_labels, float if kind == "ridge" else None)
    classifier, peer = Classifier(kind), SKLEARN[peer_kind]().fit(tables.train, labels)
    for row, label in zip(rows.train, labels.tolist(), strict=True):
        classifier.learn(row, label)
    predictions = classifier.classify_many(rows.test)
    if kind == "ridge":
        ours = np.array([(p.mean, p.std) for p in predictions]).T
        return np.abs(ours - peer.predict(tables.test, return_std=True)).max()
    ours = predictions.probabilities[:, np.argsort(predictions.classes)]
    return np.abs(ours - peer.predict_proba(tables.test)).max()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy_family")
    parser.add_argument("data", type=Path, help="the folder of unpacked public data sets")
    data = parser.parse_args().data
    failures = []

    def report(split: Split, kind: str, rows: Split, *encodings: Split) -> tuple[float, float]:
        peer_kind = kind if kind != "mixed" else "gaussian"
        if kind == "mixed" and split.train.dtype.kind == "U":
            peer_kind = "categorical"
        ours = _accuracy(kind, split)
        theirs = [_peer_accuracy(peer_kind, encoded) for encoded in encodings]
        difference = _difference(kind, rows, encodings[0], peer_kind)
        if difference > TOLERANCE:
            failures.append(f"{kind} differs from scikit-learn on {split.name}")
        shown = " / ".join(f"{accuracy:.2%}" for accuracy in theirs)
        print(f"| {split.name} | `{kind}` | {ours:.2%} | {shown} | {difference:.0e} |", flush=True)
        return ours, max(theirs)

    print("| Data | Model | Accuracy | scikit-learn | Largest difference |\n|---|---|--:|--:|--:|")
    for load in (family_data.newsgroups, family_data.sms, family_data.korean):
        split = load(data)
        counts, tfidf = _encoded(split, CountVectorizer()), _encoded(split, TfidfVectorizer())
        rows = split._replace(train=_word_counts(counts.train), test=_word_counts(counts.test))
        ours, theirs = np.max([report(split, k, rows, counts, tfidf) for k in COUNT_KINDS], axis=0)
        if ours < theirs:
            failures.append(f"scikit-learn is more accurate on {split.name}")

    mushroom, spambase = family_data.mushroom(data), family_data.spambase(data)
    for split, tables, kinds in (
        (mushroom, _encoded(mushroom, OrdinalEncoder()), ("categorical", "mixed")),
        (spambase, spambase, (*COUNT_KINDS, "gaussian", "mixed")),
    ):
        rows = split._replace(train=as_dicts(split.train), test=as_dicts(split.test))
        for kind in kinds:
            report(split, kind, rows, tables)
    difference = _difference("ridge", rows, spambase, "ridge")
    print(f"| Spambase | `ridge` | | | {difference:.0e} |")
    if difference > TOLERANCE:
        failures.append("ridge differs from scikit-learn on Spambase")
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
