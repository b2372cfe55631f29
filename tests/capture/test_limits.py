"""Inputs that ask for far more memory than the process is allowed."""

import sys

import pytest

from tests.support.frames import MEMORY_CAP, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a working RLIMIT_AS")

SETUP = """
import gzip, io, struct
from tests.support.frames import *
from twdissect.capture.net.frames import FrameParser
from twdissect.capture.pasted import MAX_PASTED_BYTES, read_pasted
from twdissect.capture.records import Segment
from twdissect.capture.net.tcp import TcpStream
from twdissect.common.errors import CaptureError
if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

def outcome(datagrams):
    try:
        return sum(1 for _ in datagrams)
    except CaptureError as error:
        return error

def from_file(data):
    return outcome(read_files([io.BytesIO(data)], CaptureCounters()))

def from_text(text):
    return outcome(read_pasted(text, CaptureCounters()))
"""


def capped(code):
    return run_python(SETUP + code, memory_cap=MEMORY_CAP).splitlines()


def test_huge_stated_sizes_are_refused():
    outcomes = capped("""
print(from_file(pcap() + struct.pack("<IIII", 0, 0, 2**31, 2**31) + bytes(100)))
print(from_file(pcapng() + struct.pack("<II", 6, 2**31) + bytes(100)))
print(from_file(section() + interface() * 100_000))
print(from_text("00000000  00 00  |..|\\n*\\n7ffffffffffffff0"))
print(from_text(b"00" * MAX_PASTED_BYTES))
""")
    assert ["over the limit" in outcome for outcome in outcomes] == [True] * 5


@pytest.mark.parametrize("packer", ["gzip", "zstd"])
def test_a_decompression_bomb_is_read_block_by_block(packer):
    assert capped(f"""
largest_block = {packer}.compress(block(99, bytes(2**24 - 12)))
print(from_file({packer}.compress(pcapng()) + largest_block * 17 + {packer}.compress(packet(frame()))))
""") == ["1"]


def test_a_flood_of_fragments_is_forgotten():
    assert capped("""
counters = CaptureCounters()
parse = FrameParser(counters).for_link(101).parse
for identifier in range(10_000):
    parse(ipv4(bytes(8), fragment=8000, identifier=identifier), 28, None)
print(*counters.others.values())
""") == ["10000"]


def test_a_stream_full_of_holes_holds_little():
    assert capped("""
stream = TcpStream()
for n in range(10_000):
    stream.feed(Segment(n, None, "a", 1, "b", 2, bytes(60_000), 60_000, n * 60_001, 0, 0), True)
print(stream.held_bytes <= 2**20)
""") == ["True"]


def test_the_longest_text_fits():
    assert capped("""
print(from_text("0a" * (MAX_PASTED_BYTES // 2)))
print(from_text("b'" + "a" * (MAX_PASTED_BYTES - 3) + "'"))
""") == ["1", "1"]
