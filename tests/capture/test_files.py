import contextlib
import csv
import gzip
import io
import os
import random
import struct
import subprocess
import sys
import tarfile
import zlib

import pytest

from tests.support import ROOT, SHARED, needs
from tests.support.frames import (
    CLOSE,
    block,
    frame,
    interface,
    packet,
    pcap,
    pcapng,
    read,
    record,
    section,
)
from twdissect.capture.files import read_files
from twdissect.capture.records import IDLE, CaptureCounters, Datagram
from twdissect.common.errors import CaptureError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GENERATED = SHARED / "public" / "pcapng-test-generator"
THREE = [frame(b"one"), frame(b"two"), frame(b"three")]


class Trickle(io.BytesIO):
    def read1(self, size):
        return self.read(3)


def tar(variant):
    archive, member = io.BytesIO(), tarfile.TarInfo("game.log")
    line = b"1.5 udp 10.0.0.1:1 > 10.0.0.2:2 00\n"
    member.size = len(line)
    with tarfile.open(fileobj=archive, mode="w", format=variant) as file:
        file.addfile(member, io.BytesIO(line))
    return archive.getvalue()


def read_until_error(data):
    counters, datagrams = CaptureCounters(), []
    with pytest.raises(CaptureError) as error:
        for datagram in read_files([io.BytesIO(data)], counters):
            datagrams.append(datagram)
    assert counters.frames >= len(datagrams)
    return datagrams, str(error.value)


@pytest.mark.skipif(not GENERATED.exists(), reason="needs the shared pcapng-test-generator files")
def test_generated_pcapng_files_read_as_in_tshark():
    with (GENERATED / "expected-tshark.tsv").open() as table:
        rows = list(csv.reader(table, delimiter="\t"))[1:]
    paths = sorted(GENERATED.glob("output_*/*/*.pcapng"))
    assert len(paths) == 48
    for path in paths:
        headers = {"1": 42, "15": 32}
        expected = [
            (float(time) if time else None, int(captured) - headers[link], int(length) - headers[link])
            for name, _, link, time, captured, length in rows
            if GENERATED / name == path
        ]
        datagrams = read_files([path], CaptureCounters())
        assert [(d.time, len(d.payload), d.length) for d in datagrams] == expected, path


@needs("tshark")
@pytest.mark.skipif(not GENERATED.exists(), reason="needs the shared pcapng-test-generator files")
def test_frames_are_numbered_as_in_tshark(tmp_path):
    joined = tmp_path / "joined.pcapng"
    joined.write_bytes(b"".join(path.read_bytes() for path in sorted(GENERATED.glob("output_le/*/*.pcapng"))))
    command = ["tshark", "-r", joined, "-Y", "udp", "-T", "fields", "-e", "frame.number"]
    numbers = subprocess.run(command, capture_output=True, check=True).stdout.split()
    assert [datagram.frame for datagram in read_files([joined], CaptureCounters())] == list(map(int, numbers))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("loopback-families.pcap", [(1700000000 + n / 1e6, "::1" if n else "127.0.0.1") for n in range(4)]),
        ("spb-snaplen0.pcapng", [(None, "127.0.0.1")]),
        ("tsoffset.pcapng", [(1700000001, "127.0.0.1")]),
        ("two-sections.pcapng", [(1700000000, "127.0.0.1"), (1700000001, "127.0.0.1")]),
    ],
)
def test_unusual_containers(name, expected):
    datagrams = list(read_files([ROOT / "tests" / "data" / "containers" / name], CaptureCounters()))
    assert [(d.time, d.src) for d in datagrams] == expected
    assert {(d.sport, d.dport, d.payload) for d in datagrams} == {(50000, 8303, CLOSE)}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("magic", "time"), [(0xA1B2C3D4, 1700000000.00025), (0xA1B23C4D, 1700000000.00000025)]
)
def test_pcap_byte_orders_and_clocks(order, magic, time):
    datagrams, _ = read(pcap([frame()], order=order, magic=magic))
    assert datagrams == [Datagram(1, time, "10.0.0.1", 50000, "10.0.0.2", 8303, CLOSE, 8)]


