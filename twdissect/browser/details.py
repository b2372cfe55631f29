"""One packet as the lower panes see it: its field tree, its buffers, and the bytes that must stay hidden."""

from collections.abc import Iterator, Sequence

from twdissect.common.compiled import replace
from twdissect.fields.field import DisplayOptions
from twdissect.fields.node import Buffer, Node
from twdissect.model.records import Message, Packet
from twdissect.model.tree import PAYLOAD, WIRE, Branch, FramingNode, field_tree, is_masked

MOST_MESSAGES = 1024  # of one packet; a huge TCP segment can hold 65,535

Path = tuple[Node, ...]  # from a branch down to a node


class Details:
    def __init__(self, packet: Packet, display: DisplayOptions) -> None:
        self.packet, self.display = packet, display
        self.tree = [_with_framing(branch) for branch in _bounded_tree(packet)]
        nodes = [node for branch in self.tree for node in branch.walk()]
        buffers = dict.fromkeys([Buffer(WIRE, packet.wire), *(node.buffer for node in nodes)])
        self.buffers = [buffer for buffer in buffers if buffer.data]
        self._hidden = [] if display.show_secrets else self._revealing(nodes)

    def paths(self) -> Iterator[Path]:
        """Of every node, each before its children."""
        return _paths(self.tree, ())

    def paths_at(self, buffer: Buffer, offset: int) -> list[Path]:
        """Of the innermost nodes that hold a byte: several, if they share its bits."""

        def holds(node: Node) -> bool:
            return node.start <= offset < node.end and node.buffer == buffer and bool(bits_of(node, offset))

        return [path for path in self.paths() if holds(path[-1]) and not any(map(holds, path[-1].children))]

    def hidden(self, buffer: Buffer) -> set[int]:
        """The offsets of the bytes that would give a secret away."""
        spans = [(node.start, node.end) for node in self._hidden if node.buffer == buffer]
        if buffer.name == WIRE and not self.display.show_secrets:
            spans += [(span.start, span.end) for span in self.packet.secrets if span.buffer == WIRE]
        return {offset for start, end in spans for offset in range(start, end)}

    def _revealing(self, nodes: list[Node]) -> list[Node]:
        """A payload is shown only if all that it unpacks to is here, and holds no secret.

        In a stream it may also hold the start of the next message, of which nothing is known yet.
        """
        secrets = [node for node in nodes if is_masked(node, self.display)]
        is_harmless = not secrets and any(
            buffer.name != WIRE and buffer.data == self.packet.plain for buffer in self.buffers
        )
        payloads = [branch for branch in self.tree if branch.label == PAYLOAD and not branch.message]
        return secrets if is_harmless else [*secrets, *payloads]


def bits_of(node: Node, offset: int) -> int:
    """The mask of the node's bits in one of its bytes."""
    return node.mask >> 8 * (node.end - 1 - offset) & 0xFF if node.mask else 0xFF


def message_of(path: Path) -> Message | None:
    return path[0].message if path and isinstance(path[0], Branch) else None


def _bounded_tree(packet: Packet) -> list[Branch]:
    left_out = len(packet.messages) - MOST_MESSAGES
    if left_out <= 0:
        return field_tree(packet)
    tree = field_tree(replace(packet, messages=packet.messages[:MOST_MESSAGES], extra=b"", tail=()))
    return [*tree, Branch(f"{left_out:,} more messages, which `read` shows", tree[-1].buffer, 0, (), {})]


def _paths(nodes: Sequence[Node], above: Path) -> Iterator[Path]:
    for node in nodes:
        yield (path := (*above, node))
        if node.children:
            yield from _paths(node.children, path)


def _with_framing(branch: Branch) -> Branch:
    if branch.message is None or len(branch.parts) < 2 or branch.parts[0].layer is branch.message.layer:
        return branch
    end = branch.start + len(branch.parts[0].data)
    fields = [node for node in branch.children if node.start < end]
    if len(fields) < 2:
        return branch
    framing = FramingNode("framing", branch.buffer, branch.start, end, children=fields)
    branch.children = [framing, *branch.children[len(fields) :]]
    return branch
