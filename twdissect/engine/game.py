"""What a game provides, and the table in which the rest of the package looks a game up.

Each game implements `Game` in its `game.py`, and imports its other modules only inside the methods. So
start-up does without Scapy, and a game is imported at its first packet.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from twdissect.capture.files import GAME_FORMATS, FileReader
from twdissect.capture.records import Datagram, Transport
from twdissect.common.loose_hex import NotHex, loose_hex
from twdissect.engine.flow import Context, Flow
from twdissect.engine.lag import LagMeter
from twdissect.engine.world import BadMap, Terrain, World
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.model import notes
from twdissect.model.records import NOTHING, Message
from twdissect.model.settings import Settings

if TYPE_CHECKING:
    from twdissect.engine.fork_source import ForkSource, Report
    from twdissect.engine.recorder import Recorder
    from twdissect.engine.reference import Reference
    from twdissect.redact.finder import SecretFinder
    from twdissect.redact.pseudonyms import Pseudonyms
    from twdissect.redact.scrubber import Scrubber
    from twdissect.redact.text import Spans

Phrase = Callable[[Message, Mapping[int, str]], str]  # from a message and the players' names


class Game(Protocol):
    """A game derives from this class. It has to implement the first three methods, and may the others."""

    name: str
    title: str
    transport: Transport
    dialects: tuple[str, ...]
    quiet_seconds: float  # a silence that is too long for a running connection
    has_code_page: bool = False  # its text is in the code page of --encoding, and not in UTF-8
    shares_player_ids: bool = False  # all clients of a server know a player by the same id
    has_map_files: bool = False  # it implements `read_terrain`
    reads_source: bool = False  # it implements `read_source`
    cipher: str = ""  # the name of the cipher whose key --key gives
    key_size: int = 0  # of that key, in bytes
    stock_name: str = "stock"  # what its users call the protocol that its forks start from
    unmapped_item: str = ""  # its name for a snapshot item whose type has not been announced yet
    # The warning for a capture without a game packet, by the other traffic in it.
    unsupported_traffic: Mapping[str, str] = NOTHING
    file_formats: Mapping[bytes, FileReader] = NOTHING  # its own recordings, by their first four bytes

    def open_flow(self, first: Datagram, context: Context) -> Flow | None:
        """A flow, which will be fed `first`. None rejects that datagram, and the next is offered again."""

    def reference(self) -> Reference:
        """Registers the game's layers too."""

    def new_world(self, keeps_scene: bool = False) -> World:
        """For one connection. Keeping its scene takes much more memory."""

    def lag_meter(self) -> LagMeter | None:
        return None

    def title_of(self, dialect: str) -> str:
        """Such as "Teeworlds 0.7" or "Metin2-gg"."""
        return self.title + f" {dialect}".removeprefix(f" {self.name}")

    def claims(self, payload: bytes) -> bool:
        """Whether these bytes, which came without addresses or transport, are surely this game's."""
        return False

    def phrase(self, message_name: str) -> Phrase | None:
        """What --brief says of a message whose fields only make sense together."""
        return None

    def routine(self, message: Message) -> str:
        """What --flow calls a run of such messages, such as "play". Empty for a step, which gets an arrow."""
        return ""

    def names_account(self, message: Message) -> bool:
        """Whether it may hold an account's name, which is half of a login and known to no other player."""
        return False

    def secrets_in(self, text: str) -> Spans:
        """Where the game's patterns find a secret in text of no known field, such as a filter."""
        return []

    def secret_finder(self, settings: Settings) -> SecretFinder:
        from twdissect.redact.finder import SecretFinder

        return SecretFinder(settings)

    def scrubber(self, settings: Settings, pseudonyms: Pseudonyms) -> Scrubber | None:
        """Without a scrubber, --scrub leaves the game's frames out."""
        return None

    def demo_recorder(self, dialect: str) -> Recorder | None:
        """`write` takes all of the demo that follows its head and its map."""
        return None

    def read_terrain(self, map_file: memoryview) -> Terrain:
        raise BadMap("is no map of this game")

    def read_source(self, folders: Sequence[Path], defines: Sequence[str]) -> ForkSource | None:
        """The fork whose source lies in the folders. Raises `LoadError`."""
        return None

    def load_names(self, paths: Sequence[Path], encoding: str, registry: Registry) -> list[str]:
        """Has the registered layers show the names in the files of --names, and returns the warnings."""
        return []

    def explain_log_line(self, line: str, registry: Registry, source: ForkSource | None) -> Report:
        """What a line of the game's own log means, given the source of --headers. Empty for other text."""
        return []

    def apply_changes(self, registry: Registry) -> bool:
        """Applies what a file of --load has changed in the game's own layers. False if there is nothing."""
        return False


GAMES: list[Game] = []  # twdissect/games/__init__.py adds ours
GAME_OF_DIALECT: dict[str, Game] = {}


def add_game(game: Game) -> None:
    GAMES.append(game)
    GAME_FORMATS.update(game.file_formats)
    GAME_OF_DIALECT.update(dict.fromkeys(game.dialects, game))


def title_of(dialect: str) -> str:
    return GAME_OF_DIALECT[dialect].title_of(dialect)


def titles_with(feature: str) -> str:
    """For a help text: the games for which this attribute is set."""
    return " or ".join(game.title for game in GAMES if getattr(game, feature))


def checked_key(key: str | bytes) -> bytes:
    """The key of any game's cipher, from its text, its hex or its bytes."""
    sizes = sorted({game.key_size for game in GAMES if game.cipher})
    if isinstance(key, str):
        with suppress(NotHex):
            if len(data := loose_hex(key)) in sizes:
                return data
        key = key.encode(errors="surrogateescape")
    if not isinstance(key, bytes):
        raise ValueError(f"a key is text or bytes, not {type(key).__name__}")
    if len(key) not in sizes:
        allowed = " or ".join(f"{size} characters or {2 * size} hex digits" for size in sizes)
        raise ValueError(f"a key is {allowed}, not {len(key)} bytes")
    return key


def secret_finder_of(dialect: str, settings: Settings) -> SecretFinder:
    return GAME_OF_DIALECT[dialect].secret_finder(settings)


def references(registry: Registry = DEFAULT) -> dict[Game, Reference]:
    return {game: game.reference()._replace(registry=registry) for game in GAMES}


def note_codes() -> dict[str, notes.NoteCode]:
    """By name: the shared codes, and then each game's."""
    own = [code for game in GAMES for code in game.reference().note_codes]
    return {code.name: code for code in [*notes.codes_in(notes), *own]}
