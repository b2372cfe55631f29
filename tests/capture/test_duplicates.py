import io
import struct

import pytest

from tests.support import CAPTURES
from tests.support.frames import (
    DATA,
    IPV4,
    IPV6,
    TCP,
    ethernet,
    interface,
    ipv4,
    ipv6,
    packet,
    pcap,
    read,
    record,
    section,
    tcp,
    udp,
)
from twdissect.capture.files import read_files
from twdissect.capture.net.duplicates import FRAMES_PER_GENERATION
from twdissect.capture.records import CaptureCounters


def v4(identifier, payload=b"same", **details):
    return ethernet(ipv4(udp(payload), identifier=identifier, **details))


def tagged(frame):
    return frame[:12] + b"\x81\0\0\7" + frame[12:]


def rerouted(frame):
    return bytes(6) + frame[6:]


V6 = ethernet(ipv6(udp()), IPV6)
SEGMENT = ethernet(ipv4(tcp(b"data"), TCP, identifier=700), IPV4)


def timed(*frames):
    """A capture of (microseconds, frame)."""
    return pcap() + b"".join(record(data, time=divmod(1700000000_000123 + at, 10**6)) for at, data in frames)


def marks(capture):
    return [datagram.duplicate_of for datagram in read(capture)[0]]


@pytest.mark.parametrize(
    ("first", "second", "microseconds"),
    [
        (v4(700), v4(700), 900_000),
        (v4(700), tagged(rerouted(v4(700, ttl=63))), 20),
        (v4(700), v4(700), -20),
        (SEGMENT, SEGMENT, 20),
        (v4(0), v4(0), 0),
        (v4(0), v4(0, ttl=63), 20),
        (V6, V6, 0),
        (V6, tagged(V6), 20),
        (V6, rerouted(V6), 20),
    ],
)
def test_a_copy_is_marked(first, second, microseconds):
    assert marks(timed((0, first), (microseconds, second))) == [None, 1]


@pytest.mark.parametrize(
    ("first", "second", "microseconds"),
    [
        (v4(700), v4(701), 0),
        (v4(700), v4(700, b"other"), 0),
        (v4(700), v4(700, src="10.0.0.9"), 0),
        (v4(700), v4(700), 60_000_000),
        (SEGMENT, SEGMENT[:41] + b"\xff" + SEGMENT[42:], 20),
        (v4(0), v4(0), 5),
        (v4(1), v4(1), 1000),
        (V6, V6, 5),
        (V6, rerouted(V6), 500_000),
    ],
)
def test_a_packet_that_was_sent_again_is_not(first, second, microseconds):
    assert marks(timed((0, first), (microseconds, second))) == [None, None]


def test_an_id_that_never_changes_proves_nothing():
    assert marks(timed((0, v4(54321, b"other")), (10, v4(54321)), (20, v4(54321)))) == [None] * 3


def test_a_clock_that_stands_still_proves_nothing():
    assert marks(timed((0, v4(0, b"other")), (0, v4(0)), (0, v4(0)))) == [None] * 3
    assert marks(pcap() + record(V6, time=(0, 0)) * 3) == [None] * 3


def test_equal_packets_over_a_bridge_count_once_each():
    frames = [V6, rerouted(V6), tagged(V6)] * 2
    assert marks(timed(*enumerate(frames))) == [None, 1, 1, None, 4, 4]


def test_another_interface_is_another_path():
    frames = [packet(V6, index, ticks=123 + n) for n, index in enumerate([0, 1, 0, 1])]
    assert marks(section() + interface() * 2 + b"".join(frames)) == [None, 1, None, 3]


def test_a_copy_is_found_behind_thousands_of_frames():
    others = [(n, v4(n + 2, struct.pack("I", n))) for n in range(2 * FRAMES_PER_GENERATION)]
    copies = others[FRAMES_PER_GENERATION + 1], others[0]
    assert marks(timed(*others, *copies))[-2:] == [FRAMES_PER_GENERATION + 2, None]


def test_a_file_may_be_read_twice():
    files = [io.BytesIO(timed((0, v4(700)))) for _ in range(2)]
    assert [each.duplicate_of for each in read_files(files, CaptureCounters())] == [None, None]


def test_a_doubled_game_gives_the_original():
    def originals(path):
        return [(d.time, d.payload) for d in read_files([path], CaptureCounters()) if d.duplicate_of is None]

    assert originals(DATA / "frames_twice.pcap.zst") == originals(CAPTURES / "full_ddnet.pcap")


@pytest.mark.parametrize("path", sorted(CAPTURES.glob("*.pcap*")), ids=lambda path: path.name)
def test_the_samples_have_none(path):
    assert {each.duplicate_of for each in read_files([path], CaptureCounters())} == {None}
