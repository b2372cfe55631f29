"""Finds a message's layer and decoder by its kind and id, in one dialect."""

from typing import NamedTuple

from twdissect.fields.compiler import Decoder, decoder
from twdissect.fields.field import Reading
from twdissect.fields.layer import Layer
from twdissect.fields.registry import Id
from twdissect.games.teeworlds.layers import items, messages  # noqa: F401  (registers the layers)
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT
from twdissect.games.teeworlds.layers.kinds import Unknown, layers_by_id
from twdissect.model.settings import RunConstant, Settings


class MessageType(NamedTuple):
    kind: str
    id: int | str | None
    name: str
    layer: type[Layer]
    decode: Decoder


class MessageTypes(RunConstant):
    def __init__(self, dialect: str, settings: Settings) -> None:
        self.registry = settings.registry
        self.reading = Reading()
        self.layers = {
            kind: layers_by_id(settings.registry, dialect, kind)
            for kind in ("control", "connless", *KINDS_BY_SYSTEM_BIT)
        }
        self._found: dict[tuple[str, Id], MessageType] = {}

    def find(self, kind: str, key: Id, shown_id: int | str | None) -> MessageType:
        found = self._found.get((kind, key))
        if found is None:
            layer = self.layers[kind].get(key, Unknown)
            decode = decoder(layer, self.reading)
            found = MessageType(kind, shown_id, layer.wire_name, layer, decode)
            if layer is not Unknown:
                self._found[kind, key] = found
        return found
