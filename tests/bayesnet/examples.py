"""Textbook networks, and random ones with the slow, obvious answer to compare with."""

import numpy as np

from stream_nb.bayesnet import Network, Variable

YES_NO = ["yes", "no"]


def binary(parents, *chances):
    """A yes-or-no variable, from its chance of yes in each row."""
    return Variable(YES_NO, parents, [[chance, 1 - chance] for chance in chances])


def burglary():
    return Network(
        {
            "B": binary([], 0.001),
            "E": binary([], 0.002),
            "A": binary(["B", "E"], 0.95, 0.94, 0.29, 0.001),
            "J": binary(["A"], 0.90, 0.05),
            "M": binary(["A"], 0.70, 0.01),
        }
    )


def sprinkler():
    return Network(
        {
            "C": binary([], 0.5),
            "S": binary(["C"], 0.1, 0.5),
            "R": binary(["C"], 0.8, 0.2),
            "W": binary(["S", "R"], 0.99, 0.9, 0.9, 0),
        }
    )


def either():
    """An exact OR of two rare causes, which one-variable Gibbs moves can never switch."""
    return Network(
        {
            "tub": binary([], 0.02),
            "lung": binary([], 0.05),
            "either": binary(["tub", "lung"], 1, 1, 1, 0),
            "xray": binary(["either"], 0.98, 0.05),
            "other": binary([], 0.3),
        }
    )


def chain(length, stay):
    links = {f"v{at}": binary([f"v{at - 1}"], stay, 1 - stay) for at in range(1, length)}
    return Network({"v0": binary([], 0.5), **links})


def grid(side, **options):
    variables = {}
    for row, column in np.ndindex(side, side):
        parents = [f"{r},{c}" for r, c in ((row - 1, column), (row, column - 1)) if min(r, c) >= 0]
        chances = np.linspace(0.2, 0.7, 2 ** len(parents))
        variables[f"{row},{column}"] = binary(parents, *chances)
    return Network(variables, **options)


def random_case(seed, most=9):
    """A network in shuffled order, in half the cases with zeros, and targets and evidence."""
    random = np.random.default_rng(seed)
    sizes = random.choice([1, 2, 2, 3, 3, 4], random.integers(1, most + 1))
    variables = {}
    for number in random.permutation(len(sizes)):
        parents = random.permutation(number)[: random.integers(0, 5)]
        table = random.random((sizes[parents].prod(), sizes[number])) + 0.01
        if seed % 2:
            table *= (random.random(table.shape) < 0.6) | (table == table.max(1, keepdims=True))
        variables[f"v{number}"] = Variable(
            [f"s{state}" for state in range(sizes[number])],
            [f"v{parent}" for parent in parents],
            table / table.sum(1, keepdims=True),
        )
    targets = random.permutation(list(variables))[: random.integers(1, 4)].tolist()
    observed = random.permutation(list(variables))[: random.integers(0, 5)].tolist()
    evidence = {name: str(random.choice(variables[name].states)) for name in observed}
    return Network(variables), targets, evidence


def from_the_joint(network, targets, evidence):
    """The posterior's cells in order, with nothing pruned, or `None` for impossible evidence."""
    axis = {name: number for number, name in enumerate(network.variables)}
    operands = []
    for name, (states, parents, table) in network.variables.items():
        seen = [float(evidence.get(name, state) == state) for state in states]
        operands += [table * seen, [axis[member] for member in (*parents, name)]]
    cells = np.einsum(*operands, [axis[name] for name in targets]).ravel()
    return cells / cells.sum() if cells.any() else None
