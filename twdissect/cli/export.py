"""`twdissect export`: maps and demos as files, and chat and positions as CSV."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TextIO

import click

from twdissect.cli.command import Command
from twdissect.cli.options import (
    dissection_options,
    files_argument,
    filter_option,
    folder_option,
    shared,
    show_secrets_option,
)
from twdissect.cli.run import Run
from twdissect.cli.terminal import Terminal
from twdissect.engine.pipeline import Output
from twdissect.model.settings import Settings

EXAMPLES = {
    "maps": "twdissect export maps game.pcap -o maps",
    "chat": "twdissect export chat game.pcap > chat.csv",
    "positions": "twdissect export positions game.pcap > tracks.csv",
    "demo": "twdissect export demo game.pcap -o demos --map dm1.map",
}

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
    from twdissect.outputs.export.maps import MapExport

    _export(partial(MapExport, folder=folder, is_filtered=bool(expression)), files, expression, settings)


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
    from twdissect.outputs.export.chat import ChatExport

    _export(ChatExport, files, expression, settings, may_page=not no_pager)


@export.command(cls=Command, epilog=EXAMPLES["positions"], short_help="Print each player's track as CSV.")
@files_argument
@filter_option
@dissection_options
@_no_pager_option
def positions(files: tuple[str, ...], expression: str | None, settings: Settings, no_pager: bool) -> None:
    """Print positions as CSV: time, tick, connection, id, player, x, y.

    There is a row for each character in each Teeworlds snapshot, and for each Metin2 move.
    With --names, a last column has the map.
    """
    from twdissect.outputs.export.positions import PositionExport

    make = partial(PositionExport, has_maps=bool(click.get_current_context().params["names"]))
    _export(make, files, expression, settings, may_page=not no_pager)


@export.command(cls=Command, epilog=EXAMPLES["demo"], short_help="Write demos that Teeworlds or DDNet plays.")
@files_argument
@folder_option
@click.option(
    "--map",
    "map_files",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="A map that the capture does not download. May be repeated.",
)
@filter_option
@dissection_options
def demo(
    files: tuple[str, ...],
    folder: Path,
    map_files: tuple[Path, ...],
    expression: str | None,
    settings: Settings,
) -> None:
    """Write a .demo file for each Teeworlds or DDNet connection and map, and list the paths.

    The capture must start before the player joins, or before a change of map. No file is overwritten.
    """
    from twdissect.outputs.export.demos import DemoExport, read_map

    maps = [*map(read_map, map_files)]
    make = partial(DemoExport, folder=folder, is_filtered=bool(expression), given_maps=maps)
    _export(make, files, expression, settings)


def _export(
    make: Callable[[TextIO, Callable[[str], None]], Output],
    files: tuple[str, ...],
    expression: str | None,
    settings: Settings,
    may_page: bool = False,  # not while files are written: a reader that leaves the pager would stop that
) -> None:
    terminal = Terminal(may_page=may_page)
    run = Run(settings, terminal, expression)
    with terminal.output(pages=all(Path(file).is_file() for file in files)) as stream:
        if isinstance(stream, io.TextIOWrapper) and not terminal.is_interactive:
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
        run.read(files, [make(stream, terminal.warn)])
        run.report_no_match()
        run.report_other_traffic()
