"""Inputs that are small to make or to send, and ask for much memory or time."""

import gzip
import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from benchmarks.inputs import SAMPLES
from benchmarks.records import PORTS, PORTS_OFFSET, RECORD, Record, records, write
from twdissect.games.metin2.layers import cg, gc

MIB = 1 << 20
TEEWORLDS_SAMPLE = SAMPLES / "full_ddnet.pcap"
SOURCE_OFFSET, DESTINATION_OFFSET = 26, 30  # of the IPv4 addresses in a frame

PING = bytes(gc.Ping())
TO_CLIENT, TO_SERVER = "10.0.0.1:13001 > 10.0.0.2:50000", "10.0.0.2:50000 > 10.0.0.1:13001"
GREETING = bytes(gc.Phase(phase="handshake")) + bytes(gc.Handshake(token=1))
GAME_PHASE = bytes(gc.Phase(phase="game"))


def server_source(folder: Path, declarations: str, members: str = "") -> Path:
    """A Metin2 server whose packet.h also has these declarations."""
    (folder / "game").mkdir(parents=True)
    (folder / "game" / "packet.h").write_text(
        "enum { HEADER_GC_PHASE = 253, HEADER_GC_NEWS = 230 };\n"
        f"struct TPacketGCPhase {{ BYTE header, phase; }};\n{declarations}\n"
        f"struct TPacketGCNews {{ BYTE header; {members} }};\n"
    )
    return folder


def log_of_pings(path: Path, count: int, separator: str = "") -> Path:
    lines = [
        (TO_CLIENT, GREETING.hex()),
        (TO_SERVER, bytes(cg.Handshake(token=1)).hex()),
        (TO_CLIENT, GAME_PHASE.hex()),
        (TO_CLIENT, (PING.hex() + separator) * count),
    ]
    path.write_text("".join(f"1 tcp {way} {digits}\n" for way, digits in lines))
    return path


def gzipped(path: Path, frames: Iterable[bytes]) -> Path:
    with gzip.open(path, "wb", zlib.Z_BEST_SPEED) as file:
        file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, MIB, 1))
        for frame in frames:
            file.write(RECORD.pack(1, 0, len(frame), len(frame)) + frame)
    return path


def segment(sequence: int, payload: bytes, port: int = 50000) -> bytes:
    """From a Metin2 server. Its IP length is 0, as a segment has that the network card is to cut up."""
    ip = struct.pack("!B8xB2x4s4s", 0x45, 6, bytes([10, 0, 0, 1]), bytes([10, 0, 0, 2]))
    tcp = struct.pack("!HHIIBBH4x", 13001, port, sequence, 1, 0x50, 0x18, 65535)
    return bytes(12) + b"\x08\x00" + ip + tcp + payload


def foreign_segments(count: int) -> Iterator[bytes]:
    payload = b"x" * (MIB - len(segment(0, b"")))
    return (segment(number * len(payload), payload) for number in range(count))


def padded_game_frames(count: int) -> Iterator[bytes]:
    return (frame.ljust(MIB, b"\0") for _, _, frame in islice(records(TEEWORLDS_SAMPLE), count))


def segments_of_pings(count: int, size: int, has_hole: bool = False) -> Iterator[bytes]:
    opening = GREETING + GAME_PHASE
    yield segment(0, opening)
    for number in chain(range(1, count), [0]) if has_hole else range(count):
        yield segment(len(opening) + number * size, PING * size)


def joins_amid_a_flood(path: Path, joins: int, frames_per_join: int = 90, forged_per_join: int = 10) -> Path:
    """Each client has an address of its own. Between two of them, forged addresses ask to connect."""
    sample = [frame for _, _, frame in records(TEEWORLDS_SAMPLE)]
    client_port = max(PORTS.unpack_from(sample[-1], PORTS_OFFSET))
    session = [frame for frame in sample if client_port in PORTS.unpack_from(frame, PORTS_OFFSET)]

    def with_client(frame: bytes, number: int) -> bytes:
        is_from_client = PORTS.unpack_from(frame, PORTS_OFFSET)[0] == client_port
        at = SOURCE_OFFSET if is_from_client else DESTINATION_OFFSET
        return frame[:at] + (100 << 24 | number).to_bytes(4) + frame[at + 4 :]

    def frames() -> Iterator[bytes]:
        for join in range(joins):
            first = join * (forged_per_join + 1)
            yield from (with_client(frame, first) for frame in session[:frames_per_join])
            yield from (with_client(session[0], first + 1 + each) for each in range(forged_per_join))

    def timed() -> Iterator[Record]:
        for number, frame in enumerate(frames()):
            yield 1_700_000_000 + number // 10_000, number % 10_000 * 100, frame

    return write(path, timed())
