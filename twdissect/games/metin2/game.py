"""Metin2, as the rest of the package sees it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from twdissect.capture.records import BarePayload, Datagram
from twdissect.engine.flow import Context, Flow
from twdissect.engine.game import Game
from twdissect.engine.lag import LagMeter
from twdissect.fields.registry import Registry
from twdissect.games.metin2 import BETWEEN_CORES, DATABASE, GAME, KEY_SIZE, WIDE
from twdissect.games.metin2.routine import routine
from twdissect.model.records import Message
from twdissect.model.settings import Settings

if TYPE_CHECKING:
    from twdissect.engine.fork_source import ForkSource, Report
    from twdissect.engine.reference import Reference
    from twdissect.engine.world import World
    from twdissect.redact.finder import SecretFinder
    from twdissect.redact.pseudonyms import Pseudonyms
    from twdissect.redact.scrubber import Scrubber
    from twdissect.redact.text import Spans


class Metin2Game(Game):
    name, title, transport = "metin2", "Metin2", "TCP"
    dialects = (GAME, BETWEEN_CORES, DATABASE, WIDE)
    quiet_seconds = 300  # a server may ping only every few minutes
    has_code_page = reads_source = True
    stock_name = "classic"
    cipher, key_size = "XTEA", KEY_SIZE

    def open_flow(self, first: Datagram, context: Context) -> Flow:
        if isinstance(first, BarePayload):
            from twdissect.games.metin2.pasted import PastedFlow

            return PastedFlow(context)
        from twdissect.games.metin2.flow import Metin2Flow

        return Metin2Flow(context)

    def reference(self) -> Reference:
        from twdissect.games.metin2.reference import REFERENCE

        return REFERENCE

    def new_world(self, keeps_scene: bool = False) -> World:
        from twdissect.games.metin2.world import Metin2World

        return Metin2World(keeps_scene)

    def lag_meter(self) -> LagMeter:
        from twdissect.games.metin2.session.ping import PingMeter

        return PingMeter()

    def claims(self, payload: bytes) -> bool:
        from twdissect.games.metin2.detection import is_greeting

        return is_greeting(payload)

    def routine(self, message: Message) -> str:
        return routine(message)

    def names_account(self, message: Message) -> bool:
        from twdissect.redact.finder import text_labels

        return message.has("login") or (message.kind == "CG" and text_labels(message.layer) is None)

    def secrets_in(self, text: str) -> Spans:
        from twdissect.redact.text import secret_spans

        return secret_spans(text)

    def secret_finder(self, settings: Settings) -> SecretFinder:
        from twdissect.games.metin2.secrets import Metin2SecretFinder

        return Metin2SecretFinder(settings)

    def scrubber(self, settings: Settings, pseudonyms: Pseudonyms) -> Scrubber:
        from twdissect.games.metin2.scrubbing import Metin2Scrubber

        return Metin2Scrubber(settings, pseudonyms)

    def read_source(self, folders: Sequence[Path], defines: Sequence[str]) -> ForkSource:
        from twdissect.games.metin2.source.loading import Metin2Source

        return Metin2Source(folders, defines)

    def load_names(self, paths: Sequence[Path], encoding: str, registry: Registry) -> list[str]:
        from twdissect.games.metin2.names.fields import LayerNamer
        from twdissect.games.metin2.names.files import ServerNames

        names = ServerNames(paths, encoding)
        LayerNamer(names).register(registry)
        return names.warnings

    def explain_log_line(self, line: str, registry: Registry, source: ForkSource | None) -> Report:
        from twdissect.games.metin2.source.syserr import explanation

        return explanation(line, registry, source)

    def apply_changes(self, registry: Registry) -> bool:
        from twdissect.games.metin2.layers.changes import apply_changes

        return apply_changes(registry)
