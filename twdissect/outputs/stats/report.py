"""What `stats` finds, laid out as its JSON. The types and comments give docs/stats.schema.json."""

import json
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from twdissect.engine.findings import Cause, LayoutMismatch, Party, Side, Stall
from twdissect.model.json_types import Count, NonEmptyText, Seconds, Share
from twdissect.model.records import Severity

FloodKind = Literal["info", "connect", "junk"]


class Traffic(Struct):
    """One direction of a connection. All is null for a demo's `to_server`, which the file does not hold."""

    packets: Count | None  # Game packets.
    bytes: Count | None  # Their payloads, and the unread bytes.
    unread_bytes: Count | None  # The part of `bytes` that gave no packet, as in an encrypted stream.
    last_time: float | None  # The time of the last.
    silent_for: float | None  # From the last packet this way to the connection's last.
    quickest_reply: float | None  # The least time from a packet that went this way to its answer.


class PingSummary(Struct):
    """The round trip between client and server, to the millisecond."""

    median: Seconds  # Of all measurements.
    p95: Seconds  # Their 95th percentile.
    max: Seconds  # The highest.


class PingTimeline(Struct):
    """The ping in buckets of equal length."""

    start: float  # Where the first bucket begins.
    step: Seconds  # A bucket's length.
    max: Annotated[list[float | None], Meta(max_length=120)]  # The highest in each; null for none.


class Loss(Struct, gc=False):
    """An estimate of the share of packets lost in the running game. Null where it is unknown."""

    to_server: Share | None  # From the inputs.
    to_client: Share | None  # From the snapshots.


class LossPeriod(Struct, gc=False):
    """The loss in a part of a connection."""

    time: float  # Its start.
    seconds: Seconds  # Its length.
    loss: Loss


class Hitch(Struct):
    """A pause of a server that all its players, two or more, saw at once."""

    server: str | None  # ADDRESS:PORT.
    time: float  # Its last update of the game before.
    seconds: Seconds  # Until its next.
    connections: list[Count]  # The players' connections, by number.


class FloodSource(Struct):
    """One of the largest senders of a flood."""

    address: str  # It may be forged.
    packets: Count  # At least so many.


class Flood(Struct):
    """At least 200 packets of one kind to one server, at 50 a second or more."""

    server: str  # ADDRESS:PORT.
    kind: FloodKind  # Requests about the server, requests to connect, or no game traffic.
    message: str | None  # The commonest in it. A 0.7 request for a token counts as `info`.
    first_frame: Count  # Its first packet.
    time: float  # The time of that.
    seconds: Seconds  # From there to its last.
    packets: Count  # To the server.
    rate: float  # Packets a second.
    bytes: Count  # Their payloads.
    answer_bytes: Count  # The payloads of the server's answers.
    amplification: float  # answer_bytes / bytes.
    addresses: Count  # How many sent it. The count stops at 2,048.
    sources: Annotated[list[FloodSource], Meta(max_length=5)]  # Most packets first.


class GapReport(Struct):
    """What the capture lacks of a connection."""

    unit: Literal["messages", "bytes"]  # Of the two counts: messages for Teeworlds, bytes for Metin2.
    to_server: Count  # At least so many reached the server, and are not in the capture.
    to_client: Count  # At least so many reached the client, and are not in the capture.
    one_way: bool  # The capture holds packets of only one side.
    # The longest silences that may be only the capture's, the longest first. They are not among the stalls.
    silences: list[Stall]


class NoteGroup(Struct):
    """Notes of one code. Unlike warnings and errors have rows of their own, so a code may come again."""

    code: str  # As in `read --json`.
    severity: Severity
    text: str  # The first one's.
    count: Count  # How many.
    frames: Annotated[list[Count], Meta(max_length=5)]  # The first frames that have one.


