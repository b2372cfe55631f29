"""What a game has learned of one connection. It changes as packets come, so no packet holds it."""

from collections.abc import Mapping
from math import inf
from typing import Final, Literal
from weakref import ref

from mypy_extensions import mypyc_attr

from twdissect.capture.records import IcmpError
from twdissect.common.compiled import PlainRecord
from twdissect.engine.findings import Close, Finding, LayoutMismatch, Side, Stall
from twdissect.model.records import NOTHING, Direction, Packet

SENDER: Final[dict[Direction, Side]] = {"to_server": "client", "to_client": "server"}
WAY_OF: Final = {side: way for way, side in SENDER.items()}
STALL_SECONDS: Final = 1.1  # a keep-alive is due after one second, and may be a little late
REPLY_SECONDS: Final = 0.5  # within which a peer usually refers to a packet
MAX_GAP_PERIODS: Final = 64
MAX_ICMP_ERRORS: Final = 16  # of a connection: the first half of these and the latest


class CaptureGaps(PlainRecord):
    """What a connection's peers have received and the capture does not hold."""

    def __init__(self, unit: Literal["messages", "bytes"]) -> None:
        self.unit = unit
        self.missing: dict[Direction, int] = {}  # at least so many
        self.periods: list[tuple[float, float]] = []  # the latest in which frames are missing
        # When a peer first showed that it had heard from a side that is silent in the capture.
        self.unseen_at: dict[Direction, float] = {}
        self.pause_end = -inf  # of the latest silence of both sides
        self.pauses: list[Stall] = []  # stalls of both sides, until frames prove missing
        self.ways: set[Direction] = set()  # in which packets of the game were captured
        self.silences: list[Stall] = []  # the longest of those that are no proven stall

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


@mypyc_attr(weakrefs=True, serializable=True)
class Conversation:
    def __init__(
        self,
        game: str,
        number: int = 0,
        dialect: str = "",
        evidence: str = "",
        ending: str = "",
        is_browsing: bool = False,
        gaps: CaptureGaps | None = None,
    ) -> None:
        self.game = game
        self.number = number
        self.dialect = dialect
        self.evidence = evidence  # for the dialect
        self.player: str | None = None
        self.client_version: str | None = None  # what the client says that it is
        self.found_player: str | None = None  # the name in the connection that this one continues
        self.map: str | None = None
        self.findings: Mapping[str, Finding] = NOTHING  # what is wrong now, by a key of its observer's choice
        self.close: Close | None = None
        self.ending = ending  # a sentence on its outcome, for when nothing went wrong
        self.next: int | None = None  # the number of the connection in which it goes on
        self.has_keep_alives = False  # both sides now owe a packet each second, so a silence is a fault
        self.is_browsing = is_browsing  # asks about a server, and does not join it
        self.is_half_open = False  # the client asked to connect, and has sent nothing of a game
        self.entered: bool | None = None  # the player got into the game; None if the capture lacks the join
        self.owed = ""  # while a join is under way: its next step, and who owes it
        self.missing_step: tuple[Side, str] | None = None  # that step's sender and name; a close keeps it
        self.reliable = 0  # messages that the protocol resends when they are lost
        self.resends = 0
        self.lost = 0  # those that the sequence numbers skipped
        self.recovered = 0  # those of `lost` that came as a resend, so that the network has lost them
        self.gaps = gaps  # None until a game looks for them
        self.reply_times: dict[Direction, float] = {}  # the quickest, by the question's way
        self.names: Mapping[int, str] = NOTHING  # players by id, in a `FrozenDict`
        self.stalls: list[Stall] = []  # the longest of those that have ended
        self.client_heard = self.server_heard = inf  # last, in a running game
        self.layouts: dict[tuple[str, int], LayoutMismatch] = {}  # by kind and id
        self.unread: dict[Direction, int] = {}  # payload bytes that reached no packet
        self.last_time: float | None = None  # of its last frame, if that may have given no packet
        self.forgotten_after: float | None = None  # seconds of silence, if it was dropped to save memory
        self.masked_texts: Mapping[str, str] = NOTHING  # what to show for a quoted text that holds a secret
        self.icmp_errors: tuple[tuple[Direction, IcmpError], ...] = ()  # each with its quoted packet's way
        self.icmp_error_count = 0

    def state(self, key: str, finding: Finding) -> None:
        """Replaces the finding that had this key."""
        self.findings = {**self.findings, key: finding}

    def withdraw(self, key: str) -> None:
        if self.findings is not NOTHING and key in self.findings:
            self.findings = {other: each for other, each in self.findings.items() if other != key} or NOTHING

    def masked(self, text: str) -> str:
        for whole, masked in self.masked_texts.items():
            text = text.replace(whole, masked)
        return text

    @property
    def last_heard(self) -> dict[Direction, float]:
        heard: dict[Direction, float] = {"to_server": self.client_heard, "to_client": self.server_heard}
        return {way: time for way, time in heard.items() if time != inf}

    @property
    def lacks_frames(self) -> bool:
        return self.gaps is not None and self.gaps.is_proven

    def record_reply(self, way: Direction, asked: float | None, answered: float | None) -> None:
        if (
            asked is not None
            and answered is not None
            and 0 <= answered - asked < self.reply_times.get(way, inf)
        ):
            self.reply_times[way] = answered - asked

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


class WeakConversations:
    """By number, for as long as something else holds each. A `WeakValueDictionary` is slow in a flood."""

    def __init__(self) -> None:
        self._references: dict[int, ref[Conversation]] = {}
        self._most = 0

    def add(self, conversation: Conversation) -> None:
        self._references[conversation.number] = ref(conversation)
        if len(self._references) > self._most:
            self._references = {key: each for key, each in self._references.items() if each() is not None}
            self._most = 2 * len(self._references) + 64

    def get(self, number: int) -> Conversation | None:
        reference = self._references.get(number)
        return None if reference is None else reference()
