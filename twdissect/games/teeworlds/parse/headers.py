"""Decodes packet headers, and remembers them: a connection's changes only when a chunk is acknowledged."""

from typing import Any, Final

from twdissect.fields.compiler import decoder
from twdissect.fields.field import DisplayOptions
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.games.teeworlds.layers.chunks import TrailingToken
from twdissect.games.teeworlds.layers.headers import ConnlessHeader
from twdissect.model.records import Part

MOST_HEADERS: Final = 1024

FieldsAndTail = tuple[dict[str, Any], tuple[Part, ...]]


class DecodedHeader:
    def __init__(self, layer: type[Layer], data: bytes) -> None:
        fields, size, broken = decoder(layer, DisplayOptions())(data, 0)
        # 0.6's connectionless marker stands for the flag.
        flags = fields.setdefault("flags", ["connless"] if issubclass(layer, ConnlessHeader) else [])
        self.fields = fields  # packets share it, so whoever adds to a packet's header makes a new one
        self.size, self.is_cut = size, broken is not None
        self.data = data if self.is_cut else data[:size]
        self.parts: tuple[Part, ...] = (Part(layer, self.data),)
        self.count: int = fields.get("num_chunks", 0)
        self.is_control, self.is_connless = "control" in flags, "connless" in flags
        self.is_compressed, self.has_unused_bits = "compression" in flags, "unused" in fields
        self.has_token_flag = "token" in flags


class HeaderReader:
    def __init__(self, layer: type[Layer]) -> None:
        self._layer = layer
        self._longest: int = sum([field.width or 0 for field in fields_of(layer)])
        self._by_bytes: dict[bytes, DecodedHeader] = {}
        self._by_first_byte: list[DecodedHeader | None] = [None] * 256
        self._with_token: dict[bytes, FieldsAndTail] = {}

    def read(self, wire: bytes) -> DecodedHeader:
        data = wire[: self._longest]
        head = self._by_bytes.get(data)
        if head is None:
            if len(self._by_bytes) >= MOST_HEADERS:
                self._by_bytes.clear()
            head = self._by_bytes[data] = DecodedHeader(self._layer, data)
        return head

    def flags_of(self, first_byte: int) -> DecodedHeader:
        """A header that has only this byte's flags. They rule most of another protocol's datagrams out."""
        head = self._by_first_byte[first_byte]
        if head is None:
            head = DecodedHeader(self._layer, bytes([first_byte]).ljust(self._longest, b"\0"))
            self._by_first_byte[first_byte] = head
        return head

    def with_trailing_token(self, head: DecodedHeader, token: bytes) -> FieldsAndTail:
        """The header's fields with DDNet's token among them, and the token's part."""
        key = head.data + token
        if key not in self._with_token:
            if len(self._with_token) >= MOST_HEADERS:
                self._with_token.clear()
            self._with_token[key] = {**head.fields, "token": token.hex()}, (Part(TrailingToken, token),)
        return self._with_token[key]
