"""Peels a pcap file's usual records in runs, with no call for each.

A record is plain if it holds a whole UDP datagram in IPv4 without options or fragments, if its key is new to
the `DuplicateFinder`, and if its IP id and its time differ from those of the record before. For those, this
gives what `FrameParser` gives.
"""

from collections.abc import Callable
from functools import partial
from struct import Struct
from typing import NamedTuple

from twdissect.accelerator import accelerated
from twdissect.capture.net.duplicates import SIGHTING, Sighting, origin
from twdissect.capture.net.ip import FRAGMENTED, UDP, endpoints
from twdissect.capture.net.link import ETHERTYPE_LINKS, IPV4, FrameParser
from twdissect.capture.records import Datagram

LONGEST_RUN = 256  # so that it stays in the processor's cache

_RECORD_HEADER = Struct("<IIII")
_IP_AND_UDP = Struct("!BxHHHBB2x12sH2x")
_IP_HEADER_SIZE, _UDP_HEADER_SIZE, _PLAIN_IPV4 = 20, 8, 0x45


class _RecordTable(NamedTuple):
    record: type[Datagram]
    endpoints: Callable[[bytes], tuple[str, int, str, int]]
    origin: int  # what the frames' paths have in common
    ethertype_at: int
    link_size: int
    path_size: int
    ticks_per_second: int


def _peel_records(
    table: _RecordTable,
    data: bytes,
    position: int,
    frame: int,
    most: int,
    newer: dict[int, Sighting],
    older: dict[int, Sighting],
    last_id: int,
    last_time: float,
) -> tuple[list[Datagram], int, int]:
    """The run's datagrams, the position after them, and the last one's IP id. `newer` gains their keys."""
    _, _, _, ethertype_at, link_size, path_size, ticks_per_second = table
    datagrams, ipv4, headers_size = [], IPV4.to_bytes(2), link_size + _IP_AND_UDP.size
    for number in range(frame + 1, frame + 1 + most):
        link = position + _RECORD_HEADER.size
        if link + headers_size > len(data):
            break
        seconds, ticks, size, _ = _RECORD_HEADER.unpack_from(data, position)
        ip, time = link + link_size, seconds + ticks / ticks_per_second
        fields = _IP_AND_UDP.unpack_from(data, ip)
        first, total, identifier, fragment, ttl, protocol, packed, length = fields
        if not (
            data.startswith(ipv4, link + ethertype_at)
            and first == _PLAIN_IPV4
            and not fragment & FRAGMENTED
            and protocol == UDP
            and _UDP_HEADER_SIZE <= length == total - _IP_HEADER_SIZE
            and ip + total <= link + size <= len(data)
            and identifier != last_id
            and time != last_time
        ):
            break
        payload = data[link + headers_size : ip + total]
        key = hash(payload) ^ hash(packed) ^ identifier
        if key in newer or key in older:
            break
        newer[key] = SIGHTING.pack(number, time, ttl, table.origin) + data[link : link + path_size]
        src, sport, dst, dport = endpoints(packed)
        datagrams.append(Datagram(number, time, src, sport, dst, dport, payload, len(payload)))
        position, last_id, last_time = link + size, identifier, time
    return datagrams, position, last_id


class PlainRecords:
    def __init__(self, parser: FrameParser, link: int, ticks_per_second: int) -> None:
        """`link` is one of `ETHERTYPE_LINKS`."""
        self._census, self._duplicates = parser.census, parser.duplicates
        ethertype_at, size, path_size = ETHERTYPE_LINKS[link]
        table = _RecordTable(
            Datagram,
            endpoints,
            origin(0, size),
            ethertype_at,
            size,
            min(size, path_size),
            ticks_per_second,
        )
        self.peel = accelerated(partial(_peel_records, table), "peel_records", table)

    def take_run(self, data: bytes, position: int) -> tuple[list[Datagram], int]:
        """The datagrams of the plain records from `position` on, and the position after them."""
        census, seen = self._census, self._duplicates
        datagrams, position, seen.last_id = self.peel(
            data, position, census.frames, min(LONGEST_RUN, seen.room), seen.newer, seen.older,
            seen.last_id, seen.last_time or 0.0,
        )  # fmt: skip
        if datagrams:
            census.frames, seen.last_time = datagrams[-1].frame, datagrams[-1].time
        return datagrams, position
