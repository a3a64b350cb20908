"""stream-nb infer"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_nb.cli import output
from stream_nb.cli.options import json_option

if TYPE_CHECKING:
    from stream_nb.bayesnet import Posterior

# Spelled out, since `--help` must not import the kernels.
METHODS = ("elimination", "enumeration", "rejection", "weighting", "gibbs")


def _observations(
    _ctx: click.Context, _param: click.Parameter, given: Sequence[str]
) -> dict[str, str]:
    evidence: dict[str, str] = {}
    for pair in given:
        name, sign, state = map(str.strip, pair.partition("="))
        if not sign:
            raise click.BadParameter(f"{pair!r} is not VARIABLE=STATE")
        if evidence.setdefault(name, state) != state:
            raise click.BadParameter(f"{name!r} is given as {evidence[name]!r} and as {state!r}")
    return evidence


@click.command("infer")
@click.argument("path", metavar="NETWORK", type=click.Path(path_type=Path))
@click.argument("variables", metavar="[VARIABLE]...", nargs=-1)
@click.option(
    "-e",
    "--evidence",
    multiple=True,
    metavar="VARIABLE=STATE",
    callback=_observations,
    help="An observation. Repeat it for more.",
)
@click.option("--joint", is_flag=True, help="One table over all the variables named.")
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default=METHODS[0],
    help="The first two are exact, and the others sample.  [default: elimination]",
)
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many to draw.  [default: enough for an error of about 0.005]",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Of the sampler.")
@click.option(
    "--memory-limit",
    type=click.IntRange(min=1),
    metavar="MIB",
    help="A query that needs more is refused.  [default: 1024]",
)
@click.option(
    "--save",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the network as .bif, .bif.gz or .toml.",
)
@json_option
def command(
    path: Path,
    variables: tuple[str, ...],
    evidence: dict[str, str],
    joint: bool,
    method: str,
    samples: int | None,
    seed: int,
    memory_limit: int | None,
    save: Path | None,
    as_json: bool,
) -> None:
    """Query a Bayesian network.

    NETWORK is a BIF or TOML file, plain or gzipped. Without a VARIABLE, each one that is not
    observed is shown.
    """
    if joint and not variables:
        raise click.UsageError("--joint needs the variables to be named")
    if samples and method in METHODS[:2]:
        raise click.UsageError(f"--samples needs a --method of {', '.join(METHODS[2:])}")
    from stream_nb.bayesnet import Network
    from stream_nb.bayesnet.elimination import MEMORY_LIMIT

    network = Network.load(path, memory_limit=(memory_limit or 0) * 2**20 or MEMORY_LIMIT)
    if save:
        network.save(save)
        if not variables and not evidence:
            return
    names = variables or [name for name in network.variables if name not in evidence] or evidence
    queries = [tuple(names)] if joint else [(name,) for name in names]
    # All are answered before any is shown, so that a refusal leaves no partial output.
    answers = {
        query: network.infer(query, evidence, method, samples=samples, seed=seed)
        for query in queries
    }
    if as_json:
        results = [_as_json(query, answer, joint) for query, answer in answers.items()]
        output.write(output.json_lines({**each, "method": method} for each in results))
    else:
        for query, answer in answers.items():
            _show(query, answer)


def _as_json(query: tuple[str, ...], answer: "Posterior", joint: bool) -> dict[str, Any]:
    def nested(cells: dict[tuple[str, ...], float]) -> dict[str, Any]:
        """A level of objects per variable."""
        tree: dict[str, Any] = {}
        for (*outer, last), value in cells.items():
            branch = tree
            for state in outer:
                branch = branch.setdefault(state, {})
            branch[last] = value
        return tree

    result: dict[str, Any] = {"variables": query} if joint else {"variable": query[0]}
    result["probabilities"] = nested(answer.probabilities)
    if answer.standard_errors:
        result["standard_errors"] = nested(answer.standard_errors)
        result |= {"samples": answer.samples, "effective_samples": answer.effective_samples}
    return result


def _show(query: tuple[str, ...], answer: "Posterior") -> None:
    columns, remark = [*query, "Probability"], ""
    rows = [[*states, _number(value)] for states, value in answer.probabilities.items()]
    if answer.standard_errors:
        columns.append("Standard error")
        for row, error in zip(rows, answer.standard_errors.values(), strict=True):
            row.append(_number(error))
        remark = (
            f"{answer.samples:,} samples, effective sample size {answer.effective_samples:,.0f}"
        )
    output.table("", columns, rows, remark)


def _number(value: float) -> str:
    return f"{value:.2e}" if 0 < value < 1e-4 else f"{value:.6f}"
