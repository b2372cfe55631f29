"""The records of an Ethernet pcap: read, repeated and written."""

import struct
from collections.abc import Iterator
from itertools import count
from pathlib import Path

FILE_HEADER_SIZE = 24
ETHERNET, SNAP_LENGTH = 1, 262144
RECORD = struct.Struct("<IIII")
PORTS = struct.Struct("!HH")
PORTS_OFFSET = 34  # behind Ethernet and IPv4
LOWEST_CLIENT_PORT, CLIENT_PORTS = 20000, 40000

Record = tuple[int, int, bytes]  # seconds, microseconds, frame


def records(capture: Path) -> Iterator[Record]:
    data = capture.read_bytes()
    position = FILE_HEADER_SIZE
    while position < len(data):
        seconds, microseconds, size, _ = RECORD.unpack_from(data, position)
        position += RECORD.size + size
        yield seconds, microseconds, data[position - size : position]


def rounds(capture: Path) -> Iterator[Record]:
    """The capture over and over, each round later and with fresh client ports."""
    original = list(records(capture))
    duration = original[-1][0] - original[0][0] + 1
    fresh_ports = (LOWEST_CLIENT_PORT + number % CLIENT_PORTS for number in count())
    for number in count():
        renamed: dict[int, int] = {}
        for seconds, microseconds, frame in original:
            ports = PORTS.unpack_from(frame, PORTS_OFFSET)
            if max(ports) not in renamed:
                renamed[max(ports)] = next(fresh_ports)
            changed = PORTS.pack(*(renamed.get(port, port) for port in ports))
            frame = frame[:PORTS_OFFSET] + changed + frame[PORTS_OFFSET + PORTS.size :]
            yield seconds + number * duration, microseconds, frame


def write(target: Path, frames: Iterator[Record], link: int = ETHERNET) -> Path:
    with target.open("wb") as file:
        file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, SNAP_LENGTH, link))
        for seconds, microseconds, frame in frames:
            file.write(RECORD.pack(seconds, microseconds, len(frame), len(frame)) + frame)
    return target


def write_pcapng(target: Path, frames: Iterator[Record]) -> Path:
    with target.open("wb") as file:
        file.write(_block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)))
        file.write(_block(1, struct.pack("<H2xI", ETHERNET, SNAP_LENGTH)))
        for seconds, microseconds, frame in frames:
            high, low = divmod(seconds * 10**6 + microseconds, 2**32)
            file.write(_block(6, struct.pack("<5I", 0, high, low, len(frame), len(frame)) + frame))
    return target


def _block(kind: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    size = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", kind) + size + body + size
