"""A packet's field tree, made only when a view asks for it.

The top of the tree is the packet's branches: its header, each message, and what is left over. Below each
are the nodes of its parts, with the packet's notes and cross-references on the fields that they concern.
Every node points into a buffer, and the leaves cover each buffer exactly once. A header lies in the wire's
bytes. So does the rest, unless it was decompressed, decrypted or reassembled from several packets.
"""

from collections.abc import Mapping, Sequence, Set
from typing import Final

from mypy_extensions import mypyc_attr

from twdissect.common.memo import Memo
from twdissect.common.text import as_ascii, count_bytes, printable, quoted
from twdissect.fields.composites import Array
from twdissect.fields.field import MASK, DisplayOptions, with_masks
from twdissect.fields.foreign import fields_of
from twdissect.fields.interpreter import reader_of
from twdissect.fields.layer import Layer, Unexplained
from twdissect.fields.node import Buffer, Node
from twdissect.fields.numbers import Flag
from twdissect.fields.strings import Text
from twdissect.fields.walker import layer_nodes
from twdissect.model.records import NOTHING, Message, Note, Packet, Part, secret_spans
from twdissect.model.snapshot import Snapshot

WIRE: Final = "wire"
REASSEMBLED: Final = "reassembled"
HEADER: Final = "header"
PAYLOAD: Final = "payload"
LEFT_OVER: Final = "left over"

_IS_HEADER: Final = Memo[type[Layer], bool](lambda layer: layer.is_header)


@mypyc_attr(acyclic=True)
class Branch(Node):
    """A node at the top of the tree. Its own `notes` are those that belong to none of its fields."""

    def __init__(
        self,
        label: str,
        buffer: Buffer,
        start: int,
        parts: tuple[Part, ...],
        remarks: Mapping[str, str],
        notes: Sequence[Note] = (),
        message: Message | None = None,
    ) -> None:
        end = start
        for part in parts:
            end += len(part.data)
        super().__init__(label, buffer, start, end)
        self.parts, self.notes, self.message = parts, notes, message
        self.remarks = remarks  # by the label of the field that each stands beside


@mypyc_attr(acyclic=True)
class FramingNode(Node):
    """Gathers the fields of a message's own header, so that the browser can fold them away."""


@mypyc_attr(acyclic=True)
class SecretNode(Node):
    """A leaf whose bytes hold a secret."""

    def __init__(self, leaf: Node, masked: bytes | None) -> None:
        super().__init__(leaf.label, leaf.buffer, leaf.start, leaf.end, leaf.value, leaf.field, leaf.remark)
        self.mask = leaf.mask
        self.masked = masked  # its text, with `***` for the secret; None if nothing of it is shown


def field_tree(packet: Packet) -> list[Branch]:
    """The whole tree."""
    tree = branches(packet)
    for branch in tree:
        expand(branch, packet.names)
        _add_snapshot(branch, packet.names)
    covered = max((branch.end for branch in tree if branch.buffer.name == WIRE), default=0)
    if covered < len(packet.wire):  # these bytes are explained in another buffer, or in a later packet
        payload = Branch(PAYLOAD, Buffer(WIRE, packet.wire), covered, (), NOTHING)
        payload.end = len(packet.wire)
        tree.insert(sum(branch.buffer.name == WIRE for branch in tree), payload)
    return tree


def branches(packet: Packet) -> list[Branch]:
    """The top of the tree, as yet without children: a view need not expand what it has drawn before."""
    found: list[Branch] = []
    head, messages = packet.head, packet.messages
    notes: Sequence[Note] = packet.notes
    if notes:
        notes = [note for note in notes if not any(note.message is message for message in messages)]
    if has_header(packet):
        buffer = Buffer(WIRE, packet.wire)
        found.append(Branch(HEADER, buffer, 0, head, packet.remarks, notes))
        end = found[-1].end
        if packet.plain:
            buffer, end = Buffer(packet.plain_name, packet.plain), 0
    else:
        buffer, end = _stream_buffer(packet), 0
        if head or notes:
            label = head[0].layer.wire_name if head else "stream"
            found.append(Branch(label, buffer, 0, head, packet.remarks, notes))
            end = found[-1].end
    for message in messages:
        notes = [note for note in packet.notes if note.message is message] if packet.notes else ()
        branch = Branch(message.name, buffer, end, message.parts, message.remarks or NOTHING, notes, message)
        if message.uncertain:
            branch.remark = "uncertain"
        found.append(branch)
        end = branch.end
    for part in (Part(Unexplained, packet.extra), *packet.tail) if packet.extra else packet.tail:
        found.append(Branch(tail_label(part.layer), buffer, end, (part,), packet.remarks))
        end = found[-1].end
    return found


def has_header(packet: Packet) -> bool:
    """Whether it has one on the wire. A stream's packet has none."""
    return len(packet.head) > 0 and _IS_HEADER.of(packet.head[0].layer)


