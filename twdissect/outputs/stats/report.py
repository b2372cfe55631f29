"""What `stats` finds, laid out as its JSON. docs/stats.schema.json describes each key."""

import json
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from twdissect.engine.conversation import LayoutMismatch, Stall
from twdissect.model.records import Severity


class Traffic(Struct):
    """One direction of a connection."""

    packets: int
    bytes: int
    unread_bytes: int
    last_time: float | None
    silent_for: float | None
    quickest_reply: float | None


class PingSummary(Struct):
    median: float
    p95: float
    max: float


class PingTimeline(Struct):
    start: float
    step: float
    max: list[float | None]


class GapReport(Struct):
    """What the capture lacks of a connection."""

    unit: Literal["messages", "bytes"]
    to_server: int
    to_client: int
    one_way: bool
    silences: list[Stall]


class ConnectionReport(Struct):
    connection: int
    game: str
    dialect: str
    evidence: str
    client: str | None
    server: str | None
    player: str | None
    player_id: int | None
    map: str | None
    browsing: bool
    half_open: bool
    entered: bool | None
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
    ping: PingSummary | None
    ping_timeline: PingTimeline | None
    stalls: list[Stall]
    missed_snapshots: float | None
    capture_gaps: GapReport | None
    troubled: bool
    faults: int
    ending: str


class NamedPlayer(Struct):
    server: str | None
    id: int
    name: str


class Source(Struct, gc=False):
    """What one address, or a group of them, sent to a game's port."""

    address: str
    packets: int = 0
    bytes: int = 0
    connections: int = 0
    half_open: int = 0
    junk: int = 0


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
    uncertain: int = 0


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
    uncertain_messages: list[UndecodedTotal]


class CaptureReport(Struct):
    filter: str | None
    frames: int
    duplicates: int
    packets: int
    bytes: int
    origin: float | None  # from which the text views count, whatever -Y chooses
    start: float | None
    duration: float | None
    connections: list[ConnectionReport]
    unlisted: Unlisted
    players: list[NamedPlayer]
    sources: list[Source]
    source_networks: list[Source]
    other_sources: Source
    messages: list[NameTotal]
    items: list[NameTotal]
    timeline: Timeline | None
    notes: list[NoteGroup]
    undecoded: Undecoded
    layouts: list[LayoutMismatch]

    def json_line(self) -> str:
        """In ASCII, so that no name from the wire can steer a terminal."""
        return json.dumps(self, default=asdict, separators=(",", ":")) + "\n"
