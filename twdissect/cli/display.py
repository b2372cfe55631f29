"""The options of `read`, `sniff`, `decode` and `browse`: the view, the filter, and --fail-on."""

import math
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from twdissect.cli.habits import checked_format
from twdissect.cli.options import (
    Callback,
    checked_by,
    dissection_options,
    filter_option,
    shared,
    show_secrets_option,
    terminal_options,
    time_option,
    with_options,
)
from twdissect.cli.run import Run
from twdissect.cli.terminal import Terminal
from twdissect.engine.pipeline import Output, Source
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.views import DEFAULT_VIEW, VIEWS, ViewOptions, open_view

if TYPE_CHECKING:
    from twdissect.outputs.field_table import FieldTable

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
        columns: tuple[str, ...],
        layout: tuple[str, ...],
    ) -> None:
        super().__init__(settings, terminal, expression)
        self.options = ViewOptions(
            view=view,
            settings=settings,
            filter=self.filter,
            lists_items=verbose or settings.full_snapshots,
            dumps_hex=hex_dump,
            time_format=time_format,
            width=terminal.width,
            has_color=terminal.has_color,
            is_terminal=terminal.is_interactive,
            table=_field_table(columns, layout, settings) if columns else None,
        )
        self.fail_on, self.severities = fail_on, NoteSeverities()
        self.outputs: list[Output] = [self.severities] if fail_on else []  # beside the printer

    def show(self, source: Source, pages: bool, most: float = math.inf) -> bool:
        """Prints the packets. False if the reader has left."""
        with self.terminal.output(pages) as stream:
            self.pipeline.run(source, [*self.outputs, open_view(self.options, stream)], most)
            return True
        return False

    def report(self) -> None:
        self.report_no_match()
        self.report_other_traffic()

    def finish(self) -> None:
        if not self.severities.seen.isdisjoint(_FAILING_SEVERITIES[self.fail_on]):
            raise click.exceptions.Exit(NOTE_WAS_RAISED)


def _field_table(columns: tuple[str, ...], layout: tuple[str, ...], settings: Settings) -> "FieldTable":
    from twdissect.outputs.field_table import FieldTable

    try:
        return FieldTable(columns, layout, settings)
    except ValueError as error:
        raise click.UsageError(str(error)) from None


def _one_view(views: list[str], verbose: bool) -> str:
    flags = [VIEWS[name].flags[-1] for name in views]
    if verbose and not all(VIEWS[name].can_list_items for name in views):
        flags.append("-V")
    if len(flags) > 1:
        raise click.UsageError(f"{flags[0]} and {flags[1]} are two views; choose one")
    return views[0] if views else DEFAULT_VIEW


def display_options(command: Callback) -> Callback:
    """Passes `display`."""
    own = "settings", "terminal", "hex_dump", "expression", "fail_on", "time_format", "columns", "layout"

    @wraps(command)
    def callback(verbose: bool, **given: Any) -> None:
        if bool(given["fields"]) != bool(given["columns"]) or (given["layout"] and not given["fields"]):
            raise click.UsageError("-T fields and -e go together, as in `-T fields -e frame -e name`")
        if given["fields"] and given["hex_dump"]:
            raise click.UsageError("-T fields has no hex dump; `--json -x` has the payload as `wire`")
        if given["flow"] and given["hex_dump"]:
            raise click.UsageError("--flow has no hex dump; `-b -x` has one for each packet")
        view = _one_view([name for name in _FLAGGED_VIEWS if given.pop(name)], verbose)
        command(display=Display(view, verbose, **{name: given.pop(name) for name in own}), **given)

    severity = click.Choice(["warning", "error"])
    return with_options(
        callback,
        shared("-V", "verbose", is_flag=True, help="Also draw every number of each snapshot's delta."),
        *(
            shared(*kind.flags, name, is_flag=True, help=kind.help)
            for name, kind in _FLAGGED_VIEWS.items()
            if kind.help
        ),
        shared(
            "-T",
            "fields",
            metavar="fields -e NAME",
            callback=checked_by(checked_format),
            help="One column for each -e, laid out by tshark's -E.",
        ),
        shared("-e", "columns", multiple=True, hidden=True),
        shared("-E", "layout", multiple=True, hidden=True),
        shared("-x", "hex_dump", is_flag=True, help="Add a hex dump, with ** for each secret byte."),
        filter_option,
        time_option,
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
