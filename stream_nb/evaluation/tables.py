"""The results as tables of text, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stream_nb.evaluation.results import Result
from stream_nb.records import UNSURE

_WIDEST_MATRIX = 6


class Section(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]
    remark: str = ""


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.2%}"


def _figure(value: float | None, form: str = ".4f") -> str:
    return "–" if value is None else format(value, form)


def overview(results: Sequence[Result]) -> Iterator[Section]:
    """The models side by side."""
    classifiers = [
        [
            *(result.model, f"{result.messages:,}", percent(result.accuracy)),
            _figure(result.roc_auc, ".5f"),
            _figure(None if result.roc_auc is None else 100 * (1 - result.roc_auc), ".3g"),
            *(percent(result.unsure), _figure(result.ece)),
        ]
        for result in results
        if result.regression is None
    ]
    if classifiers:
        columns = ["Model", "Messages", "Accuracy", "ROC area", "100·(1−area)", "Unsure", "ECE"]
        yield Section("Summary", columns, classifiers)
    regressions = [
        [
            *(result.model, f"{result.messages:,}", f"{fit.mae:.4g}", f"{fit.rmse:.4g}"),
            *(_figure(fit.r2), percent(fit.coverage_95)),
        ]
        for result in results
        if (fit := result.regression)
    ]
    if regressions:
        columns = ["Model", "Messages", "MAE", "RMSE", "R²", "In 95% interval"]
        yield Section("Regression", columns, regressions)


def details(result: Result) -> Iterator[Section]:
    """All else about one model, bar its curves."""
    if result.confusion:
        yield confusion(result) if len(result.confusion) <= _WIDEST_MATRIX else _by_class(result)
    if result.missed_at:
        yield Section(
            f"Missed {result.positive} at fixed false-positive rates",
            ["False positives", "Missed"],
            [[f"{100 * at.false_positive_rate:g}%", percent(at.missed)] for at in result.missed_at],
        )
    if result.cutoffs:
        yield _cutoffs(result)


def curves(result: Result) -> Iterator[Section]:
    """What the report draws."""
    if result.calibration:
        rows = [
            [percent(each.predicted), percent(each.observed), f"{each.messages:,}"]
            for each in result.calibration
        ]
        yield Section("Calibration", ["Predicted", "Came true", "Messages"], rows)
    starts = [0, *(point.messages for point in result.learning_curve)]
    form = ".4g" if result.regression else ".2%"
    rows = [
        [f"{start + 1:,} to {point.messages:,}", format(point.error, form)]
        for start, point in zip(starts, result.learning_curve, strict=False)
    ]
    if rows:
        yield Section("Learning curve", ["Messages", "Error"], rows)


def confusion(result: Result) -> Section:
    rows = [
        [name, *(f"{count:,}" for count in verdicts.values())]
        for name, verdicts in result.confusion.items()
    ]
    return Section("Confusion matrix", ["True ↓  verdict →", *result.confusion, UNSURE], rows)


def _by_class(result: Result) -> Section:
    rows = []
    for name, figures in result.classes.items():
        mistakes = {call: n for call, n in result.confusion[name].items() if n and call != name}
        usual = max(mistakes, key=mistakes.__getitem__, default="")
        rates = [percent(figures.precision), percent(figures.recall)]
        rows.append(
            [name, f"{figures.messages:,}", *rates, usual and f"{usual} ({mistakes[usual]})"]
        )
    return Section("Classes", ["Class", "Messages", "Precision", "Recall", "Most taken for"], rows)


def _cutoffs(result: Result) -> Section:
    rows = [
        [
            *(name, str(each.cutoff), f"{100 * each.target:g}%{'' if each.is_supported else ' *'}"),
            *(percent(each.wrongly_called), percent(each.rightly_called)),
        ]
        for name, each in result.cutoffs.items()
    ]
    is_thin = not all(each.is_supported for each in result.cutoffs.values())
    return Section(
        "Suggested cut-offs",
        ["Verdict", "Cut-off", "Target", "False alarms", "Caught"],
        rows,
        "* Too few messages to measure a rate this low." if is_thin else "",
    )
