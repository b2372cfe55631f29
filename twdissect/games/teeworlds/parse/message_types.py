"""Finds a message's layer and decoder by its kind and id, in one dialect."""

from twdissect.common.compiled import RunConstant
from twdissect.fields.compiler import DECODE_ERRORS, Decoder, decoder, picker
from twdissect.fields.field import DisplayOptions
from twdissect.fields.layer import Layer
from twdissect.fields.registry import Id
from twdissect.games.teeworlds.layers import items, messages  # noqa: F401  (registers the layers)
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT, MessageId
from twdissect.games.teeworlds.layers.fields import uuid_text
from twdissect.games.teeworlds.layers.kinds import Unknown, layers_by_id
from twdissect.model.settings import Settings


class MessageType:
    def __init__(self, kind: str, shown_id: int | str | None, layer: type[Layer]) -> None:
        self.kind, self.id, self.layer = kind, shown_id, layer
        self.name: str = layer.wire_name
        self.is_known = layer is not Unknown
        self.decode: Decoder = decoder(layer, DisplayOptions())


class MessageTypes(RunConstant):
    def __init__(self, dialect: str, settings: Settings) -> None:
        self.registry = settings.registry
        self.layers = {
            kind: layers_by_id(settings.registry, dialect, kind)
            for kind in ["control", "connless", "demo", *KINDS_BY_SYSTEM_BIT]
        }
        self._pick_id = picker(MessageId, "id", "uuid")
        self.directions: dict[object, str | None] = {}  # of the layers found; quicker than asking them
        self._found: dict[tuple[str, Id], MessageType] = {}

    def find(self, kind: str, key: Id, shown_id: int | str | None) -> MessageType:
        found = self._found.get((kind, key))
        if found is None:
            found = MessageType(kind, shown_id, self.layers[kind].get(key, Unknown))
            if found.is_known:
                self._found[kind, key] = found
                self.directions[found.layer] = getattr(found.layer, "wire_direction", None)
        return found

    def read_id(self, data: bytes, start: int) -> tuple[MessageType, int]:
        """The type of a chunk's message, and where its id ends."""
        try:
            number, uuid, end = self._pick_id(data, start)
        except DECODE_ERRORS:
            kind = KINDS_BY_SYSTEM_BIT[data[start] & 1 if start < len(data) else 0]
            return self.find(kind, b"", None), start
        kind = KINDS_BY_SYSTEM_BIT[number & 1]
        if uuid:
            return self.find(kind, uuid, uuid_text(uuid)), end
        return self.find(kind, number >> 1, number >> 1), end
