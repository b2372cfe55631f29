"""Joins the parts of a snapshot that is too large for one packet, in whatever order they come."""

from functools import cache
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.strings import Bytes
from twdissect.model.records import Message

MAX_PARTS: Final = 64  # as in the games
MAX_UNFINISHED: Final = 4  # snapshots of which parts are missing


class PartJoiner(Serializable):
    def __init__(self) -> None:
        self.unfinished: dict[tuple[int, int, int, int], dict[int, bytes]] = {}

    @property
    def size(self) -> int:
        return sum(len(part) for parts in self.unfinished.values() for part in parts.values())

    def add(self, message: Message) -> bytes | None:
        """Takes a `snap` message. Returns the whole delta once every part has come."""
        fields = message.fields
        count = fields["num_parts"]
        key = (fields["tick"], fields["delta_tick"], fields["crc"], count)
        parts = self.unfinished.setdefault(key, {})
        parts[fields["part"]] = data_of(message)
        if len(parts) == count:
            del self.unfinished[key]
            return b"".join(map(parts.__getitem__, range(count)))
        if len(self.unfinished) > MAX_UNFINISHED:
            del self.unfinished[next(iter(self.unfinished))]
        return None


def data_of(message: Message) -> bytes:
    """Its field `data`. Cutting that from the message's end is much quicker than reading its hex."""
    digits, body = message.fields["data"], message.body
    if digits and body and "extra" not in message.fields and _ends_with_data(message.layer):
        return body[-len(digits) // 2 :]
    return bytes.fromhex(digits)


@cache
def _ends_with_data(layer: type[Layer]) -> bool:
    return any(type(last) is Bytes and last.label == "data" for last in fields_of(layer)[-1:])
