"""Brings a user's layers into a run, from a Python file.

A mistake in it becomes one line: the file, its line and the cause.
"""

import inspect
import sys
import traceback
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType

from twdissect.common.text import reason
from twdissect.common.user_files import UTF16_MARKS, LoadError, SourceLocation
from twdissect.engine.game import GAMES
from twdissect.engine.reference import ITEM
from twdissect.fields.compiler import decoder
from twdissect.fields.field import DisplayOptions
from twdissect.fields.foreign import LOADED_PREFIX, fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.mistakes import mistakes_in
from twdissect.fields.registry import Registry
from twdissect.redact.inheritance import keep_secrets


def load_layers(path: Path, registry: Registry) -> None:
    before = list(registry.entries())
    _run(path, registry)
    changed = [game for game in GAMES if game.apply_changes(registry)]
    if not changed and list(registry.entries()) == before:
        raise LoadError(path, "declares no layer with an id, as in `class Hello(GameMessage, id=50)`")
    known = {entry.layer for entry in before}
    for layer in dict.fromkeys(entry.layer for entry in registry.entries() if entry.layer not in known):
        _try_out(layer, path)
    keep_secrets(before, registry)


def blame(error: Exception) -> LoadError | None:
    """For a failure in the middle of a run: the user's code or layer that was at work, if any was."""
    frames = list(traceback.walk_tb(error.__traceback__))[::-1]
    for frame, line in frames:
        if frame.f_globals.get("__name__", "").startswith(LOADED_PREFIX):
            return LoadError(SourceLocation(frame.f_code.co_filename, line), _cause(error))
    for value in (value for frame, _ in frames for value in frame.f_locals.values()):
        layer = value if isinstance(value, type) else inspect.getattr_static(value, "layer", None)
        if inspect.ismemberdescriptor(layer):
            layer = getattr(value, "layer", None)
        if isinstance(layer, type) and (own := _users_class(layer)):
            path = sys.modules[own.__module__].__file__ or ""
            return LoadError(SourceLocation(path, _line_of(own)), f"{own.__name__}: {_cause(error)}")
    return None


def _run(path: Path, registry: Registry) -> None:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise LoadError(path, reason(error)) from None
    module = ModuleType(f"{LOADED_PREFIX}{len(sys.modules)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        with registry.collecting():
            code = source.decode("utf-16") if source.startswith(UTF16_MARKS) else source
            exec(compile(code, path, "exec"), vars(module))
    except SyntaxError as error:
        raise LoadError(SourceLocation(str(path), error.lineno), error.msg) from None
    except (Exception, SystemExit) as error:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        line = next((frame.lineno for frame in frames if frame.filename == str(path)), None)
        raise LoadError(SourceLocation(str(path), line), _cause(error)) from None


def _try_out(layer: type[Layer], path: Path) -> None:
    """Meet a layer's mistakes now, and not at its first packet."""
    try:
        if not (cause := next(_mistakes(layer), None)):
            decoder(layer, DisplayOptions())(bytes(64), 0)
    except Exception as error:
        cause = _cause(error)
    if cause:
        own = _users_class(layer)
        raise LoadError(
            SourceLocation(str(path), _line_of(own) if own else None), f"{layer.__name__}: {cause}"
        )


def _mistakes(layer: type[Layer]) -> Iterator[str]:
    """Those that Python lets pass."""
    declared = vars(_users_class(layer) or layer)
    for name in get_close_matches("fields_desc", declared, cutoff=0.8):
        if name != "fields_desc":
            yield f"{name} should be fields_desc"
    yield from mistakes_in(layer)
    fields = fields_of(layer)
    if not isinstance(layer.gist, tuple | list | set):
        yield f'gist must be a tuple, as in ("{layer.gist}",)'
    for label in declared.get("gist", ()):
        if label not in [field.label for field in fields]:
            yield f"gist names {label!r}, which is none of its fields"
    if not isinstance(getattr(layer, "longest", 0), int):
        yield "longest must be a whole number"
    if layer.wire_kind == ITEM and any(field.holds_secret() for field in fields):
        yield "a snapshot item's fields cannot be secret"


def _users_class(layer: type) -> type | None:
    return next((each for each in layer.__mro__ if each.__module__.startswith(LOADED_PREFIX)), None)


def _line_of(layer: type) -> int | None:
    try:
        return inspect.getsourcelines(layer)[1]
    except (OSError, SyntaxError, UnicodeError):
        return None


def _cause(error: BaseException) -> str:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    if isinstance(error, KeyError) and frame.f_globals.get("__name__", "").startswith("twdissect."):
        return f"no earlier field is named {error}"
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
