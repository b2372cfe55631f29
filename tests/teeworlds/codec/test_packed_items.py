import pytest

from twdissect.games.teeworlds.codec.packed_items import PackedItems, as_dict, pack_items, pick_items

# In either byte order, the bytes of the last key also lie across the first two.
ITEMS = {0x01010101: (1, -2), 0x02020202: (), 7: (2**31 - 1, -(2**31)), 0x02020101: (3,), 0x01010202: (4,)}


def test_packed_items_are_the_same_mapping():
    packed = PackedItems(pack_items(ITEMS))
    assert [(key, packed[key]) for key in packed] == [*packed.items()] == [*ITEMS.items()]
    assert len(packed) == 5 and packed == ITEMS == as_dict(pack_items(ITEMS))


@pytest.mark.parametrize("key", [0, 5, 0x02010101, 0x01020202, -1, 2**32])
def test_a_key_that_is_not_there(key):
    assert key not in PackedItems(pack_items(ITEMS))


@pytest.mark.parametrize("store", [dict, pack_items])
def test_picked_values_are_wrapped_and_in_the_order_asked(store):
    picked = pick_items(store({1: (2**32 + 5, 2**31), 2: (6,), 3: (7,)}), (3, 9, 1))
    assert [*picked.items()] == [(3, (7,)), (1, (5, -(2**31)))]
