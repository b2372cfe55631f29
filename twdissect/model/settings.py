"""The user's choices, and the checks that the command line and the Python API share."""

from collections.abc import Iterable
from typing import NamedTuple

from twdissect.common.text import DEFAULT_CODE_PAGE
from twdissect.fields.registry import DEFAULT, Registry


class Settings(NamedTuple):
    dialect: str | None = None  # overrules detection
    ports: frozenset[int] = frozenset()  # empty for all
    encoding: str = DEFAULT_CODE_PAGE
    key: bytes | None = None
    show_secrets: bool = False
    full_snapshots: bool = False
    registry: Registry = DEFAULT


def checked_ports(ports: int | Iterable[int]) -> frozenset[int]:
    listed = list(ports) if isinstance(ports, Iterable) else [ports]
    if not all(isinstance(port, int) and 0 <= port <= 65535 for port in listed):
        raise ValueError(f"ports are numbers from 0 to 65535, not {ports!r}")
    return frozenset(listed)


def checked_encoding(name: str) -> str:
    """The name of a code page. The game's text ends at a zero byte, which rules out UTF-16."""
    try:
        if b"Tee\\u0041+".decode(name, "replace") == "Tee\\u0041+":
            return name
    except (LookupError, ValueError):
        pass
    raise ValueError(f"{name!r} is not a code page; try cp1250, cp1252, cp1254, cp949 or utf-8")
