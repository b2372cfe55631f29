"""Lays a field tree out as lines. A folded node sums up its fields, and a long value or note runs on."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from twdissect.browser.details import Details, Path
from twdissect.common.text import count_bytes, printable
from twdissect.fields.node import Node, NodeNote
from twdissect.fields.value_formats import BOOLEAN
from twdissect.model.item_nodes import ItemNode, ListedNode
from twdissect.model.tree import Branch, describe

INDENT = 2
WIDEST_LABEL = 18  # to which the others are padded
NARROWEST_NOTE = 36  # with less room, a note is indented less than its field
NARROWEST_VALUE = 16  # with less room beside its label, a value runs on under it


class OutlineLine(NamedTuple):
    path: Path
    text: Text
    note: NodeNote | None = None


class Outline:
    def __init__(
        self, details: Details, is_open: Callable[[Path], bool], width: int, console: Console
    ) -> None:
        self.details, self.is_open, self.width, self.console = details, is_open, width, console

    def lines(self, nodes: Sequence[Node], above: Path = ()) -> Iterator[OutlineLine]:
        label_width = min(
            WIDEST_LABEL, max((len(node.label) for node in nodes if not node.children), default=0)
        )
        for node in nodes:
            path = (*above, node)
            margin = " " * (INDENT * len(above) + 1)
            is_open = bool(node.children) and self.is_open(path)
            if node.children or not above:
                yield OutlineLine(path, self._heading(path, margin, is_open))
            else:
                yield from (OutlineLine(path, text) for text in self._leaf(path, margin + "  ", label_width))
            hides_notes = not is_open and self.details.packet.notes
            for note in [note for each in node.walk() for note in each.notes] if hides_notes else node.notes:
                text = Text(f"{note.severity} {note.code}: {printable(note.text)}", note.severity)
                indent = " " * min(len(margin) + 2 * INDENT, max(1 + INDENT, self.width - NARROWEST_NOTE))
                yield from (OutlineLine(path, line, note) for line in self._wrapped(text, indent))
            if is_open:
                yield from self.lines(node.children, path)

    def _heading(self, path: Path, margin: str, is_open: bool) -> Text:
        node = path[-1]
        sign = ("▾" if is_open else "▸") if node.children else " "
        style = "title" if isinstance(node, Branch | ItemNode) else ""
        value, remark = describe(node, self.details.display)
        if node.children and not is_open and not value:
            remark = f"{remark} {self._summary(node)}".strip()
        elif isinstance(node, Branch) and node.message:
            number = node.message.id
            remark = f"{node.message.kind} message {number if isinstance(number, int) else ''}"
        elif isinstance(node, Branch):
            remark = f"{count_bytes(node.end - node.start)} {remark}"
        label = (printable(node.label), style)
        return Text.assemble(
            margin, (f"{sign} ", "faint"), label, value and f"  {value}", (f"  {remark}", "faint")
        )

    def _summary(self, node: Node) -> str:
        """What changed in an item; of anything else, the values that are not zero."""
        words, length = [], 0
        for leaf in node.leaves():
            if not (isinstance(leaf, ListedNode) if isinstance(node, ItemNode) else leaf.value):
                continue
            is_flag = getattr(leaf.field, "value_format", None) is BOOLEAN and leaf.value
            words.append(leaf.label if is_flag else f"{leaf.label}={describe(leaf, self.details.display)[0]}")
            length += len(words[-1])
            if length > self.width:
                break
        return " ".join(words)

    def _leaf(self, path: Path, margin: str, label_width: int) -> list[Text]:
        node = path[-1]
        value, remark = describe(node, self.details.display)
        is_unchanged = isinstance(path[-2], ItemNode) and not isinstance(node, ListedNode)
        label = Text.assemble(
            margin, (printable(node.label).ljust(label_width), "faint" if is_unchanged else ""), "  "
        )
        text = Text.assemble((value, "faint" if is_unchanged else ""), (remark and f"  {remark}", "faint"))
        room = self.width - len(label)
        if text.cell_len <= room:
            return [label + text]
        if room < NARROWEST_VALUE:
            return [label, *self._wrapped(text, margin + " " * INDENT)]
        first, *rest = self._wrapped(text, " " * len(label))
        return [label + first[len(label) :], *rest]

    def _wrapped(self, text: Text, margin: str) -> list[Text]:
        lines = text.wrap(self.console, max(NARROWEST_VALUE, self.width - len(margin)))
        for line in lines:
            line.rstrip()
        return [Text.assemble(margin, line) for line in lines]
