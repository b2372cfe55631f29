"""`twdissect headers`: what a Metin2 fork's source says of its packets."""

from pathlib import Path

import click

from twdissect.cli.command import Command
from twdissect.cli.layer_options import PATH, keep_defines
from twdissect.cli.options import terminal_options
from twdissect.cli.terminal import Terminal

SIDES_DISAGREE = 3

EXAMPLES = """
    twdissect headers server/
    twdissect headers server/ client/
    twdissect headers server/ --define ENABLE_CHEQUE --python > fork.py
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("other_folder", metavar="[DIR]", type=PATH, required=False)
@click.option(
    "--define",
    "defines",
    metavar="NAME[=VALUE]",
    multiple=True,
    callback=keep_defines,
    help="Define a macro, as the compiler's -D does.",
)
@click.option("--python", "as_python", is_flag=True, help="Print the fork's layers as a file for --load.")
@terminal_options
def headers(
    folder: Path, other_folder: Path | None, defines: tuple[str, ...], as_python: bool, terminal: Terminal
) -> None:
    """Show a Metin2 fork's packets, from its source.

    DIR holds the C++ source of the server, the client or both, and its packets are held against the classic
    ones. With two folders, the server's are held against the client's; the exit code is 3 if they disagree.
    """
    from rich.text import Text

    from twdissect.cpp.problems import HeaderError
    from twdissect.games.metin2.source import report
    from twdissect.games.metin2.source.comparison import PairComparison
    from twdissect.games.metin2.source.fork import Fork

    try:
        fork = Fork([folder, other_folder] if other_folder else [folder], defines)
    except HeaderError as error:
        raise click.UsageError(str(error)) from None
    if as_python:
        from twdissect import layers
        from twdissect.games.metin2.source.python_file import PythonFile

        for place, cause in fork.problems:
            terminal.warn(f"{place}: {cause}")
        with terminal.output(pages=False) as output:
            output.write(PythonFile(fork, layers).text())
        return
    if other_folder and len(fork.tables) < 2:
        raise click.UsageError(f"both folders hold the {next(iter(fork.tables))}; give one of each side")
    compared = PairComparison(fork) if other_folder else None
    with terminal.console() as console:
        for part in report.comparison(compared) if compared else report.differences(fork):
            console.print(part, soft_wrap=isinstance(part, Text))  # so that a path stays whole
    if compared and compared.found:
        raise click.exceptions.Exit(SIDES_DISAGREE)
