"""What --headers, --define, --load and --names do: together they make the registry of a run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from twdissect.common.errors import CaptureError
from twdissect.common.text import DEFAULT_CODE_PAGE
from twdissect.fields.registry import DEFAULT, Registry

PATH = click.Path(path_type=Path, readable=False)


def keep_folders(context: click.Context, parameter: click.Parameter, folders: tuple[Path, ...]) -> None:
    context.meta["folders"] = folders


def keep_names(context: click.Context, parameter: click.Parameter, paths: tuple[Path, ...]) -> None:
    context.meta["names"] = paths


def keep_defines(
    context: click.Context, parameter: click.Parameter, defines: tuple[str, ...]
) -> tuple[str, ...]:
    for define in defines:
        if not re.fullmatch(r"[A-Za-z_]\w*(=.*)?", define, re.ASCII):
            raise click.BadParameter(f"{define!r} is not NAME or NAME=VALUE")
    context.meta["defines"] = defines
    return defines


def make_registry(context: click.Context, parameter: click.Parameter, files: tuple[Path, ...]) -> Registry:
    """The headers come first, so that a file of layers can correct them."""
    registry = Registry(DEFAULT)
    if context.resilient_parsing:  # completing a command line must run nobody's code
        return registry
    if before_dissecting := context.obj:  # see `__main__`; a program that embeds the commands has none
        before_dissecting()
    folders, defines = context.meta.get("folders", ()), context.meta.get("defines", ())
    if defines and not folders:
        raise click.UsageError("--define is for the C++ source that --headers names")
    names = context.meta.get("names", ())
    if folders or files or names:
        from twdissect.mods.loading import LoadError, load_headers, load_layers, load_names

        try:
            warnings = load_headers(folders, defines, registry) if folders else []
            for file in files:
                load_layers(file, registry)
            if names:
                warnings += load_names(names, context.params.get("encoding", DEFAULT_CODE_PAGE), registry)
        except LoadError as error:
            raise click.UsageError(str(error)) from None
        for warning in warnings:
            click.echo(f"twdissect: {warning}", err=True)
    if files:
        context.meta["loaded"] = files
        context.with_resource(_blaming_loaded_files())
    return registry


@contextmanager
def _blaming_loaded_files() -> Iterator[None]:
    """Some mistakes show only at a packet."""
    from twdissect.mods.loading import blame

    try:
        yield
    except (click.ClickException, click.exceptions.Exit, click.Abort, CaptureError, BrokenPipeError):
        raise
    except Exception as error:
        if mistake := blame(error):
            raise click.UsageError(str(mistake)) from None
        raise
