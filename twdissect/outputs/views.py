"""The table of the ways to print packets, and the output that prints them.

A view is a module of its own, and a row in `VIEWS`, from which the commands take its flag. Only the view that
is asked for is imported.
"""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TextIO, cast

from twdissect.engine.flow import Context
from twdissect.engine.pipeline import Needs, Output
from twdissect.model.records import Packet
from twdissect.model.settings import Settings

if TYPE_CHECKING:
    from twdissect.filter import Filter
    from twdissect.outputs.field_table import FieldTable
    from twdissect.outputs.rendering import RenderOptions


class ViewOptions(NamedTuple):
    view: str  # a key of `VIEWS`
    settings: Settings
    filter: "Filter | None"
    lists_items: bool
    dumps_hex: bool
    time_format: str
    width: int
    has_color: bool
    is_terminal: bool
    table: "FieldTable | None" = None  # for -T fields


class View(Protocol):
    def lines(self, packets: Sequence[Packet]) -> bytes:
        """In UTF-8."""


class HoldingView(View, Protocol):
    """Follows whole connections, and prints its lines later than their packets."""

    def start(self, context: Context) -> None: ...

    def see(self, packets: list[Packet], shown: list[Packet]) -> None:
        """Comes before `lines`."""

    def when_idle(self) -> bytes: ...

    def rest(self) -> bytes: ...


class ViewKind(NamedTuple):
    make: Callable[["RenderOptions", ViewOptions, bool], View]  # and whether the stream is in UTF-8
    flags: tuple[str, ...] = ()
    help: str = ""  # without it, the commands declare the flag themselves
    can_list_items: bool = True  # so -V goes with it
    is_binary: bool = False  # its bytes are written as they are, whatever the stream's encoding
    holds_lines: bool = False  # it is a `HoldingView`


def _breakdown(render_options: "RenderOptions", options: ViewOptions, is_utf8: bool) -> View:
    from twdissect.outputs.breakdown import Breakdown

    return Breakdown(render_options, options.lists_items, options.filter)


def _brief(render_options: "RenderOptions", options: ViewOptions, is_utf8: bool) -> View:
    from twdissect.outputs.brief import Brief

    return Brief(render_options, fits_width=options.is_terminal)


def _flow(render_options: "RenderOptions", options: ViewOptions, is_utf8: bool) -> HoldingView:
    from twdissect.outputs.flow.view import FlowView

    return FlowView(render_options, options.filter.highlights if options.filter else None)


def _json(render_options: "RenderOptions", options: ViewOptions, is_utf8: bool) -> View:
    from twdissect.outputs.json import JsonLines

    return JsonLines(options.dumps_hex, only_ascii=options.is_terminal and not is_utf8)


def _fields(render_options: "RenderOptions", options: ViewOptions, is_utf8: bool) -> View:
    assert options.table
    options.table.times.start = render_options.times.start
    render_options.times = options.table.times
    return options.table


DEFAULT_VIEW = "breakdown"
VIEWS = {
    DEFAULT_VIEW: ViewKind(_breakdown),
    "brief": ViewKind(_brief, ("-b", "--brief"), "One line per packet.", can_list_items=False),
    "flow": ViewKind(
        _flow, ("--flow",), "A sequence diagram of each connection.", can_list_items=False, holds_lines=True
    ),
    "json": ViewKind(_json, ("--json",), "One JSON object per packet.", is_binary=True),
    "fields": ViewKind(_fields, ("-T fields",), can_list_items=False),
}


class Printer(Output):
    def __init__(self, options: ViewOptions, stream: TextIO) -> None:
        self.options, self._stream, self._kind = options, stream, VIEWS[options.view]
        self._is_utf8 = (stream.encoding or "").lower() == "utf-8"
        keeps_bytes = self._kind.is_binary or (self._is_utf8 and os.linesep == "\n")
        self._writes_bytes = keeps_bytes and hasattr(stream, "buffer")  # a program may have replaced stdout
        self._opened: tuple[RenderOptions, View] | None = None
        self._holding: HoldingView | None = None
        self._header = options.table.header if options.table else ""
        self.needs = Needs.ALL_CONTENT if self._kind.holds_lines else Needs.SHOWN_CONTENT
        if options.table and not options.table.needs_content:
            self.needs = Needs.ENVELOPES

    def start(self, context: Context) -> None:
        if self.options.table:
            self.options.table.watch(context.counters)
        if self._kind.holds_lines:
            self._opened = self._open(None)
            self._holding = cast("HoldingView", self._opened[1])
            self._holding.start(context)

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        render_options, view = self._opened = self._opened or self._open(packets[0].time)
        if self._holding:
            self._holding.see(packets, shown)
        else:
            render_options.times.see(packets)
        self._print(view.lines(shown))
        if self.options.is_terminal:
            self._stream.flush()

    def finish(self, is_complete: bool) -> None:
        if self._holding:
            self._print(self._holding.rest())
        if is_complete and self._header:
            self._print(b"")

    def _print(self, lines: bytes) -> None:
        if self._header:
            lines, self._header = self._header.encode() + lines, ""
        if self._writes_bytes:
            self._stream.buffer.write(lines)
        else:
            self._stream.write(lines.decode())

    def flush(self) -> None:
        if self._holding:
            self._print(self._holding.when_idle())
        self._stream.flush()

    def _open(self, start: float | None) -> tuple["RenderOptions", View]:
        from twdissect.outputs.rendering import RenderOptions

        options = self.options
        render_options = RenderOptions(
            options.width,
            options.has_color,
            options.settings,
            start,
            options.dumps_hex,
            options.time_format,
        )
        return render_options, self._kind.make(render_options, options, self._is_utf8)