class ConnectionReport(Struct):
    """One client's traffic with one server."""

    connection: Count  # Its number, as in `read --json`.
    game: str  # teeworlds or metin2.
    dialect: str  # As `--as` names it.
    evidence: str  # What settled the dialect.
    client: str | None  # ADDRESS:PORT, with an IPv6 address in brackets.
    server: str | None  # ADDRESS:PORT, as `client`.
    player: str | None  # The client's own player.
    player_id: int | None  # Its id, where the capture lacks the join and later packets give it away.
    client_version: str | None  # What the client says that it is.
    map: str | None  # The last map that the server named.
    browsing: bool  # It asks about the server, and does not join.
    half_open: bool  # The client asked to connect, and sent nothing of a game.
    # Whether the server let the player into the game. Null if the capture does not show the join.
    entered: bool | None
    first_frame: Count  # Its first packet.
    last_frame: Count  # Its last packet.
    start: float | None  # The time of its first packet. Null for a demo that is read beside a capture.
    duration: float | None  # From there to its last.
    packets: Count  # Both ways.
    bytes: Count  # Both ways.
    to_server: Traffic
    to_client: Traffic
    reliable: Count | None  # Messages that are resent when lost, each counted once. Null for a demo.
    resends: Count | None  # Copies of them that were sent again. Null for a demo.
    # Those that the sequence numbers skipped. Null without reliable messages, or if the snap length cut
    # packets. With capture_gaps, only those that came as a resend, and null if none did.
    lost: int | None
    loss_ratio: Share | None  # lost / reliable.
    round_trip: float | None  # The sum of both quickest replies, if there are both.
    ping: PingSummary | None  # Null if too little was acknowledged to measure it.
    ping_timeline: PingTimeline | None  # Null without a ping.
    loss: Loss
    loss_timeline: Annotated[list[LossPeriod], Meta(max_length=60)]  # The periods in which it was measured.
    stalls: list[Stall]  # The 100 longest silences in the running game, the longest first.
    # An estimate of the share that did not reach the client in time, outside stalls.
    missed_snapshots: Share | None
    capture_gaps: GapReport | None  # Null if nothing shows that the capture lacks frames of this connection.
    # It had a stall, a ping of 0.15 at the 95th percentile or of 0.5 at most, or lost 5% of its snapshots or
    # of its packets one way. What the hitches explain does not count.
    troubled: bool
    faults: Count  # Warnings and errors.
    notes: list[NoteGroup]  # Its own, errors first.
    # What went wrong. Null if it is still open or ended in good order, with nothing amiss.
    cause: Cause | None
    at_fault: Party | None  # Null if nothing went wrong, or the capture cannot tell.
    closed_by: Side | None  # Who closed it first. Null if no close was captured.
    next: int | None  # The number of the connection in which it goes on.
    ending: NonEmptyText  # How it ended and why, with the frames that show it.


class NamedPlayer(Struct):
    """A name that an id had on a server."""

    server: str | None  # ADDRESS:PORT.
    id: int  # The client id.
    name: str  # As the server gave it.


class Source(Struct, gc=False):
    """What was sent to a game's port."""

    address: str  # An IP address, a network, or `others`.
    packets: Count = 0  # Game packets and junk.
    bytes: Count = 0  # Their payloads.
    connections: Count = 0  # Browsing and half-open ones included.
    half_open: Count = 0  # Connections that asked to connect, and sent nothing of a game.
    junk: Count = 0  # Packets that were no game traffic.


class Unlisted(Struct):
    """The smallest connections, if there were too many to list."""

    connections: Count = 0  # How many.
    packets: Count = 0  # Their packets.
    bytes: Count = 0  # Their bytes.


class NameTotal(Struct):
    """All messages or items of one name."""

    game: str  # teeworlds or metin2.
    kind: str  # As in `read --json`, or item.
    name: str  # As in `read --json`.
    count: Count = 0  # How many.
    bytes: Count = 0  # Decompressed and decrypted.
    uncertain: Count = 0  # Those among them whose place in the stream is a guess.


