"""How every benchmark times a job and reports it beside its peer."""

import resource
import statistics
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Timing(NamedTuple):
    """Seconds. CPU time includes child processes that have ended."""

    cpu: float
    wall: float


class Row(NamedTuple):
    """One line of the table: `count` items took us `ours` and the peer `theirs`."""

    path: str
    input: str
    count: int
    ours: Timing
    peer: str
    theirs: Timing
    target: float | None = None
    """The least ratio of our items per CPU-second to the peer's."""


class Figure(NamedTuple):
    """A measurement with no peer, such as a latency."""

    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_once(job: Callable[[], object]) -> Timing:
    cpu, wall = _cpu_seconds(), time.perf_counter()
    job()
    return Timing(_cpu_seconds() - cpu, time.perf_counter() - wall)


def median(timings: Iterable[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def side_by_side(*jobs: Callable[[], object], runs: int = 3) -> list[Timing]:
    """Each job's median. The jobs take turns, so that a slow spell hits them alike."""
    rounds = [[time_once(job) for job in jobs] for _ in range(runs)]
    return [median(timings) for timings in zip(*rounds, strict=True)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _row_line(row: Row) -> str:
    ratio = row.theirs.cpu / row.ours.cpu
    target = "" if row.target is None else f"{row.target:g}×{' (missed)' * (ratio < row.target)}"
    rates = [_number(row.count / seconds) for seconds in (*row.ours, *row.theirs)]
    return (
        f"| {row.path} | {row.input} | {rates[0]} | {rates[1]} | {row.peer} "
        f"| {rates[2]} | {rates[3]} | {_number(ratio)}× | {target} |"
    )


def _figure_line(figure: Figure) -> str:
    target = ""
    if figure.at_most is not None:
        target = f"≤ {_number(figure.at_most)}{' (missed)' * (figure.value > figure.at_most)}"
    if figure.at_least is not None:
        target = f"≥ {_number(figure.at_least)}{' (missed)' * (figure.value < figure.at_least)}"
    return f"| {figure.what} | {_number(figure.value)} {figure.unit} | {target} |"


def table(results: Iterable[Row | Figure]) -> str:
    """Markdown, as the docs hold it."""
    results = list(results)
    blocks = []
    if rows := [_row_line(result) for result in results if isinstance(result, Row)]:
        head = "| Path | Input | Per CPU-s | Per s | Peer | Per CPU-s | Per s | Ratio | Target |"
        blocks.append("\n".join([head, "|---|---|--:|--:|---|--:|--:|--:|---|", *rows]))
    if figures := [_figure_line(result) for result in results if isinstance(result, Figure)]:
        blocks.append("\n".join(["| Figure | Measured | Target |", "|---|--:|---|", *figures]))
    return "\n\n".join(blocks)
