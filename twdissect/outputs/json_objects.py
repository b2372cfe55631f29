"""The objects of JSON Lines, which give its schema. docs/scripting.md describes the keys.

They are structs, which are quicker than dicts to make and to encode. `UNSET` leaves a key out.
"""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import UNSET, Raw, Struct, UnsetType

from twdissect.model.json_types import Count, Hex, NonEmptyText, Ordinal, Port
from twdissect.model.records import Direction, Severity
from twdissect.model.snapshot import Item


class SnapshotObject(Struct, gc=False):
    tick: int
    crc_ok: bool | None
    removed: list[Item]
    items: Raw


class MessageObject(Struct, gc=False):
    kind: str
    id: int | str | None
    name: NonEmptyText
    size: Count
    vital: bool | UnsetType
    resend: bool | UnsetType
    sequence: int | None
    fields: dict[str, Any]
    uncertain: Literal[True] | UnsetType = UNSET
    snapshot: SnapshotObject | UnsetType = UNSET


class NoteObject(Struct, gc=False):
    severity: Severity
    code: str
    text: str


class PacketObject(Struct, gc=False):
    frame: Ordinal
    time: float | None
    src: str | None
    sport: Port | None
    dst: str | None
    dport: Port | None
    length: Count
    connection: Ordinal
    game: str
    dialect: str
    direction: Direction | None
    header: dict[str, Any]
    messages: list[MessageObject]
    notes: Sequence[NoteObject]
    extra: Hex | UnsetType = UNSET
    wire: Hex | UnsetType = UNSET
    plain: Hex | UnsetType = UNSET
