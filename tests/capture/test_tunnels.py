import io
import struct

import pytest
from scapy.layers.inet import IP, TCP, UDP, fragment
from scapy.layers.l2 import GRE, Ether

from tests.support import ROOT, needs, run, run_json
from tests.support.frames import (
    CLOSE,
    DATA,
    IPV6,
    block,
    ethernet,
    frame,
    interface,
    ipv4,
    ipv6,
    pcap,
    read,
    record,
    section,
    udp,
)
from tests.support.saving import as_captured, frames_of, save, tshark
from tests.support.tunnels import MACS, OUTER, TUNNELS, pktap, proxy_v2, wrapped
from twdissect.capture.files import read_files
from twdissect.capture.net.proxy import MAX_HELD_BYTES, without_proxy_headers
from twdissect.capture.net.tcp import ACK, RST, SYN
from twdissect.capture.net.tunnels import MAX_NESTED_TUNNELS
from twdissect.capture.records import IDLE, CaptureCounters, Datagram, Segment
from twdissect.common.compiled import replace
from twdissect.common.errors import CaptureError

PACKETS = ipv4(udp()), ipv6(udp())
CASES = "ip_tunnel", "mirrored", "apple_pktap", "proxy_header"
V1 = b"PROXY TCP4 203.0.113.9 192.0.2.1 4000 13000\r\n"


def contents(data):
    return [
        (each["direction"], each["messages"], each["notes"]) for each in run_json("read", "-", input=data)
    ]


@pytest.mark.parametrize("name", TUNNELS)
def test_a_wrapped_packet_reads_as_it_would_unwrapped(name):
    datagrams, counters = read(pcap([wrapped(TUNNELS[name], packet) for packet in PACKETS]))
    assert (datagrams, counters.others) == (read(pcap(PACKETS, link=101))[0], {})


@needs("tshark")
def test_tshark_finds_the_same_innermost_datagrams():
    data = pcap([wrapped(tunnel, packet) for tunnel in TUNNELS.values() for packet in PACKETS])
    found = [payloads.split(",")[-1] for (payloads,) in tshark(data, "udp.payload")]
    assert found == [each.payload.hex() for each in read(data)[0]]


@pytest.mark.parametrize("link", [149, 258])
def test_pktap_holds_any_link(link):
    frames = pktap(1, frame()), pktap(0, b"\x1e\0\0\0" + PACKETS[1]), pktap(12, PACKETS[0]), pktap(link, b"")
    assert [each.payload for each in read(pcap(frames, link))[0]] == [CLOSE] * 3


@pytest.mark.parametrize("name", CASES)
def test_recordings_are_read_saved_and_scrubbed(name):
    path = DATA / f"{name}.pcap"
    packets = contents(path.read_bytes())
    assert len(packets) == len(frames_of(path)) > 30
    assert packets == contents((DATA / "apple_pktap.pcap").read_bytes())
    assert as_captured(frames_of(save(path)[0])) == as_captured(frames_of(path))
    scrubbed, _ = save(path, "--scrub")
    assert len(contents(scrubbed)) == len(packets)
    assert not any(each in scrubbed for each in (bytes([198, 51, 100, 1]), bytes([203, 0, 113, 9]), b"en0"))


def test_nesting_is_limited():
    packets = [PACKETS[0]]
    for _ in range(MAX_NESTED_TUNNELS + 1):
        packets.append(ipv4(packets[-1], 4))
    datagrams, counters = read(pcap(packets[-2:], link=101))
    assert (len(datagrams), counters.others) == (1, {"in more than 8 nested tunnels": 1})


@pytest.mark.parametrize("port", [4789, 37008])
def test_a_games_datagram_on_a_tunnels_port_stays_whole(port):
    payloads = [start + bytes(range(60)) for start in (b"\x08\0\0\0", b"\1\0\0\1\1", b"\x08\0\1")]
    frames = [bytes(OUTER / UDP(dport=port) / payload) for payload in payloads]
    assert [each.payload for each in read(pcap(frames, link=101))[0]] == payloads


