"""`twdissect export`: maps and demos as files, and chat and positions as CSV."""

import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

import click

from twdissect.capture.records import IDLE
from twdissect.cli.command import Command
from twdissect.cli.export_demo import DEMO_EXAMPLE, demo
from twdissect.cli.options import (
    compiled_filter,
    dissection_options,
    files_argument,
    filter_option,
    folder_option,
    shared,
    show_secrets_option,
)
from twdissect.cli.run import Run
from twdissect.cli.terminal import Terminal
from twdissect.engine.batches import Batch
from twdissect.model.records import Packet
from twdissect.model.settings import Settings

EXAMPLES = {
    "maps": "twdissect export maps game.pcap -o maps",
    "chat": "twdissect export chat game.pcap > chat.csv",
    "positions": "twdissect export positions game.pcap > tracks.csv",
    "demo": DEMO_EXAMPLE,
}

# From the packets, where warnings go, and the test of -Y, to lines of output.
View = Callable[[Iterable[Packet], Callable[[str], None], Callable[[Packet], bool] | None], Iterable[str]]

_no_pager_option = shared("--no-pager", is_flag=True)


class _Exports(Command, click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            raise click.UsageError(
                "say what to export first: twdissect export maps|chat|positions|demo FILE..."
            )
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)


@click.group(
    cls=_Exports, epilog="\n".join(EXAMPLES.values()), short_help="Save maps, chat, positions or demos."
)
def export() -> None:
    """Save the maps, the chat or the players' positions that a capture holds, or its games as demos."""


@export.command(cls=Command, epilog=EXAMPLES["maps"], short_help="Write each downloaded map to a file.")
@files_argument
@folder_option
@filter_option
@dissection_options
def maps(files: tuple[str, ...], folder: Path, expression: str | None, settings: Settings) -> None:
    """Write each downloaded map that its CRC or SHA-256 proves right, and report the others.

    No file is overwritten: a second map with the same name gets its CRC appended.
    """
    from twdissect.outputs.export.maps import write_maps

    terminal = Terminal(may_page=False)  # a reader that leaves the pager must not stop the writing
    _export(
        files,
        expression,
        Run(settings, terminal),
        lambda packets, warn, matches: write_maps(packets, folder, warn, matches),
    )


@export.command(cls=Command, epilog=EXAMPLES["chat"], short_help="Print the chat as CSV.")
@files_argument
@filter_option
@dissection_options
@show_secrets_option
@_no_pager_option
def chat(files: tuple[str, ...], expression: str | None, settings: Settings, no_pager: bool) -> None:
    """Print the chat as CSV: time, player, channel, message.

    Each line stands once, however many clients were sent it and however often it was resent.
    """
    from twdissect.outputs.export.chat import HEADER, chat_rows

    _export(files, expression, Run(settings, Terminal(may_page=not no_pager)), chat_rows, HEADER)


@export.command(cls=Command, epilog=EXAMPLES["positions"], short_help="Print each player's track as CSV.")
@files_argument
@filter_option
@dissection_options
@_no_pager_option
def positions(files: tuple[str, ...], expression: str | None, settings: Settings, no_pager: bool) -> None:
    """Print positions as CSV: time, tick, connection, id, player, x, y.

    There is a row for each character in each Teeworlds snapshot, and for each Metin2 move.
    """
    from twdissect.outputs.export.positions import HEADER, position_rows

    _export(files, expression, Run(settings, Terminal(may_page=not no_pager)), position_rows, HEADER)


export.add_command(demo)


def _export(files: tuple[str, ...], expression: str | None, run: Run, view: View, header: str = "") -> None:
    chosen = compiled_filter(expression, run.settings)
    pages = all(Path(file).is_file() for file in files)
    with run.reading(files) as batches, run.terminal.output(pages) as stream:
        if isinstance(stream, io.TextIOWrapper) and not run.terminal.is_interactive:
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
        stream.writelines(
            view(
                _after_header(batches, header, stream), run.terminal.warn, chosen.matches if chosen else None
            )
        )
        run.report()


def _after_header(batches: Iterable[Batch], header: str, stream: TextIO) -> Iterator[Packet]:
    """The header waits for the input, so that one that cannot be read prints only its error."""
    for packet in chain.from_iterable(batches):
        if packet is IDLE:
            stream.flush()
            continue
        if header:
            stream.write(header)
            header = ""
        yield packet
    stream.write(header)
