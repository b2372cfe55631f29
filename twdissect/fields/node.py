"""A node of the field tree: which bits of which buffer hold a value."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, final

from mypy_extensions import mypyc_attr

from twdissect.fields.field import WireField


@final
@mypyc_attr(acyclic=True)
class Buffer:
    """Bytes that nodes point into."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name  # wire, decompressed, decrypted, or reassembled from several packets
        self.data = data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Buffer) and self.name == other.name and self.data == other.data

    def __hash__(self) -> int:
        return hash(self.data)


class NodeNote(Protocol):
    """What a node needs of `model.Note`."""

    @property
    def severity(self) -> str: ...
    @property
    def code(self) -> str: ...
    @property
    def text(self) -> str: ...


@mypyc_attr(acyclic=True)
class Node:
    def __init__(
        self,
        label: str,
        buffer: Buffer,
        start: int,
        end: int,
        value: Any = None,
        field: WireField | None = None,
        remark: str = "",
        children: Sequence["Node"] = (),
    ) -> None:
        self.label, self.buffer, self.start, self.end, self.children = label, buffer, start, end, children
        self.value = value  # as Scapy keeps it; None for a heading, or a run of elements that are all zero
        self.field = field  # None for a heading, and for bytes that no field explains
        self.remark = remark  # a cross-reference, such as a player's name or the frame that a token came from
        self.mask = 0  # the node's bits of those bytes, read as one big-endian number; 0 for all of them
        self.difference = 0  # in a delta: the number in the bytes, where `value` is the sum that results
        self.notes: Sequence[NodeNote] = ()

    def __repr__(self) -> str:
        return f"<Node {self.label} {self.buffer.name}[{self.start}:{self.end}]>"

    @property
    def data(self) -> bytes:
        return self.buffer.data[self.start : self.end]

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, each before its children."""
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> Iterator["Node"]:
        return (node for node in self.walk() if not node.children)
