"""What a game has learned of one connection. It changes as packets come, so no packet holds it."""

from collections.abc import Mapping
from math import inf
from typing import Literal

from msgspec import Struct, field

from twdissect.capture.records import IcmpError
from twdissect.engine.findings import Close, Finding, Side
from twdissect.model.json_types import Count, Seconds
from twdissect.model.records import NOTHING, Direction, Packet

SENDER: dict[Direction, Side] = {"to_server": "client", "to_client": "server"}
WAY_OF = {side: way for way, side in SENDER.items()}
STALL_SECONDS = 1.1  # a keep-alive is due after one second, and may be a little late
REPLY_SECONDS = 0.5  # within which a peer usually refers to a packet
MAX_GAP_PERIODS = 64
MAX_ICMP_ERRORS = 16  # of a connection: the first half of these and the latest


class LayoutMismatch(Struct, frozen=True):
    """A packet whose size on the wire seems not to be its layer's."""

    kind: str  # As in `read --json`.
    id: Count  # Its opcode.
    name: str  # As in `read --json`.
    expected: Count  # Its layer's bytes.
    observed: Count | None  # The bytes that it seems to have; null if it is longer by an unsure number.


class Stall(Struct, frozen=True, gc=False):
    """One side sent nothing for over a second."""

    time: float  # Its last packet before.
    seconds: Seconds  # Until its next, or else until the other side's last.
    side: Side  # Who was silent.


class CaptureGaps(Struct):
    """What a connection's peers have received and the capture does not hold."""

    unit: Literal["messages", "bytes"]
    missing: dict[Direction, int] = field(default_factory=dict)  # at least so many
    periods: list[tuple[float, float]] = field(default_factory=list)  # the latest in which frames are missing
    # When a peer first showed that it had heard from a side that is silent in the capture.
    unseen_at: dict[Direction, float] = field(default_factory=dict)
    pause_end: float = -inf  # of the latest silence of both sides
    pauses: list[Stall] = field(default_factory=list)  # stalls of both sides, until frames prove missing
    ways: set[Direction] = field(default_factory=set)  # in which packets of the game were captured
    silences: list[Stall] = field(default_factory=list)  # the longest of those that are no proven stall

    @property
    def is_proven(self) -> bool:
        return any(self.missing.values())

    def add(self, way: Direction, count: int, start: float | None = None, end: float | None = None) -> None:
        self.missing[way] = self.missing.get(way, 0) + count
        if start is not None and end is not None:
            if self.periods and start - self.periods[-1][1] < STALL_SECONDS:
                start = min(start, self.periods.pop()[0])
            self.periods.append((start, end))
            del self.periods[:-MAX_GAP_PERIODS]

    def is_near(self, time: float) -> bool:
        """Whether frames are missing around this time."""
        return self.is_proven and any(
            start - STALL_SECONDS <= time <= end + STALL_SECONDS for start, end in self.periods
        )

    def may_explain(self, way: Direction, start: float, end: float) -> bool:
        """Whether the sender may have sent packets in this silence that the capture lacks."""
        if not self.is_proven:
            return False
        is_one_keep_alive = bool(self.missing.get(way)) and end - start < 2 * STALL_SECONDS
        was_heard = start < self.unseen_at.get(way, inf) < end - REPLY_SECONDS
        return is_one_keep_alive or was_heard or self.pause_end > start


class Conversation(Struct, weakref=True):
    game: str
    number: int = 0
    dialect: str = ""
    evidence: str = ""  # for the dialect
    player: str | None = None
    client_version: str | None = None  # what the client says that it is
    found_player: str | None = None  # the name in the connection that this one continues
    map: str | None = None
    findings: Mapping[str, Finding] = NOTHING  # what is wrong now, by a key of its observer's choice
    close: Close | None = None
    ending: str = ""  # a sentence on its outcome, for when nothing went wrong
    next: int | None = None  # the number of the connection in which it goes on
    has_keep_alives: bool = False  # both sides now owe a packet each second, so a silence is a fault
    is_browsing: bool = False  # asks about a server, and does not join it
    is_half_open: bool = False  # the client asked to connect, and has sent nothing of a game
    entered: bool | None = None  # whether the player got into the game; None if the join was not captured
    owed: str = ""  # while a join is under way: its next step, and who owes it
    missing_step: tuple[Side, str] | None = None  # the sender and the name of that step; a close keeps it
    reliable: int = 0  # messages that the protocol resends when they are lost
    resends: int = 0
    lost: int = 0  # those that the sequence numbers skipped
    recovered: int = 0  # those of `lost` that came as a resend, so that the network has lost them
    gaps: CaptureGaps | None = None  # None until a game looks for them
    reply_times: dict[Direction, float] = field(default_factory=dict)  # the quickest, by the question's way
    names: Mapping[int, str] = NOTHING  # players by id, in a `FrozenDict`
    stalls: list[Stall] = field(default_factory=list)  # the longest of those that have ended
    last_heard: dict[Direction, float] = field(default_factory=dict)  # each way, in a running game
    layouts: dict[tuple[str, int], LayoutMismatch] = field(default_factory=dict)  # by kind and id
    unread: dict[Direction, int] = field(default_factory=dict)  # payload bytes that reached no packet
    last_time: float | None = None  # of its last frame, if that may have given no packet
    masked_texts: Mapping[str, str] = NOTHING  # what to show for a quoted text that holds a secret
    icmp_errors: tuple[tuple[Direction, IcmpError], ...] = ()  # each with its quoted packet's way
    icmp_error_count: int = 0

    def state(self, key: str, finding: Finding) -> None:
        """Replaces the finding that had this key."""
        self.findings = {**self.findings, key: finding}

    def withdraw(self, key: str) -> None:
        if key in self.findings:
            self.findings = {other: each for other, each in self.findings.items() if other != key}

    def masked(self, text: str) -> str:
        for whole, masked in self.masked_texts.items():
            text = text.replace(whole, masked)
        return text

    @property
    def lacks_frames(self) -> bool:
        return self.gaps is not None and self.gaps.is_proven

    def record_reply(self, way: Direction, asked: float | None, answered: float | None) -> None:
        if asked is not None and answered is not None and answered >= asked:
            self.reply_times[way] = min(answered - asked, self.reply_times.get(way, answered - asked))

    def record_icmp_error(self, error: IcmpError, is_to_server: bool) -> None:
        if error.duplicate_of is None:
            kept, half = self.icmp_errors, MAX_ICMP_ERRORS // 2
            if len(kept) == MAX_ICMP_ERRORS:
                kept = kept[:half] + kept[half + 1 :]
            self.icmp_errors = (*kept, ("to_server" if is_to_server else "to_client", error))
            self.icmp_error_count += 1

    def stamp(self, packet: Packet) -> Packet:
        """Copies into the packet what it keeps of its connection."""
        packet.connection, packet.names = self.number, self.names
        packet.player, packet.is_browsing = self.player, self.is_browsing
        return packet
