import random

import pytest

from tests.promises.fuzzing import NAMES, Targets


@pytest.mark.parametrize("name", NAMES)
def test_mutated_input_raises_nothing_but_our_errors(name, tmp_path):
    targets, chance = Targets(tmp_path), random.Random(0)
    for _ in range(200):
        data = bytearray(chance.choice(targets.seeds[name]))
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(data))
            data[at : at + chance.randrange(3)] = chance.choice([chance.randbytes(1), b"", b"9" * 20, b"-", b"\\ud800"])
        getattr(targets, name)(bytes(data))
