import pytest

from stream_nb.bayesnet import Network, NetworkError
from stream_nb.bayesnet.structure import tree_augmented
from tests.bayesnet.examples import binary


@pytest.fixture(scope="module")
def examples():
    truth = {
        "y": binary([], 0.4),
        "a": binary(["y"], 0.8, 0.3),
        "b": binary(["y", "a"], 0.9, 0.2, 0.7, 0.1),
        "c": binary(["y", "b"], 0.1, 0.8, 0.2, 0.9),
        "d": binary(["y", "b"], 0.9, 0.4, 0.6, 0.1),
    }
    return [(row, row.pop("y")) for row in Network(truth).sample(3000)]


def test_the_tree_that_made_the_rows_is_found(examples):
    proposal = tree_augmented(examples, "y")
    assert proposal.structure == {"a": ["y"], "b": ["y", "a"], "c": ["y", "b"], "d": ["y", "b"]}


def test_a_copy_tells_one_bit_and_an_independent_column_is_not_joined():
    rows = [({"a": a, "copy": a, "free": b}, y) for a in "01" for b in "01" for y in "pq"] * 10
    proposal = tree_augmented(rows, "y")
    assert proposal.structure == {"a": ["y"], "copy": ["y", "a"], "free": ["y"]}
    assert proposal.information == pytest.approx({"copy": 1})


def test_ids_are_left_out_and_a_column_with_gaps_is_not_the_root(examples):
    rows = [
        ({name: row[name] for name in ("abcd" if at % 3 == 0 else "bcd")} | {"id": str(at)}, label)
        for at, (row, label) in enumerate(examples)
    ]
    proposal = tree_augmented(rows, "y")
    assert proposal.left_out == ["id"]
    assert proposal.structure == {"a": ["y", "b"], "b": ["y"], "c": ["y", "b"], "d": ["y", "b"]}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no labelled column"),
        ([({"y": "1"}, "p")], "a column is named 'y'"),
        ([({"a": "1"}, str(label)) for label in range(200)], "is it the class"),
    ],
)
def test_rows_that_give_no_tree(rows, message):
    with pytest.raises(NetworkError, match=message):
        tree_augmented(rows, "y")
