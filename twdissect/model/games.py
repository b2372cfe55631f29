"""The list of games. Each is a package with the same few modules, imported only when it is needed.

`flow.GameFlow` dissects its traffic, `exports` draws chat, positions and maps from its packets,
and `reference` says what filters and `explain` cannot read from its layers. A game may also have
`secrets` and `secret_patterns`, which find what is to be masked,
`brief` with its own phrases for that view, `scrubbing`, `demos`, and `world` for the browser.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple


class Game(NamedTuple):
    name: str
    title: str
    package: str
    transport: str  # UDP or TCP
    dialects: tuple[str, ...]
    quiet_seconds: float  # a silence that is too long for a running connection
    plain_buffer: str = "decompressed"  # what a packet's `plain` bytes are called
    has_code_page: bool = False  # its text is in the code page of --encoding, and not in UTF-8

    def module(self, name: str) -> Any:
        return _module(self.package, name)

    def has_module(self, name: str) -> bool:
        return find_spec(f"{self.package}.{name}") is not None


@cache
def _module(package: str, name: str) -> Any:
    """Each new flow asks, and `import_module` takes long even for one that is loaded."""
    return import_module(f"{package}.{name}")


GAMES: list[Game] = []
GAME_OF_DIALECT: dict[str, Game] = {}


def add_game(game: Game) -> None:
    GAMES.append(game)
    GAME_OF_DIALECT.update(dict.fromkeys(game.dialects, game))


def title_of(dialect: str) -> str:
    """Such as "Teeworlds 0.7", "Teeworlds DDNet" or "Metin2-gg"."""
    game = GAME_OF_DIALECT[dialect]
    return game.title + f" {dialect}".removeprefix(f" {game.name}").replace("ddnet", "DDNet")


add_game(
    Game(
        "teeworlds",
        "Teeworlds",
        "twdissect.games.teeworlds",
        "UDP",
        ("0.6.4", "0.6.5", "0.7", "ddnet"),
        quiet_seconds=5,  # it sends a keep-alive after one
    )
)
add_game(
    Game(
        "metin2",
        "Metin2",
        "twdissect.games.metin2",
        "TCP",
        ("metin2", "metin2-gg", "metin2-db", "metin2-16"),
        quiet_seconds=300,  # a server may ping only every few minutes
        plain_buffer="decrypted",
        has_code_page=True,
    )
)
