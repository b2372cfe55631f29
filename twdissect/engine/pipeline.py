"""The way of every packet: source, flows, redaction, filter, outputs. Each command runs a `Pipeline`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from enum import IntEnum
from typing import Protocol, cast

from twdissect.capture.records import IDLE, CaptureCounters, Datagram, Idle
from twdissect.common.errors import CaptureError
from twdissect.engine.flow import Context
from twdissect.engine.table import dissect_in_batches
from twdissect.model.records import Packet
from twdissect.model.settings import Settings

MOST_WRITTEN = 64  # packets at once; thousands may become ready when a flow has held them up

Source = Iterable[Datagram | Idle]


class Needs(IntEnum):
    """What an output reads. Every packet comes with its envelope, but the rest may be left out."""

    ENVELOPES = 0  # a packet's frame, time, addresses, length, connection, dialect and direction
    SHOWN_CONTENT = 1  # also the header, messages and notes of the connections that it is shown
    ALL_CONTENT = 2


class PacketFilter(Protocol):
    needs_content: bool

    def matches(self, packet: Packet) -> bool:
        """Is asked once about each packet, in order."""

    def rules_out_flow(self, packet: Packet) -> bool:
        """Whether no packet between this packet's addresses and ports can match."""


class Output(Protocol):
    """An output derives from this class, and has to implement only `write`."""

    needs: Needs = Needs.ALL_CONTENT

    def start(self, context: Context) -> None:
        """Comes before the first frame. Here an output asks to be told of frames, connections or junk."""
        return

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        """The next packets, never none, and those among them that pass the filter. It changes no packet."""

    def flush(self) -> None:
        """A live source has nothing more for now."""
        return

    def finish(self, is_complete: bool) -> None:
        """The source has ended. It is not complete if it was cut short, or if the user interrupted it."""
        return

    def close(self) -> None:
        """Comes last, however the run has ended."""
        return


class Pipeline:
    def __init__(
        self, settings: Settings, counters: CaptureCounters, display_filter: PacketFilter | None = None
    ) -> None:
        self.context = Context(settings, counters)
        self._filter = display_filter
        self.found = self.shown = 0  # game packets, and those that passed the filter

    def run(self, source: Source, outputs: Sequence[Output], most: float = math.inf) -> None:
        """Stops once `most` packets are shown. A source's error is raised after the outputs have finished."""
        self._skim(max((output.needs for output in outputs), default=Needs.ALL_CONTENT))
        with ExitStack() as started:
            for output in outputs:
                started.callback(output.close)
                output.start(self.context)
            try:
                self._write(source, outputs, most)
            except (CaptureError, KeyboardInterrupt):
                for output in outputs:
                    output.finish(is_complete=False)
                raise
            for output in outputs:
                output.finish(is_complete=True)

    def packets(self, source: Source) -> Iterator[Packet]:
        """The shown packets, for a program. Packets share their headers, so each gets a copy to change."""
        for batch in self._batches(source, math.inf):
            for packet in () if batch is IDLE else batch[1]:
                header = packet.header = packet.header.copy()
                if "flags" in header:
                    header["flags"] = header["flags"].copy()
                yield packet

    def _skim(self, needs: Needs) -> None:
        context, display_filter = self.context, self._filter
        if needs is Needs.ENVELOPES and not (display_filter and display_filter.needs_content):
            context.may_skim = lambda packet: True
            context.settings = context.settings._replace(show_secrets=True)  # an envelope holds none
        elif needs is not Needs.ALL_CONTENT and display_filter:
            context.may_skim = display_filter.rules_out_flow

    def _write(self, source: Source, outputs: Sequence[Output], most: float) -> None:
        for batch in self._batches(source, most):
            for output in outputs:
                if batch is IDLE:
                    output.flush()
                else:
                    output.write(*batch)
            del batch  # the next packets then take the same memory, which is in the processor's cache

    def _batches(self, source: Source, most: float) -> Iterator[tuple[list[Packet], list[Packet]] | Idle]:
        for batch in dissect_in_batches(source, self.context):
            is_idle = bool(batch) and batch[-1] is IDLE
            found = cast("list[Packet]", batch[:-1] if is_idle else batch)
            self.found += len(found)
            for start in range(0, len(found), MOST_WRITTEN):
                yield self._filtered(found[start : start + MOST_WRITTEN], most)
                if self.shown >= most:
                    return
            del batch, found
            if is_idle:
                yield IDLE

    def _filtered(self, packets: list[Packet], most: float) -> tuple[list[Packet], list[Packet]]:
        shown = [*filter(self._filter.matches, packets)] if self._filter else packets
        if self.shown + len(shown) >= most:
            shown = shown[: int(most) - self.shown]
            packets = [each for each in packets if each.frame <= shown[-1].frame]
        self.shown += len(shown)
        return packets, shown


def are_shown(packets: list[Packet], shown: list[Packet]) -> Iterator[tuple[Packet, bool]]:
    """Each packet with whether it is among `shown`."""
    shown_ids = set(map(id, shown))
    return zip(packets, map(shown_ids.__contains__, map(id, packets)), strict=True)
