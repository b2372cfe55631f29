"""The field types that only Teeworlds has.

Source: src/engine/shared/packer.cpp and `StrToInts` in src/game/gamecore.h of Teeworlds 0.7.5, and
src/engine/shared/uuid_manager.cpp of DDNet 20.1.
"""

import hashlib
import re
import struct
from functools import cache
from typing import Any

from twdissect.common.text import quoted
from twdissect.fields.field import DisplayOptions, EndsEarly, Fields, Seen, WireField
from twdissect.fields.numbers import Fixed, Integer
from twdissect.fields.strings import Bytes, Text
from twdissect.games.teeworlds.codec.packing import BY_FIRST_BYTE, pack_int, pack_ints, read_int, read_ints

_DDNET_NAMESPACE = bytes.fromhex("e05ddaaac4e64cfbb6425d48e80c0029")
_names_by_uuid: dict[bytes, str] = {}


@cache
def uuid_of(name: str) -> bytes:
    """The version 3 UUID by which DDNet sends a name such as `clientver@ddnet.tw`."""
    digest = bytearray(hashlib.md5(_DDNET_NAMESPACE + name.encode(), usedforsecurity=False).digest())
    digest[6] = digest[6] & 0x0F | 0x30
    digest[8] = digest[8] & 0x3F | 0x80
    _names_by_uuid[bytes(digest)] = name
    return bytes(digest)


def uuid_text(uuid: bytes) -> str:
    digits = uuid.hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


class PackedInt(Integer):
    wire_type = "packed int"
    by_first_byte = BY_FIRST_BYTE
    read = staticmethod(read_int)
    read_several = staticmethod(read_ints)
    write = staticmethod(pack_int)


def packed_ints(names: str, means: str = "") -> Fields:
    """Plain packed ints, one for each of the names. `explain` says `means` of each."""
    return [PackedInt(name).means(means) for name in names.split()]


class Decimal(Text):
    """A number spelled out, as 0.6's server info has them."""

    wire_type = "decimal text"
    value_type = int

    def __init__(self, name: str) -> None:
        super().__init__(name, "0")

    def present(self, value: bytes, display: DisplayOptions) -> Any:
        return int(value) if re.fullmatch(rb"-?\d{1,11}", value) else super().present(value, display)

    def describe(self, value: bytes, display: DisplayOptions) -> str:
        shown = self.present(value, display)
        return quoted(shown) if isinstance(shown, str) else str(shown)

    def accept(self, value: Any) -> bytes:
        return super().accept(str(value) if isinstance(value, int) else value)


class U32BE(Fixed):
    layout = struct.Struct(">I")


class PaddedText(Text):
    """Text in so many bytes, which NULs fill up."""

    width: int

    def __init__(self, name: str, width: int) -> None:
        super().__init__(name)
        self.width, self.wire_type = width, f"text in {width} bytes"

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        if position + self.width > len(data):
            raise EndsEarly
        return data[position : position + self.width], position + self.width

    def write(self, value: bytes) -> bytes:
        if len(value) > self.width:
            raise ValueError(f"{value!r} is longer than {self.width} bytes")
        return value.ljust(self.width, b"\0")

    def present(self, value: bytes, display: DisplayOptions) -> Any:
        return super().present(value.partition(b"\0")[0], display)


class Token(Bytes):
    def __init__(self, name: str = "token") -> None:
        super().__init__(name, 4, b"\xff" * 4)


class Magic(Bytes):
    """Bytes that spell a word."""

    def describe(self, value: bytes, display: DisplayOptions) -> str:
        return quoted(value.lstrip(b"\xff").decode("latin-1"))


class Uuid(Bytes):
    def __init__(self, name: str) -> None:
        super().__init__(name, 16)
        self.wire_type = "UUID"

    def present(self, value: bytes, display: DisplayOptions) -> str:
        return uuid_text(value)

    def remark(self, value: bytes) -> str:
        return _names_by_uuid.get(value, "")

    def accept(self, value: Any) -> bytes:
        if isinstance(value, str):
            return uuid_of(value) if "@" in value else bytes.fromhex(value.replace("-", ""))
        return bytes(value)


class PackedWords(WireField):
    """Bytes inside a snapshot item, four to a packed int. Scapy keeps the ints."""

    islist = 1
    value_type = str

    def __init__(self, name: str, count: int) -> None:
        self.count = count
        self.words = struct.Struct(f">{count}i")
        super().__init__(name, None)

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[list[int], int]:
        values = []
        for _ in range(self.count):
            value, position = read_int(data, position)
            values.append(value)
        return values, position

    def write(self, value: list[int]) -> bytes:
        return pack_ints(value)


class PackedName(PackedWords):
    """Text, each byte offset by 128. The last byte stands for the NUL, whatever it holds."""

    _OFFSET = bytes(byte ^ 0x80 for byte in range(256))

    def __init__(self, name: str, count: int) -> None:
        super().__init__(name, count)
        self.wire_type = f"text in {count} packed ints"
        self.default = self.accept("")

    def raw_bytes(self, value: list[int]) -> bytes:
        return self.words.pack(*value).translate(self._OFFSET)[:-1].partition(b"\0")[0]

    def as_hex(self, value: list[int]) -> str:
        return self.raw_bytes(value).hex()

    def present(self, value: list[int], display: DisplayOptions) -> str:
        return self.raw_bytes(value).decode("utf-8", display.errors)

    def describe(self, value: list[int], display: DisplayOptions) -> str:
        return quoted(self.present(value, display))

    def accept(self, value: Any) -> list[int]:
        if not isinstance(value, str):
            return list(value)
        text = value.encode().ljust(self.words.size - 1, b"\0")
        if len(text) >= self.words.size:
            raise ValueError(f"{value!r} is longer than {self.words.size - 1} bytes")
        return list(self.words.unpack(text.translate(self._OFFSET) + b"\0"))


class PackedUuid(PackedWords):
    wire_type = "UUID in 4 packed ints"

    def __init__(self, name: str) -> None:
        super().__init__(name, 4)
        self.default = [0] * 4

    def raw_bytes(self, value: list[int]) -> bytes:
        return self.words.pack(*value)

    def present(self, value: list[int], display: DisplayOptions) -> str:
        return uuid_text(self.raw_bytes(value))

    def remark(self, value: list[int]) -> str:
        return _names_by_uuid.get(self.raw_bytes(value), "")

    def accept(self, value: Any) -> list[int]:
        return list(self.words.unpack(uuid_of(value)) if isinstance(value, str) else value)
