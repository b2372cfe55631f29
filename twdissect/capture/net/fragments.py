"""Reassembles IP fragments.

Each unfinished datagram is one buffer and one bit mask of the 8-byte units that have arrived, so
any order and any overlap cost the same. A fragment counts as incomplete until its datagram is whole.
"""

from array import array
from collections.abc import Hashable

from msgspec import Struct, field

from twdissect.capture.records import CaptureCounters
from twdissect.common.bounded import put_latest

MAX_DATAGRAM_BYTES = 65_535
MAX_UNFINISHED_DATAGRAMS = 256
MAX_WAIT_SECONDS = 30  # as Linux waits; any longer, and the sender may have reused the id

INCOMPLETE, REPEATED = "incomplete IP fragment", "repeated IP fragment"


class _PartialDatagram(Struct):
    since: float
    data: bytearray = field(default_factory=bytearray)
    units: int = 0
    frames: int = 0
    repeats: int = 0  # of those frames, the ones that only repeat the last finished datagram
    numbers: "array[int]" = field(default_factory=lambda: array("Q"))  # of the frames that added units
    length: int | None = None  # known from the last fragment
    captured: int = MAX_DATAGRAM_BYTES  # where the snap length first cut it


class Defragmenter:
    def __init__(self, counters: CaptureCounters) -> None:
        self._counters, self._others = counters, counters.others
        self._finished: tuple[Hashable, bytes] = None, b""
        self._sources = array("Q")
        self.latest_frame = 0  # that held a fragment
        self._unfinished: dict[Hashable, _PartialDatagram] = {}

    def earlier_frames(self) -> tuple[int, ...]:
        """Those that were joined to the current frame, if it has completed a datagram."""
        is_current = self._sources and self._sources[-1] == self._counters.frames
        return tuple(self._sources[:-1]) if is_current else ()

    def add(
        self, key: Hashable, time: float | None, offset: int, data: bytes, length: int, more: bool
    ) -> tuple[bytes, int] | None:
        """Take a fragment. If it completes its datagram, return the bytes and their length on the wire."""
        self.latest_frame, end = self._counters.frames, offset + length
        is_repeat = key == self._finished[0] and self._finished[1].startswith(data, offset)
        self._others[REPEATED if is_repeat else INCOMPLETE] += 1
        if end > MAX_DATAGRAM_BYTES or (more and length % 8):
            return None

        datagram = self._find(key, time or 0.0)
        datagram.frames += 1
        datagram.repeats += is_repeat
        datagram.data += bytes(max(0, end - len(datagram.data)))
        datagram.data[offset : offset + len(data)] = data
        units = _units_before(end) ^ _units_before(offset)
        if units & ~datagram.units or (not more and datagram.length is None):
            datagram.numbers.extend((*self.earlier_frames(), self._counters.frames))  # with those of a tunnel
        datagram.units |= units
        if len(data) < length:
            datagram.captured = min(datagram.captured, offset + len(data))
        if not more:
            datagram.length = end
        if datagram.length is None or _units_before(datagram.length) & ~datagram.units:
            return None

        del self._unfinished[key]
        for label, count in (INCOMPLETE, datagram.frames - datagram.repeats), (REPEATED, datagram.repeats):
            self._others[label] -= count
            if not self._others[label]:
                del self._others[label]
        whole = bytes(datagram.data[: min(datagram.length, datagram.captured)])
        self._finished, self._sources = (key, whole), datagram.numbers
        return whole, datagram.length

    def _find(self, key: Hashable, now: float) -> _PartialDatagram:
        datagram = self._unfinished.get(key)
        if datagram is None or now - datagram.since > MAX_WAIT_SECONDS:
            datagram = _PartialDatagram(now)
        put_latest(self._unfinished, key, datagram, MAX_UNFINISHED_DATAGRAMS)
        return datagram


def _units_before(position: int) -> int:
    return (1 << (position + 7) // 8) - 1
