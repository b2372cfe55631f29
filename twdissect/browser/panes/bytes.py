"""The bytes of each of a packet's buffers, with those of the selected field lit, and its bits below."""

import sys

from rich.text import Text

from twdissect.browser.details import Details, bits_of
from twdissect.browser.panes.fields import FieldTree
from twdissect.browser.panes.pane import ACCENT, Pane, bind, titled
from twdissect.common.text import as_ascii, count_bytes
from twdissect.fields.node import Buffer, Node

MARGIN = len(" 0000 ")
GROUP = 8  # bytes
HIDDEN = "*"
LIT = f"reverse {ACCENT}"
LIT_AS_GROUP = f"bold {ACCENT}"
UNDER_CURSOR = "bold underline"


def width_for(per_line: int) -> int:
    return MARGIN + _hex_width(per_line) + per_line + 1


def _hex_width(per_line: int) -> int:
    return 3 * per_line + per_line // GROUP


def _own_offsets(node: Node) -> range:
    own = [offset for offset in range(node.start, node.end) if bits_of(node, offset)] if node.mask else None
    return range(own[0], own[-1] + 1) if own else range(node.start, node.end)


class BytesPane(Pane):
    BINDINGS = [bind("left,h", "byte(-1)"), bind("right,l", "byte(1)"), bind("enter,space", "byte(0, True)")]
    has_cursor = False  # its cursor is a byte, not a line
    footer_lines = 1

    def __init__(self, fields: FieldTree) -> None:
        super().__init__("bytes")
        self._fields = fields
        self._details: Details | None = None
        self._node: Node | None = None
        self._byte: tuple[Buffer, int] | None = None
        self._lines: list[tuple[Buffer, int | None]] = []  # each with its offset, or None for its title
        self._hidden: dict[Buffer, set[int]] = {}

    @property
    def per_line(self) -> int:
        return 2 * GROUP if self.size.width >= width_for(2 * GROUP) else GROUP

    def count(self) -> int:
        return len(self._lines)

    def heading(self) -> Text:
        if not self._lines:
            return super().heading()
        buffer, _ = self._lines[min(self.top, len(self._lines) - 1)]
        return titled(buffer.name, self._size_of(buffer))

    def update(self) -> None:
        if self._fields.details is not self._details:
            self.on_resize()
        elif self._fields.path and self._fields.path[-1] is not self._node:
            self._light_field()

    def on_resize(self) -> None:
        details = self._details = self._fields.details
        self._hidden = {buffer: details.hidden(buffer) for buffer in details.buffers} if details else {}
        self._lines = [
            (buffer, offset)
            for buffer in self._hidden
            for offset in (None, *range(0, len(buffer.data), self.per_line))
        ][1:]  # the first buffer's title is in the heading
        self.scroll_to_line(0)
        self._light_field()

    def _light_field(self) -> None:
        node = self._node = self._fields.path[-1] if self._fields.path else None
        self._byte = None
        if node and node.start < node.end:
            self._byte = node.buffer, _own_offsets(node).start
            self.reveal(self._line_of(node.buffer, node.end - 1))
            self.reveal(self._line_of(*self._byte))
        self.lines_changed()

    def action_step(self, lines: int) -> None:
        if self._byte:
            index = max(0, min(self._line_of(*self._byte) + lines, len(self._lines) - 1))
            if self._lines[index][1] is None:
                index += -1 if lines < 0 else 1
            buffer, start = self._lines[index]
            self._choose(buffer, (start or 0) + self._byte[1] % self.per_line)
        else:
            self.action_byte(0)

    def action_edge(self, direction: int) -> None:
        self.action_byte(direction * sys.maxsize)

    def action_byte(self, step: int, wants_next: bool = False) -> None:
        if self._lines:
            buffer, offset = self._byte or (self._lines[0][0], 0)
            self._choose(buffer, offset + step, wants_next)

    def click_line(self, index: int, column: int, is_double: bool) -> None:
        column -= MARGIN
        if column >= _hex_width(self.per_line):
            column -= _hex_width(self.per_line)
        else:
            column = (column - (column > 3 * GROUP)) // 3
        buffer, start = self._lines[index]
        if start is not None:
            offset = start + max(0, min(column, self.per_line - 1))
            self._choose(buffer, offset, wants_next=(buffer, offset) == self._byte)

    def line(self, index: int) -> Text:
        buffer, start = self._lines[index]
        if start is None:
            return Text.assemble(" ", (buffer.name, "title"), " ", self._size_of(buffer), style="faint")
        data, hidden = buffer.data[start : start + self.per_line], self._hidden[buffer]
        digits = [2 * HIDDEN if start + at in hidden else f"{byte:02x}" for at, byte in enumerate(data)]
        letters = [HIDDEN if start + at in hidden else letter for at, letter in enumerate(as_ascii(data))]
        groups = "  ".join(" ".join(digits[at : at + GROUP]) for at in range(0, len(data), GROUP))
        hex_width = _hex_width(self.per_line)
        text = Text.assemble(
            (f" {start:04x} ", "faint"), groups.ljust(hex_width), ("".join(letters), "faint")
        )

        def paint(first: int, end: int, style: str) -> None:
            first, last = max(first - start, 0), min(end - start, len(data)) - 1
            if first <= last:
                text.stylize(
                    style, MARGIN + 3 * first + first // GROUP, MARGIN + 3 * last + last // GROUP + 2
                )
                text.stylize(style, MARGIN + hex_width + first, MARGIN + hex_width + last + 1)

        if self._node and self._node.buffer == buffer:
            own = _own_offsets(self._node)
            paint(own.start, own.stop, LIT if self._node.mask or not self._node.children else LIT_AS_GROUP)
        if self.is_active and self._byte and self._byte[0] == buffer:
            paint(self._byte[1], self._byte[1] + 1, UNDER_CURSOR)
        return text

    def footer(self) -> Text:
        """The bits of the field's bytes; if they are too many, from the cursor on."""
        if not (self._node and self._byte):
            return Text()
        node, own = self._node, _own_offsets(self._node)
        most = (self.size.width - 2) // len(" 00000000")
        first = max(own.start, min(self._byte[1], own.stop - most))
        text = Text("…" if first > own.start else "", "faint")
        for offset in range(first, min(own.stop, first + most)):
            is_hidden = offset in self._hidden.get(node.buffer, ())
            bits = 8 * HIDDEN if is_hidden else f"{node.buffer.data[offset]:08b}"
            text.append("" if text.plain == "…" else " ")
            for bit, is_own in zip(bits, f"{bits_of(node, offset):08b}", strict=True):
                text.append(bit, (LIT if node.mask else ACCENT) if is_own == "1" else "")
        return text.append("…" if own.stop > first + most else "")

    def _size_of(self, buffer: Buffer) -> str:
        return count_bytes(len(buffer.data)) + (", S unmasks" if self._hidden[buffer] else "")

    def _line_of(self, buffer: Buffer, offset: int) -> int:
        return self._lines.index((buffer, offset - offset % self.per_line))

    def _choose(self, buffer: Buffer, offset: int, wants_next: bool = False) -> None:
        """Selects a byte and its field; with `wants_next`, the next of the fields that share it."""
        offset = max(0, min(offset, len(buffer.data) - 1))
        paths = self._details.paths_at(buffer, offset) if self._details else []
        if paths:
            current = next((number for number, path in enumerate(paths) if path[-1] is self._node), -1)
            path = paths[(current + 1) % len(paths) if wants_next else max(current, 0)]
            self._node = path[-1]
            self._fields.select(path)
        self._byte = buffer, offset
        self.reveal(self._line_of(buffer, offset))
