"""The fuzzer's targets, on seeded random damage."""

import random

import pytest

from tests.support.fuzz_targets import TARGETS
from tests.support.noise import damaged

ROUNDS = 40


@pytest.mark.parametrize("name", TARGETS)
def test_damage_raises_nothing_and_prints_no_control(name):
    target, make_seeds = TARGETS[name]
    seeds, chance = list(make_seeds()), random.Random(name)
    for _ in range(ROUNDS):
        target(damaged(chance.choice(seeds), chance))
