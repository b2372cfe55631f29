"""The index of a snapshot's items does what a dict does."""

import random

from twdissect.common.key_index import NO_KEYS


def test_it_keeps_the_values_and_the_order_of_a_dict():
    chance, index, model = random.Random(1), NO_KEYS.copy(), {}
    keys = [kind << 16 | number for kind in (-1, 0, 9, 0xFFFF) for number in range(40)]
    for start in range(1, 2000):
        key, before, old = chance.choice(keys), index, model.copy()
        index = index.copy()
        if key in model and chance.random() < 0.6:
            index.remove(key)
            del model[key]
        else:
            index.put(key, start)
            model[key] = start
        assert [(each, index.get(each)) for each in index.in_order()] == list(model.items())
        assert (index.count, index.get(key)) == (len(model), model.get(key, 0))
        assert before.get(key) == old.get(key, 0)
