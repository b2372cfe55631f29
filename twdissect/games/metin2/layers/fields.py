"""The field types that only Metin2 has. Its text is in the server's code page."""

import re

from twdissect.fields.field import DisplayOptions, EndsEarly, Seen
from twdissect.fields.lengths import Length
from twdissect.fields.numbers import U32
from twdissect.fields.strings import Bytes, Text
from twdissect.fields.value_formats import PLAYER, Names


class CodePageText(Text):
    """Scapy keeps the bytes after the first NUL too, so that the packet can be rebuilt."""

    def significant(self, value: bytes) -> bytes:
        return value.partition(b"\0")[0]

    def codec(self, display: DisplayOptions) -> str:
        return display.encoding

    def decode(self, value: bytes, display: DisplayOptions) -> str:
        text = self.significant(value)
        return text.decode() if text.isascii() else text.decode(display.encoding, display.errors)

    present = decode

    def as_hex(self, value: bytes) -> str:
        return self.significant(value).hex()

    def write(self, value: bytes) -> bytes:
        return value

    def accept(self, value: str | bytes) -> bytes:
        """A `str` is sent as cp1252; give bytes for another code page."""
        return value.encode(DisplayOptions().encoding) if isinstance(value, str) else bytes(value)


class FixedText(CodePageText):
    """Text in `size` bytes. It ends at the first NUL, or after `longest` bytes; garbage may follow."""

    width: int

    def __init__(self, name: str, size: int | Length, longest: int | None = None) -> None:
        self.size = size if isinstance(size, Length) else None
        self.width, self.longest = size.value() if isinstance(size, Length) else size, longest
        self.wire_type = f"text in {self.width} bytes"
        super().__init__(name)

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        end = position + self.width
        if end > len(data):
            raise EndsEarly(data[position:] or None)
        return data[position:end].rstrip(b"\0"), end

    def significant(self, value: bytes) -> bytes:
        return value.partition(b"\0")[0][: self.longest]

    def write(self, value: bytes) -> bytes:
        if len(value) > self.width:
            raise ValueError(f"{self.label} holds {self.width} bytes, not {len(value)}")
        return value.ljust(self.width, b"\0")


class RestText(CodePageText):
    """Text in the rest of the packet, or in as many bytes as the earlier field `size` says.

    A `size` that was not sent counts as zero. A final NUL is optional on the wire. A `str` is sent
    with one, and bytes as they are.
    """

    wire_type = "text to the end"

    def __init__(self, name: str, size: str | None = None) -> None:
        if size:
            self.needs, self.wire_type = (size,), f"text in {size} bytes"
        super().__init__(name)

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        end = position + (seen[self.needs[0]] or 0) if self.needs else len(data)
        if not position <= end <= len(data):
            raise EndsEarly
        return data[position:end], end

    def significant(self, value: bytes) -> bytes:
        """What follows an inner NUL is kept: a fork's fields before the text may hold zeros."""
        return value.rstrip(b"\0")

    def accept(self, value: str | bytes) -> bytes:
        return super().accept(value + "\0" if isinstance(value, str) else value)


class Line(CodePageText):
    """ASCII text up to a newline."""

    wire_type = "line of text"
    _TEXT = re.compile(rb"[ -~\t\r]*+\n?")

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        line = self._TEXT.match(data, position)
        if not (line and line[0].endswith(b"\n")):
            raise EndsEarly
        return line[0], line.end()

    def may_start_with(self, data: bytes) -> bool:
        return bool(self._TEXT.fullmatch(data))

    def significant(self, value: bytes) -> bytes:
        return value.rstrip(b"\r\n")

    def accept(self, value: str | bytes) -> bytes:
        return super().accept(value + "\n" if isinstance(value, str) else value)


class Opaque(Bytes):
    """Bytes that we do not take apart, and whose number follows from constants."""

    def __init__(self, name: str, size: int | Length) -> None:
        self.size = size if isinstance(size, Length) else None
        super().__init__(name, size.value() if isinstance(size, Length) else size)


class BytesBySub(Bytes):
    """As many bytes as `sizes` gives for the earlier field `sub`; not sent for its other values."""

    def __init__(self, name: str, sizes: dict[int, int]) -> None:
        super().__init__(name, "sub")
        self.sizes, self.wire_type = sizes, f"{min(sizes.values())} to {max(sizes.values())} bytes, by sub"
        self.when("sub", *sorted(sizes)).filled_by(lambda layer: bytes(sizes[layer.sub]))

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        return super().read(data, position, {"sub": self.sizes[seen["sub"]]})


class Peek(Bytes):
    """The rest of the packet, for JSON and filters. It takes no bytes, so later fields take them apart."""

    is_quiet = True

    def __init__(self, name: str) -> None:
        super().__init__(name, 0)
        self.wire_type = "the bytes of the fields below"

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        return data[position:], position

    def write(self, value: bytes) -> bytes:
        return b""


class OpenNames(Names):
    """An enum of which only some values have a name, so that another is no sign of damage."""


def vid(name: str = "vid") -> U32:
    """The number of a live entity; the views put its name beside it."""
    return U32(name, PLAYER)
