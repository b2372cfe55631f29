"""Fields that hold text or bytes."""

import ipaddress
import socket
from typing import Any

from scapy.packet import Packet
from scapy.volatile import RandBin, RandNum

from twdissect.common.text import count_bytes, quoted
from twdissect.fields.field import LONGEST_RANDOM, DisplayOptions, EndsEarly, Seen, WireField, with_masks
from twdissect.fields.layer import Layer


class Bytes(WireField):
    """`size` bytes: a number, the name of an earlier field, or None for all that remain."""

    value_type = str

    def __init__(self, name: str, size: int | str | None = None, default: bytes | None = None) -> None:
        self.width = size if isinstance(size, int) else None
        self.needs = (size,) if isinstance(size, str) else ()
        self.wire_type = f"{size} bytes" if size else "bytes"
        super().__init__(name, bytes(self.width or 0) if default is None else default)

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        size = (seen[self.needs[0]] or 0) if self.needs else self.width
        if size is None:
            return data[position:], len(data)
        if not 0 <= size <= len(data) - position:
            raise EndsEarly
        return data[position : position + size], position + size

    def write(self, value: bytes) -> bytes:
        if self.width not in (None, len(value)):
            raise ValueError(f"{len(value)} bytes given, {self.width} wanted")
        return value

    def present(self, value: bytes, display: DisplayOptions) -> str:
        return value.hex()

    def describe(self, value: bytes, display: DisplayOptions) -> str:
        return self.present(value, display) if self.width and self.width <= 32 else count_bytes(len(value))

    def accept(self, value: Any) -> bytes:
        if isinstance(value, int) and self.width:
            return value.to_bytes(self.width)
        return bytes.fromhex(value) if isinstance(value, str) else bytes(value)

    def random_value(self) -> Any:
        return RandBin(self.width or RandNum(0, LONGEST_RANDOM))


class Address(Bytes):
    """An IPv4 address in 4 bytes, or in 16 an IPv6 address, which may be a mapped IPv4 one."""

    def __init__(self, name: str, size: int = 4) -> None:
        super().__init__(name, size)
        self.wire_type = "IPv4 address" if size == 4 else "IP address"

    def present(self, value: bytes, display: DisplayOptions) -> str:
        if len(value) == 4:
            return socket.inet_ntoa(value)
        address = ipaddress.ip_address(value)
        return str(getattr(address, "ipv4_mapped", None) or address)

    def accept(self, value: Any) -> bytes:
        packed = ipaddress.ip_address(value).packed
        return packed if len(packed) == self.width else bytes(10) + b"\xff\xff" + packed


class Text(WireField):
    """UTF-8 text that ends at a NUL."""

    wire_type = "text"
    value_type: type = str

    def __init__(self, name: str, default: str | None = "") -> None:
        super().__init__(name, default)

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        end = data.find(0, position)
        if end < 0:
            raise EndsEarly(data[position:] or None)
        return data[position:end], end + 1

    def write(self, value: bytes) -> bytes:
        return value + b"\0"

    def codec(self, display: DisplayOptions) -> str:
        return "utf-8"

    def decode(self, value: bytes, display: DisplayOptions) -> str:
        return value.decode("utf-8", display.errors)

    def present(self, value: bytes, display: DisplayOptions) -> Any:
        return self.decode(value, display)

    def describe(self, value: bytes, display: DisplayOptions) -> str:
        return quoted(self.present(value, display))

    def accept(self, value: Any) -> bytes:
        return value.encode() if isinstance(value, str) else bytes(value)

    def random_value(self) -> Any:
        return RandBin(RandNum(0, self.width or LONGEST_RANDOM), bytes(range(1, 256)))

    def i2repr(self, pkt: Packet | None, x: Any) -> str:
        shown = super().i2repr(pkt, x)
        if not (isinstance(pkt, Layer) and shown.startswith('"')):
            return shown
        text = self.decode(self.accept(x), DisplayOptions(errors="replace"))
        spans = pkt.secrets_in(self.label, text)
        return quoted(with_masks(text, spans)) if spans else shown
