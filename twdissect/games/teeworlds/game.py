"""Teeworlds and DDNet, as the rest of the package sees them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from twdissect.capture.buffer import ReadBuffer, UnknownFormat
from twdissect.capture.records import WEBSOCKET, CaptureCounters, Datagram, Idle
from twdissect.engine.flow import Context, Flow
from twdissect.engine.game import Game, Phrase
from twdissect.engine.lag import LagMeter
from twdissect.games.teeworlds.routine import ROUTINE
from twdissect.model.records import Message
from twdissect.model.settings import Settings

if TYPE_CHECKING:
    from twdissect.engine.recorder import Recorder
    from twdissect.engine.reference import Reference
    from twdissect.engine.world import Terrain, World
    from twdissect.redact.finder import SecretFinder
    from twdissect.redact.pseudonyms import Pseudonyms
    from twdissect.redact.scrubber import Scrubber
    from twdissect.redact.text import Spans


def _read_demo(buffer: ReadBuffer, counters: CaptureCounters) -> Iterator[Datagram | Idle]:
    from twdissect.games.teeworlds.demos.reader import DemoReader

    return DemoReader(buffer, counters).records()


def _refuse_teehistorian(buffer: ReadBuffer, counters: CaptureCounters) -> Iterator[Datagram | Idle]:
    raise UnknownFormat("is a teehistorian file, a DDNet server's log of inputs; only its demos can be read")


class TeeworldsGame(Game):
    name, title, transport = "teeworlds", "Teeworlds", "UDP"
    dialects = ("0.6.4", "0.6.5", "0.7", "ddnet")
    quiet_seconds = 5  # it sends a keep-alive after one
    unmapped_item = "unmapped"
    shares_player_ids = has_map_files = True
    # A teehistorian file starts with the UUID of teehistorian@ddnet.tw.
    file_formats = {b"TWDE": _read_demo, b"\x69\x9d\xb1\x7b": _refuse_teehistorian}
    unsupported_traffic = {
        WEBSOCKET: "the capture holds WebSocket, as DDNet in a browser speaks it; only UDP is read"
    }

    def open_flow(self, first: Datagram, context: Context) -> Flow | None:
        return self._open_flow(first, context)

    @cached_property
    def _open_flow(self) -> Callable[[Datagram, Context], Flow | None]:
        """Imported once, since each datagram of another protocol comes this way."""
        from twdissect.games.teeworlds.flow import open_flow

        return open_flow

    def reference(self) -> Reference:
        from twdissect.games.teeworlds.reference import REFERENCE

        return REFERENCE

    def new_world(self, keeps_scene: bool = False) -> World:
        from twdissect.games.teeworlds.world import TeeworldsWorld

        return TeeworldsWorld(keeps_scene)

    def lag_meter(self) -> LagMeter:
        from twdissect.games.teeworlds.session.lag import TeeworldsLagMeter

        return TeeworldsLagMeter()

    def title_of(self, dialect: str) -> str:
        return f"{self.title} {'DDNet' if dialect == 'ddnet' else dialect}"

    def phrase(self, message_name: str) -> Phrase | None:
        from twdissect.games.teeworlds.brief import PHRASES

        return PHRASES.get(message_name)

    def routine(self, message: Message) -> str:
        return ROUTINE.get(message.name, "")

    def secrets_in(self, text: str) -> Spans:
        from twdissect.games.teeworlds.secret_patterns import in_any_text

        return in_any_text(text)

    def secret_finder(self, settings: Settings) -> SecretFinder:
        return self._secret_finder(settings)

    @cached_property
    def _secret_finder(self) -> Callable[[Settings], SecretFinder]:
        """Imported once, since each packet of a flood may come this way."""
        from twdissect.games.teeworlds.secrets import TeeworldsSecretFinder

        return TeeworldsSecretFinder

    def scrubber(self, settings: Settings, pseudonyms: Pseudonyms) -> Scrubber:
        from twdissect.games.teeworlds.scrubbing import TeeworldsScrubber

        return TeeworldsScrubber(settings, pseudonyms)

    def read_terrain(self, map_file: memoryview) -> Terrain:
        from twdissect.games.teeworlds.map_file import read_terrain

        return read_terrain(map_file)

    def demo_recorder(self, dialect: str) -> Recorder:
        from twdissect.games.teeworlds.demos.recorder import DemoRecorder

        return DemoRecorder(dialect)