def test_a_packet_seen_wrapped_and_then_unwrapped_is_a_duplicate():
    data = pcap([wrapped(TUNNELS["GRE"], PACKETS[1])]) + record(
        ethernet(PACKETS[1], IPV6), time=(1700000000, 290)
    )
    assert [each.duplicate_of for each in read(data)[0]] == [None, 1]


def test_fragments_inside_fragments_are_all_named():
    inner = fragment(IP(ipv4(udp(bytes(600)))), 304)
    frames = [bytes(part) for each in inner for part in fragment(IP(bytes(OUTER / GRE() / each)), 200)]
    assert frames_of(pcap(frames, link=101))[-1].fragments == (1, 2, 3)


def test_the_client_takes_the_place_of_the_proxy_in_both_directions():
    packets = run_json("read", DATA / "proxy_header.pcap")
    assert {each["src" if each["direction"] == "to_server" else "dst"] for each in packets} == {"203.0.113.9"}
    header = proxy_v2(bytes(15) + b"\7", extra=b"\4\0\1\0")
    datagrams, _ = read(pcap([frame(header), frame(), frame(header + CLOSE)]))
    assert [(each.src, each.sport, each.payload) for each in datagrams] == [("::7", 4000, CLOSE)] * 2


def stream(header, delay=0, size=0):
    """The sample session with the header after its handshake, and so many other frames before that."""
    datagrams, _ = read((ROOT / "captures" / "metin2_xtea_session.pcap").read_bytes())
    first, frames = datagrams[0], []
    for each in [each for each in datagrams if first.sport in (each.sport, each.dport)]:
        shift = len(header) if len(frames) > 2 else 0
        sent, acknowledged = (shift, 0) if each.sport == first.sport else (0, shift)
        tcp = TCP(sport=each.sport, dport=each.dport, flags=each.flags)
        tcp.seq, tcp.ack = each.sequence + sent, each.acknowledgement + acknowledged
        packet = Ether(**MACS) / IP(src=each.src, dst=each.dst) / tcp
        frames.append(bytes(packet / each.payload))
        if len(frames) == 3 and header:
            frames += [ethernet(ipv4(udp(bytes(size)), src="10.1.1.1"))] * delay + [
                bytes(packet / header)
            ] * 2
    return pcap(frames)


