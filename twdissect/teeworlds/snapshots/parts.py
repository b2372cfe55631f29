"""Joins the parts of a snapshot that is too large for one packet, in whatever order they come."""

from typing import Any

MAX_PARTS = 64  # as in the games
MAX_UNFINISHED = 4  # snapshots of which parts are missing


class PartJoiner:
    def __init__(self) -> None:
        self.unfinished: dict[tuple[int, int, int, int], dict[int, bytes]] = {}

    @property
    def size(self) -> int:
        return sum(len(part) for parts in self.unfinished.values() for part in parts.values())

    def add(self, fields: dict[str, Any]) -> bytes | None:
        """Takes a `snap` message. Returns the whole delta once every part has come."""
        count = fields["num_parts"]
        key = (fields["tick"], fields["delta_tick"], fields["crc"], count)
        parts = self.unfinished.setdefault(key, {})
        parts[fields["part"]] = bytes.fromhex(fields["data"])
        if len(parts) == count:
            del self.unfinished[key]
            return b"".join(parts[index] for index in range(count))
        if len(self.unfinished) > MAX_UNFINISHED:
            del self.unfinished[next(iter(self.unfinished))]
        return None
