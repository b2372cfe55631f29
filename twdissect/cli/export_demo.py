"""`twdissect export demo`: a capture as files that the game plays."""

from pathlib import Path

import click

from twdissect.capture.records import IDLE
from twdissect.cli.command import Command
from twdissect.cli.options import (
    compiled_filter,
    dissection_options,
    files_argument,
    filter_option,
    folder_option,
)
from twdissect.cli.run import Run
from twdissect.cli.terminal import Terminal
from twdissect.model.settings import Settings

DEMO_EXAMPLE = "twdissect export demo game.pcap -o demos --map dm1.map"


@click.command(cls=Command, epilog=DEMO_EXAMPLE, short_help="Write demos that Teeworlds or DDNet plays.")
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
    from twdissect.outputs.export.demos import read_map, write_demos

    terminal = Terminal(may_page=False)  # a reader that leaves the pager must not stop the writing
    run, chosen = Run(settings, terminal), compiled_filter(expression, settings)
    with run.reading(files) as batches, terminal.output(False) as stream:
        maps = [*map(read_map, map_files)]
        packets = (packet for batch in batches for packet in batch if packet is not IDLE)
        stream.writelines(
            write_demos(packets, folder, terminal.warn, chosen.matches if chosen else None, maps)
        )
        run.report()
