"""Live capture: reads frames from a network interface, and optionally saves them.

Linux uses a packet socket directly; other systems go through Scapy's sockets. To stop, the socket refuses
new frames and its queue is drained, so nothing that arrived in time is lost, and a flood cannot
keep the capture running.
"""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from twdissect.capture.buffer import IDLE_SECONDS
from twdissect.capture.link import FrameParser
from twdissect.capture.live.backend import CaptureSocket, Interface
from twdissect.capture.live.writer import PcapWriter
from twdissect.capture.records import IDLE, Census, Datagram, Idle
from twdissect.errors import CaptureError
from twdissect.text import reason, shown_name

if sys.platform == "linux":
    from twdissect.capture.live.linux import interfaces, open_socket
else:
    from twdissect.capture.live.portable import interfaces, open_socket

__all__ = ["Interface", "Sniffer", "interfaces"]


class Sniffer:
    """Captures from the moment that it is entered."""

    _socket: CaptureSocket

    def __init__(
        self,
        interface: str,
        *,
        bpf: str | None = None,
        promiscuous: bool = False,
        save_to: Path | None = None,
        duration: float | None = None,
    ) -> None:
        self.dropped: int | None = None  # by the kernel, if it says; set on exit
        self._interface, self._bpf, self._promiscuous = interface, bpf, promiscuous
        self._save_to = save_to
        self._duration = math.inf if duration is None else duration
        self._deadline = math.inf
        self._writer: PcapWriter | None = None

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            try:
                self._socket = open_socket(self._interface, self._bpf, self._promiscuous)
            except OSError as error:
                raise self._failure(error) from None
            opened.callback(self._socket.close)
            if self._save_to:  # only now, so that a mistyped interface does not empty an older file
                self._writer = PcapWriter(self._save_to, self._socket.link)
                opened.callback(self._writer.close)
            self._opened = opened.pop_all()
        self._deadline = min(self._deadline, time.monotonic() + self._duration)
        return self

    def __exit__(self, *_: object) -> None:
        with self._opened:
            self.dropped = self._socket.count_drops()

    def stop(self) -> None:
        """Make `read` end once it has handed on what has arrived. Safe in a signal handler."""
        self._deadline = -math.inf

    def read(self, census: Census) -> Iterator[Datagram | Idle]:
        sock, writer = self._socket, self._writer
        parse = FrameParser(census).for_link(sock.link)
        try:
            for arrival in self._arrivals():
                if arrival is IDLE:
                    self._flush()
                    yield IDLE
                    continue
                frame, arrived_at = arrival
                if writer:
                    writer.add(frame, arrived_at)
                if datagram := parse(frame, len(frame), arrived_at):
                    yield datagram
        except OSError as error:
            raise self._failure(error) from None
        finally:
            self._flush()

    def _arrivals(self) -> Iterator[tuple[bytes, float] | Idle]:
        sock = self._socket
        while time.monotonic() < self._deadline:
            if arrival := sock.receive():
                yield arrival
            else:
                yield IDLE
                sock.wait(max(0, min(IDLE_SECONDS, self._deadline - time.monotonic())))
        sock.stop_receiving()
        yield from iter(sock.receive, None)

    def _flush(self) -> None:
        if self._writer:
            self._writer.flush()

    def _failure(self, error: OSError) -> CaptureError:
        return CaptureError(f"{shown_name(self._interface)}: {reason(error)}")
