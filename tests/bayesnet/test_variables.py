import numpy as np
import pytest

from stream_nb.bayesnet import Network, NetworkError, Variable
from tests.bayesnet.examples import YES_NO, binary

ROWS = [[0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]]


def with_child(**child):
    roots = {"a": binary([], 0.5), "b": binary([], 0.5)}
    return Network({**roots, "c": {"states": YES_NO, "parents": ["a", "b"], **child}})


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        np.reshape(ROWS, (2, 2, 2)),
        {("no", "no"): ROWS[3], ("no", "yes"): ROWS[2], "yes": {"yes": ROWS[0], "no": ROWS[1]}},
        {"no": {"no": ROWS[3], "yes": ROWS[2]}, ("yes", "no"): ROWS[1], ...: ROWS[0]},
    ],
)
def test_every_way_to_give_a_table_means_the_same(table):
    assert with_child(table=table).variables["c"].table.reshape(4, 2).tolist() == ROWS


@pytest.mark.parametrize(
    ("child", "message"),
    [
        ({"table": [*ROWS[:2], [0.3, 0.70002], ROWS[3]]}, "'c' given a=no, b=yes sums to 1.00002"),
        ({"table": [*ROWS[:3], [-0.5, 1.5]]}, "a=no, b=no holds -0.5, which is not a probability"),
        ({"table": [*ROWS[:3], [float("nan"), 1]]}, "holds nan"),
        ({"table": ROWS[:3]}, "needs 4 rows of 2 probabilities"),
        ({"table": [*ROWS[:3], [1]]}, "rows of numbers, all of one length"),
        ({"table": {("yes", "yes"): ROWS[0]}}, "given a=yes, b=no is missing"),
        ({"table": {("yes", "yes"): [1]}}, "given a=yes, b=yes needs 2 probabilities"),
        ({"table": {("yes", "maybe"): ROWS[0]}}, "unknown state 'maybe' of 'b'"),
        ({"table": {"yes": ROWS[0]}}, "a state for each of its parents"),
        ({}, "'c' has no table"),
        ({"parents": ["a", "z"]}, "unknown variable 'z' among the parents of 'c'"),
        ({"parents": ["a", "a"]}, "'a' is listed twice"),
        ({"parents": "a"}, "parents of 'c' must be a list of strings"),
        ({"parents": ["c"]}, "cycle: c -> c"),
        ({"states": []}, "'c' has no states"),
        ({"states": ["x", "x"]}, "the state 'x' twice"),
        ({"tabel": ROWS}, "'c' has tabel: expected"),
    ],
)
def test_a_wrong_variable_is_named(child, message):
    with pytest.raises(NetworkError, match=message):
        with_child(**child)


def test_a_cycle_is_spelled_out():
    ring = {name: binary([parent], 0.5, 0.5) for name, parent in ("ba", "cb", "ac")}
    with pytest.raises(NetworkError, match="cycle: b -> c -> a -> b"):
        Network(ring)


def test_a_row_within_the_tolerance_is_scaled_to_one():
    table = Network({"a": Variable(list("xyz"), [], [0.33333] * 3)}).variables["a"].table
    assert table.sum() == pytest.approx(1, abs=1e-15)


def test_the_tables_cannot_change_under_the_plans():
    given = np.array(ROWS)
    table = with_child(table=given).variables["c"].table
    given[:] = 0
    assert table.reshape(4, 2).tolist() == ROWS
    with pytest.raises(ValueError, match="read-only"):
        table[0, 0, 0] = 1
