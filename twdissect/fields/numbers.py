"""Fields that hold a number: fixed-width ones, and runs of bits."""

import math
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from scapy.packet import Packet
from scapy.volatile import RandFloat, RandNum

from twdissect.fields.bit_runs import BitRuns
from twdissect.fields.field import DisplayOptions, EndsEarly, Seen, WireField, value_to_build
from twdissect.fields.value_formats import PLAIN, Names, ValueFormat


class Integer(WireField):
    """A whole number and what it means. Subclasses say how it is laid out."""

    # Where the first byte is the whole field: its value by that byte, else None.
    by_first_byte: tuple[int | None, ...] | None = None
    # `(data, position, count)` to so many values and then their end, if that is quicker than one by one.
    read_several: Callable[[bytes, int, int], list[int]] | None = None

    def __init__(
        self, name: str, value_format: ValueFormat | Mapping[int, str] = PLAIN, default: Any = 0
    ) -> None:
        self.value_format = value_format if isinstance(value_format, ValueFormat) else Names(value_format)
        super().__init__(name, default)

    def present(self, value: int, display: DisplayOptions) -> Any:
        return self.value_format.present(value)

    def describe(self, value: int, display: DisplayOptions) -> str:
        return self.value_format.describe(value)

    def remark(self, value: int) -> str:
        return self.value_format.remark(value) or self.annotation

    def accept(self, value: Any) -> int:
        return self.value_format.number(value)

    def random_value(self) -> Any:
        bits = 8 * (self.width or 4)
        return RandNum(-(1 << bits - 1), (1 << bits - 1) - 1)


class Fixed(Integer):
    """An integer of a fixed width, little-endian unless its name says otherwise."""

    layout: struct.Struct

    def __init_subclass__(cls) -> None:
        cls.width = cls.layout.size
        cls.wire_type = cls.__name__.lower()

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[Any, int]:
        end = position + self.layout.size
        if end > len(data):
            raise EndsEarly
        return self.layout.unpack_from(data, position)[0], end

    def write(self, value: Any) -> bytes:
        return self.layout.pack(value)

    def random_value(self) -> Any:
        is_signed = self.layout.format.islower()
        return super().random_value() if is_signed else RandNum(0, 256**self.layout.size - 1)


class U8(Fixed):
    layout = struct.Struct("<B")


class U16(Fixed):
    layout = struct.Struct("<H")


class U32(Fixed):
    layout = struct.Struct("<I")


class U64(Fixed):
    layout = struct.Struct("<Q")

    def present(self, value: int, display: DisplayOptions) -> Any:
        shown = self.value_format.present(value)
        return str(shown) if isinstance(shown, int) and abs(shown) > 2**53 else shown  # jq would round it


class I8(Fixed):
    layout = struct.Struct("<b")


class I16(Fixed):
    layout = struct.Struct("<h")


class I32(Fixed):
    layout = struct.Struct("<i")


class I64(U64):
    layout = struct.Struct("<q")


class U16BE(Fixed):
    layout = struct.Struct(">H")


class F32(Fixed):
    layout = struct.Struct("<f")

    value_type = float

    def present(self, value: float, display: DisplayOptions) -> float | str:
        return float(f"{value:.7g}") if math.isfinite(value) else str(value)  # JSON has no NaN

    def describe(self, value: float, display: DisplayOptions) -> str:
        return f"{value:.7g}"

    def accept(self, value: Any) -> Any:
        return float(value)

    def random_value(self) -> Any:
        return RandFloat(-(10**9), 10**9)


class F64(F32):
    layout = struct.Struct("<d")

    def present(self, value: float, display: DisplayOptions) -> float | str:
        return value if math.isfinite(value) else str(value)

    def describe(self, value: float, display: DisplayOptions) -> str:
        return str(value)


class _OpenWord(NamedTuple):
    """Bytes being built, and the bits gathered so far for the word that follows them."""

    before: bytes
    word: int


class Bits(Integer):
    """The bits marked `x` in a picture such as `"..xxxxxx ....xxxx"`, highest first.

    Fields that share bytes all start at the same position; the last of them is declared with
    `closes=True` and moves past those bytes. `overlap` is the number of low bits of the first
    run that the next run carries as well.
    """

    def __init__(
        self,
        name: str,
        picture: str,
        value_format: ValueFormat = PLAIN,
        closes: bool = False,
        overlap: int = 0,
    ) -> None:
        super().__init__(name, value_format)
        self.picture = picture.replace(" ", "")
        self.word_size = len(self.picture) // 8
        self.mask = int(self.picture.replace(".", "0").replace("x", "1"), 2)
        self.width = self.word_size if closes else 0
        self.bits = BitRuns(self.picture, overlap)
        self.runs = self.bits.runs
        self.highest = self.runs[-1].mask << self.runs[-1].place | (1 << self.runs[-1].place) - 1
        count = self.picture.count("x")
        self.wire_type = "1 bit" if count == 1 else f"{count} bits"

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[int, int]:
        if position + self.word_size > len(data):
            raise EndsEarly
        return self.bits.read(data, position), position + (self.width or 0)

    def drawn_size(self) -> float:
        if len(self.runs) > 1:
            raise AttributeError(
                f"rfc cannot draw {self.label}, whose bits lie apart; `twdissect explain` can"
            )
        return self.picture.count("x") / 8

    def random_value(self) -> Any:
        return RandNum(0, self.highest)

    def addfield(self, pkt: Packet, s: Any, val: Any) -> Any:
        value = value_to_build(pkt, self.name)
        if value is None:
            return s
        if not 0 <= value <= self.highest:
            raise ValueError(f"{value} does not fit in {self.wire_type}")
        before, word = s if isinstance(s, _OpenWord) else (s, 0)
        for run in self.runs:
            word |= (value >> run.place & run.mask) << run.shift + _WORD_BITS - len(self.picture)
        if self.width:
            return before + word.to_bytes(_WORD_BITS // 8)[: self.width]
        return _OpenWord(before, word)


class Flag(Bits):
    """One bit of a set of flags."""


_WORD_BITS = 64  # pictures of different lengths are gathered left-aligned in a word of this size
