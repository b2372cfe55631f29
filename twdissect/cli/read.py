"""`twdissect read`: dissects capture files."""

from pathlib import Path

import click

from twdissect.cli.command import Command
from twdissect.cli.display import Display, display_options
from twdissect.cli.options import files_argument

EXAMPLES = """
    twdissect read game.pcap -b -Y 'sv_chat || note'
    ssh host tcpdump -U -w - udp | twdissect read - --json
"""


class _Read(Command):
    describes_shared_options = True


@click.command(cls=_Read, epilog=EXAMPLES, short_help="Dissect capture files.")
@files_argument
@display_options
def read(files: tuple[str, ...], display: Display) -> None:
    """Dissect capture files, bit by bit. `-` is standard input."""
    is_live = not all(Path(file).is_file() for file in files)
    with display.reading(files) as packets:
        is_whole = display.show(packets, pages=not is_live)
    if is_whole:
        display.report()
    display.finish()
