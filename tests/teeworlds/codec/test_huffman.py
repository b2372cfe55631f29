"""Huffman and packed ints."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import SHARED, needs_shared
from twdissect.teeworlds.codec import huffman
from twdissect.teeworlds.codec.packing import pack_int, pack_ints, read_int, unpack_ints
from twdissect.wire.field import EndsEarly

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@needs_shared
def test_huffman_matches_libtw2s_pairs():
    lines = (SHARED / "public/libtw2-huffman/huffman_test_cases.txt").read_text().splitlines()
    assert len(lines) == 202
    for line in lines:
        plain, code = map(bytes.fromhex, line.split("#"))
        assert huffman.decompress(code)[0] == plain
        assert huffman.compress(plain) == code


@seeded
@given(st.binary(max_size=300), st.booleans())
def test_huffman_round_trip(plain, spare_byte):
    code = huffman.compress(plain, spare_byte)
    assert huffman.decompress(code) in ((plain, b""), (plain, b"\0"))
    assert huffman.ends_with_end_mark(code)


def test_code_that_ends_on_a_byte_border_may_have_a_spare_byte():
    # A zero takes one bit and the end mark fifteen.
    short, long = huffman.compress(b"\0", spare_byte=False), huffman.compress(b"\0")
    assert (len(short), long) == (2, short + b"\0")
    assert (huffman.decompress(short), huffman.decompress(long)) == ((b"\0", b""), (b"\0", b"\0"))
    assert huffman.compress(b"\0\0", spare_byte=False) == huffman.compress(b"\0\0")


def test_huffman_reports_a_missing_end_mark_and_what_follows_one():
    assert huffman.decompress(b"\xff\xff") == (bytes(16), None)
    assert huffman.decompress(b"") == (b"", None)
    assert huffman.decompress(huffman.compress(b"hi", spare_byte=False) + b"abc") == (b"hi", b"abc")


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
    assert unpack_ints(pack_ints(numbers)) == numbers


def test_a_packed_int_has_five_bytes_at_most_and_32_bits():
    assert read_int(b"\xbf" + b"\xff" * 9, 0) == (2**31 - 1, 5)
    assert pack_int(0xFFFFFFFF) == pack_int(-1)
    with pytest.raises(ValueError, match="32 bits"):
        pack_int(2**32)
    with pytest.raises(EndsEarly):
        unpack_ints(b"\1\x80")