def expand(branch: Branch, names: Mapping[int, str]) -> None:
    """Gives a branch its children, and moves its notes to the fields that they name."""
    children: list[Node] = []
    waiting: Sequence[Note] = branch.notes  # type: ignore[assignment]
    start = branch.start
    for part in branch.parts:
        nodes = part_nodes(part, branch.remarks, names, branch.buffer, start)
        if waiting:
            waiting = _place_notes(waiting, nodes, part.layer)
        children += nodes
        start += len(part.data)
    branch.children, branch.notes = children, waiting


def part_nodes(
    part: Part,
    remarks: Mapping[str, str],
    names: Mapping[int, str],
    buffer: Buffer | None = None,
    start: int = 0,
) -> list[Node]:
    """A part's nodes, with their cross-references. It lies at `start` in `buffer`, or else by itself."""
    buffer = Buffer("", part.data) if buffer is None else buffer
    nodes = layer_nodes(part.layer, part.data, buffer, start, names, remarks)
    if spans := secret_spans(part):
        return [_with_secrets(node, [(start + a, start + b) for a, b in spans]) for node in nodes]
    return nodes


def decoded_parts(packet: Packet) -> list[Part]:
    parts = [*packet.head]
    for message in packet.messages:
        parts.extend(message.parts)
    parts.append(Part(Unexplained, packet.extra))
    parts.extend(packet.tail)
    return parts


def decoded_bytes(packet: Packet) -> bytes:
    return b"".join([part.data for part in decoded_parts(packet)])


def extra_size(message: Message) -> int:
    """The number of bytes after its last field."""
    nodes = (node for part in message.parts for node in part_nodes(part, NOTHING, NOTHING))
    return sum(node.end - node.start for node in nodes if node.field is None)


def snapshot_nodes(
    holder: Node, snapshot: Snapshot, names: Mapping[int, str], unfolded: Set[tuple[str, str]] | None = None
) -> list[Node]:
    """The nodes of a delta. It lies at the end of `holder`, unless it came in several parts."""
    if holder.data.endswith(snapshot.delta):
        return snapshot.nodes(holder.buffer, holder.end - len(snapshot.delta), names, unfolded)
    return snapshot.nodes(Buffer(REASSEMBLED, snapshot.delta), 0, names, unfolded)


def describe(node: Node, display: DisplayOptions) -> tuple[str, str]:
    """A node's value and the remark beside it, as text that is safe to show."""
    field, value = node.field, node.value
    if isinstance(node, SecretNode) and not display.show_secrets:
        return printable(field.describe(node.masked, display)) if field and node.masked else MASK, ""
    if field is None:
        if not isinstance(value, bytes):
            return "", printable(node.remark)
        text = as_ascii(value)
        is_legible = len(text) > 3 and text.count(".") <= len(text) // 4
        return count_bytes(len(value)), quoted(text) if is_legible else ""
    if value is None:
        return "all zero" if isinstance(field, Array) else "", ""
    remark = printable(node.remark or field.remark(value))
    if node.difference:
        remark = f"{node.difference:+}  {remark}".rstrip()
    return printable(field.describe(value, display)), remark


def is_masked(node: Node, display: DisplayOptions) -> bool:
    """Whether the node's bytes would give a secret away."""
    return isinstance(node, SecretNode) and not display.show_secrets


def _with_secrets(node: Node, spans: list[tuple[int, int]]) -> Node:
    own = [
        (start - node.start, end - node.start)
        for start, end in spans
        if start < node.end and node.start < end
    ]
    if own and node.children:
        node.children = [_with_secrets(child, spans) for child in node.children]
    elif own:
        is_partly_shown = (
            isinstance(node.field, Text) and node.field.value_type is str and not node.field.is_secret
        )
        return SecretNode(node, with_masks(node.value, own) if is_partly_shown and node.value else None)
    return node


def _add_snapshot(branch: Branch, names: Mapping[int, str]) -> None:
    """Below the field that holds the delta, or its last part."""
    message = branch.message
    snapshot = message and (message.snapshot or message.broken_snapshot)
    if snapshot:
        holder = next((node for node in branch.children if node.label == "data"), branch)
        holder.children = [*holder.children, *snapshot_nodes(holder, snapshot, names)]
        holder.remark = snapshot.summary()


def _stream_buffer(packet: Packet) -> Buffer:
    """The messages that a segment completes may have begun in earlier ones."""
    data = decoded_bytes(packet)
    if packet.plain:
        return Buffer(packet.plain_name, data)
    return Buffer(WIRE, packet.wire) if packet.wire.startswith(data) else Buffer(REASSEMBLED, data)


def tail_label(layer: type[Layer]) -> str:
    return "trailer" if reader_of(layer).fields else LEFT_OVER


def _place_notes(notes: Sequence[Note], nodes: list[Node], layer: type[Layer]) -> Sequence[Note]:
    """Returns the notes that name none of these nodes."""
    labels = [field.label for field in fields_of(layer)]
    for node in (each for top in nodes for each in top.walk()):
        if isinstance(node.field, Flag) and node.label in labels:  # then a note means the field of that name
            continue
        if own := [note for note in notes if note.field == node.label]:
            node.notes = own
            notes = [note for note in notes if note.field != node.label]
    return notes