def test_pcap_with_longer_record_headers_and_checksum_bits():
    one = record(frame())
    datagrams, _ = read(pcap(magic=0xA1B2CD34, link=0x24000001) + (one[:16] + bytes(8) + one[16:]) * 2)
    assert [d.payload for d in datagrams] == [CLOSE, CLOSE]


def test_pcapng_binary_clock_and_obsolete_packet_block():
    sixteenths = interface(options=struct.pack("<HHB3x", 9, 1, 0x84))
    obsolete = block(2, struct.pack("<HHIIII", 1, 7, 0, 40, 50, 50) + frame())
    datagrams, _ = read(section() + interface() + sixteenths + obsolete)
    assert [(d.time, d.payload) for d in datagrams] == [(2.5, CLOSE)]


@pytest.mark.parametrize("container", [pcap, pcapng])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress])
def test_packing_and_block_edges_change_nothing(container, pack):
    rng = random.Random(1)
    payloads = [rng.randbytes(rng.randrange(8)) * 170 for _ in range(600)]
    plain = container(map(frame, payloads))
    stored = pack(plain[:1001]) + pack(plain[1001:])
    datagrams, counters = read(stored)
    assert [d.payload for d in datagrams] == payloads
    assert (counters.frames, counters.bytes_read) == (600, len(stored))
    assert list(read_files([Trickle(stored)], CaptureCounters())) == datagrams


def test_frames_are_reported_with_their_bytes_and_exact_times():
    nanoseconds = interface(options=struct.pack("<HHB3x", 9, 1, 9))
    files = [
        pcap([frame(), b"junk"], magic=0xA1B23C4D),
        pcap([frame()[14:]], link=101),
        section() + nanoseconds + packet(frame(), ticks=1700000000_123456789),
    ]
    reported = []
    datagrams = list(read_files(map(io.BytesIO, files), CaptureCounters(on_frame=reported.append)))
    assert [(each.number, each.link, each.data, each.nanoseconds) for each in reported] == [
        (1, 1, frame(), 1700000000_000000250),
        (2, 1, b"junk", 1700000000_000000250),
        (3, 101, frame()[14:], 1700000000_000250000),
        (4, 1, frame(), 1700000000_123456789),
    ]
    assert [each.datagram for each in reported if each.datagram] == datagrams


def test_frames_count_on_across_files_and_standard_input(tmp_path, monkeypatch):
    path = tmp_path / "first"
    path.write_bytes(pcap(THREE))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pcapng(THREE))))
    assert [d.frame for d in read_files([path, "-", str(path)], CaptureCounters())] == list(range(1, 10))


def flushed_gzip():
    packer = zlib.compressobj(wbits=31)
    return lambda data: packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)


def flushed_zstd():
    packer = zstd.ZstdCompressor()
    return lambda data: packer.compress(data, packer.FLUSH_BLOCK)


@pytest.mark.parametrize("packer", [lambda: bytes, flushed_gzip, flushed_zstd])
@pytest.mark.parametrize(("header", "wrap"), [(pcap(), record), (pcapng(), packet)], ids=["pcap", "pcapng"])
def test_a_pipe_gives_each_packet_as_it_arrives(packer, header, wrap):
    display, writing = os.pipe()
    pack = packer()
    with os.fdopen(display, "rb") as pipe, os.fdopen(writing, "wb", buffering=0) as feed:
        datagrams = read_files([pipe], CaptureCounters())
        assert next(datagrams) is IDLE
        feed.write(pack(header + wrap(THREE[0]) + wrap(THREE[1])[:20]))
        assert next(datagrams).payload == b"one"
        assert next(datagrams) is IDLE
        feed.write(pack(wrap(THREE[1])[20:]))
        assert next(datagrams).payload == b"two"
        assert [next(datagrams), next(datagrams)] == [IDLE, IDLE]


@pytest.mark.parametrize(("container", "wrap"), [(pcap, record), (pcapng, packet)])
def test_a_cut_file_gives_its_whole_packets_and_says_where_it_ends(container, wrap):
    whole = container(THREE)
    for size in range(len(whole) - len(wrap(THREE[2])) + 1, len(whole)):
        datagrams, message = read_until_error(whole[:size])
        assert len(datagrams) == 2
        assert message.startswith(f"input: cut short at byte {size}, inside ")


