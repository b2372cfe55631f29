import contextlib
import gzip
import io
import os
import random

import pytest

from tests.support import CAPTURES, run, run_json
from tests.support.frames import CLOSE
from twdissect.capture.files import read_files
from twdissect.capture.formats.traffic_log import MAX_NAMED_LINES
from twdissect.capture.lines import MAX_LINE_LENGTH
from twdissect.capture.net.tcp import EITHER_SIDE, FIN, TcpStream
from twdissect.capture.records import IDLE, CaptureCounters, Datagram, Segment
from twdissect.common.errors import CaptureError
from twdissect.common.text import endpoint

UDP_LINE = "1798211715.5 udp [2001:db8::1]:8303 > [2001:db8::7]:40000 04 0a 00 cf 2e de 1d 04\n"
DATAGRAM = Datagram(1, 1798211715.5, "2001:db8::1", 8303, "2001:db8::7", 40000, CLOSE, 8)
UP, DOWN = "1.5 tcp 192.0.2.7:50001 > 192.0.2.1:13001 ", "1.5 tcp 192.0.2.1:13001 > 192.0.2.7:50001 "


class Trickle(io.BytesIO):
    def read1(self, size):
        return self.read(3)


def read_log(text, opener=io.BytesIO):
    warnings = []
    data = text.encode() if isinstance(text, str) else text
    return list(read_files([opener(data)], CaptureCounters(warnings.append))), warnings


def log_of(capture):
    once = {}  # a program logs no retransmissions
    for each in read_files([capture], CaptureCounters()):
        once.setdefault(
            (each.sport, each.dport, each.sequence, each.payload)
            if isinstance(each, Segment)
            else each.frame,
            each,
        )
    return "".join(
        f"{each.time:.6f} {'tcp' if isinstance(each, Segment) else 'udp'} "
        f"{endpoint(each.src, each.sport)} > {endpoint(each.dst, each.dport)} {each.payload.hex()}\n"
        for each in once.values()
        if each.payload
    )


def reassembled(segments):
    stream = TcpStream()
    pieces = [piece for each in segments for piece in stream.feed(each, each.dport == 13001)]
    return stream, [(piece.forward, piece.missing, piece.data) for piece in pieces + stream.flush()]


@pytest.mark.parametrize("name", ["full_075.pcap", "metin2_xtea_session.pcap"])
def test_a_log_gives_the_messages_of_its_capture(name):
    def messages(packets):
        return [(each["time"], each["src"], each["messages"], each["notes"]) for each in packets]

    logged = run_json("read", "-", input=log_of(CAPTURES / name))
    assert len(logged) > 20
    assert messages(logged) == messages(run_json("read", CAPTURES / name))


@pytest.mark.parametrize(
    "line",
    [
        UDP_LINE,
        UDP_LINE.rstrip(),
        UDP_LINE.upper(),
        UDP_LINE.replace(" ", ",", 5),
        '"' + UDP_LINE.replace(" ", '";"', 5).replace("\n", '"\n'),
        "  " + UDP_LINE.replace(" ", "\t"),
        UDP_LINE.replace(" ", "\xa0 "),
        UDP_LINE.replace(" > ", "->"),
        UDP_LINE.replace(".5", ",500000000000"),
        UDP_LINE.replace("::1", ":0:0::0001"),
        UDP_LINE.replace("04 0a 00", "0x04, 0x0a:00"),
        UDP_LINE.replace("\n", " # the close\n"),
        "\x1b[32m" + UDP_LINE.replace("\n", "\x1b[0m\n\x1a"),
    ],
)
def test_spellings_of_one_line(line):
    assert read_log(line) == ([DATAGRAM], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("pack", "opener"), [(bytes, Trickle), (gzip.compress, io.BytesIO)])
