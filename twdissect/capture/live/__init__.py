"""Live capture: reads frames from a network interface, and optionally saves them.

Linux uses a packet socket directly; other systems go through Scapy's sockets. To stop, the socket refuses
new frames and its queue is drained, so nothing that arrived in time is lost, and a flood cannot
keep the capture running.
"""

import math
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO, Self

from cachetools import FIFOCache

from twdissect.capture.buffer import IDLE_SECONDS
from twdissect.capture.formats.writing import PcapWriter
from twdissect.capture.live.backend import Arrival, Interface
from twdissect.capture.live.rotation import RotatingWriter, Rotation
from twdissect.capture.net.frames import FrameParser
from twdissect.capture.net.proxy import without_proxy_headers
from twdissect.capture.records import IDLE, CaptureCounters, CapturedFrame, Datagram, Idle
from twdissect.capture.target import Target, naming_errors
from twdissect.common.text import shown_name

if sys.platform == "linux":
    from twdissect.capture.live.linux import interfaces, open_socket
else:
    from twdissect.capture.live.portable import interfaces, open_socket

__all__ = ["Interface", "Rotation", "Sniffer", "interfaces"]

MAX_HELD_FRAMES = 256  # that may be IP fragments, whose port is known only once they are joined


class Sniffer:
    """Captures from the moment that it is entered. An open file in `save_to` is left open.

    With `ports`, `read` saves only the frames of those.
    """

    def __init__(
        self,
        interface: str,
        *,
        bpf: str | None = None,
        promiscuous: bool = False,
        save_to: Target | Rotation | BinaryIO | None = None,
        ports: Collection[int] = (),
        duration: float | None = None,
    ) -> None:
        self.dropped: int | None = None  # by the kernel so far, if it says
        self._name, self._open = shown_name(interface), partial(open_socket, interface, bpf, promiscuous)
        self._save_to, self._ports = save_to, ports
        self._held = FIFOCache[int, Arrival](MAX_HELD_FRAMES)  # by frame number
        self._duration = math.inf if duration is None else duration
        if isinstance(save_to, Rotation):
            self._duration = min(self._duration, save_to.duration)
        self._deadline = math.inf
        self._writer: PcapWriter | RotatingWriter | None = None

    def __enter__(self) -> Self:
        with ExitStack() as opened, naming_errors(self._name):
            self._socket = self._open()
            opened.callback(self._socket.close)
            # Only now, so that a mistyped interface leaves no file, and replaces none.
            save_to, link = self._save_to, self._socket.link
            if isinstance(save_to, Rotation):
                self._writer = RotatingWriter(save_to, link)
                opened.callback(self._writer.close)
            elif save_to:
                file = opened.enter_context(save_to.open()) if isinstance(save_to, Target) else save_to
                self._writer = PcapWriter(file, getattr(save_to, "name", "output"), link)
                opened.callback(self._writer.flush)
            self._opened = opened.pop_all()
        self._deadline = min(self._deadline, time.monotonic() + self._duration)
        return self

    def __exit__(self, *_: object) -> None:
        with self._opened:
            self._count_drops()

    def stop(self) -> None:
        """Make `read` end once it has handed on what has arrived. Safe in a signal handler."""
        self._deadline = -math.inf

    def read(self, counters: CaptureCounters) -> Iterator[Datagram | Idle]:
        return without_proxy_headers(self._datagrams(counters), counters)

    def _datagrams(self, counters: CaptureCounters) -> Iterator[Datagram | Idle]:
        link, writer, parser = self._socket.link, self._writer, FrameParser(counters)
        parse = parser.for_link(link).parse
        if writer and self._ports:
            counters.on_frame, writer = self._save_if_on_port, None
        try:
            for arrival in self._arrivals(counters):
                if arrival is IDLE:
                    yield IDLE
                    continue
                frame, arrived_at = arrival
                if writer:
                    writer.add(frame, arrived_at)
                datagram = parse(frame, len(frame), arrived_at)
                if counters.on_frame:
                    parser.report_frame(link, frame, len(frame), round(arrived_at * 1e6) * 1000, datagram)
                if datagram:
                    yield datagram
        finally:
            self._flush()

    def _save_if_on_port(self, frame: CapturedFrame) -> None:
        assert self._writer and frame.data is not None and frame.nanoseconds is not None
        held, datagram, arrival = self._held, frame.datagram, (frame.data, frame.nanoseconds / 10**9)
        if datagram is None:
            held[frame.number] = arrival
        elif datagram.sport in self._ports or datagram.dport in self._ports:
            for number in frame.fragments:
                if number in held:
                    self._writer.add(*held.pop(number))
            self._writer.add(*arrival)

    def record(self, counters: CaptureCounters, most: float = math.inf) -> None:
        """Only count and save the frames, which is several times as fast as dissecting them."""
        for arrival in self._arrivals(counters):
            if arrival is not IDLE:
                if self._writer:
                    self._writer.add(*arrival)
                counters.frames += 1
                if counters.frames >= most:
                    break

    def _arrivals(self, counters: CaptureCounters) -> Iterator[Arrival | Idle]:
        """`IDLE` comes at least every `IDLE_SECONDS`, so that steady traffic is not shown or saved late."""
        sock, was_down = self._socket, False
        next_idle = time.monotonic() + IDLE_SECONDS
        with naming_errors(self._name):
            while (now := time.monotonic()) < self._deadline:
                if arrival := sock.receive():
                    yield arrival
                    if now < next_idle:
                        continue
                if sock.is_down != was_down:
                    was_down = sock.is_down
                    news = "went down; waiting for it to come back" if was_down else "is up again"
                    counters.warn(f"{self._name} {news}")
                self._count_drops()
                self._flush()
                yield IDLE
                if arrival is None:
                    sock.wait(max(0, min(IDLE_SECONDS, self._deadline - time.monotonic())))
                next_idle = time.monotonic() + IDLE_SECONDS
            sock.stop_receiving()
            yield from iter(sock.receive, None)

    def _count_drops(self) -> None:
        """Asking the kernel resets its count."""
        if (new := self._socket.count_drops()) is not None:
            self.dropped = (self.dropped or 0) + new

    def _flush(self) -> None:
        if self._writer:
            self._writer.flush()
            if self._writer.has_lost_reader:
                self.stop()
