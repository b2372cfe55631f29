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

from math import inf
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr

from twdissect.capture.records import Datagram
from twdissect.common.key_index import empty_index

FRAMES_PER_GENERATION: Final = 4096
MAX_SECONDS_WITH_ID: Final = 2.0
MAX_SECONDS_WITHOUT_ID: Final = 0.05
MAX_PATHS: Final = 16

FIXED_IDS: Final = frozenset({0, 1, 0x1234})  # as kernels, Scapy and text2pcap write when they count nothing


@final
@mypyc_attr(acyclic=True)
class Arrival:
    """When a frame came, and by which path. The IP parser fills in `ttl` and `identifier`."""

    def __init__(self, frame: int, time: float | None, path: i64) -> None:
        self.frame, self.time = frame, time
        self.path = path  # a hash of its interface, of its link's header and of its tunnels' ends
        self.ttl = self.identifier = self.tunnels = 0


@final
class _Generation:
    """Plain numbers: an object for each frame would scatter the heap, and so slow every later stage."""

    def __init__(self, since: int) -> None:
        self.since = since  # a frame's number
        self.rows = empty_index(2 * FRAMES_PER_GENERATION)
        self.frames, self.paths, self.times = vec[i64]([0]), vec[i64]([0]), vec[float]([0.0])

    def add(self, key: i64, frame: int, path: i64, time: float) -> None:
        self.rows.put(key, len(self.frames))
        self.frames, self.paths = append(self.frames, frame), append(self.paths, path)
        self.times = append(self.times, time)


class DuplicateFinder:
    def __init__(self) -> None:
        self._newer, self._older = _Generation(0), _Generation(0)
        self._paths: dict[int, list[int]] = {}  # of the copies, by the frame that they repeat
        self._last_id = self._shared_id = 0  # "shared": two different packets in a row had it
        self._last_time = self._shared_time = -inf

    def mark(self, datagram: Datagram, arrival: Arrival, header_hash: i64) -> Datagram:
        """Set `duplicate_of` if it is a copy. `header_hash` covers what copies have in common."""
        if arrival.time is None:
            return datagram
        time, identifier, path = arrival.time, arrival.identifier, arrival.path ^ arrival.ttl
        payload_hash: i64 = hash(datagram.payload)
        key = payload_hash ^ header_hash ^ identifier
        key ^= key >> 31  # only its low bits choose its slot
        seen = self._newer if self._newer.rows.get(key) else self._older
        row = seen.rows.get(key)
        if not row:
            if identifier == self._last_id:
                self._shared_id = identifier
            if time % 1 == 0 if self._last_time == -inf else time == self._last_time:
                self._shared_time = time  # the clock is coarse, or stands still
            self._last_id, self._last_time = identifier, time
        elif self._is_copy(seen, row, identifier, time, path):
            datagram.duplicate_of = seen.frames[row]
            return datagram
        self._newer.add(key, arrival.frame, path, time)
        if len(self._newer.frames) > FRAMES_PER_GENERATION:
            self._newer, self._older = _Generation(arrival.frame), self._newer
            self._paths = {frame: paths for frame, paths in self._paths.items() if frame >= self._older.since}
        return datagram

    def _is_copy(self, seen: _Generation, row: int, identifier: int, time: float, path: int) -> bool:
        seconds = abs(time - seen.times[row])
        if identifier not in FIXED_IDS and identifier != self._shared_id:
            return seconds <= MAX_SECONDS_WITH_ID
        if seconds == 0 and time != self._shared_time:
            return True
        first: int = seen.frames[row]
        paths = self._paths.get(first, [seen.paths[row]])
        if seconds > MAX_SECONDS_WITHOUT_ID or path in paths or len(paths) == MAX_PATHS:
            self._paths.pop(first, None)
            return False
        self._paths[first] = [*paths, path]
        return True
