"""What a user brings of a mod or a fork: the source of --headers, files of --load, and --names."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from twdissect.common.text import printable
from twdissect.engine.fork_source import ForkSource
from twdissect.engine.game import GAMES, references
from twdissect.fields.registry import DEFAULT, Registry


class Mods(NamedTuple):
    registry: Registry
    source: ForkSource | None = None
    warnings: Sequence[str] = ()


def read_source(folders: Sequence[Path], defines: Sequence[str]) -> ForkSource:
    return next(source for game in GAMES if (source := game.read_source(folders, defines)))


def load_mods(source: ForkSource | None, files: Sequence[Path], names: Sequence[Path], encoding: str) -> Mods:
    """The source comes first, so that a file can correct it. The names extend every layer."""
    registry, warnings = Registry(DEFAULT), list[str]()
    if not (source or files or names):  # such a run imports a game only at its first packet
        return Mods(registry)
    from twdissect.mods.layer_files import load_layers
    from twdissect.redact.inheritance import keep_secrets

    references()  # registers the stock layers first, so that the user's replace them
    if source:
        stock = list(registry.entries())
        warnings += source.register(registry)
        keep_secrets(stock, registry)
    for file in files:
        load_layers(file, registry)
    for game in GAMES if names else ():
        warnings += map(printable, game.load_names(names, encoding, registry))
    return Mods(registry, source, warnings)
