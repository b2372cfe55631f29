import io
import itertools
import random
import struct
import subprocess

import pytest

from tests.support import needs, run_json
from tests.support.frames import (
    CLOSE,
    DATA,
    IPV4,
    IPV6,
    TCP,
    UDP,
    ethernet,
    frame,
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
from twdissect.capture.net.frames import FrameParser
from twdissect.capture.net.link import LINKS
from twdissect.capture.records import CaptureCounters, Segment, traffic_name

V4, V6 = ipv4(udp()), ipv6(udp())
EXTENSIONS = bytes([60, 0, 1, 4, 0, 0, 0, 0, 51, 1, 1, 12]) + bytes(12) + bytes([UDP, 2]) + bytes(14)
LONG = bytes(range(256)) * 2


def tag(ethertype):
    return struct.pack("!HH", 7, ethertype)


def pppoe(protocol, body):
    return struct.pack("!BBHHH", 0x11, 0, 1, len(body) + 2, protocol) + body


CARRIERS = {
    "padding and trailer": (1, frame() + b"\xee" * 14),
    "IPv6 with a trailer": (1, ethernet(V6, IPV6) + b"\xee" * 4),
    "IPv4 options": (1, ethernet(ipv4(udp(), options=b"\1" * 8))),
    "IPv6 extensions": (1, ethernet(ipv6(EXTENSIONS + udp(), 0), IPV6)),
    "atomic fragment": (1, ethernet(ipv6(struct.pack("!BxHI", UDP, 0, 5) + udp(), 44), IPV6)),
    "VLAN": (1, ethernet(tag(IPV4) + V4, 0x8100)),
    "QinQ": (1, ethernet(tag(0x8100) + tag(IPV6) + V6, 0x88A8)),
    "PPPoE": (1, ethernet(pppoe(0x21, V4), 0x8864)),
    "PPPoE in a VLAN": (1, ethernet(tag(0x8864) + pppoe(0x57, V6), 0x8100)),
    "cooked": (113, struct.pack("!HHH8xH", 0, 1, 6, IPV4) + V4),
    "cooked v2": (276, struct.pack("!H2xIHBB8x", IPV6, 1, 1, 0, 6) + V6),
    "loopback": (0, b"\2\0\0\0" + V4),
    "OpenBSD loopback": (108, b"\0\0\0\x18" + V6),
    "PPP": (9, b"\xff\x03\x00\x21" + V4),
    "NFLOG": (239, b"\2\0\0\1" + struct.pack("<HHB3xHH", 5, 10, 0, len(V4) + 4, 9) + V4),
    "NFLOG, big-endian": (239, b"\x0a\0\0\1" + struct.pack(">HHB3xHH", 5, 10, 0, len(V6) + 4, 9) + V6),
    "raw IPv4": (101, V4),
    "raw IPv6": (229, V6),
}


def fragments_v4(datagram, size=200, identifier=1):
    for offset in range(0, len(datagram), size):
        more = 0x2000 * (offset + size < len(datagram))
        yield ethernet(
            ipv4(datagram[offset : offset + size], fragment=more | offset // 8, identifier=identifier)
        )


def fragments_v6(datagram, size=200):
    for offset in range(0, len(datagram), size):
        header = struct.pack("!BxHI", UDP, offset | (offset + size < len(datagram)), 9)
        yield ethernet(ipv6(header + datagram[offset : offset + size], 44), IPV6)


@pytest.mark.parametrize("name", CARRIERS)
def test_every_carrier_gives_the_same_datagram(name):
    link, data = CARRIERS[name]
    [datagram], counters = read(pcap([data], link))
    assert (datagram.sport, datagram.dport, datagram.payload, datagram.length) == (50000, 8303, CLOSE, 8)
    assert (datagram.src, datagram.dst) in [("10.0.0.1", "10.0.0.2"), ("2001:db8::1", "2001:db8::2")]
    assert not counters.others


@needs("tshark")
def test_tshark_finds_the_same_payloads_in_the_same_frames():
    frames = [
        *(carrier for name, carrier in CARRIERS.items() if "big-endian" not in name),  # as the file is not
        *((1, data) for data in [*fragments_v4(udp(LONG)), *fragments_v6(udp(LONG))]),
    ]
    data = section() + b"".join(interface(link) + packet(data, n) for n, (link, data) in enumerate(frames))
    command = ["tshark", "-r", "-", "-Y", "udp", "-T", "fields", "-e", "frame.number", "-e", "udp.payload"]
    lines = subprocess.run(command, input=data, capture_output=True, check=True).stdout.decode().splitlines()
    assert [f"{d.frame}\t{d.payload.hex()}" for d in read(data)[0]] == lines


@pytest.mark.parametrize("payload", [b"", b"hello"])
def test_tcp_segments_lose_their_options_and_padding(payload):
    [segment], _ = read(pcap([ethernet(ipv4(tcp(payload, options=b"\1" * 12), TCP)) + bytes(6)]))
    ends = "10.0.0.1", 50000, "10.0.0.2", 13000
    assert segment == Segment(1, 1700000000.00025, *ends, payload, len(payload), 1000, 2000, 0x18)


@pytest.mark.parametrize("snap", [None, 100])
def test_an_offloaded_segment_takes_its_length_from_the_frame(snap):
    [segment], _ = read(pcap([ethernet(ipv4(tcp(LONG), TCP, length=0))], snap=snap))
    assert (segment.payload, segment.length) == (LONG[: snap and snap - 54], len(LONG))


def test_udp_ends_where_its_own_length_says():
    [datagram], _ = read(pcap([ethernet(ipv4(udp() + b"surplus"))]))
    assert datagram.payload == CLOSE


def test_a_short_snap_length_shows_in_the_length():
    datagrams, _ = read(pcap([frame(LONG), *fragments_v4(udp(LONG))], snap=50))
    assert [(d.payload, d.length) for d in datagrams] == [(LONG[:8], len(LONG))] * 2


def test_other_frames_are_counted_by_name():
    others = [
        ethernet(bytes(28), 0x0806),
        ethernet(ipv4(bytes(8), 1)),
        ethernet(b"", 0x1234),
        frame()[:30],
        b"",
    ]
    datagrams, counters = read(pcap([*others, frame()]))
    assert [d.frame for d in datagrams] == [6]
    assert counters.others == {"ARP": 1, "ICMP": 1, "EtherType 0x1234": 1, "cut or damaged headers": 2}


@pytest.mark.parametrize("split", [fragments_v4, fragments_v6])
def test_a_datagram_belongs_to_the_fragment_that_completes_it(split):
    for first, *rest in itertools.permutations(split(udp(LONG))):
        datagrams, counters = read(pcap([first, first, *rest]))
        assert [(d.frame, d.payload) for d in datagrams] == [(4, LONG)]
        assert not counters.others


def test_a_reassembled_datagram_names_its_earlier_frames():
    first, middle, last = fragments_v4(udp(LONG))
    reported = []
    data = pcap([last, frame(), first, first, middle, frame()])
    list(read_files([io.BytesIO(data)], CaptureCounters(on_frame=reported.append)))
    assert [each.fragments for each in reported] == [(), (), (), (), (1, 3), ()]


def test_a_copy_of_the_last_fragment_is_not_called_incomplete():
    datagrams, counters = read(pcap([each for each in fragments_v4(udp(LONG)) for _ in range(2)]))
    assert (len(datagrams), counters.others) == (1, {"repeated IP fragment": 1})


def test_a_firewalls_log_is_dissected():
    packets = run_json("read", DATA / "nflog.pcap")
    assert [packet["messages"][0]["name"] for packet in packets] == ["connect", "connect_accept", "accept"]


def test_websocket_is_named():
    segments = [each for each in read_files([DATA / "websocket.pcap"], CaptureCounters()) if each.payload]
    assert [traffic_name(each) for each in segments] == ["WebSocket"] * 5
    for payload in b"GET / HTTP/1.1\r\n\r\n", b"\x82\x05abc":
        [other], _ = read(pcap([ethernet(ipv4(tcp(payload), TCP))]))
        assert traffic_name(other) == "TCP"


def test_fragments_of_different_datagrams_stay_apart():
    first, middle, last = fragments_v4(udp(LONG))
    _, foreign, _ = fragments_v4(udp(LONG), identifier=2)
    datagrams, counters = read(pcap([first, foreign, last]) + record(middle, time=(1700000060, 0)))
    assert (datagrams, counters.others) == ([], {"incomplete IP fragment": 4})


def test_no_frame_raises_and_each_is_counted():
    rng, counters = random.Random(3), CaptureCounters()
    parser = FrameParser(counters)
    samples = [*CARRIERS.values(), (1, ethernet(ipv4(tcp(CLOSE), TCP))), (1, next(fragments_v6(udp(LONG))))]
    for number in range(1, 20_001):
        link, original = rng.choice(samples)
        data = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(min(len(data), 70))] = rng.choice([0, 44, 255, rng.randrange(256)])
        parse = parser.for_link(link if number % 9 else rng.choice(list(LINKS))).parse
        datagram = parse(bytes(data[: rng.randrange(3 * len(data))]), rng.randrange(200), None)
        assert counters.frames == number
        assert datagram is None or len(datagram.payload) <= datagram.length
