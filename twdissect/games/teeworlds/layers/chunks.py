"""The layers between a packet's header and a message: they say which message follows.

When a packet is built with `/`, they take their id and size from what is stacked on them.

Source: `CNetChunkHeader` in src/engine/shared/network.cpp and `SendMsg` in src/engine/server/server.cpp,
of Teeworlds 0.6.5 and 0.7.5 and DDNet 20.1.
"""

from collections.abc import Iterator
from typing import Any

from scapy.packet import NoPayload, Packet, Raw

from twdissect.fields.field import value_to_build
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import U8, Bits
from twdissect.fields.registry import Id, current
from twdissect.fields.value_formats import BOOLEAN, ValueFormat
from twdissect.games.teeworlds.layers.fields import Magic, PackedInt, Token, Uuid, uuid_of
from twdissect.games.teeworlds.layers.kinds import DDNET, V07, Registered, layers_by_id

KINDS_BY_SYSTEM_BIT = ("game", "system")
TAG_PREFIX = b"\xff" * 4


class MessagePrefix(Layer):
    """A layer that says which message follows it."""

    def dialect(self) -> str:
        """That of the header below; without one, the widest dialect that has this layer."""
        below = self.underlayer
        while below is not None and not hasattr(type(below), "dialect_name"):
            below = below.underlayer
        return str(getattr(below, "dialect_name", DDNET if isinstance(self, Chunk06) else V07))

    def message_id(self) -> Any:
        message = self.payload
        if not isinstance(message, Registered):
            raise ValueError(f"give {type(self).__name__} an id, or stack a message on it")
        dialect = self.dialect()
        for key in (message.wire_ids.get(dialect), message.wire_ids.get(DDNET)):
            layer = layers_by_id(current(), dialect, message.wire_kind).get(
                uuid_of(key) if isinstance(key, str) else key or 0
            )
            if key is not None and layer and (dialect in message.wire_ids or layer is type(message)):
                return key
        raise ValueError(f"this {type(message).__name__} is not a message of {dialect}")

    def message_key(self) -> tuple[str, Id]:
        """The kind and the id of the message, as dissected."""
        raise NotImplementedError

    def do_dissect_payload(self, s: bytes) -> None:
        kind, key = self.message_key()
        layer = layers_by_id(current(), self.dialect(), kind).get(key)
        try:
            message = layer.parse(s) if layer else Raw(s)
        except ValueError:
            message = Raw(s)
        self.add_payload(message)


class Control(MessagePrefix):
    """Says which control message follows."""

    fields_desc = [U8("id").filled_by(MessagePrefix.message_id)]

    def message_key(self) -> tuple[str, Id]:
        return "control", self.id


class Tag(MessagePrefix):
    """Says which connectionless message follows: four 0xff and four letters."""

    fields_desc = [Magic("tag", 8).filled_by(lambda tag: TAG_PREFIX + tag.message_id())]

    def message_key(self) -> tuple[str, Id]:
        return "connless", self.tag.removeprefix(TAG_PREFIX)


class TrailingToken(Layer):
    """DDNet's token: the last four bytes of the payload, added before compression."""

    fields_desc = [Token()]


class _IdAndKind(ValueFormat):
    def describe(self, number: int) -> str:
        return f"{number >> 1 or 'UUID'}, {KINDS_BY_SYSTEM_BIT[number & 1]}"


def _id_and_kind(chunk: "Chunk") -> int:
    key = chunk.message_id()
    return (key << 1 if isinstance(key, int) else 0) | KINDS_BY_SYSTEM_BIT.index(chunk.payload.wire_kind)


class MessageId(Layer):
    """The id, shifted left past a bit that marks system messages. In DDNet, id 0 means a UUID follows."""

    fields_desc = [
        PackedInt("id", _IdAndKind())
        .means("the message's id times 2, plus 1 for a system message")
        .filled_by(_id_and_kind),
        Uuid("uuid").means("names a DDNet message").when("id", 0, 1).filled_by(MessagePrefix.message_id),
    ]


def _chunk_size(chunk: "Chunk") -> int:
    message_id = MessageId(id=value_to_build(chunk, "id"), uuid=value_to_build(chunk, "uuid"))
    return len(message_id) + sum(len(layer.self_build()) for layer in chunk.contents())


_RESEND = Bits("resend", "x.......", BOOLEAN)
_VITAL = Bits("vital", ".x......", BOOLEAN).filled_by(lambda chunk: chunk.fields.get("sequence") is not None)


class ChunkHeader06(Layer, name="chunk_header"):
    """0.6 and DDNet: a 10-bit size. Bits 7 and 6 of the sequence number are sent twice, and or-ed."""

    fields_desc = [
        _RESEND,
        _VITAL,
        Bits("size", "..xxxxxx ....xxxx").filled_by(_chunk_size),
        Bits("unused", "........ xxxx....", closes=True).when("vital", 0),
        Bits("sequence", "........ xxxx.... xxxxxxxx", closes=True, overlap=2)
        .when("vital", 1)
        .annotated("0.6 overlaps bits 9-6 and 7-0"),
    ]


class ChunkHeader07(Layer, name="chunk_header"):
    """0.7: a 12-bit size and a 10-bit sequence number."""

    fields_desc = [
        _RESEND,
        _VITAL,
        Bits("size", "..xxxxxx ..xxxxxx").filled_by(_chunk_size),
        Bits("unused", "........ xx......", closes=True).when("vital", 0),
        Bits("sequence", "........ xx...... xxxxxxxx", closes=True).when("vital", 1),
    ]


class Chunk(MessagePrefix):
    """A chunk header and a message id. Its message is stacked on it, and the next chunk on that."""

    def contents(self) -> Iterator[Packet]:
        layer = self.payload
        while not isinstance(layer, NoPayload | Chunk | TrailingToken):
            yield layer
            layer = layer.payload

    def message_key(self) -> tuple[str, Id]:
        return KINDS_BY_SYSTEM_BIT[self.id & 1], self.fields.get("uuid") or self.id >> 1


class Chunk06(Chunk):
    fields_desc = [ChunkHeader06, MessageId]


class Chunk07(Chunk):
    fields_desc = [ChunkHeader07, MessageId]
