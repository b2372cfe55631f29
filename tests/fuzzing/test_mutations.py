"""The fuzzer's targets, on seeded random damage."""

import random

import pytest

from tests.support.fuzz_targets import TARGETS

ROUNDS = 40
EDGES = [b"\0", b"\x7f", b"\x80", b"\xff", b"\xff\xff\xff\x7f", b"\xbf\xff\xff\xff\x0f", b"\x1b[2J"]


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 6)):
        at, patch = chance.randrange(len(data) + 1), chance.choice([chance.randbytes(1), *EDGES])
        data[at : at + chance.choice([len(patch)] * 6 + [0, 9])] = patch
    return bytes(data)


@pytest.mark.parametrize("name", TARGETS)
def test_damage_raises_nothing_and_prints_no_control(name):
    target, make_seeds = TARGETS[name]
    seeds, chance = list(make_seeds()), random.Random(name)
    for _ in range(ROUNDS):
        target(damaged(chance.choice(seeds), chance))
