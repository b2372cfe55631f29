"""Packed ints."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twdissect.fields.field import EndsEarly
from twdissect.games.teeworlds.codec.packing import int_ends, pack_int, pack_ints, read_int, unpack_ints

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize(
    ("number", "packed"),
    [
        (0, "00"), (63, "3f"), (64, "8001"), (-1, "40"), (-64, "7f"), (-65, "c001"), (8191, "bf7f"),
        (8192, "808001"), (2**31 - 1, "bfffffff0f"), (-(2**31), "ffffffff0f"),
    ],
)  # fmt: skip
def test_packed_int(number, packed):
    assert pack_int(number).hex() == packed
    assert read_int(bytes.fromhex(packed), 0) == (number, len(packed) // 2)


@seeded
@given(st.lists(st.integers(-(2**31), 2**31 - 1)))
def test_packed_ints_round_trip(numbers):
    assert list(unpack_ints(pack_ints(numbers))) == numbers


def test_a_packed_int_has_five_bytes_at_most_and_32_bits():
    assert read_int(b"\xbf" + b"\xff" * 9, 0) == (2**31 - 1, 5)
    assert pack_int(0xFFFFFFFF) == pack_int(-1)
    with pytest.raises(ValueError, match="32 bits"):
        pack_int(2**32)
    with pytest.raises(EndsEarly):
        unpack_ints(b"\1\x80")


@seeded
@given(st.binary(max_size=40))
def test_the_three_readers_agree_on_any_bytes(data):
    data, position, values, ends = data + b"\0", 0, [], []
    while position < len(data):
        value, position = read_int(data, position)
        values.append(value)
        ends.append(position)
    assert (list(unpack_ints(data)), list(int_ends(data))) == (values, ends)
