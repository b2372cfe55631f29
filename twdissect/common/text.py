"""Outside text made safe to show, and the wording that several stages share."""

from collections.abc import Mapping

DEFAULT_CODE_PAGE = "cp1252"

_ASCII_OR_DOT = bytes(byte if 0x20 <= byte < 0x7F else ord(".") for byte in range(256))


def printable(text: str) -> str:
    """The text with every character that a terminal could obey, or hide, spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(text: str) -> str:
    escaped = printable(text.replace("\\", "\\\\").replace('"', '\\"'))
    return f'"{escaped}"'


def as_ascii(data: bytes) -> str:
    """As beside a hex dump: a dot for each byte that is not printable."""
    return data.translate(_ASCII_OR_DOT).decode()


def shown_name(name: str) -> str:
    """The name as it is, or quoted and escaped if a terminal could mistake part of it."""
    return name if name and name.isprintable() else repr(name)


def reason(error: OSError) -> str:
    """What the system says, without Python's "[Errno 2]"."""
    text = error.strerror or str(error)
    return shown_name(text[:1].lower() + text[1:])


def count_bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def player_tag(number: int, names: Mapping[int, str]) -> str:
    return f"<{printable(names.get(number) or str(number))}>"


def endpoint(host: str, port: int | None) -> str:
    number = port or 0
    return f"[{host}]:{number}" if ":" in host else f"{host}:{number}"
