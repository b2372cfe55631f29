"""Finds frames that were captured twice, as on a bridge, with `-i any` or on a mirror port.

A copy has the same addresses, ports, IP id and payload as a recent frame. So may a real resend or a
keep-alive, since IPv6 has no id and some senders never change theirs. One of three things must therefore
also hold:

- The id is one that changes from packet to packet.
- The two have the same time, on a clock that is fine enough to tell packets apart.
- The second comes at once and by another path: another interface, link header or TTL. When a path shows
  the packet again, it was sent again.

Only hashes are kept, in two generations; the older one is dropped when the newer is full.
"""

from typing import Final

from mypy_extensions import i64, mypyc_attr

from twdissect.capture.records import Datagram
from twdissect.common.int_cache import IntCache

FRAMES_PER_GENERATION: Final = 4096
MAX_SECONDS_WITH_ID: Final = 2.0
MAX_SECONDS_WITHOUT_ID: Final = 0.05
MAX_PATHS: Final = 16

FIXED_IDS: Final = frozenset({0, 1, 0x1234})  # as kernels, Scapy and text2pcap write when they count nothing

Path = tuple[int, int, int, bytes]


@mypyc_attr(acyclic=True)
class Arrival:
    """When a frame came, and by which path. The IP parser fills in `ttl` and `identifier`."""

    def __init__(
        self, frame: int, time: float | None, interface: int, link_size: int, link_header: bytes
    ) -> None:
        self.frame, self.time = frame, time
        self.interface, self.link_size = interface, link_size
        self.link_header = link_header  # as much of it as says which way the frame came
        self.ttl = self.identifier = self.tunnels = 0

    @property
    def path(self) -> Path:
        return self.ttl, self.interface, self.link_size, self.link_header


class DuplicateFinder:
    def __init__(self) -> None:
        self._newer: IntCache[Arrival] = IntCache(FRAMES_PER_GENERATION)
        self._older: IntCache[Arrival] = IntCache(1)
        self._newer_since = 0  # a frame's number
        self._paths: dict[int, list[Path]] = {}  # of the copies, by the frame that they repeat
        self._last_id = self._shared_id = 0  # "shared": two different packets in a row had it
        self._last_time: float | None = None
        self._shared_time: float | None = None

    def mark(self, datagram: Datagram, arrival: Arrival, header_hash: i64) -> Datagram:
        """Set `duplicate_of` if it is a copy. `header_hash` covers what copies have in common."""
        time, identifier = arrival.time, arrival.identifier
        if time is None:
            return datagram
        payload_hash: i64 = hash(datagram.payload)
        key = payload_hash ^ header_hash ^ identifier
        first = self._newer.get(key) or self._older.get(key)
        if first is None:
            if identifier == self._last_id:
                self._shared_id = identifier
            last_time = self._last_time
            if (time % 1 == 0) if last_time is None else (time == last_time):
                self._shared_time = time  # the clock is coarse, or stands still
            self._last_id, self._last_time = identifier, time
        elif self._is_copy(first, arrival, abs(time - (first.time or 0.0))):
            datagram.duplicate_of = first.frame
            return datagram
        self._newer.put(key, arrival)
        if self._newer.count == FRAMES_PER_GENERATION:
            self._newer, self._older = IntCache(FRAMES_PER_GENERATION), self._newer
            oldest, self._newer_since = self._newer_since, arrival.frame
            self._paths = {frame: paths for frame, paths in self._paths.items() if frame >= oldest}
        return datagram

    def _is_copy(self, first: Arrival, second: Arrival, seconds: float) -> bool:
        if second.identifier not in FIXED_IDS and second.identifier != self._shared_id:
            return seconds <= MAX_SECONDS_WITH_ID
        if seconds == 0 and second.time != self._shared_time:
            return True
        paths = self._paths.get(first.frame, [first.path])
        if seconds > MAX_SECONDS_WITHOUT_ID or second.path in paths or len(paths) == MAX_PATHS:
            self._paths.pop(first.frame, None)
            return False
        self._paths[first.frame] = [*paths, second.path]
        return True
