"""Fields that hold text or bytes."""

import ipaddress
from typing import Any

from twdissect.common.text import count_bytes, quoted
from twdissect.fields.field import MASK, EndsEarly, Reading, Seen, WireField
from twdissect.fields.secrets import is_secret_command, without_secrets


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

    def present(self, value: bytes, reading: Reading) -> str:
        return value.hex()

    def describe(self, value: bytes, reading: Reading) -> str:
        return self.present(value, reading) if self.width and self.width <= 32 else count_bytes(len(value))

    def accept(self, value: Any) -> bytes:
        if isinstance(value, int) and self.width:
            return value.to_bytes(self.width)
        return bytes.fromhex(value) if isinstance(value, str) else bytes(value)


class Address(Bytes):
    """An IPv4 address in 4 bytes, or in 16 an IPv6 address, which may be a mapped IPv4 one."""

    def __init__(self, name: str, size: int = 4) -> None:
        super().__init__(name, size)
        self.wire_type = "IPv4 address" if size == 4 else "IP address"

    def present(self, value: bytes, reading: Reading) -> str:
        address = ipaddress.ip_address(value)
        return str(getattr(address, "ipv4_mapped", None) or address)

    def accept(self, value: Any) -> bytes:
        packed = ipaddress.ip_address(value).packed
        return packed if len(packed) == self.width else bytes(10) + b"\xff\xff" + packed


class Text(WireField):
    """UTF-8 text that ends at a NUL. A password inside it, as in `/login bob hunter2`, is masked."""

    wire_type = "text"
    value_type: type = str
    is_console_command = False

    def __init__(self, name: str, default: str | None = "") -> None:
        super().__init__(name, default)

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        end = data.find(0, position)
        if end < 0:
            raise EndsEarly(data[position:] or None)
        return data[position:end], end + 1

    def write(self, value: bytes) -> bytes:
        return value + b"\0"

    def decode(self, value: bytes, reading: Reading) -> str:
        return value.decode("utf-8", reading.errors)

    def present(self, value: bytes, reading: Reading) -> Any:
        text = self.decode(value, reading)
        return text if reading.show_secrets else without_secrets(text, self.is_console_command)

    def reveals_secret(self, value: bytes, reading: Reading) -> bool:
        if self.is_secret or reading.show_secrets:
            return self.is_masked(value, reading)
        lossy = reading if reading.errors == "replace" else reading._replace(errors="replace")
        return isinstance(shown := self.present(value, lossy), str) and shown != self.decode(value, lossy)

    def describe(self, value: bytes, reading: Reading) -> str:
        return quoted(self.present(value, reading))

    def accept(self, value: Any) -> bytes:
        return value.encode() if isinstance(value, str) else bytes(value)


class ConsoleCommand(Text):
    """Text for a server's console, where `password x` needs no slash to be a command."""

    is_console_command = True


class _SecretArguments(bytes):
    pass


class CommandArguments(Text):
    """Those of the command that the earlier field `command` names. They are masked if it takes a secret."""

    def __init__(self, name: str, command: str) -> None:
        self.needs = (command,)
        super().__init__(name)

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[bytes, int]:
        kind = _SecretArguments if is_secret_command(seen[self.needs[0]].decode(errors="replace")) else bytes
        try:
            value, end = super().read(data, position, seen)
        except EndsEarly as short:
            raise EndsEarly(short.partial and kind(short.partial)) from None
        return kind(value), end

    def present(self, value: bytes, reading: Reading) -> Any:
        if isinstance(value, _SecretArguments) and value and not reading.show_secrets:
            return MASK
        return super().present(value, reading)
