"""The Huffman code."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import SHARED, needs_shared
from twdissect.games.teeworlds.codec import huffman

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
