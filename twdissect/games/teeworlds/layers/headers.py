"""The packet headers of each dialect.

A header dissects and builds all that is stacked on it: it compresses, counts the chunks, and
works out its flags unless they are given.

Source: `CNetBase` in src/engine/shared/network.cpp of Teeworlds 0.6.4, 0.6.5 and 0.7.5, and of DDNet
20.1.
"""

from typing import Any, ClassVar

from scapy.fields import Field
from scapy.packet import Packet, Raw

from twdissect.fields.compiler import DECODE_ERRORS, picker
from twdissect.fields.composites import fixed_size
from twdissect.fields.field import value_to_build
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import U8, Bits
from twdissect.fields.strings import Bytes
from twdissect.fields.value_formats import Flags
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.chunks import (
    Chunk,
    Chunk06,
    Chunk07,
    ChunkHeader06,
    ChunkHeader07,
    Control,
    Tag,
    TrailingToken,
)
from twdissect.games.teeworlds.layers.fields import Magic, Token
from twdissect.games.teeworlds.layers.kinds import DDNET, V064, V065, V07

NO_TOKEN = "ffffffff"
TRAILER_SIZE = fixed_size(TrailingToken) or 0


# Whether Huffman code that ends on a byte border gets one more byte. A header keeps it as it does a field,
# so that copies have it, but it is on no wire and so not in `fields_desc`.
_SPARE_BYTE = Field[bool, bool]("spare_byte", True)


class Header(Layer):
    is_header = True
    dialect_name: ClassVar[str]
    chunk_header: ClassVar[type[Layer]] = ChunkHeader06
    chunk: ClassVar[type[Chunk]] = Chunk06
    has_trailing_token: ClassVar[bool] = False

    def __init__(self, *args: Any, spare_byte: bool = True, **fields: Any) -> None:
        super().__init__(*args, **fields)
        if not spare_byte:
            self.spare_byte = False

    def init_fields(self, for_dissect_only: bool = False) -> None:
        super().init_fields(for_dissect_only)
        self.fieldtype = {**self.fieldtype, _SPARE_BYTE.name: _SPARE_BYTE}
        self.default_fields = {**self.default_fields, _SPARE_BYTE.name: True}

    def flag_names(self) -> list[str]:
        value_format: Flags = self.get_field("flags").value_format  # type: ignore[union-attr]
        return value_format.present(value_to_build(self, "flags"))

    def likely_flags(self) -> list[str]:
        """The flags that the games would set."""
        if isinstance(self.payload, Control):
            return ["control"]
        plain = bytes(self.payload)
        return ["compression"] if len(huffman.compress(plain)) < len(plain) else []

    def count_chunks(self) -> int:
        return sum(isinstance(layer, Chunk) for layer in self.iterpayloads())

    def post_build(self, pkt: bytes, pay: bytes) -> bytes:
        return pkt + (huffman.compress(pay, self.spare_byte) if "compression" in self.flag_names() else pay)

    def do_dissect_payload(self, s: bytes) -> None:
        if "compression" in self.flag_names():
            plain, _ = huffman.decompress(s)
            if huffman.compress(plain) != s:
                self.spare_byte = False
            s = plain
        self.raw_packet_cache = None  # with it, Scapy would skip post_build and so the compression
        end = max(0, len(s) - TRAILER_SIZE * self.has_trailing_token)
        position = 0
        try:
            if "control" in self.flag_names():
                position = self._stack(Control, s[:end])
            for _ in range(self.num_chunks):
                size, start = picker(self.chunk_header, "size")(s, position)
                position += self._stack(self.chunk, s[position : min(end, start + size)])
        except DECODE_ERRORS:
            pass  # what remains is kept as raw bytes
        self._stack(Raw, s[position:end])
        self._stack(TrailingToken if len(s) - end == TRAILER_SIZE else Raw, s[end:])

    def _stack(self, layer: type[Packet], data: bytes) -> int:
        if data:
            self.lastlayer().add_payload(layer(data, _internal=1, _underlayer=self))
        return len(data)


def _flags(picture: str, names: str) -> Bits:
    return Bits("flags", picture, Flags(names, highest_first=True)).filled_by(
        lambda header: header.likely_flags()
    )


_ACK = Bits("ack", "......xx xxxxxxxx", closes=True).means("the last vital chunk received in order")
_COUNT = U8("num_chunks").means("how many chunks follow").filled_by(Header.count_chunks)


class Header064(Header, name="header"):
    """0.6.4: no token. Its code takes the two unused bits for the top of the ack."""

    dialect_name = V064
    fields_desc = [
        _flags("xxxx....", "compression resend connless control"),
        Bits("unused", "....xx..").quiet(),
        _ACK,
        _COUNT,
    ]


class Header065(Header, name="header"):
    """0.6.5: one more flag, which says that a token follows. Both ways use the same token."""

    dialect_name = V065
    fields_desc = [
        _flags("xxxxx...", "compression resend connless control token"),
        Bits("unused", ".....x..").quiet(),
        _ACK,
        _COUNT,
        Token().when_set("flags", 1).unset(),
    ]

    def likely_flags(self) -> list[str]:
        return super().likely_flags() + ["token"] * (self.token is not None)


class HeaderDDNet(Header064, name="header"):
    """DDNet: as 0.6.4, with the token in the payload's last four bytes and no flag for it."""

    dialect_name = DDNET
    has_trailing_token = True


class Header07(Header, name="header"):
    """0.7: the flags move and change order. The token is always there, and is the receiver's."""

    dialect_name = V07
    chunk_header = ChunkHeader07
    chunk = Chunk07
    fields_desc = [
        Bits("unused", "xx......").quiet(),
        _flags("..xxxx..", "connless compression resend control"),
        _ACK,
        _COUNT,
        Token(),
    ]


class ConnlessHeader(Layer):
    is_header = True
    dialect_name: ClassVar[str]

    def guess_payload_class(self, payload: bytes) -> type[Packet]:
        return Tag


class Connless06(ConnlessHeader, name="connless_header"):
    """0.6: six bytes, of which only the connless flag counts. The games set every bit."""

    dialect_name = V064
    fields_desc = [Bytes("marker", 6, b"\xff" * 6).means("marks the packet as connectionless")]


class ConnlessDDNet(ConnlessHeader, name="connless_header"):
    """DDNet: asks for the extended server info. The first two bytes of `extra_data` lengthen its token."""

    dialect_name = DDNET
    fields_desc = [
        Magic("marker", 2, b"xe").means('the letters "xe"'),
        Bytes("extra_data", 4).means("two more bytes of the token, and two spare"),
    ]


class Connless07(ConnlessHeader, name="connless_header"):
    """0.7: the receiver's token, and the one that the answer must carry."""

    dialect_name = V07
    fields_desc = [
        Header07.fields_desc[0],
        Header07.fields_desc[1].copy().filled_by(lambda _: ["connless"]),
        Bits("version", "......xx", closes=True).means("of this header; always 1").filled_by(lambda _: 1),
        Token(),
        Token("response_token"),
    ]


HEADERS: dict[str, type[Header]] = {
    header.dialect_name: header for header in (Header064, Header07, HeaderDDNet, Header065)
}

CONNLESS_HEADERS: tuple[type[ConnlessHeader], ...] = (Connless06, ConnlessDDNet, Connless07)


def ack_as_064_reads_it(payload: bytes) -> int:
    unused, ack, _ = picker(Header064, "unused", "ack")(payload.ljust(fixed_size(Header064) or 0), 0)
    return int(unused << _ACK.picture.count("x") | ack)
