"""`twdissect explain`: the protocol reference."""

import click
from click.shell_completion import CompletionItem

from twdissect.cli.command import Command
from twdissect.cli.headers import print_report
from twdissect.cli.options import DialectChoice, load_option, terminal_options
from twdissect.cli.terminal import Terminal
from twdissect.engine.game import GAME_OF_DIALECT, GAMES
from twdissect.fields.registry import DEFAULT
from twdissect.mods import Mods

EXAMPLES = """
    twdissect explain sv_chat
    twdissect explain chunk_header
    twdissect explain 0x07 --as metin2
    twdissect explain --diff 0.6.4 0.7
    twdissect explain cl_say --diff 0.6.4 0.7
    twdissect explain "Unknown packet header: 7, last: 4 19"
"""


def shell_complete(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    from twdissect.outputs.explain.catalogue import Catalogue, names

    known = sorted(names(Catalogue.of(DEFAULT, context.params.get("dialect"))).items())
    return [CompletionItem(name, help=about) for name, about in known if name.startswith(start)]


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("name", required=False, shell_complete=shell_complete)
@click.option(
    "--diff",
    "pair",
    metavar="A B",
    nargs=2,
    type=DialectChoice(),
    help="Compare two dialects, wholly or only in NAME.",
)
@click.option(
    "--as",
    "dialect",
    metavar="NAME",
    type=DialectChoice(),
    help=f"Show only one dialect: {' '.join(GAME_OF_DIALECT)}.",
)
@load_option
@terminal_options
def explain(
    name: str | None,
    pair: tuple[str, str] | None,
    dialect: str | None,
    mods: Mods,
    terminal: Terminal,
) -> None:
    """Look up a message, item, header, field or term.

    NAME is a name, the game's own constant (NETMSG_INFO), an id or opcode (24, 0x18), a UUID or its
    name, a connectionless tag, a note's code, a cause, or a line from a game's error log, such as
    syserr. Without it, everything is listed.
    """
    from twdissect.outputs import explain as pages

    if pair and dialect:
        raise click.UsageError("--diff names its two dialects, so it takes no --as")
    for game in GAMES:
        if name and " " in name and (report := game.explain_log_line(name, mods.registry, mods.source)):
            print_report(report, terminal)  # it has all that the warnings could say of this line
            return
    for warning in mods.warnings:
        terminal.warn(warning)
    catalogue, width = pages.Catalogue.of(mods.registry, *(pair or [dialect])), terminal.width
    try:
        if pair:
            page = pages.comparison(name, *pair, catalogue, width)
        elif name is None:
            page = pages.index(catalogue, width)
        else:
            page = pages.article(name, catalogue, width)
    except pages.NotFound as error:
        raise click.UsageError(str(error)) from None
    with terminal.console() as console:
        console.print(page)
