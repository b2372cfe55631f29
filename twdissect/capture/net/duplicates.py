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

from struct import Struct

from twdissect.capture.records import Datagram

FRAMES_PER_GENERATION = 4096
MAX_SECONDS_WITH_ID = 2.0
MAX_SECONDS_WITHOUT_ID = 0.05
MAX_PATHS = 16

FIXED_IDS = frozenset({0, 1, 0x1234})  # as kernels, Scapy and text2pcap write when they count nothing

# Thousands of sightings as tuples would push all else out of the processor's cache, so they are packed.
# A frame's number, its time, its TTL and its origin; then the start of its link header.
SIGHTING = Struct("=qdBq")
_PATH_AT = 16  # the path is all but the first two

Sighting = bytes
Via = tuple[int, bytes]  # the origin, and the start of the link header


def origin(interface: int, link_size: int) -> int:
    return interface << 32 | link_size


class DuplicateFinder:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.newer: dict[int, Sighting] = {}
        self.older: dict[int, Sighting] = {}
        self._paths: dict[int, list[bytes]] = {}  # of the copies, by the frame that they repeat
        self.last_id = self._shared_id = 0  # "shared": two different packets in a row had it
        self.last_time: float | None = None
        self._shared_time: float | None = None

    def mark(self, datagram: Datagram, identifier: int, key: int, ttl: int, via: Via) -> Datagram:
        """Set `duplicate_of` if it is a copy. `key` is the hash of all that copies have in common."""
        time, newer = datagram.time, self.newer
        if time is None:
            return datagram
        sighting = SIGHTING.pack(datagram.frame, time, ttl, via[0]) + via[1]
        first = newer.get(key) or self.older.get(key)
        if first is None:
            if identifier == self.last_id:
                self._shared_id = identifier
            if time == self.last_time or (self.last_time is None and time % 1 == 0):
                self._shared_time = time  # the clock is coarse, or stands still
            self.last_id, self.last_time = identifier, time
        elif self._is_copy(first, identifier, time, sighting[_PATH_AT:]):
            datagram.duplicate_of = SIGHTING.unpack_from(first)[0]
            return datagram
        newer[key] = sighting
        if len(newer) == FRAMES_PER_GENERATION:
            self.newer, self.older = {}, newer
            oldest = min(map(SIGHTING.unpack_from, newer.values()))[0] if self._paths else 0
            self._paths = {frame: paths for frame, paths in self._paths.items() if frame >= oldest}
        return datagram

    def _is_copy(self, first: Sighting, identifier: int, time: float, path: bytes) -> bool:
        frame, first_time, _, _ = SIGHTING.unpack_from(first)
        seconds: float = abs(time - first_time)
        if identifier not in FIXED_IDS and identifier != self._shared_id:
            return seconds <= MAX_SECONDS_WITH_ID
        if seconds == 0 and time != self._shared_time:
            return True
        paths = self._paths.get(frame, [first[_PATH_AT:]])
        if seconds > MAX_SECONDS_WITHOUT_ID or path in paths or len(paths) == MAX_PATHS:
            self._paths.pop(frame, None)
            return False
        self._paths[frame] = [*paths, path]
        return True
