"""The games. Each is a package with the same few modules, imported only when it is needed.

`flow.GameFlow` dissects its traffic, `exports` draws chat, positions and maps from its packets,
and `reference` says what `explain` cannot read from its layers.
"""

from importlib import import_module
from typing import Any, NamedTuple


class Game(NamedTuple):
    name: str
    title: str
    transport: str
    dialects: tuple[str, ...]
    quiet_seconds: float  # a silence that is too long for a running connection

    def module(self, name: str) -> Any:
        return import_module(f"twdissect.{self.name}.{name}")


GAMES = (
    # Teeworlds sends a keep-alive after a second; a Metin2 server may ping only every few minutes.
    Game("teeworlds", "Teeworlds", "UDP", ("0.6.4", "0.6.5", "0.7", "ddnet"), quiet_seconds=5),
    Game("metin2", "Metin2", "TCP", ("metin2", "metin2-gg", "metin2-db"), quiet_seconds=300),
)
GAME_OF_DIALECT = {dialect: game for game in GAMES for dialect in game.dialects}


def title_of(dialect: str) -> str:
    """Such as "Teeworlds 0.7", "Teeworlds DDNet" or "Metin2-gg"."""
    game = GAME_OF_DIALECT[dialect]
    return game.title + f" {dialect}".removeprefix(f" {game.name}").replace("ddnet", "DDNet")
