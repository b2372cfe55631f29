import pickle

from hypothesis import given
from hypothesis import strategies as st

from twdissect.common.int_cache import IntCache

KEYS = st.integers(-(2**63), 2**63 - 1) | st.integers(-4, 12)


@given(st.lists(KEYS, max_size=60))
def test_it_holds_what_a_dict_does_that_is_emptied_when_full(keys):
    cache, model = IntCache(8), {}
    for value, key in enumerate(keys):
        assert cache.get(key) == model.get(key)
        if key not in model and len(model) == 8:
            model.clear()
        model[key] = cache.put(key, value)
        assert [cache.get(each) for each in keys] == [model.get(each) for each in keys]


def test_a_checkpoint_gets_an_empty_one():
    cache = IntCache(4)
    cache.put(1, "one")
    copy = pickle.loads(pickle.dumps(cache))
    assert (copy.capacity, copy.get(1)) == (4, None)