class Series(Struct):
    """One direction, bucket by bucket."""

    packets: Annotated[list[Count], Meta(max_length=120)]  # Game packets.
    bytes: Annotated[list[Count], Meta(max_length=120)]  # Their payloads.
    # The bytes of the busiest second, whatever the buckets' length. Seconds count from the first game packet.
    # Null if the capture has no times.
    peak_bytes_per_second: Count | None


class Timeline(Struct):
    """Traffic in buckets of equal length."""

    unit: Literal["seconds", "frames"]  # Frames if the capture has no times.
    start: float  # Where the first bucket begins.
    step: Annotated[float, Meta(gt=0)]  # A bucket's length.
    to_server: Series | None  # Null for a demo, which does not hold what the client sent.
    to_client: Series


class UndecodedTotal(Struct):
    """Bytes in game packets that no layer explains."""

    what: str  # Which; `others` once there are too many kinds. The wording may change.
    first_frame: Count  # Where to look.
    count: Count = 0  # How often.
    bytes: Count = 0  # In all.


class OtherFrames(Struct):
    """Frames that held the same thing."""

    what: str  # Such as ARP. The wording may change.
    count: Count  # How many.


class Undecoded(Struct):
    """What no layer explains."""

    other_frames: list[OtherFrames]  # Frames that were no game traffic, most first.
    unknown_messages: list[UndecodedTotal]  # By dialect, kind and id.
    # DDNet items whose type had no UUID yet, by dialect. They are no fault.
    unmapped_items: list[UndecodedTotal]
    extra_bytes: list[UndecodedTotal]  # By the message that they follow.
    # Messages whose place in the stream is a guess, by kind and name.
    uncertain_messages: list[UndecodedTotal]


class CaptureReport(Struct):
    """Times are seconds, and points in time count from 1970. What the capture does not show is null. `what`,
    `evidence`, `ending` and `text` are wording for people, which may change.
    """

    filter: str | None  # The expression of -Y.
    frames: Count  # All frames, game traffic or not.
    # Game packets that the capture holds a second time. They count in no other figure but the notes.
    duplicates: Count
    packets: Count  # Game packets.
    bytes: Count  # Their UDP or TCP payloads, and the unread bytes of their connections.
    # The time of the first game packet, chosen by -Y or not. The text views count from it.
    origin: float | None
    start: float | None  # The earliest game packet. Beside a capture, demos count in no time and no timeline.
    duration: float | None  # From there to the latest.
    connections: list[ConnectionReport]  # By number, browsing flows included.
    hitches: Annotated[list[Hitch], Meta(max_length=1000)]  # The longest, by time.
    floods: list[Flood]  # By time.
    unlisted: Unlisted
    players: list[NamedPlayer]  # Each Teeworlds player that a message names, the last 4,096 of them.
    # The 20 addresses that sent the most packets to a game's port, most first.
    sources: Annotated[list[Source], Meta(max_length=20)]
    # The largest /24 or /64 networks in which eight or more addresses sent, and none sent half. They overlap
    # with the two keys beside them.
    source_networks: Annotated[list[Source], Meta(max_length=5)]
    other_sources: Source  # The sum of all addresses that are not in `sources`.
    messages: list[NameTotal]  # By name, most bytes first. Resent copies count.
    items: list[NameTotal]  # The snapshot items that were sent, by name, most bytes first.
    timeline: Timeline | None  # Null without game packets.
    notes: list[NoteGroup]  # Errors first.
    undecoded: Undecoded
    layouts: list[LayoutMismatch]  # Metin2 packets that seem to differ from their layer.

    def json_pieces(self) -> Iterator[str]:
        """In ASCII, so that no name from the wire can steer a terminal. Joined, they may take 10 MB."""
        encode = json.JSONEncoder(default=asdict, separators=(",", ":")).encode  # `iterencode` is far slower
        for place, (key, value) in enumerate(asdict(self).items()):
            yield f'{"," if place else "{"}"{key}":'
            if key == "connections" and value:
                yield from (("," if index else "[") + encode(each) for index, each in enumerate(value))
                yield "]"
            else:
                yield encode(value)
        yield "}\n"
