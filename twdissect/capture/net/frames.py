"""Numbers a run's frames, and hands each to the parsers of its link and of IP."""

from typing import Final

from mypy_extensions import i64

from twdissect.capture.net.duplicates import Arrival, DuplicateFinder
from twdissect.capture.net.ip import IpParser
from twdissect.capture.net.link import LINKS, BadHeader, link_name
from twdissect.capture.records import CaptureCounters, CapturedFrame, Datagram

DAMAGED: Final = "cut or damaged headers"


class FrameParser:
    """Numbers and parses the frames of one run. Fragments may span its interfaces and files."""

    def __init__(self, counters: CaptureCounters) -> None:
        self.counters = counters
        self.ip = IpParser(counters)
        self.arrival = Arrival(0, None, 0)  # of the frame that was parsed last
        self._reported: set[int] = set()

    def begin_file(self) -> None:
        """A frame is never the copy of one in another file, so that a file may be read twice."""
        self.ip.duplicates = DuplicateFinder()

    def for_link(self, link: int, interface: int = 0) -> "LinkParser":
        return LinkParser(self, link, interface)

    def report_frame(
        self, link: int, frame: bytes, wire_length: int, nanoseconds: int | None, datagram: Datagram | None
    ) -> None:
        """Pass the frame that was parsed last to `CaptureCounters.on_frame`."""
        on_frame, number, fragments = self.counters.on_frame, self.counters.frames, self.ip.fragments
        if on_frame:
            is_fragment = fragments.latest_frame == number
            earlier = fragments.earlier_frames() if is_fragment else ()
            captured = CapturedFrame(
                number, link, frame, wire_length, nanoseconds, datagram, earlier, is_fragment
            )
            captured.identifier, captured.ttl = self.arrival.identifier, self.arrival.ttl
            on_frame(captured)

    def skip(self, label: str) -> None:
        """Count a frame that cannot hold a datagram."""
        self.counters.frames += 1
        self.counters.others[label] += 1

    def report_unsupported(self, link: int) -> None:
        if link not in self._reported:
            self._reported.add(link)
            self.counters.warn(f"{link_name(link)} is not supported; its frames are skipped")


class LinkParser:
    """Parses the frames of one interface."""

    def __init__(self, frames: FrameParser, link: int, interface: int) -> None:
        self._frames, self._link, self._interface = frames, link, interface
        self._type = LINKS.get(link)

    def parse(self, frame: bytes, wire_length: int, time: float | None) -> Datagram | None:
        """Counts the frame, and never raises."""
        counters, ip, link = self._frames.counters, self._frames.ip, self._type
        if link is None:
            self._frames.skip(link_name(self._link))
            return None
        counters.frames += 1
        try:
            ethertype, start = link.find_payload(frame)
            path: i64 = hash(frame[: min(start, link.path_size)])
            path ^= (self._interface << 24 | (start if link.path_size else 0)) << 8  # the TTL takes 8 bits
            arrival = self._frames.arrival = Arrival(counters.frames, time, path)
            return ip.packet(ethertype, frame, start, max(wire_length, len(frame)), arrival)
        except (BadHeader, IndexError):
            counters.others[DAMAGED] += 1
        return None
