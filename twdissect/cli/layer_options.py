"""What --headers, --define, --load and --names do: together they make the registry of a run."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from twdissect.common.errors import CaptureError
from twdissect.common.text import DEFAULT_CODE_PAGE
from twdissect.mods import load_mods, read_source

PATH = click.Path(path_type=Path, readable=False)

_NO_FAULT_OF_A_LAYER = (
    click.ClickException,
    click.exceptions.Exit,
    click.Abort,
    CaptureError,
    BrokenPipeError,
)


def checked_defines(context: click.Context, option: click.Parameter, defines: list[str]) -> list[str]:
    for define in defines:
        if not re.fullmatch(r"[A-Za-z_]\w*(=.*)?", define, re.ASCII):
            raise click.BadParameter(f"{define!r} is not NAME or NAME=VALUE")
    return defines


def with_mods(command: Callable[..., None]) -> Callable[..., None]:
    """Passes `mods` in place of the four options. The command shows its warnings."""

    @wraps(command)
    def callback(
        folders: list[Path], defines: list[str], names: list[Path], layer_files: list[Path], **given: Any
    ) -> None:
        if defines and not folders:
            raise click.UsageError("--define sets a macro for the C++ source, so it needs --headers")
        source = read_source(folders, defines) if folders else None
        mods = load_mods(source, layer_files, names, given.get("encoding", DEFAULT_CODE_PAGE))
        try:
            command(mods=mods, **given)
        except Exception as error:  # some mistakes in a layer show only at a packet
            if not layer_files or isinstance(error, _NO_FAULT_OF_A_LAYER):
                raise
            from twdissect.mods.layer_files import blame

            if mistake := blame(error):
                raise mistake from None
            raise

    return callback
