"""The table of the ways to print packets, and the output that prints them batch by batch.

A view is a module of its own, and a row in `VIEWS`, from which the commands take its flag. Only the view that
is asked for is imported.
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TextIO

from twdissect.engine.flow import Context
from twdissect.engine.pipeline import Needs, Output
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.time_column import TimeColumn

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

    def rendering(self) -> "RenderOptions":
        from twdissect.outputs.rendering import RenderOptions

        return RenderOptions(
            self.width, self.has_color, self.settings, None, self.dumps_hex, self.time_format
        )


class Printer(Output):
    """`lines` gives some packets' text in UTF-8. JSON stays in it, whatever the stream's encoding."""

    needs = Needs.SHOWN_CONTENT

    def __init__(
        self,
        lines: Callable[[list[Packet]], bytes],
        times: TimeColumn | None,
        options: ViewOptions,
        stream: TextIO,
    ) -> None:
        self._lines, self._times, self._stream, self._is_terminal = lines, times, stream, options.is_terminal
        keeps_bytes = options.view == "json" or (_is_utf8(stream) and os.linesep == "\n")
        self._writes_bytes = keeps_bytes and hasattr(stream, "buffer")  # a program may have replaced stdout

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        if self._times:
            self._times.see(packets)
        self._print(self._lines(shown))
        if self._is_terminal:
            self.flush()

    def flush(self) -> None:
        self._stream.flush()

    def _print(self, lines: bytes) -> None:
        if self._writes_bytes:
            self._stream.buffer.write(lines)
        else:
            self._stream.write(lines.decode())


class _TablePrinter(Printer):
    def __init__(self, options: ViewOptions, stream: TextIO) -> None:
        assert options.table
        self._table = options.table
        super().__init__(self._table.lines, self._table.times, options, stream)
        self.needs = Needs.SHOWN_CONTENT if self._table.needs_content else Needs.ENVELOPES

    def start(self, context: Context) -> None:
        self._table.watch(context.counters)

    def finish(self, is_complete: bool) -> None:
        if is_complete:
            self._print(self._table.lines([]))  # the header, if no packet came


def _breakdown(options: ViewOptions, stream: TextIO) -> Output:
    from twdissect.outputs.breakdown import Breakdown

    view = Breakdown(options.rendering(), options.lists_items, options.filter)
    return Printer(view.lines, view.options.times, options, stream)


def _brief(options: ViewOptions, stream: TextIO) -> Output:
    from twdissect.outputs.brief import Brief

    view = Brief(options.rendering(), fits_width=options.is_terminal)
    return Printer(view.lines, view.options.times, options, stream)


def _flow(options: ViewOptions, stream: TextIO) -> Output:
    from twdissect.outputs.flow.view import FlowView

    return FlowView(options.rendering(), options.filter.highlights if options.filter else None, stream)


def _json(options: ViewOptions, stream: TextIO) -> Output:
    from twdissect.outputs.json import JsonLines

    view = JsonLines(options.dumps_hex, only_ascii=options.is_terminal and not _is_utf8(stream))
    return Printer(view.lines, None, options, stream)


def _is_utf8(stream: TextIO) -> bool:
    return (stream.encoding or "").lower() == "utf-8"


class View(NamedTuple):
    open: Callable[[ViewOptions, TextIO], Output]
    flags: tuple[str, ...] = ()
    help: str = ""  # without it, the commands declare the flag themselves
    can_list_items: bool = True  # so -V goes with it


DEFAULT_VIEW = "breakdown"
VIEWS = {
    DEFAULT_VIEW: View(_breakdown),
    "brief": View(_brief, ("-b", "--brief"), "One line per packet.", can_list_items=False),
    "flow": View(_flow, ("--flow",), "A sequence diagram of each connection.", can_list_items=False),
    "json": View(_json, ("--json",), "One JSON object per packet."),
    "fields": View(_TablePrinter, ("-T fields",), can_list_items=False),
}


def open_view(options: ViewOptions, stream: TextIO) -> Output:
    return VIEWS[options.view].open(options, stream)
