"""The steps of a template that draw a single field: each reads its field, and adds its row."""

from binascii import hexlify
from collections.abc import Collection, Hashable
from functools import lru_cache
from typing import Any, NamedTuple

from twdissect.common.kept import kept
from twdissect.common.text import count_bytes, quoted
from twdissect.fields.field import EndsEarly, WireField
from twdissect.fields.meanings import Flags, is_player
from twdissect.fields.node import Buffer, Node
from twdissect.fields.numbers import Bits, Fixed, Integer
from twdissect.fields.strings import Bytes, Text
from twdissect.fields.walker import bits_node
from twdissect.model.records import Packet
from twdissect.outputs.breakdown import bits
from twdissect.outputs.breakdown.line import RowLine, digits, padded_pictures
from twdissect.outputs.breakdown.margin import Margin
from twdissect.outputs.breakdown.painter import is_plain_number, is_shown_as_digits
from twdissect.outputs.breakdown.rows import Rows

MOST_ROWS_KEPT = 1024  # of one field

Earlier = dict[str, Any]  # the values of the layer's earlier fields, to which a step adds its own
Pieces = list[bytes]


class Placement(NamedTuple):
    """Where rows stand: their columns, their margin, and the labels that the packet has remarks on."""

    rows: Rows
    margin: Margin
    remarked: Collection[str] = ()

    def one_deeper(self) -> "Placement":
        return self._replace(rows=self.rows.one_deeper())


class RowStep:
    """Draws any field. Its subclasses are quicker at the kinds that most packets have."""

    def __init__(self, field: WireField, label: str, place: Placement) -> None:
        self.field, self.label, self.name, self.read = field, label, field.name, field.read
        self.place, self.painter = place, place.rows.painter
        self.reading, self.bits_width = self.painter.look.reading, self.painter.bits_width
        self.by_byte: list[bytes | None] = [None] * 256  # the row, where that byte is the whole field
        self.line: RowLine | None = None  # from its first row on

    def draw_if_sent(
        self, data: bytes, position: int, earlier: Earlier, packet: Packet, pieces: Pieces
    ) -> int:
        if self.field.applies(earlier) and not (self.field.is_optional and position == len(data)):
            return self.draw(data, position, earlier, packet, pieces)
        earlier[self.name] = None
        return position

    def draw(self, data: bytes, position: int, earlier: Earlier, packet: Packet, pieces: Pieces) -> int:
        """Adds the field's row, and returns its end."""
        value, end = self.read(data, position, earlier)
        earlier[self.name] = value
        if end > position:
            pieces.append(self.row(value, data[position:end]))
        return end

    def row(self, value: Any, data: bytes) -> bytes:
        field, reading, line = self.field, self.reading, self.line
        if line is None or value is None:
            return self.painted(value, data)
        picture = bits.draw(field, data, self.bits_width)[0]
        row = line.filled(picture, field.describe(value, reading), field.remark(value))
        return row or self.painted(value, data)

    def painted(self, value: Any, data: bytes, remark: str = "") -> bytes:
        rows, margin, _ = self.place
        self.line = self.line or RowLine(
            self.painter, margin, self.field, self.label, rows.depth, rows.label_width
        )
        node = Node(self.label, Buffer("", data), 0, len(data), value, self.field, remark=remark)
        return margin.rows(self.painter.row(node, rows.depth, rows.label_width))


class _NumberStep(RowStep):
    """A small number's row is kept by its byte, where the template finds it without asking the step."""

    def __init__(self, field: Integer, label: str, place: Placement) -> None:
        super().__init__(field, label, place)
        self.is_plain, self.is_digits = is_plain_number(field), is_shown_as_digits(field)
        self.pictures = self.painter.pictures(field)
        self.padded_picture = padded_pictures(bits.prefers_hex(field), self.bits_width)

    def draw(self, data: bytes, position: int, earlier: Earlier, packet: Packet, pieces: Pieces) -> int:
        value, end = self.read(data, position, earlier)
        earlier[self.name] = value
        line, own = self.line, data[position:end]
        if len(own) == 1:
            row = self.by_byte[own[0]]
            if row is None:
                row = self.by_byte[own[0]] = self.row(value, own)
            pieces.append(row)
        elif line is not None and self.is_plain:
            pieces += line.before, self.padded_picture(own), line.between, digits(value)
        elif own:
            pieces.append(self.row(value, own))
        return end

    def row(self, value: Any, data: bytes) -> bytes:
        if self.line is None or not self.is_digits:
            return super().row(value, data)
        row = self.line.filled(self.pictures[data], str(value), self.field.remark(value))
        return row or self.painted(value, data)


