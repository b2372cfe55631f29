"""The options that commands share. Each group reaches a command as one argument."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from twdissect.cli.habits import advice_for_missing
from twdissect.cli.layer_options import PATH, checked_defines, with_mods
from twdissect.cli.terminal import Terminal
from twdissect.common.errors import CaptureError
from twdissect.common.text import shown_name
from twdissect.engine.game import GAME_OF_DIALECT, GAMES, checked_key, titles_with
from twdissect.model.settings import Settings, checked_encoding
from twdissect.mods import Mods
from twdissect.outputs.time_column import TIME_FORMATS

if TYPE_CHECKING:
    from twdissect.capture.target import Target
    from twdissect.filter import Filter

Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]


class SharedOption(click.Option):
    """`read --help` describes it; the other commands only name it, so that their help fits a screen."""


class DialectChoice(click.Choice[str]):
    """Any game's dialect, also of a game that is added after the commands were defined."""

    def __init__(self) -> None:
        super().__init__((), case_sensitive=False)
        self.choices = GAME_OF_DIALECT.keys()  # type: ignore[assignment]


def shared(*names: str, **details: Any) -> Decorator:
    return click.option(*names, cls=SharedOption, **details)


def with_options(callback: Callback, *options: Decorator) -> Callback:
    for option in reversed(options):
        callback = option(callback)
    return callback


def checked_by(check: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    def callback(context: click.Context, parameter: click.Parameter, value: str | None) -> Any:
        try:
            return None if value is None else check(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def compiled_filter(expression: str | None, settings: Settings) -> "Filter | None":
    """What -Y gave. A mistake in it is a usage error, with a pointer to its place."""
    if expression is None:
        return None
    from twdissect.fields.field import DisplayOptions
    from twdissect.filter import FilterError, compile_filter, starred

    display = DisplayOptions(settings.encoding, settings.show_secrets)
    try:
        return compile_filter(expression, settings.registry, display)
    except FilterError as error:
        is_drawable = error.column and expression.isprintable()
        pointer = f"\n  {starred(expression)}\n  {'^':>{error.column}}" if is_drawable else ""
        raise click.UsageError(f"-Y: {error}{pointer}") from None


def checked_target(path: str, files: Sequence[str], force: bool) -> "Target":
    """What -w gave. A file of --load is an input too."""
    from twdissect.capture.target import Target

    return Target(path, [*files, *click.get_current_context().params.get("layer_files", ())], force)


def files_argument(command: Callback) -> Callback:
    """Passes `files`, also those of tshark's -r. Without any, a pipe is read."""

    @wraps(command)
    def callback(files: tuple[str, ...], named: tuple[str, ...], **given: Any) -> None:
        if not (named or files) and (sys.stdin is None or sys.stdin.isatty()):
            raise click.UsageError("name a capture file, or pipe one in")
        for name in files if len(named + files) > 1 else ():
            if advice := advice_for_missing(name):
                raise CaptureError(f"{shown_name(name)}: no such file; {advice}")
        command(files=named + files or ("-",), **given)

    path = click.Path(allow_dash=True, readable=False)
    return with_options(
        callback,
        click.argument("files", metavar="FILE...", nargs=-1, type=path),
        click.option("-r", "named", multiple=True, type=path, hidden=True),
        ignored("-n", "-l"),
    )


def ignored(*flags: str) -> Decorator:
    """tshark's flags for what is always so here: -n numeric, -l flushed, -p not promiscuous."""
    return click.option(*flags, is_flag=True, expose_value=False, hidden=True)


time_option = shared(
    "-t",
    "time_format",
    metavar="FORMAT",
    type=click.Choice(TIME_FORMATS),
    default="r",
    help="Time as in tshark, such as a (local) or u (UTC).",
)
folder_option = click.option(
    "-o",
    "--output",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The folder to write to; by default the current folder.",
)
filter_option = shared("-Y", "expression", metavar="EXPR", help="Display filter, as in Wireshark.")
force_option = shared("--force", is_flag=True, help="With -w: replace a file that exists.")
show_secrets_option = shared("--show-secrets", is_flag=True, help="Do not mask passwords or commands.")


def load_option(command: Callback) -> Callback:
    """Passes `mods`."""
    paths: dict[str, Any] = {"metavar": "DIR", "multiple": True, "type": PATH}
    games = titles_with("reads_source")
    return with_options(
        with_mods(command),
        shared("--headers", "folders", help=f"{games}: take the packets from a fork's C++ source.", **paths),
        shared(
            "--define",
            "defines",
            metavar="NAME[=VALUE]",
            multiple=True,
            callback=checked_defines,
            help="Define a macro for --headers, as -D does.",
        ),
        shared("--names", help=f"{games}: name items, mobs and maps by a server's files.", **paths),
        shared(
            "--load",
            "layer_files",
            help="Add or replace layers, for a mod or a private server.",
            **paths | {"metavar": "FILE.py"},
        ),
    )


_DISSECTION_OPTIONS = (
    shared(
        "--as",
        "dialect",
        metavar="NAME",
        type=DialectChoice(),
        help="Force a dialect, such as 0.7, ddnet or metin2.",
    ),
    shared(
        "--port",
        "ports",
        metavar="N",
        multiple=True,
        type=click.IntRange(0, 65535),
        help="Dissect only this port. May be repeated.",
    ),
    shared(
        "--encoding",
        metavar="NAME",
        default=Settings().encoding,
        callback=checked_by(checked_encoding),
        help=f"{titles_with('has_code_page')}: the server's code page ({Settings().encoding}).",
    ),
    shared(
        "--key",
        metavar="KEY",
        callback=checked_by(checked_key),
        help=" ".join(
            f"{game.title}: the {game.cipher} key, as text or hex." for game in GAMES if game.cipher
        ),
    ),
    load_option,
)


def dissection_options(command: Callback) -> Callback:
    """Passes `settings`, with --show-secrets and --full-snapshots where the command has them."""

    @wraps(command)
    def callback(mods: Mods, **given: Any) -> None:
        for warning in mods.warnings:
            click.echo(f"twdissect: {warning}", err=True)
        given |= {"ports": frozenset(given["ports"]), "registry": mods.registry}
        settings = Settings(**{name: given.pop(name) for name in Settings._fields if name in given})
        command(settings=settings, **given)

    return with_options(callback, *_DISSECTION_OPTIONS)


def terminal_options(command: Callback) -> Callback:
    """Passes `terminal`."""

    @wraps(command)
    def callback(color: str, no_pager: bool, **given: Any) -> None:
        command(terminal=Terminal(color, may_page=not no_pager), **given)

    when = click.Choice(["auto", "always", "never"])
    return with_options(
        callback,
        shared(
            "--color",
            metavar="WHEN",
            type=when,
            default="auto",
            help="When to use colour: auto, always or never.",
        ),
        shared("--no-pager", is_flag=True, help="Print straight to the terminal."),
    )
