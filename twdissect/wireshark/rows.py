"""Writes a packet as the rows from which the plugin builds Wireshark's tree.

The field tree gives a row its bytes and its text. Its value for filters is the JSON's, so the two cannot
differ. A row is a line of seven columns: depth, field, tab, start, length, value and text. A row without a
field is only text, and a row without text is hidden. A "field" that begins with `=` is an instruction.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Final, final

from twdissect.common.text import printable
from twdissect.engine.game import title_of
from twdissect.fields.field import DisplayOptions
from twdissect.fields.node import Buffer, Node
from twdissect.fields.numbers import Bits
from twdissect.model.item_nodes import FieldNode, ItemNode, RemovalNode
from twdissect.model.records import Message, Packet, secret_spans
from twdissect.model.snapshot import Item, Snapshot
from twdissect.model.tree import (
    HEADER,
    WIRE,
    Branch,
    branches,
    describe,
    is_masked,
    part_nodes,
    snapshot_nodes,
)
from twdissect.outputs.breakdown.bits import draw
from twdissect.outputs.hexdump import masked_hex
from twdissect.wireshark.fields import NOTE_KEYS, PACKET_KEYS, GameFields

FRAME_TAB: Final = 0
MAX_KNOWN_ROWS: Final = 8192
MAX_KNOWN_SIZE: Final = 2048
_NOWHERE: Final = Node("", Buffer(WIRE, b""), 0, 0)
_STAR: Final = b"*"
_RUN: Final = re.compile(r"\[(\d+)\.\.(\d+)\]$")  # of elements that are all zero, and share a node
_ESCAPES: Final = {ord(each): f"\\{ord(each):02x}" for each in "\\\t\n\r"}
_ESCAPES[0] = "\\5cx00"  # shown as `\x00`, since Wireshark would end the text there
_INTEGER: Final = re.compile(r"-?\d{1,19}", re.ASCII)


@final
class PacketRows:
    def __init__(self, packet: Packet, fields: GameFields, display: DisplayOptions, has_items: bool) -> None:
        self.packet, self.fields, self.display, self.has_items = packet, fields, display, has_items
        self.types: dict[str, Any] = fields.types
        self.rows: list[str] = []
        self.tabs: list[Buffer] = []
        self.tree: list[Branch] = []
        self.wanted: set[str] | None = fields.wanted
        self.wire_start = -1

    def text(self, wire_start: int, summary: str, remark: str) -> str:
        """`wire_start` is the payload's place in the frame that shows it, or -1 if it is not there."""
        packet, title = self.packet, title_of(self.packet.dialect)
        self.wire_start = wire_start
        place = f"{FRAME_TAB}\t{max(wire_start, 0)}\t{len(packet.wire) if wire_start >= 0 else 0}"
        way = packet.direction.replace("_", " ")
        self.rows.append(
            f"0\t=packet\t{place}\t{packet.game}\t{title}, connection {packet.connection}, {way}{remark}\n"
        )
        self.rows.append(f"0\t=columns\t0\t0\t0\t{title}\t{summary}\n")
        for key in PACKET_KEYS + NOTE_KEYS if packet.notes else PACKET_KEYS:
            for found in self.fields.lookups[key](packet) if self._wants(key) else ():
                self._row(1, key, found.value, _NOWHERE, "")
        if packet.notes or self._wants(HEADER) or any(self._wants_message(each) for each in packet.messages):
            self._branches()
        return "".join(self.rows)

    def _wants(self, name: str) -> bool:
        return self.wanted is None or name in self.wanted

    def _wants_message(self, message: Message) -> bool:
        if self._wants(message.name) or self.fields.wants_every_message:
            return True
        has_snapshot = message.snapshot is not None or message.broken_snapshot is not None
        return has_snapshot and (self._wants("snapshot") or (self.has_items and self.fields.wants_items))

    def _branches(self) -> None:
        packet = self.packet
        self.tree = branches(packet)
        header = dict(packet.header)
        if not self.tree or self.tree[0].label != HEADER:  # then it is the state of the connection
            self._row(1, HEADER, True, _NOWHERE, "")
        for branch in self.tree:
            if branch.message is not None:
                if self._wants_message(branch.message):
                    self._message(branch, branch.message)
            elif self._wants(HEADER):
                self._row(1, HEADER if branch.label == HEADER else "", True, branch, printable(branch.label))
                self._parts(branch, HEADER, header, {})
            for note in branch.notes:
                self.rows.append(f"2\t=note\t0\t0\t0\t{note.code}\t{printable(note.text)}\n")
        self._without_nodes(1, HEADER, header, _NOWHERE)

    def _message(self, branch: Branch, message: Message) -> None:
        name = message.name
        number = "" if message.id is None else f" {message.id}"
        title = f"{name}: {message.kind} message{number}  {branch.remark}"
        self._row(1, name, True, branch, printable(title.rstrip()))
        keys: dict[str, Any] = {key: getattr(message, key) for key in self.fields.message_keys}
        key, first = tuple(keys.values()), len(self.rows)
        if not self._recall(key, keys):
            for label, value in keys.items():
                if f"{name}.{label}" in self.fields.keys_of_messages:
                    self._row(2, f"{name}.{label}", value, _NOWHERE, "")
            self._remember(key, first, [])
        values = dict(message.fields)
        nodes = self._parts(branch, "", keys, values)
        self._without_nodes(2, name, values, branch)
        self._without_nodes(2, "", keys, _NOWHERE)
        if snapshot := message.snapshot or message.broken_snapshot:
            holder = next((node for node in nodes if node.label == "data"), branch)
            self._snapshot(holder, snapshot, message.snapshot is not None)

    def _parts(
        self, branch: Branch, prefix: str, framing: dict[str, Any], values: dict[str, Any]
    ) -> list[Node]:
        """Returns the nodes of the message's own layer, which take `values`. Other parts take `framing`."""
        message, start, own = branch.message, branch.start, list[Node]()
        for part in branch.parts:
            if message is not None and part.layer is message.layer:
                own = part_nodes(part, branch.remarks, self.packet.names, branch.buffer, start)
                self._nodes(2, message.name, own, values)
            elif part.data:
                place = self._tab(branch.buffer), self.wire_start, start, *branch.remarks.values()
                key = self.packet.dialect, prefix, part.layer, part.data, secret_spans(part), place
                if not self._recall(key, framing):
                    first, labels = len(self.rows), list(framing)
                    self._nodes(
                        2, prefix, part_nodes(part, branch.remarks, {}, branch.buffer, start), framing
                    )
                    self._remember(key, first, [label for label in labels if label not in framing])
            start += len(part.data)
        return own

    def _recall(self, key: object, values: dict[str, Any]) -> bool:
        """Headers repeat, and are most of a packet's rows."""
        known: tuple[str, list[str]] | None = self.fields.known_rows.get(key)
        if known is None:
            return False
        self.rows.append(known[0])
        for label in known[1]:
            values.pop(label, None)
        return True

    def _remember(self, key: object, first_row: int, labels_taken: list[str]) -> None:
        if len(self.fields.known_rows) >= MAX_KNOWN_ROWS:
            self.fields.known_rows.clear()
        rows = "".join(self.rows[first_row:])
        if len(rows) < MAX_KNOWN_SIZE and "\t=tab\t" not in rows:
            self.fields.known_rows[key] = rows, labels_taken

    def _snapshot(self, holder: Node, snapshot: Snapshot, is_sound: bool) -> None:
        heading = Node("", holder.buffer, holder.start, holder.end)
        self._row(2, "snapshot" if is_sound else "", True, heading, f"snapshot: {snapshot.summary()}")
        if is_sound:
            self._without_nodes(3, "snapshot", {"tick": snapshot.tick, "crc_ok": snapshot.crc_ok}, heading)
        if not self.has_items:
            return
        items: dict[str, list[Item]] = {}  # by label, which items of unknown types may share
        for listed in reversed(snapshot.items) if is_sound else ():
            items.setdefault(f"{listed.name} {listed.id}", []).append(listed)
        for node in snapshot_nodes(holder, snapshot, self.packet.names):
            if isinstance(node, ItemNode):
                item = items[node.label].pop() if items.get(node.label) else None
                self._row(
                    3,
                    item.name if item else "",
                    True,
                    node,
                    printable(f"{node.label}  {node.remark}".rstrip()),
                )
                values = dict(item.fields or {}) if item else {}
                header = [each for each in node.children if not isinstance(each, FieldNode)]
                self._nodes(4, node.name, header, {"id": item.id} if item else {})
                self._nodes(
                    4, node.name, [each for each in node.children if isinstance(each, FieldNode)], values
                )
                self._without_nodes(4, node.name, values, node)
                if item:
                    self._row(4, "snapshot.items", item.name, node, "")
            else:
                is_removal = is_sound and isinstance(node, RemovalNode)
                self._nodes(
                    3, "snapshot", [node], {"removed": node.remark.rpartition(" ")[0]} if is_removal else {}
                )

    def _nodes(self, depth: int, prefix: str, nodes: Sequence[Node], values: dict[str, Any]) -> None:
        """Each node takes its own out of `values`."""
        arrays: dict[str, Iterator[Any]] = {}
        for node in nodes:
            label = node.label
            if label.endswith("]"):
                run, label = _RUN.search(label), label.partition("[")[0]
                if label not in arrays:
                    arrays[label] = iter(_flattened(values.pop(label, None)))
                own = list(islice(arrays[label], int(run[2]) - int(run[1]) + 1 if run else 1))
            else:
                own = _flattened(values.pop(label, None))
            name = f"{prefix}.{label}" if prefix else label
            first = own[0] if own else None
            self._row(depth, name, first, node, self._text(node) if self._wants(name) else "")
            if node.children or isinstance(first, dict):
                inner = dict(first) if isinstance(first, dict) else {}
                self._nodes(depth + 1, name, node.children, inner)
                self._without_nodes(depth + 1, name, inner, node)
            for value in own[1:]:
                self._hidden(depth, name, value, node)
        for label, rest in arrays.items():
            values[label] = list(rest)

    def _without_nodes(self, depth: int, prefix: str, values: Mapping[str, Any], around: Node) -> None:
        for label, value in values.items():
            if value is not None:
                self._hidden(depth, f"{prefix}.{label}" if prefix else label, value, around)

    def _hidden(self, depth: int, name: str, value: Any, around: Node) -> None:
        for each in _flattened(value):
            self._row(depth, name, each, around, "")
            if isinstance(each, dict):
                self._without_nodes(depth, name, each, around)

    def _text(self, node: Node) -> str:
        shown, remark = describe(node, self.display)
        text = f"{printable(node.label)}: {shown}" if shown else printable(node.label)
        if isinstance(node.field, Bits) and not is_masked(node, self.display):
            text = f"{draw(node, node.data, False, 80, 1)[0]} = {text}"
        return f"{text}  ({remark})" if remark else text

    def _row(self, depth: int, name: str, value: Any, node: Node, text: str) -> None:
        """A value that its field's type cannot hold, such as a masked number, is left to the text."""
        if not self._wants(name):
            return
        field = None if value is None else self.types.get(name)
        kind: str = "" if field is None else field[0]
        buffer, start, size, written = node.buffer, node.start, node.end - node.start, ""
        if kind == "string":
            written = str(value)
            written = written if written.isalnum() else written.translate(_ESCAPES)
        elif kind == "bytes":  # Wireshark takes the value from the bytes that the row points at
            data = _from_hex(value)
            if data is None:
                kind = ""
            else:
                start, size = buffer.data.find(data, start), len(data)
                if start < 0:
                    buffer, start = Buffer(name, data), 0
        elif kind and kind != "none" and field is not None:
            number = field[1].get(value, value) if isinstance(value, str) else value
            if isinstance(number, str) and _INTEGER.fullmatch(number):  # JSON has large numbers as text
                number = int(number)
            if isinstance(number, int) and -(2**63) <= number < 2**63:
                written = str(int(number))
            elif isinstance(number, float) and kind == "double":
                written = repr(number)
            else:
                kind = ""
        if kind or text:
            tab = self._tab(buffer) if size else FRAME_TAB
            start = start + self.wire_start if size and tab == FRAME_TAB else start if size else 0
            self.rows.append(f"{depth}\t{name if kind else ''}\t{tab}\t{start}\t{size}\t{written}\t{text}\n")

    def _tab(self, buffer: Buffer) -> int:
        """Wireshark's tab for these bytes. The first row that needs a tab of ours creates it."""
        if buffer.name == WIRE and self.wire_start >= 0:
            return FRAME_TAB
        for index, known in enumerate(self.tabs):
            if known is buffer:
                return index + 1
        self.tabs.append(buffer)
        title = f"Payload of frame {self.packet.frame}" if buffer.name == WIRE else buffer.name.capitalize()
        self.rows.append(f"0\t=tab\t{len(self.tabs)}\t0\t0\t{self._masked_hex(buffer)}\t{title}\n")
        return len(self.tabs)

    def _masked_hex(self, buffer: Buffer) -> str:
        if buffer.name == WIRE:
            return masked_hex(self.packet, WIRE, buffer.data).replace("**", _STAR.hex())
        data = bytearray(buffer.data)
        for branch in self.tree:
            position = branch.start
            for part in branch.parts if branch.buffer is buffer else ():
                for start, end in secret_spans(part):
                    data[position + start : position + end] = _STAR * (end - start)
                position += len(part.data)
        return data.hex()


def _flattened(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [inner for each in value for inner in _flattened(each)]
    return [] if value is None else [value]


def _from_hex(value: Any) -> bytes | None:
    try:
        return bytes.fromhex(value)
    except (TypeError, ValueError):
        return None
