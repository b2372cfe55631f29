"""Takes a run's frames and packets as they come, and in the end writes the frames that are wanted."""

from collections.abc import Callable, Iterator
from itertools import chain
from types import TracebackType
from typing import Self

from twdissect.capture.formats.writing import SavedFrame, as_pcap, as_pcapng
from twdissect.capture.net.link import Link
from twdissect.capture.target import Target
from twdissect.common.spill import spill_errors
from twdissect.engine.flow import Context
from twdissect.engine.pipeline import Needs, Output
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.pcap.selection import choose_frames
from twdissect.outputs.pcap.spool import Spool
from twdissect.outputs.pcap.spool_writer import LATE_TIME, MICROSECONDS, NANOSECONDS, SpoolWriter, format_of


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
        self._settings, self._with_context, self._shows_all = settings, with_context, shows_all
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
        if self._scrub:
            with spill_errors():
                self._scrub.add(packets)
        self._writer.add_packets(packets, shown)

    def save(self, warn: Callable[[str], None], is_cut_short: bool = False) -> int:
        """Writes the file, and returns the number of its frames."""
        if self._scrub:
            self._scrub.finish()
        self._writer.spool_frames(0, 0)
        with spill_errors():
            last_frame = self._last_shown if is_cut_short else self._writer.last_frame
            remarks = choose_frames(
                self._spool, self._settings, self._with_context, self._shows_all, last_frame
            )
            self.target.write(self._file())
            for line in [*self._scrub.report(), *remarks] if self._scrub else remarks:
                warn(line)
        return self._written

    def _blocks(self) -> Iterator[list[SavedFrame]]:
        for block in self._spool.wanted_blocks():
            frames = [*self._scrub.frames(block)] if self._scrub else [frame for _, frame in block]
            self._written += len(frames)
            yield frames

    def _file(self) -> Iterator[bytes]:
        """A pcap, unless the name asks for pcapng or a pcap cannot hold the frames."""
        formats = self._writer.formats
        if len(formats) > 1:
            formats = {format_of(*frame[:2]) for block in self._spool.wanted_blocks() for _, frame in block}
        # A link whose frames have no time comes first.
        times, links = zip(*sorted(formats or [(MICROSECONDS, Link.ETHERNET)], reverse=True), strict=True)
        if self.target.wants_pcapng or len(set(links)) > 1 or times[0] >= LATE_TIME:
            return as_pcapng(chain.from_iterable(self._blocks()), list(dict.fromkeys(links)))
        return as_pcap(self._blocks(), links[0], times[0] == NANOSECONDS)
