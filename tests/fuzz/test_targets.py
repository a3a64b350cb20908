import random

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_input_raises_only_the_products_errors(name):
    target, seeds = TARGETS[name]
    rng, seeds = random.Random(0), seeds()
    for _ in range(400):
        data = bytearray(rng.choice(seeds))
        # Near the start, where a snapshot has its structure.
        at = rng.randrange(min(len(data), 600))
        data[at : at + rng.choice([0, 1, 1, 1, 4])] = rng.randbytes(rng.choice([0, 1, 1, 1, 4]))
        assert target(bytes(data)) is None
