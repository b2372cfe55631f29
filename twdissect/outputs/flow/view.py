"""--flow: a diagram for each connection, one below the other.

Rows are held back, so that a connection's stand together: until the capture ends, or room runs out, or a
live source has had nothing more for a moment. Of many connections that fail or ask alike, the first are
drawn and the others counted.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from math import inf
from typing import TextIO

from msgspec import Struct

from twdissect.common.text import counted
from twdissect.engine.conversation import Conversation
from twdissect.engine.flow import Context
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.pipeline import Output, are_shown
from twdissect.engine.verdict import Verdict
from twdissect.model.records import Packet
from twdissect.outputs.flow.diagram import Diagram, DiagramRow, in_players_order
from twdissect.outputs.flow.text import DiagramText
from twdissect.outputs.rendering import RenderOptions, wrap

MAX_DIAGRAMS = 4096  # past that, the less important half is printed
MAX_HELD_ROWS = 20_000
MAX_KINDS = 1024  # of connections that are counted, and not drawn
DRAWN_ALIKE = 2
# Live, in seconds:
PRINT_EVERY = 0.5
COUNTS_EVERY = 10.0
WAIT_AFTER_CLOSE = 1.0  # for the peer's last packets
MAX_EARLY_STARTS = 4  # of joins under way, between two counts


class _Alike(Struct):
    """Connections that got no player into a game, and that went the same way."""

    first: int  # a connection's number, as is `latest`
    latest: int = 0
    count: int = 0


class FlowView(Output):
    def __init__(
        self,
        options: RenderOptions,
        highlights: Callable[[Packet], set[tuple[str, str]]] | None,
        stream: TextIO,
    ) -> None:
        self._options, self._highlights, self._stream = options, highlights, stream
        self._text = DiagramText(options)
        self._announced: dict[int, Conversation] = {}  # until their first packet
        self._context: Context | None = None  # it knows the printed connections that go on
        self._diagrams: dict[int, Diagram] = {}
        self._begun: set[int] = set()  # some of their rows are printed
        self._kinds: dict[object, _Alike] = {}
        self._held_rows = self._early_starts = 0
        self._on_screen = 0  # the connection of the last printed row
        self._capture_end = -inf
        self._heard_at = self._printed_at = self._counted_at = time.monotonic()

    def start(self, context: Context) -> None:
        self._context = context
        context.on_connection = lambda each: self._announced.update({each.number: each})

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        if self._capture_end == -inf:
            self._options.times.start = packets[0].time or 0.0
        self._capture_end, self._heard_at = max(self._capture_end, packets[-1].time or 0), time.monotonic()
        for packet, is_shown in are_shown(packets, shown):
            diagram = self._diagrams.get(packet.connection) or self._open(packet)
            before = len(diagram.rows)
            if not is_shown:
                diagram.see(packet)
            elif self._highlights:
                diagram.add(packet, {name for name, _ in self._highlights(packet)})
            else:
                diagram.add(packet)
            self._held_rows += len(diagram.rows) - before
        if len(self._diagrams) > MAX_DIAGRAMS or self._held_rows > MAX_HELD_ROWS:
            self._make_room()

    def flush(self) -> None:
        now = time.monotonic()
        if now - self._printed_at >= PRINT_EVERY:
            self._printed_at, end = now, self._capture_end + now - self._heard_at
            self._draw(lambda each: self._is_over(each, end), end, also_open=True)
            if now - self._counted_at >= COUNTS_EVERY:
                self._counted_at, self._early_starts = now, 0
                self._print_counts()
        self._stream.flush()

    def finish(self, is_complete: bool) -> None:
        self._draw(lambda each: True, self._capture_end, is_last=True)
        self._print_counts()

    def _make_room(self) -> None:
        ranked = sorted(self._diagrams.values(), key=lambda each: (_is_game(each), each.last_frame))
        least, end = {each.conversation.number for each in ranked[: -MAX_DIAGRAMS // 2]}, self._capture_end
        self._draw(lambda each: each.conversation.number in least, end)
        if self._held_rows > MAX_HELD_ROWS // 2:
            self._draw(lambda each: self._is_over(each, end), end, also_open=True)

    def _open(self, packet: Packet) -> Diagram:
        number = packet.connection
        known = self._announced.pop(number, None) or (self._context and self._context.conversation(number))
        self._diagrams[number] = Diagram(known or Conversation(packet.game, number, packet.dialect), packet)
        return self._diagrams[number]

    def _is_over(self, diagram: Diagram, now: float) -> bool:
        close, quiet = diagram.conversation.close, now - (diagram.last_time or 0)
        is_closed = close is not None and close.frame <= diagram.last_frame
        return quiet >= (WAIT_AFTER_CLOSE if is_closed else GAME_OF_DIALECT[diagram.dialect].quiet_seconds)

    def _draw(
        self, ends: Callable[[Diagram], bool], now: float, also_open: bool = False, is_last: bool = False
    ) -> None:
        """The diagrams that end, and with `also_open` the new rows of the others."""
        for diagram in in_players_order(self._diagrams, self._diagrams):
            number = diagram.conversation.number
            if ends(diagram):
                verdict = diagram.verdict(now) if is_last or self._is_over(diagram, now) else None
                if verdict and not (
                    is_last or diagram.conversation.close or diagram.conversation.is_browsing
                ):
                    so_far = f"That holds for the capture's first {now - self._options.times.start:,.1f} s."
                    verdict = verdict._replace(ending=f"{verdict.ending} {so_far}")
                rows = diagram.all_rows(verdict)
                is_shown = any(row.kind != "missing" for row in rows)  # a filter may hide all its packets
                if number in self._begun or (is_shown and self._is_drawn(diagram, rows, verdict)):
                    self._print(self._block(diagram, rows, verdict))
                del self._diagrams[number]
                self._begun.discard(number)
            elif also_open and diagram.rows and self._is_due(diagram):
                self._print(self._block(diagram, diagram.rows, None))
                self._begun.add(number)
            else:
                continue
            self._held_rows -= len(diagram.rows)
            diagram.rows = []
        if len(self._kinds) > MAX_KINDS:
            self._print_counts()

    def _is_due(self, diagram: Diagram) -> bool:
        """A close waits for its ending. In a flood, a connection waits until it is a game, or is over."""
        if self._held_rows > MAX_HELD_ROWS:
            return True
        if diagram.conversation.close:
            return False
        if _is_game(diagram) or diagram.conversation.number in self._begun:
            return True
        if diagram.conversation.is_browsing or self._early_starts >= MAX_EARLY_STARTS:
            return False
        self._early_starts += 1
        return True

    def _is_drawn(self, diagram: Diagram, rows: list[DiagramRow], verdict: Verdict | None) -> bool:
        conversation = diagram.conversation
        is_request = conversation.is_browsing or conversation.is_half_open or not diagram.is_answered
        if _is_game(diagram) or not (is_request or (verdict and verdict.cause not in (None, "redirected"))):
            return True
        arrows = [row for row in rows if row.kind == "arrow"]
        codes = frozenset(note.code for row in rows for note in row.notes if note.severity != "info")
        outline = frozenset((row.direction, row.text.partition(" ")[0]) for row in arrows)
        kind: tuple[object, ...] = diagram.dialect, codes, outline, verdict and verdict.cause
        if not conversation.is_browsing:
            kind += diagram.server, arrows[-1].text if conversation.close and arrows else ""
        alike = self._kinds.setdefault(kind, _Alike(conversation.number))
        alike.count, alike.latest = alike.count + 1, conversation.number
        return alike.count <= DRAWN_ALIKE

    def _block(self, diagram: Diagram, rows: list[DiagramRow], verdict: Verdict | None) -> Iterator[str]:
        number = diagram.conversation.number
        if number != self._on_screen:
            if self._on_screen:
                yield ""
            yield from self._text.heading(diagram, ", continued" if number in self._begun else "")
        self._on_screen = number
        for row in rows:
            yield from self._text.row(row)
        if verdict:
            yield from self._text.ending(verdict, diagram.conversation.next)

    def _print_counts(self) -> None:
        lines = [
            f"Not drawn: {counted(each.count - DRAWN_ALIKE, 'more connection')} like connection {each.first}."
            f" -Y 'connection == {each.latest}' draws the last."
            for each in self._kinds.values()
            if each.count > DRAWN_ALIKE
        ]
        self._kinds.clear()
        if lines:
            self._on_screen = -1
            self._print([""])
        for line in lines:
            self._print(map(self._options.pens["title"], wrap(line, self._text.width)))

    def _print(self, lines: Iterable[str]) -> None:
        self._stream.writelines(f"{line}\n" for line in lines)


def _is_game(diagram: Diagram) -> bool:
    conversation = diagram.conversation
    if conversation.entered is None:  # its join was not captured
        return bool(conversation.player or conversation.names or len(conversation.last_heard) > 1)
    return conversation.entered