@pytest.mark.parametrize(
    ("header", "delay", "size"),
    [
        (V1, 0, 0),
        (proxy_v2(), 0, 0),
        (V1, 3000, 0),
        (V1, 1, 30_000),
        (V1, MAX_HELD_BYTES // 60_000 + 1, 60_000),
    ],
)
def test_a_stream_reads_as_without_its_proxy_header(header, delay, size):
    """Past the limit of what may wait, it keeps the proxy's address."""
    data, plain = stream(header, delay, size), contents(stream(b""))
    assert plain and contents(data) == plain
    saved, scrubbed = save(data)[0], save(data, "--scrub")[0]
    assert contents(saved) == plain and len(contents(scrubbed)) == len(plain)
    assert ("203.0.113.9" in {each.src for each in read(data)[0]}) == (delay * size < MAX_HELD_BYTES)
    for file in saved, scrubbed:
        segments = read(file)[0]
        assert segments[0].flags == SYN and len({each.sport for each in segments}) == 2


def segment(number, flags, sequence=0, payload=b"", port=50000):
    return Segment(
        number, 0.0, "10.0.0.1", port, "10.0.0.2", 13000, payload, len(payload), sequence, 0, flags
    )


def other(number):
    return Datagram(number, 0.0, "10.1.1.1", 1, "10.0.0.2", 2, CLOSE, len(CLOSE))


@pytest.mark.parametrize(("hold_seconds", "client"), [(1e6, "203.0.113.9"), (0.0, "10.0.0.1")])
def test_a_live_source_waits_a_while_for_the_header(hold_seconds, client):
    source = [segment(1, SYN), other(2), IDLE, other(3), IDLE, segment(4, ACK, 1, V1)]
    found = [
        each for each in without_proxy_headers(source, CaptureCounters(), hold_seconds) if each is not IDLE
    ]
    assert [(each.frame, each.src) for each in found] == [
        *enumerate([client, "10.1.1.1", "10.1.1.1", client], 1)
    ]


def test_an_unanswered_syn_holds_only_ten_seconds_back():
    source = iter(
        [replace(each, time=4.0 * each.frame) for each in (segment(1, SYN), *map(other, range(2, 9)))]
    )
    assert next(without_proxy_headers(source, CaptureCounters())).frame == 1
    assert next(source).frame == 5


def test_a_refused_syn_is_not_held_back():
    refusal = Segment(2, 0.0, "10.0.0.2", 13000, "10.0.0.1", 50000, b"", 0, 0, 1, RST | ACK)
    source = [segment(1, SYN), refusal, IDLE]
    assert list(without_proxy_headers(source, CaptureCounters())) == source


def test_a_flood_of_syns_is_held_within_the_limit_and_in_order():
    taken = 0

    def flood():
        nonlocal taken
        for taken in range(1, 40_001):
            yield segment(taken, SYN, port=taken)

    for number, each in enumerate(without_proxy_headers(flood(), CaptureCounters()), 1):
        assert each.frame == number and taken - number < 20_000
    assert number == 40_000


def test_merged_datagrams_are_split_and_scrubbed_one_by_one():
    data = (DATA / "udp_gro.pcap").read_bytes()
    for packets in contents(data), contents(save(data, "--scrub")[0]):
        assert [message["name"] for _, messages, _ in packets for message in messages].count("map_data") == 10
        assert not [note for *_, notes in packets for note in notes if note["severity"] != "info"]
    assert as_captured(frames_of(save(data)[0])) == as_captured(frames_of(data))


@pytest.mark.parametrize("name", ["full_075", "serverinfo_ddnet", "full_ddnet"])
def test_a_session_reads_the_same_with_every_run_merged(name):
    datagrams, _ = read((ROOT / "captures" / f"{name}.pcap").read_bytes())
    runs = []
    for each in datagrams[:300]:
        last = runs[-1][-1] if runs else None
        if (
            last
            and last.sport == each.sport
            and last.dport == each.dport
            and each.length <= last.length == runs[-1][0].length
        ):
            runs[-1].append(each)
        else:
            runs.append([each])

    def log(runs):
        lines = [
            f"1 udp {one.src}:{one.sport} > {one.dst}:{one.dport} "
            f"{b''.join(each.payload for each in (one, *rest)).hex()}\n"
            for one, *rest in runs
        ]
        return [messages for _, messages, _ in contents("".join(lines).encode())]

    assert len(runs) < len(datagrams[:300])
    assert log(runs) == log([[each] for each in datagrams[:300]])


def test_recorded_drops_are_told():
    assert "dropped 1,234 packets" in run("read", DATA / "isb_drops.pcapng").stderr
    statistics = [block(5, bytes(12) + struct.pack("<HHQHHQ", 5, 8, count, 7, 8, 1)) for count in (2, 9)]
    packet = block(6, struct.pack("<12xII", 52, 50) + frame() + bytes(2) + struct.pack("<HHQ", 4, 8, 5))
    data = section() + interface() + b"".join(statistics) + section() + interface() + packet
    assert "dropped 15 packets" in run("read", "-", input=data).stderr


def test_a_held_opening_comes_before_the_error_of_a_cut_file():
    found = []
    with pytest.raises(CaptureError):
        found.extend(read_files([io.BytesIO(pcap([bytes(OUTER / TCP())] * 2, 101)[:-1])], CaptureCounters()))
    assert len(found) == 1
