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

    def module(self, name: str) -> Any:
        return import_module(f"twdissect.{self.name}.{name}")


GAMES = (
    Game("teeworlds", "Teeworlds", "UDP", ("0.6.4", "0.6.5", "0.7", "ddnet")),
    Game("metin2", "Metin2", "TCP", ("metin2", "metin2-gg", "metin2-db")),
)
GAME_OF_DIALECT = {dialect: game for game in GAMES for dialect in game.dialects}


def title_of(dialect: str) -> str:
    """Such as "Teeworlds 0.7", "Teeworlds DDNet" or "Metin2-gg"."""
    game = GAME_OF_DIALECT[dialect]
    return game.title + f" {dialect}".removeprefix(f" {game.name}").replace("ddnet", "DDNet")
