"""The options of `read`, `sniff`, `decode` and `browse`: the view, the filter, and --fail-on."""

import math
from functools import wraps
from typing import Any

import click

from twdissect.cli.options import (
    Callback,
    dissection_options,
    filter_option,
    shared,
    show_secrets_option,
    terminal_options,
    with_options,
)
from twdissect.cli.run import Run
from twdissect.cli.terminal import Terminal
from twdissect.engine.pipeline import Output, Source
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.time_column import TIME_FORMATS
from twdissect.outputs.views import DEFAULT_VIEW, VIEWS, DisplayOptions, Printer

NOTE_WAS_RAISED = 3
_FAILING_SEVERITIES = {None: (), "warning": ("warning", "error"), "error": ("error",)}
_FLAGGED_VIEWS = {name: kind for name, kind in VIEWS.items() if kind.flags}


class NoteSeverities(Output):
    """Of all packets, shown or not."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        self.seen |= {note.severity for packet in packets for note in packet.notes}


class Display(Run):
    def __init__(
        self,
        view: str,
        verbose: bool,
        settings: Settings,
        terminal: Terminal,
        hex_dump: bool,
        expression: str | None,
        fail_on: str | None,
        time_format: str,
    ) -> None:
        super().__init__(settings, terminal, expression)
        self.options = DisplayOptions(
            view=view,
            settings=settings,
            filter=self.filter,
            lists_items=verbose or settings.full_snapshots,
            dumps_hex=hex_dump,
            time_format=time_format,
            width=terminal.width,
            has_color=terminal.has_color,
            is_terminal=terminal.is_interactive,
        )
        self.fail_on, self.severities = fail_on, NoteSeverities()
        self.outputs: list[Output] = [self.severities] if fail_on else []  # beside the printer

    def show(self, source: Source, pages: bool, most: float = math.inf) -> bool:
        """Prints the packets. False if the reader has left."""
        with self.terminal.output(pages) as stream:
            self.pipeline.run(source, [*self.outputs, Printer(self.options, stream)], most)
            return True
        return False

    def report(self) -> None:
        self.report_no_match()
        self.report_other_traffic()

    def finish(self) -> None:
        if not self.severities.seen.isdisjoint(_FAILING_SEVERITIES[self.fail_on]):
            raise click.exceptions.Exit(NOTE_WAS_RAISED)


def _one_view(views: list[str], verbose: bool) -> str:
    flags = [VIEWS[name].flags[-1] for name in views]
    if verbose and not all(VIEWS[name].can_list_items for name in views):
        flags.append("-V")
    if len(flags) > 1:
        raise click.UsageError(f"{flags[0]} and {flags[1]} are two views; choose one")
    return views[0] if views else DEFAULT_VIEW


def display_options(command: Callback) -> Callback:
    """Passes `display`."""
    own = "settings", "terminal", "hex_dump", "expression", "fail_on", "time_format"

    @wraps(command)
    def callback(verbose: bool, **given: Any) -> None:
        view = _one_view([name for name in _FLAGGED_VIEWS if given.pop(name)], verbose)
        command(display=Display(view, verbose, **{name: given.pop(name) for name in own}), **given)

    severity = click.Choice(["warning", "error"])
    return with_options(
        callback,
        shared("-V", "verbose", is_flag=True, help="List each snapshot's changed items too."),
        *(shared(*kind.flags, name, is_flag=True, help=kind.help) for name, kind in _FLAGGED_VIEWS.items()),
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
