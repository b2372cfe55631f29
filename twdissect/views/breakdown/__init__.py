"""The annotated bit-level breakdown: a tree with a branch for the header and for each message."""

from collections.abc import Callable, Mapping, Sequence, Set

from twdissect.games import GAME_OF_DIALECT
from twdissect.model import NOTHING, Message, Note, Packet, Part
from twdissect.views.breakdown.items import snapshot_rows
from twdissect.views.breakdown.rows import INDENT, Margin, Rows
from twdissect.views.hexdump import dumps
from twdissect.views.look import Look, count_bytes, route
from twdissect.wire.strings import printable

Highlights = Set[tuple[str, str]]  # of a message, an item or "header": a field, or "" for all of it

LONGEST_ID_IN_HEADING = 12  # a UUID is left to its row
_NO_HIGHLIGHTS: Highlights = frozenset()


class Breakdown:
    def __init__(
        self, look: Look, lists_items: bool, highlights: Callable[[Packet], Highlights] | None = None
    ) -> None:
        self.look, self.lists_items, self.highlights = look, lists_items, highlights
        self.rows = Rows(look)
        self.title, self.faint = look.pens["title"], look.pens["faint"]
        self.branch, self.last_branch = f"\n{self.faint('├─')} ", f"\n{self.faint('└─')} "
        self.stem, self.no_stem = f"\n{self.faint('│')}{' ' * (INDENT - 1)}", f"\n{' ' * INDENT}"

    def render(self, packet: Packet) -> str:
        matched = self.highlights(packet) if self.highlights else _NO_HIGHLIGHTS
        branches = []  # each a heading, then its rows
        notes = [note for note in packet.notes if not any(note.message is each for each in packet.messages)]
        if packet.head:
            branches.append(self._header(packet, notes, matched))
        elif notes:
            branches.append([self.title("stream"), *self.rows.notes(notes)])
        for message in packet.messages:
            branches.append(self._message(packet, message, matched))
        if packet.extra:
            branches.append([self.title("left over"), *self.rows.unexplained(packet.extra)])
        if packet.tail:
            branches.append(self._framing("trailer", packet.tail, packet.remarks, (), matched))
        if self.look.dumps_hex:
            for title, size, rows in dumps(packet, self.look):
                branches.append([self._heading(title, count_bytes(size)), *rows])
        pieces = [self._title(packet)]
        for lines in branches[:-1]:
            pieces += self.branch, self.stem.join(lines)
        if branches:
            pieces += self.last_branch, self.no_stem.join(branches[-1])
        return "".join(pieces) + "\n\n"

    def _title(self, packet: Packet) -> str:
        game = GAME_OF_DIALECT[packet.dialect]
        when = f"#{packet.frame}  {self.look.seconds(packet)}".rstrip()
        way = route(packet)
        what = (
            f"{game.title}{f' {packet.dialect}'.removeprefix(f' {game.name}')}  {count_bytes(packet.length)}"
        )
        if not packet.head:  # then the header is what the connection's state says
            what += "".join(f"  {name} {value}" for name, value in packet.header.items() if value is not None)
        gap = "  " if len(when) + len(way) + len(what) + 4 <= self.look.width else self.stem
        return f"{self.title(when)}  {self.look.pens[packet.direction](way)}{gap}{self.faint(what)}"

    def _heading(self, name: str, details: str, is_matched: bool = False) -> str:
        return f"{self.look.pens['match'](self.title(name)) if is_matched else self.title(name)}  {self.faint(details)}"

    def _header(self, packet: Packet, notes: list[Note], matched: Highlights) -> list[str]:
        remarks = packet.remarks
        if packet.plain:
            packed = len(packet.wire) - sum(len(data) for _, data in packet.head)
            remarks = {"compression": f"{packed} bytes unpack to {len(packet.plain)}", **remarks}
        return self._framing("header", packet.head, remarks, notes, matched)

    def _framing(
        self,
        name: str,
        parts: Sequence[Part],
        remarks: Mapping[str, str],
        notes: Sequence[Note],
        matched: Highlights,
    ) -> list[str]:
        margin = Margin(remarks, NOTHING, notes, _labels(matched, "header"))
        heading = self._heading(name, count_bytes(sum(len(data) for _, data in parts)))
        return [heading, *self.rows.of(parts, margin)]

    def _message(self, packet: Packet, message: Message, matched: Highlights) -> list[str]:
        marked = _labels(matched, message.name)
        notes = packet.notes and [note for note in packet.notes if note.message is message]
        margin = Margin(message.remarks or NOTHING, packet.names, notes, marked)
        number = "" if message.id is None else f" {printable(str(message.id))}"
        details = f"{message.kind} message{number if len(number) <= LONGEST_ID_IN_HEADING else ''}"
        lines = [self._heading(message.name, details, bool(marked)), *self.rows.of(message.parts, margin)]
        if message.snapshot:
            lines += snapshot_rows(message.snapshot, self.look, packet.names, self.lists_items, matched)
        return lines


def _labels(matched: Highlights, owner: str) -> Sequence[str]:
    return [label for name, label in matched if name == owner] if matched else ()
