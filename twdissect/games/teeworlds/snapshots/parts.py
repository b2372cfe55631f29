"""Joins the parts of a snapshot that is too large for one packet, in whatever order they come."""

from typing import Final

from twdissect.common.bounded import put_latest
from twdissect.common.compiled import Serializable
from twdissect.model.records import Message

MAX_PARTS: Final = 64  # as in the games
MAX_UNFINISHED: Final = 4  # snapshots of which parts are missing


class PartJoiner(Serializable):
    def __init__(self) -> None:
        self.unfinished: dict[tuple[int, int, int, int], dict[int, bytes]] = {}

    @property
    def size(self) -> int:
        return sum(len(part) for parts in self.unfinished.values() for part in parts.values())

    def add(self, message: Message, part: int, count: int) -> bytes | None:
        """Takes a `snap` message. Returns the whole delta once every part has come."""
        key = message.number("tick", 0), message.number("delta_tick", 0), message.number("crc", 0), count
        parts = self.unfinished.get(key, {})
        parts[part] = message.data("data")
        if len(parts) == count:
            self.unfinished.pop(key, None)
            return b"".join(map(parts.__getitem__, range(count)))
        put_latest(self.unfinished, key, parts, MAX_UNFINISHED)
        return None