def test_files_as_they_are_saved(encoding, newline, pack, opener):
    text = f"# für den Server\n\n{UDP_LINE}{UDP_LINE}".replace("\n", newline)
    datagrams, warnings = read_log(pack(text.encode(encoding)), opener)
    assert [(d.frame, d.payload, d.duplicate_of) for d in datagrams] == [(3, CLOSE, None), (4, CLOSE, None)]
    assert not warnings


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Traffic of my \x1b]server\n", r"'Traffic of my \x1b]server' is not `TIME"),
        (UDP_LINE.replace("1798211715.5", "12:30:45"), "'12:30:45' is not a time"),
        (UDP_LINE.replace("715.5", "715500"), "is not a time in seconds"),
        (UDP_LINE.replace("8303", "83030"), "is not an address and port"),
        (UP.replace("192.0.2.7", "localhost") + "\n", "'localhost:50001' is not an address"),
        (UDP_LINE.replace("cf", "cg"), "'g' is not hex"),
        (UDP_LINE.replace("04\n", "...\n"), "'...' is not hex"),
        (UDP_LINE.replace("04 0a", "4 a"), "odd number"),
        ("1 udp 1.1.1.1:1 > 2.2.2.2:2 close\n", "only a TCP stream"),
        (UDP_LINE.replace("cf", "00" * 70_000), "cannot hold 70,007 bytes"),
        (UP + "00" * MAX_LINE_LENGTH + "\n", "over the limit"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_line_is_named_and_the_rest_is_read(line, cause):
    datagrams, [warning] = read_log("# log\n" + line + UDP_LINE)
    assert [each.frame for each in datagrams] == [3]
    assert warning.startswith("input: line 2 is skipped: ") and cause in warning and warning.isprintable()


def test_a_last_line_that_is_cut_short():
    datagrams, [warning] = read_log(UDP_LINE + UDP_LINE[:-2])
    assert datagrams == [DATAGRAM]
    assert "line 2" in warning and "cut short" in warning


def test_endless_bad_lines_are_counted():
    _, warnings = read_log(UDP_LINE + "junk\n" * 1000)
    assert (len(warnings), warnings[-1]) == (MAX_NAMED_LINES + 1, "input: 1,000 lines were skipped in all")


def test_a_log_without_a_good_line_is_an_error():
    result = run("read", "-", input=UDP_LINE.replace("1798211715.5", "noon"), exit_code=1)
    assert "line 1 is skipped: 'noon' is not a time" in result.stderr


def test_tcp_lines_are_one_stream_until_close():
    lines = [DOWN + "01", UP + "0203", DOWN + "04", UP + "FIN", DOWN + "close", DOWN + "05"]
    *first, again = read_log("\n".join(lines))[0]
    stream, pieces = reassembled(first)
    assert pieces == [(False, 0, b"\1"), (True, 0, b"\2\3"), (False, 0, b"\4")]
    assert (stream.closed, stream.closer, stream.close.flags & (FIN | EITHER_SIDE)) == (True, True, FIN)
    assert stream.restarts(again, False)
    assert not any(stream.restarts(each, each.dport == 13001) for each in first)


def test_unreadable_bytes_leave_a_hole_in_their_stream():
    segments, _ = read_log("\n".join([UP + "01", UP + "02 xx 04", UP + "05"]))
    assert reassembled(segments)[1] == [(True, 0, b"\1"), (True, 3, b"\5")]


def test_a_pipe_gives_each_line_as_it_ends():
    display, writing = os.pipe()
    with os.fdopen(display, "rb") as pipe, os.fdopen(writing, "wb", buffering=0) as feed:
        datagrams = read_files([pipe], CaptureCounters())
        for part in "# started\n", UDP_LINE[:10], UDP_LINE[10:-4]:
            feed.write(part.encode())
            assert next(datagrams) is IDLE
        feed.write(UDP_LINE[-4:].encode())
        assert next(datagrams).payload == CLOSE
        assert next(datagrams) is IDLE


def test_frames_count_on_across_logs_and_have_exact_times():
    reported = []
    files = [io.BytesIO(b"\n" + UDP_LINE.replace(".5", ".123456789").encode()) for _ in range(2)]
    list(read_files(files, CaptureCounters(on_frame=reported.append)))
    assert [(each.number, each.nanoseconds) for each in reported] == [
        (n, 1798211715_123456789) for n in (2, 4)
    ]


def test_damage_anywhere_is_at_worst_a_capture_error():
    rng = random.Random(6)
    for _ in range(2000):
        text = list(f"{UDP_LINE}{UP}0102\n{DOWN}close\n")
        for _ in range(rng.randint(1, 4)):
            text[rng.randrange(len(text))] = rng.choice([*"09af x\n\t[]>:.,-%#é٣\0", ""])
        with contextlib.suppress(CaptureError):
            assert all(len(each.payload) == each.length for each in read_log("".join(text))[0])


def test_a_closed_streams_ports_carry_a_new_connection():
    greeting = DOWN + "fd01 ff f8cc737b f395d905 00000000\n"
    packets = run_json("read", "-", input=greeting + UP + "close\n" + greeting)
    assert [(each["frame"], each["connection"], each["notes"]) for each in packets] == [
        (1, 1, []),
        (3, 2, []),
    ]
