"""`twdissect headers`: what a fork's source says of its packets."""

from pathlib import Path

import click

from twdissect.cli.command import Command
from twdissect.cli.layer_options import PATH, checked_defines
from twdissect.cli.options import terminal_options
from twdissect.cli.terminal import Terminal
from twdissect.engine.fork_source import Report
from twdissect.engine.game import titles_with
from twdissect.mods import read_source

SIDES_DISAGREE = 3

EXAMPLES = """
    twdissect headers server/
    twdissect headers server/ client/
    twdissect headers server/ --define ENABLE_CHEQUE --python > fork.py
"""
HELP = f"""Show a {titles_with("reads_source")} fork's packets, from its source.

DIR holds the C++ source of the server, the client or both, and its packets are compared with the original
game's. With two folders, the server's are compared with the client's, and the exit code is 3 if they
disagree.
"""


@click.command(cls=Command, help=HELP, epilog=EXAMPLES)
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("other_folder", metavar="[DIR]", type=PATH, required=False)
@click.option(
    "--define",
    "defines",
    metavar="NAME[=VALUE]",
    multiple=True,
    callback=checked_defines,
    help="Define a macro, as the compiler's -D does.",
)
@click.option("--python", "as_python", is_flag=True, help="Print the fork's layers as a file for --load.")
@terminal_options
def headers(
    folder: Path, other_folder: Path | None, defines: tuple[str, ...], as_python: bool, terminal: Terminal
) -> None:
    source = read_source([folder, other_folder] if other_folder else [folder], defines)
    if as_python:
        from twdissect import layers

        text, warnings = source.python_file(layers)
        for warning in warnings:
            terminal.warn(warning)
        with terminal.output(pages=False) as output:
            output.write(text)
        return
    report, sides_disagree = source.comparison() if other_folder else (source.differences(), False)
    print_report(report, terminal)
    if sides_disagree:
        raise click.exceptions.Exit(SIDES_DISAGREE)


def print_report(report: Report, terminal: Terminal) -> None:
    from rich.text import Text

    with terminal.console() as console:
        for part in report:
            console.print(part, soft_wrap=isinstance(part, Text))