@pytest.mark.parametrize(
    ("data", "whole", "cause"),
    [
        (b"", 0, "is empty"),
        (gzip.compress(b""), 0, "is empty"),
        (
            b"\x1b[2Jhello",
            0,
            r"not a pcap or pcapng capture, nor a traffic log (it starts with b'\x1b[2Jhell')",
        ),
        (b"0000  04 0a 00 cf 2e de 1d 04\n", 0, "twdissect decode"),
        (CLOSE.hex().encode("utf-16"), 0, "twdissect decode"),
        (b"\xfd7zXZ\0", 0, "packed with xz"),
        (b"PK\3\4" + bytes(30), 0, "packed with zip"),
        (tar(tarfile.GNU_FORMAT), 0, "is a tar archive"),
        (gzip.compress(tar(tarfile.PAX_FORMAT)), 0, "is a tar archive"),
        (pcap()[:10], 0, "inside the file header"),
        (pcap(THREE, link=105), 0, "link type 105 (IEEE 802.11) is not supported"),
        (section() + interface(127) + packet(b"x"), 0, "link type 127"),
        (pcap(THREE) + b"\xff" * 16, 3, "4,294,967,295 bytes is over the limit"),
        (pcapng(THREE) + struct.pack("<III", 6, 2**31, 0), 3, "over the limit"),
        (pcapng(THREE) + bytes(12), 3, "cannot be 0 bytes long"),
        (pcapng(THREE)[:-1] + b"\1", 2, "two lengths differ"),
        (pcapng(THREE) + packet(frame(), index=1), 3, "interface 1"),
        (pcapng(THREE) + section() + packet(frame()), 3, "interface 0"),
        (pcapng(THREE) + block(6, b""), 3, "too short"),
        (pcapng() + block(6, struct.pack("<IIIII", 0, 0, 0, 9, 9)), 0, "longer than its block"),
        (section() + block(3, bytes(8)), 0, "before any interface"),
        (section(version=2), 0, "version 2.0"),
        (section() + interface() * 4097, 0, "4,096 interfaces"),
        (gzip.compress(pcap(THREE))[:-4], 3, "cut short inside the gzip data"),
        (gzip.compress(pcap(THREE)) + b"junk", 3, "gzip data cannot be unpacked"),
        (zstd.compress(pcap(THREE)) + zstd.compress(record(frame()))[:-4], 3, "cut short inside the zstd"),
        (b"\x28\xb5\x2f\xfd\x00\xa0" + bytes(8), 0, "zstd window is over the limit of 64 MiB"),
        (pcapng([frame(), bytes(2**20 + 1)]), 1, "a frame of 1,048,577 bytes is over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_in_one_line(data, whole, cause):
    datagrams, message = read_until_error(data)
    assert len(datagrams) == whole
    assert cause in message
    assert message.isprintable()


@pytest.mark.parametrize(("name", "cause"), [("a\nb", r"a\\nb': no such file"), ("", ": is a directory")])
def test_paths_that_cannot_be_opened(tmp_path, name, cause):
    with pytest.raises(CaptureError, match=cause):
        list(read_files([tmp_path / name], CaptureCounters()))


def test_an_unsupported_link_beside_a_supported_one_is_named_once():
    warnings = []
    counters = CaptureCounters(warn=warnings.append)
    data = section() + interface(105) + packet(b"x") + interface() + packet(frame(), index=1) + packet(b"x")
    assert [d.frame for d in read_files([io.BytesIO(data * 2)], counters)] == [2, 5]
    assert counters.others == {"link type 105 (IEEE 802.11)": 4}
    assert warnings == ["link type 105 (IEEE 802.11) is not supported; its frames are skipped"]


def test_damage_anywhere_is_at_worst_a_capture_error():
    rng = random.Random(2)
    samples = [pcap(THREE), pcapng(THREE), gzip.compress(pcapng(THREE)), zstd.compress(pcap(THREE))]
    for _ in range(3000):
        data, counters = bytearray(rng.choice(samples)), CaptureCounters()
        for _ in range(rng.randint(1, 4)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
        with contextlib.suppress(CaptureError):
            for datagram in read_files([io.BytesIO(data)], counters):
                assert datagram.frame == counters.frames
                assert len(datagram.payload) <= datagram.length
