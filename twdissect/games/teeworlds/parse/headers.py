"""Decodes packet headers, and remembers them: a connection's changes only when a chunk is acknowledged."""

from typing import Any, Final, final

from mypy_extensions import i64, mypyc_attr

from twdissect.common.int_cache import IntCache, key_of_bytes
from twdissect.fields.compiler import decoder
from twdissect.fields.field import DisplayOptions
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.games.teeworlds.layers.chunks import TrailingToken
from twdissect.games.teeworlds.layers.headers import ConnlessHeader
from twdissect.model.records import Packet, Part

HEADERS_KEPT: Final = 2048
LONGEST_KEPT: Final = 7  # bytes


@final
@mypyc_attr(acyclic=True)
class DecodedHeader(Part):
    """A packet's first part. Its attributes are quicker to read than `Packet.header`, which has the same."""

    def __init__(self, layer: type[Layer], data: bytes, fields: dict[str, Any], is_cut: bool) -> None:
        super().__init__(layer, data)
        self.fields = fields  # packets share it, so whoever adds to a packet's header makes a new one
        self.is_cut, self.size = is_cut, len(data)
        self.ack: int = fields.get("ack", 0)
        self.count: int = fields.get("num_chunks", 0)
        self.token: str | None = fields.get("token")
        flags: list[str] = fields["flags"]
        self.is_control, self.is_connless = "control" in flags, "connless" in flags
        self.is_compressed, self.is_resend = "compression" in flags, "resend" in flags
        self.has_token_flag, self.has_unused_bits = "token" in flags, "unused" in fields
        self.tail: tuple[Part, ...] = ()  # DDNet's token


def header_of(packet: Packet) -> DecodedHeader:
    """Of a packet as the parser gives it."""
    head = packet.head[0]
    assert isinstance(head, DecodedHeader)
    return head


@final
class HeaderReader:
    def __init__(self, layer: type[Layer]) -> None:
        self._layer, self._decode = layer, decoder(layer, DisplayOptions())
        self._longest: i64 = sum([field.width or 0 for field in fields_of(layer)])
        self._by_first_byte: list[DecodedHeader | None] = [None] * 256
        self._by_bytes: IntCache[DecodedHeader] = IntCache(HEADERS_KEPT)
        self._with_token: IntCache[DecodedHeader] = IntCache(HEADERS_KEPT)

    def read(self, wire: bytes) -> DecodedHeader:
        if len(wire) < self._longest or self._longest > LONGEST_KEPT:
            return self._decoded(wire)
        key = key_of_bytes(wire, 0, self._longest)
        head = self._by_bytes.get(key)
        return self._by_bytes.put(key, self._decoded(wire)) if head is None else head

    def flags_of(self, first_byte: int) -> DecodedHeader:
        """A header that has only this byte's flags. They rule most of another protocol's datagrams out."""
        head = self._by_first_byte[first_byte]
        if head is None:
            head = self._decoded(bytes([first_byte]).ljust(self._longest, b"\0"))
            self._by_first_byte[first_byte] = head
        return head

    def with_trailing_token(self, head: DecodedHeader, data: bytes, start: int) -> DecodedHeader:
        """With DDNet's token, which lies in `data` from `start` on, among its fields."""
        key = key_of_bytes(head.data, 0, head.size) << 32 | key_of_bytes(data, start, len(data))
        whole = self._with_token.get(key)
        if whole is None:
            whole = DecodedHeader(head.layer, head.data, {**head.fields, "token": data[start:].hex()}, False)
            whole.tail = (Part(TrailingToken, data[start:]),)
            self._with_token.put(key, whole)
        return whole

    def _decoded(self, wire: bytes) -> DecodedHeader:
        fields, size, broken = self._decode(wire[: self._longest], 0)
        if "flags" not in fields:  # 0.6's connectionless marker stands for the flag
            fields["flags"] = ["connless"] if issubclass(self._layer, ConnlessHeader) else []
        return DecodedHeader(self._layer, wire[:size] if broken is None else wire, fields, broken is not None)
