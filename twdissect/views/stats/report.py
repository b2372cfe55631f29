"""What `stats` finds, laid out as its JSON. docs/stats.schema.json describes each key."""

import json
from typing import Literal

from msgspec import Struct, to_builtins

from twdissect.model import Severity


class Traffic(Struct):
    """One direction of a connection."""

    packets: int = 0
    bytes: int = 0
    last_time: float | None = None
    quickest_reply: float | None = None


class ConnectionReport(Struct):
    connection: int
    game: str
    dialect: str
    evidence: str
    client: str | None
    server: str | None
    player: str | None
    map: str | None
    browsing: bool
    first_frame: int
    last_frame: int
    start: float | None
    duration: float | None
    packets: int
    bytes: int
    to_server: Traffic
    to_client: Traffic
    reliable: int
    resends: int
    lost: int | None
    loss_ratio: float | None
    round_trip: float | None
    faults: int
    ending: str


class Unlisted(Struct):
    connections: int = 0
    packets: int = 0
    bytes: int = 0


class NameTotal(Struct):
    """All messages or items of one name."""

    game: str
    kind: str
    name: str
    count: int = 0
    bytes: int = 0


class Series(Struct):
    packets: list[int]
    bytes: list[int]
    peak_bytes_per_second: int | None


class Timeline(Struct):
    unit: Literal["seconds", "frames"]
    start: float
    step: float
    to_server: Series
    to_client: Series


class NoteGroup(Struct):
    code: str
    severity: Severity
    text: str
    count: int
    frames: list[int]


class UndecodedTotal(Struct):
    """Bytes in game packets that no layer explains."""

    what: str
    first_frame: int
    count: int = 0
    bytes: int = 0


class OtherFrames(Struct):
    """Frames that held the same thing, which was no game traffic."""

    what: str
    count: int


class Undecoded(Struct):
    other_frames: list[OtherFrames]
    unknown_messages: list[UndecodedTotal]
    unmapped_items: list[UndecodedTotal]
    extra_bytes: list[UndecodedTotal]


class CaptureReport(Struct):
    frames: int
    packets: int
    bytes: int
    start: float | None
    duration: float | None
    connections: list[ConnectionReport]
    unlisted: Unlisted
    messages: list[NameTotal]
    items: list[NameTotal]
    timeline: Timeline | None
    notes: list[NoteGroup]
    undecoded: Undecoded

    def json_line(self) -> str:
        """In ASCII, so that no name from the wire can steer a terminal."""
        return json.dumps(to_builtins(self), separators=(",", ":")) + "\n"
