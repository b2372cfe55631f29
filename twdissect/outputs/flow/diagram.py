"""One connection as the rows of a sequence diagram, for --flow, the browser and the report's page.

A packet is an arrow if it holds a step, a warning or a stall. The game says which messages are routine.
Those fold into one row between two arrows, and so do repeats and bursts.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable
from copy import copy
from functools import cache
from typing import Literal

from msgspec import Struct

from twdissect.common.text import counted, printable
from twdissect.engine.conversation import WAY_OF, Conversation
from twdissect.engine.game import GAME_OF_DIALECT, title_of
from twdissect.engine.verdict import Verdict
from twdissect.model.records import Direction, Message, Note, Packet, Severity
from twdissect.model.settings import Settings
from twdissect.outputs.brief import Brief
from twdissect.outputs.rendering import RenderOptions
from twdissect.outputs.stats.connection_counter import ConnectionCounter
from twdissect.outputs.stats.players import masked

RECENT_ARROWS = 4  # a packet that says the same as one of these is a repeat
BURST_ARROWS = 3  # after so many in a row with the same messages, the rest are a burst
BURST_PAUSE_SECONDS = 1.0
MAX_NAMES_IN_FOLD = 64
LONGEST_PHRASE = 54  # of one message
_WITHOUT_MISSING_STEP = (None, "refused", "redirected")


class DiagramNote(Struct, gc=False):
    severity: Severity
    code: str
    text: str
    count: int = 1  # in a fold, which has the first text of each code


class DiagramRow(Struct, gc=False):
    """Its texts are printable, and as masked as its packets. They are not escaped for any markup."""

    kind: Literal["arrow", "fold", "missing"]
    frame: int | None  # a fold's first; None for the missing step
    time: float | None
    direction: Direction | None  # None for a fold of both ways
    text: str
    notes: list[DiagramNote] = []
    details: str = ""  # a fold's messages with their counts, or the routine ones beside an arrow's steps


class _Fold:
    def __init__(self, first: Packet) -> None:
        self.frame, self.start, self.end = first.frame, first.time, first.time
        self.packets = 0
        self.activities: defaultdict[Direction, Counter[str]] = defaultdict(Counter)
        self.names: Counter[str] = Counter()
        self.notes: dict[str, DiagramNote] = {}
        self.only = _arrow_row(first, first.messages)

    def add(self, packet: Packet, activity: str) -> None:
        self.packets += 1
        self.end = packet.time
        self.activities[packet.direction][activity] += 1
        for message in packet.messages:
            if message.name in self.names or len(self.names) < MAX_NAMES_IN_FOLD:
                self.names[message.name] += 1
        for note in packet.notes:
            if note.code in self.notes:
                self.notes[note.code].count += 1
            else:
                self.notes[note.code] = _note(note)

    def row(self) -> DiagramRow:
        if self.packets == 1:
            return self.only
        seconds = max(0, (self.end or 0) - (self.start or 0))
        took = f" in {seconds:,.1f} s" if seconds >= 0.05 else ""
        # A client may believe that it plays, so the server's packets say what is going on.
        activity = (self.activities.get("to_client") or self.activities["to_server"]).most_common(1)[0][0]
        way = next(iter(self.activities)) if len(self.activities) == 1 else None
        text, notes = f"{activity}: {counted(self.packets, 'packet')}{took}", map(copy, self.notes.values())
        return DiagramRow("fold", self.frame, self.start, way, text, [*notes], _listed(self.names))


class Diagram:
    """Give it each packet of the connection, in order. It grows by a row for each step and each fold."""

    def __init__(self, conversation: Conversation, first: Packet) -> None:
        self.conversation, self.dialect = conversation, first.dialect
        self.rows: list[DiagramRow] = []  # those that are complete; whoever has drawn them may remove them
        self.last_frame, self.last_time = first.frame, first.time
        self._game = GAME_OF_DIALECT[first.dialect]
        self._counter = ConnectionCounter(first, conversation, counts_unread=True)
        self._fold: _Fold | None = None
        self._recent: deque[tuple[object, str]] = deque(maxlen=RECENT_ARROWS)  # each an outline and a text
        self._step_time = 0.0

    @property
    def title(self) -> str:
        conversation = self.conversation
        player = printable(masked(conversation.player or conversation.found_player) or "")
        return ", ".join(filter(None, [f"connection {conversation.number}", player, title_of(self.dialect)]))

    @property
    def client(self) -> str:
        """Its address; empty for pasted bytes."""
        return self._counter.client.endpoint or ""

    @property
    def server(self) -> str:
        return self._counter.server.endpoint or ""

    @property
    def is_answered(self) -> bool:
        return bool(self._counter.client.open_frame and self._counter.server.open_frame)

    def see(self, packet: Packet) -> None:
        """For a packet that is not to be drawn, but counts for the verdict."""
        self.last_frame, self.last_time, self.dialect = packet.frame, packet.time, packet.dialect
        self._counter.add(packet, is_chosen=True)

    def add(self, packet: Packet, wanted: Container[str] = ()) -> None:
        """Messages with the `wanted` names are steps, even if they are routine."""
        self.see(packet)
        steps, activity = [], "no messages"
        for message in packet.messages:
            if message.name not in wanted and (routine := self._game.routine(message)):
                activity = routine
            else:
                steps.append(message)
        telling = [note for note in packet.notes if note.severity != "info" or note.code == "stall"]
        if steps or telling:
            if repetition := self._repetition(packet, steps, telling):
                activity = repetition if steps else activity
            else:
                self.rows += [self._fold.row()] if self._fold else []
                self.rows.append(_arrow_row(packet, steps or packet.messages))
                self._fold = None
                return
        self._fold = self._fold or _Fold(packet)
        self._fold.add(packet, activity)

    def verdict(self, capture_end: float | None) -> Verdict:
        """That of `stats`."""
        entry = self._counter.report(capture_end)
        return Verdict(entry.cause, entry.at_fault, entry.ending)

    def all_rows(self, verdict: Verdict | None) -> list[DiagramRow]:
        """With the fold under way, and with the step that a failed join lacks. It changes nothing."""
        rows = [*self.rows, self._fold.row()] if self._fold else [*self.rows]
        missing, close = self.conversation.missing_step, self.conversation.close
        if missing and verdict and verdict.cause not in _WITHOUT_MISSING_STEP:
            place = sum(close is None or (row.frame or 0) < close.frame for row in rows)
            rows.insert(place, DiagramRow("missing", None, None, WAY_OF[missing[0]], missing[1]))
        return rows

    def _repetition(self, packet: Packet, steps: list[Message], notes: list[Note]) -> str:
        """What to call the packet if it only goes on as the latest arrows began. Else it is one of them."""
        outline = packet.direction, *{each.name: None for each in steps}, *(each.code for each in notes)
        stalls = [note.text for note in notes if note.code == "stall"]
        arrow = outline, " ".join([*(_phrase(each, packet) for each in steps), *stalls])
        now, latest = packet.time or 0, [*self._recent][-BURST_ARROWS:]
        is_quick, self._step_time = now - self._step_time < BURST_PAUSE_SECONDS, now
        if arrow in self._recent:
            return "repeats"
        if is_quick and [each for each, _ in latest] == [outline] * BURST_ARROWS:
            return "burst"
        self._recent.append(arrow)
        return ""


def in_players_order(diagrams: dict[int, Diagram], numbers: Iterable[int]) -> list[Diagram]:
    """Those of these connections, each followed by the ones in which its player goes on."""
    ordered: dict[int, Diagram] = {}
    for first in numbers:
        number: int | None = first
        while number in diagrams and number not in ordered:
            ordered[number] = diagrams[number]
            number = ordered[number].conversation.next
    return [*ordered.values()]


@cache
def _brief() -> Brief:
    return Brief(RenderOptions(0, False, Settings(), None, False))


def _arrow_row(packet: Packet, messages: list[Message]) -> DiagramRow:
    counts = Counter(message.name for message in messages)
    said = dict.fromkeys(
        _phrase(each, packet) if counts[each.name] <= BURST_ARROWS else f"{each.name} ×{counts[each.name]}"
        for each in messages
    )
    first_by_code = {note.code: _note(note) for note in reversed(packet.notes)}
    text, notes = ", ".join(said) or "no messages", [*reversed(first_by_code.values())]
    others = Counter(each.name for each in packet.messages if each.name not in counts)
    return DiagramRow("arrow", packet.frame, packet.time, packet.direction, text, notes, _listed(others))


def _phrase(message: Message, packet: Packet) -> str:
    text = _brief().said(message, packet)
    return text if len(text) <= LONGEST_PHRASE else f"{text[: LONGEST_PHRASE - 1]}…"


def _note(note: Note) -> DiagramNote:
    return DiagramNote(note.severity, note.code, printable(note.finding or note.text))


def _listed(names: Counter[str]) -> str:
    return ", ".join(f"{name} ×{count:,}" if count > 1 else name for name, count in names.most_common())
