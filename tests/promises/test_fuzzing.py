import random

import pytest

from tests.promises.fuzzing import HOME_NAMES, NAMES, target_and_seeds
from tests.promises.mutating import mutate


@pytest.mark.parametrize("name", NAMES)
def test_mutated_input_raises_nothing_but_our_errors(name, tmp_path):
    target, seeds = target_and_seeds(name, tmp_path)
    chance = random.Random(0)

    def change_bytes(sound):
        data = bytearray(sound)
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.randrange(3)] = chance.choice([chance.randbytes(1), b"", b"9" * 20, b"-", b"\\ud800"])
        return bytes(data)

    for _ in range(100 if name in HOME_NAMES else 5):
        target(mutate(chance.choice(seeds), chance, change_bytes))


def test_a_sealed_log_that_names_an_unknown_space_is_damage(tmp_path):
    target, seeds = target_and_seeds("set_logs", tmp_path)
    for seed in seeds:
        target(seed.replace(b'"spans":[["', b'"spans":[["x'))
