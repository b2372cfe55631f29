"""Runs a user's file of layers. A mistake in it becomes one line: the file, its line and the cause."""

import inspect
import sys
import traceback
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType

from twdissect.dissector.reference import ITEM
from twdissect.games import GAMES
from twdissect.text import reason, shown_name
from twdissect.wire.compiler import decoder
from twdissect.wire.field import Reading
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.registry import Registry


class LoadError(Exception):
    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(f"{shown_name(str(path))}{f':{line}' if line else ''}: {shown_name(cause)}")


def load_layers(path: Path, registry: Registry) -> None:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise LoadError(path, None, reason(error)) from None
    for game in GAMES:  # ours first, so that the user's replace them
        game.module("reference")
    module = ModuleType(f"twdissect_layers_{len(sys.modules)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        with registry.collecting():
            exec(compile(_as_python_reads_it(source), path, "exec"), vars(module))
    except SyntaxError as error:
        raise LoadError(path, error.lineno, error.msg) from None
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        raise LoadError(path, lines[-1] if lines else None, _cause(error)) from None
    layers = dict.fromkeys(
        entry.layer for entry in registry.entries() if entry.layer.__module__ == module.__name__
    )
    if not layers:
        raise LoadError(path, None, "declares no layer with an id, as in `class Hello(GameMessage, id=50)`")
    for layer in layers:
        _try_out(layer, path)


def _as_python_reads_it(source: bytes) -> str | bytes:
    """PowerShell saves text as UTF-16, which `compile` refuses."""
    return source.decode("utf-16") if source.startswith((b"\xff\xfe", b"\xfe\xff")) else source


def _try_out(layer: type[Layer], path: Path) -> None:
    """Meet a layer's mistakes now, and not at its first packet."""
    try:
        cause = next(_mistakes(layer), None)
        decoder(layer, Reading())(bytes(64), 0)
    except Exception as error:
        cause = _cause(error)
    if cause:
        raise LoadError(path, _line_of(layer), f"{layer.__name__}: {cause}")


def _mistakes(layer: type[Layer]) -> Iterator[str]:
    """Those that Python lets pass."""
    for name in get_close_matches("fields_desc", vars(layer), cutoff=0.8):
        if name != "fields_desc":
            yield f"{name} should be fields_desc"
    fields = fields_of(layer)
    labels = [field.label for field in fields]
    if "extra" in labels:
        yield "a field cannot be named extra, which stands for the bytes after the last one"
    if isinstance(layer.gist, str):
        yield f'gist must be a tuple, as in ("{layer.gist}",)'
    for label in vars(layer).get("gist", ()):
        if label not in labels:
            yield f"gist names {label!r}, which is none of its fields"
    if layer.wire_kind == ITEM and any(field.holds_secret() for field in fields):
        yield "a snapshot item's fields cannot be secret"


def _line_of(layer: type[Layer]) -> int | None:
    try:
        return inspect.getsourcelines(layer)[1]
    except (OSError, SyntaxError, UnicodeError):
        return None


def _cause(error: BaseException) -> str:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    if isinstance(error, KeyError) and frame.f_globals["__name__"].startswith("twdissect."):
        return f"no earlier field is named {error}"
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
