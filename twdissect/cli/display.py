"""What `read`, `sniff` and `decode` share: the choice of view, the filter, and the loop that prints."""

import math
import os
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TextIO, cast

import click

from twdissect.capture.records import IDLE
from twdissect.cli.options import (
    Callback,
    compiled_filter,
    dissection_options,
    filter_option,
    shared,
    show_secrets_option,
    terminal_options,
    with_options,
)
from twdissect.cli.run import Run
from twdissect.cli.terminal import Terminal
from twdissect.engine.batches import Batch
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.time_column import TIME_FORMATS, TimeColumn

MOST_RENDERED = 64  # at once; a batch has thousands of packets when a flow has held them up
NOTE_WAS_RAISED = 3
_FAILING_SEVERITIES = {None: (), "warning": ("warning", "error"), "error": ("error",)}


class Display(Run):
    def __init__(
        self,
        settings: Settings,
        terminal: Terminal,
        verbose: bool,
        brief: bool,
        json: bool,
        hex_dump: bool,
        expression: str | None,
        fail_on: str | None,
        time_format: str,
    ) -> None:
        super().__init__(settings, terminal)
        if brief and (json or verbose):
            raise click.UsageError(f"--brief and {'--json' if json else '-V'} are two views; choose one")
        self.lists_items = verbose or settings.full_snapshots
        self.is_brief, self.is_json, self.dumps_hex = brief, json, hex_dump
        self.filter = compiled_filter(expression, settings)
        self.failing_severities = _FAILING_SEVERITIES[fail_on]
        self.time_format = time_format
        self.times: TimeColumn | None = None  # of a text view
        self.has_failed = False
        self.shown = 0
        self.is_quiet = False  # the packets are chosen, but not printed
        # Told of each batch of packets, and of those among them that are shown.
        self.on_chosen: Callable[[list[Packet], list[Packet]], None] | None = None

    def show(self, batches: Iterable[Batch], pages: bool, most: float = math.inf) -> bool:
        """Print the packets. False if that was cut short: by the reader, or at `most`."""
        if self.is_quiet:
            for batch in batches:
                self._chosen([each for each in batch if each is not IDLE], most)
                if self.shown >= most:
                    return False
            return True
        with self.terminal.output(pages) as stream:
            write = None
            for batch in batches:
                is_idle = bool(batch) and batch[-1] is IDLE
                found = cast("list[Packet]", batch[:-1] if is_idle else batch)
                for start in range(0, len(found), MOST_RENDERED):
                    write = write or self._writer(stream, found[0].time)
                    write(self._chosen(found[start : start + MOST_RENDERED], most))
                    if self.shown >= most:
                        return False
                if self.terminal.is_interactive or is_idle:
                    stream.flush()
                del batch, found  # the next ones then take the same memory, which is in the processor's cache
            return True
        return False

    def _chosen(self, packets: list[Packet], most: float) -> list[Packet]:
        chosen = [*filter(self.filter.matches, packets)] if self.filter else packets
        if self.shown + len(chosen) >= most:
            chosen = chosen[: int(most) - self.shown]
            packets = [each for each in packets if each.frame <= chosen[-1].frame]
        if self.failing_severities:
            severities = {note.severity for packet in packets for note in packet.notes}
            self.has_failed |= not severities.isdisjoint(self.failing_severities)
        self.shown += len(chosen)
        if self.times:
            self.times.see(packets)
        if self.on_chosen:
            self.on_chosen(packets, chosen)
        return chosen

    def report(self) -> None:
        if self.filter and self.found and not self.shown:
            self.terminal.warn(self.filter.no_match_warning(self.found))
        super().report()

    def finish(self) -> None:
        if self.has_failed:
            raise click.exceptions.Exit(NOTE_WAS_RAISED)

    def _writer(self, stream: TextIO, start: float | None) -> Callable[[list[Packet]], object]:
        """Imports only the view that is asked for."""
        is_utf8 = (stream.encoding or "").lower() == "utf-8"
        if self.is_json:
            from twdissect.outputs.json import JsonLines

            is_legible = is_utf8 or not self.terminal.is_interactive
            json = JsonLines(self.dumps_hex, only_ascii=not is_legible)
            if not hasattr(stream, "buffer"):  # replaced by a program that embeds us
                return lambda packets: stream.write(json.lines(packets).decode())
            return lambda packets: stream.buffer.write(json.lines(packets))
        from twdissect.outputs.look import Look

        look = Look(
            self.terminal.width,
            self.terminal.has_color,
            self.settings,
            start,
            self.dumps_hex,
            self.time_format,
        )
        self.times = look.times
        if self.is_brief:
            from twdissect.outputs.brief import Brief

            lines = Brief(look, fits_width=self.terminal.is_interactive).lines
        else:
            from twdissect.outputs.breakdown import Breakdown

            lines = Breakdown(look, self.lists_items, self.filter.highlights if self.filter else None).lines
        if is_utf8 and os.linesep == "\n" and hasattr(stream, "buffer"):  # the stream would change nothing
            return lambda packets: stream.buffer.write(lines(packets))
        return lambda packets: stream.write(lines(packets).decode())


def display_options(command: Callback) -> Callback:
    """Passes `display`."""
    own = (
        "settings",
        "terminal",
        "verbose",
        "brief",
        "json",
        "hex_dump",
        "expression",
        "fail_on",
        "time_format",
    )

    @wraps(command)
    def callback(**given: Any) -> None:
        command(display=Display(**{name: given.pop(name) for name in own}), **given)

    severity = click.Choice(["warning", "error"])
    return with_options(
        callback,
        shared("-V", "verbose", is_flag=True, help="List each snapshot's changed items too."),
        shared("-b", "--brief", is_flag=True, help="One line per packet."),
        shared("--json", is_flag=True, help="One JSON object per packet."),
        shared("-x", "hex_dump", is_flag=True, help="Add a hex dump, with ** for each secret byte."),
        filter_option,
        shared(
            "-t",
            "time_format",
            metavar="FORMAT",
            type=click.Choice(TIME_FORMATS),
            default="r",
            help="Time, as in tshark: r, a, ad, u, ud, d, dd or e.",
        ),
        shared("--full-snapshots", is_flag=True, help="List every item of a snapshot, changed or not."),
        show_secrets_option,
        shared(
            "--fail-on",
            metavar="LEVEL",
            type=severity,
            help="Exit 3 after a note of `warning` or `error` level.",
        ),
        dissection_options,
        terminal_options,
    )