class _WideNumberStep(RowStep):
    """A plain number of four bytes. There are too many of those to keep their pictures."""

    def draw(self, data: bytes, position: int, earlier: Earlier, packet: Packet, pieces: Pieces) -> int:
        value, end = self.read(data, position, earlier)
        earlier[self.name] = value
        if (line := self.line) is None:
            pieces.append(self.painted(value, data[position:end]))
        else:
            picture = hexlify(data[position:end], " ").ljust(self.bits_width)
            pieces += line.before, picture, line.between, b"%d" % value
        return end


class _ReferringStep(RowStep):
    """A field with a cross-reference: a player's name, or the frame that a token came from."""

    def __init__(self, field: WireField, label: str, place: Placement) -> None:
        super().__init__(field, label, place)
        self.is_player, self.is_remarked = is_player(field), label in place.remarked
        self.remarked_row = lru_cache(MOST_ROWS_KEPT)(self._remarked_row)

    def draw(self, data: bytes, position: int, earlier: Earlier, packet: Packet, pieces: Pieces) -> int:
        value, end = self.read(data, position, earlier)
        earlier[self.name] = value
        name = packet.names.get(value) if self.is_player else None
        remark = packet.remarks[self.label] if self.is_remarked else ""
        if end > position:
            pieces.append(self.remarked_row(value, data[position:end], name, remark))
        return end

    def _remarked_row(self, value: Hashable, data: bytes, name: str | None, remark: str) -> bytes:
        remark = remark if name is None else quoted(name)
        return self.painted(value, data, remark) if remark else self.row(value, data)


class _BitsStep(RowStep):
    def __init__(self, field: Bits, label: str, place: Placement) -> None:
        super().__init__(field, label, place)
        self.bits, self.word_size, self.mask = field, field.word_size, field.mask
        self.width = field.width or 0
        self.rows_and_value = kept(self._rows_and_value, MOST_ROWS_KEPT)

    def draw(self, data: bytes, position: int, earlier: Earlier, packet: Packet, pieces: Pieces) -> int:
        end = position + self.word_size
        if end > len(data):
            raise EndsEarly
        rows, earlier[self.name] = self.rows_and_value(int.from_bytes(data[position:end]) & self.mask)
        pieces.append(rows)
        return position + self.width

    def _rows_and_value(self, word: int) -> tuple[bytes, int]:
        """Flags have a row each."""
        data, (rows, margin, _) = word.to_bytes(self.word_size), self.place
        value, _ = self.read(data, 0, {})
        if isinstance(self.bits.meaning, Flags):
            node = bits_node(self.bits, self.label, Buffer("", data), 0, value)
            return margin.rows(rows.plain([node])), value
        return self.row(value, data), value


class _CountedBytesStep(RowStep):
    """Bytes that are shown by their first ones and their count, as a snapshot's delta is."""

    def row(self, value: Any, data: bytes) -> bytes:
        row = self.line and self.line.filled(bits.hex_line(data, self.bits_width), count_bytes(len(value)))
        return row or self.painted(value, data)


class _TextStep(RowStep):
    def row(self, value: Any, data: bytes) -> bytes:
        text = self.field.present(value, self.reading)
        if self.line is None:
            return self.painted(value, data)
        row = self.line.filled(bits.hex_line(data, self.bits_width), quoted(text))
        return row or self.painted(value, data)


def row_step(field: WireField, label: str, place: Placement) -> RowStep:
    if isinstance(field, Bits):
        return _BitsStep(field, label, place)
    if is_player(field) or label in place.remarked:
        return _ReferringStep(field, label, place)
    if isinstance(field, Fixed) and field.width == 4 and is_plain_number(field):
        return _WideNumberStep(field, label, place)
    if isinstance(field, Integer) and not field.needs:
        return _NumberStep(field, label, place)
    if _is_shown_as(field, Text):
        return _TextStep(field, label, place)
    if _is_shown_as(field, Bytes) and not field.width:
        return _CountedBytesStep(field, label, place)
    return RowStep(field, label, place)


def _is_shown_as(field: WireField, kind: type[WireField]) -> bool:
    """Whether it is of this kind, and adds nothing of its own to how those are shown."""
    methods = "present", "describe", "remark"
    return (
        isinstance(field, kind)
        and all(getattr(type(field), name) is getattr(kind, name) for name in methods)
        and not field.annotation
    )
