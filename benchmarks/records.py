"""The records of an Ethernet pcap: read, repeated and written."""

import struct
from collections.abc import Iterator
from itertools import count
from pathlib import Path

FILE_HEADER_SIZE = 24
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


def write(target: Path, like: Path, frames: Iterator[Record]) -> Path:
    with target.open("wb") as file:
        file.write(like.read_bytes()[:FILE_HEADER_SIZE])
        for seconds, microseconds, frame in frames:
            file.write(RECORD.pack(seconds, microseconds, len(frame), len(frame)) + frame)
    return target
