import pickle
import struct

import pytest

from tests.support import needs, run
from tests.support.frames import DATA, IPV6, TCP, ethernet, ipv4, ipv6, pcap, read, tcp, udp
from tests.support.pipeline import dissect
from tests.support.saving import as_captured, frames_of, save, tshark
from twdissect.capture.records import CaptureCounters
from twdissect.engine.conversation import MAX_ICMP_ERRORS
from twdissect.model.settings import Settings

REFUSED = DATA / "icmp_error.pcap"
CONNECT = udp(bytes.fromhex("10000001544b454effffffff"))


def icmp(kind, code, quote, rest=0, identifier=1):
    message = struct.pack("!BBxxI", kind, code, rest) + quote
    if quote[0] >> 4 == 6:
        return ethernet(ipv6(message, 58), IPV6)
    return ethernet(ipv4(message, 1, src="10.9.9.9", identifier=identifier))


def connections(data):
    found, counters = [], CaptureCounters()
    list(dissect(read(data)[0], Settings(), counters, found.append))
    return found, counters.others


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (icmp(3, 3, ipv4(udp())), ("port unreachable", None, "UDP", 8303)),
        (
            icmp(3, 4, ipv4(tcp(), TCP, options=bytes(4))[:32], 1400),
            ("fragmentation needed", 1400, "TCP", 13000),
        ),
        (icmp(3, 99, ipv4(udp(), fragment=0x2000)), ("destination unreachable", None, "UDP", 8303)),
        (icmp(11, 0, ipv4(udp())), ("time to live exceeded", None, "UDP", 8303)),
        (icmp(1, 4, ipv6(udp())), ("port unreachable", None, "UDP", 8303)),
        (icmp(2, 0, ipv6(b"\x11\0\0\1abcd" + udp(), 44), 1280), ("packet too big", 1280, "UDP", 8303)),
    ],
)
def test_an_error_names_the_packet_that_it_quotes(frame, expected):
    [error], _ = read(pcap([frame]))
    assert (error.kind, error.mtu, error.transport, error.dport) == expected
    assert (error.sender, error.dst) in [("10.9.9.9", "10.0.0.2"), ("2001:db8::1", "2001:db8::2")]
    assert pickle.loads(pickle.dumps(error)) == error


def test_other_icmp_is_only_counted():
    quotes = ipv4(udp(), fragment=1), ipv4(udp())[:22], ipv4(udp(), 50), ipv4(udp())
    frames = [icmp(8, 0, ipv4(udp())), *(icmp(3, 3, quote) for quote in quotes)]
    assert len(read(pcap(frames))[0]) == 1
    assert "(5 ICMP)" in run("read", "-", input=pcap(frames)).stderr


def test_the_connection_records_its_errors():
    [connection], others = connections(REFUSED.read_bytes())
    assert not others
    assert [(way, error.frame) for way, error in connection.icmp_errors[:2]] == [
        ("to_server", 2),
        ("to_server", 4),
    ]


def test_the_first_and_the_latest_errors_are_kept():
    errors = [icmp(3, 3, ipv4(CONNECT), identifier=number) for number in range(2, 52)]
    [connection], _ = connections(pcap([ethernet(ipv4(CONNECT)), *errors]))
    frames = [error.frame for _, error in connection.icmp_errors]
    assert (len(frames), frames[0], frames[-1], connection.icmp_error_count) == (MAX_ICMP_ERRORS, 2, 51, 50)


def test_errors_are_saved_with_their_connection():
    assert as_captured(frames_of(save(REFUSED)[0])) == as_captured(frames_of(REFUSED))
    assert len(frames_of(save(REFUSED, "-Y", "frame == 3")[0])) == 2


@needs("tshark")
def test_scrubbed_errors_keep_their_meaning_and_no_address():
    frames = [ethernet(ipv4(CONNECT)), icmp(3, 4, ipv4(CONNECT), 1400)]
    frames += [ethernet(ipv6(CONNECT), IPV6), icmp(2, 0, ipv6(CONNECT), 1280)]
    saved, _ = save(pcap(frames), "--scrub")
    assert [each.icmp_errors[0][1].mtu for each in connections(saved)[0]] == [1400, 1280]
    assert not any(address in saved for address in (b"\n\t\t\t", b"\n\0\0\1", b"\n\0\0\2", ipv6(b"")[8:24]))
    assert saved.count(b"TKEN") == 2
    assert tshark(saved, "icmp.checksum.status", "icmpv6.checksum.status")[1::2] == [("1", ""), ("", "1")]
