"""Takes a run's frames and packets as they come, and in the end writes the frames that are wanted."""

from collections.abc import Callable, Iterable, Iterator
from types import TracebackType
from typing import Self

from twdissect.capture.formats.writing import LATEST_IN_PCAP, SavedFrame, as_pcap, as_pcapng
from twdissect.capture.net.link import Link
from twdissect.capture.target import Target
from twdissect.common.spill import spill_errors
from twdissect.engine.flow import Context
from twdissect.engine.pipeline import Needs, Output
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.pcap.selection import choose_frames
from twdissect.outputs.pcap.spool import Spool
from twdissect.outputs.pcap.spool_writer import SpoolWriter


class Saver(Output):
    """Writes the file when `save` is called. Every failure is a `CaptureError`."""

    def __init__(
        self,
        target: Target,
        settings: Settings,
        scrub: bool = False,
        with_context: bool = False,
        shows_all: bool = False,
    ) -> None:
        self.target = target
        self.needs = Needs.ALL_CONTENT if scrub else Needs.ENVELOPES if shows_all else Needs.SHOWN_CONTENT
        self._settings, self._with_context = settings, with_context
        self._spool = Spool()
        self._writer = SpoolWriter(self._spool, scrub, shows_all)
        self._scrub = None
        if scrub:
            from twdissect.outputs.pcap.scrub import Scrub  # it imports Scapy

            self._scrub = Scrub(self._spool, settings)
        self._last_shown = self._written = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._spool.close()

    def start(self, context: Context) -> None:
        context.counters.is_saving = True
        context.counters.on_frame, context.on_junk = self._writer.add_frame, self._writer.drop_frame

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        if shown:
            self._last_shown = shown[-1].frame
        self._writer.add_packets(packets, shown)
        if self._scrub:
            with spill_errors():
                for packet in packets:
                    self._scrub.add(packet)
        self._spool.write_rows()

    def save(self, warn: Callable[[str], None], is_cut_short: bool = False) -> int:
        """Writes the file, and returns the number of its frames."""
        spool = self._spool
        self._writer.flush()
        with spill_errors():
            last_frame = self._last_shown if is_cut_short else self._writer.last_frame
            remarks = choose_frames(spool, self._settings, self._with_context, last_frame)
            self.target.write(
                self._file(self._counted(self._scrub.frames() if self._scrub else self._as_captured()))
            )
            for line in self._scrub.report() if self._scrub else ():
                warn(line)
            for line in remarks:
                warn(line)
        return self._written

    def _as_captured(self) -> Iterator[SavedFrame]:
        return self._spool.query(
            "SELECT link, nanoseconds, data, wire_length FROM frames WHERE +number IN wanted ORDER BY rowid"
        )

    def _counted(self, frames: Iterable[SavedFrame]) -> Iterator[SavedFrame]:
        for self._written, frame in enumerate(frames, 1):
            yield frame

    def _file(self, frames: Iterable[SavedFrame]) -> Iterator[bytes]:
        """A pcap, unless the name asks for pcapng or a pcap cannot hold the frames."""
        links = self._spool.query(
            "SELECT link, max(nanoseconds IS NULL) AS lacks_time, max(nanoseconds), max(nanoseconds % 1000) "
            "FROM frames WHERE +number IN wanted GROUP BY link ORDER BY lacks_time DESC"
        ).fetchall() or [(Link.ETHERNET, False, 0, 0)]
        link, lacks_time, latest, nanoseconds = links[0]
        if self.target.wants_pcapng or len(links) > 1 or lacks_time or latest >= LATEST_IN_PCAP:
            return as_pcapng(frames, [link for link, *_ in links])
        return as_pcap(frames, link, bool(nanoseconds))
