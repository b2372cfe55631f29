"""A node of the field tree: which bits of which buffer hold a value."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from msgspec import Struct

from twdissect.fields.field import WireField


class Buffer(Struct, frozen=True, gc=False):
    """Bytes that nodes point into."""

    name: str  # wire, decompressed, decrypted, or reassembled from several packets
    data: bytes


class NodeNote(Protocol):
    """What a node needs of `model.Note`."""

    @property
    def severity(self) -> str: ...
    @property
    def code(self) -> str: ...
    @property
    def text(self) -> str: ...


class Node(Struct, gc=False):
    label: str
    buffer: Buffer
    start: int
    end: int
    value: Any = None  # as Scapy keeps it; None for a heading, or a run of elements that are all zero
    field: WireField | None = None  # None for a heading, and for bytes that no field explains
    mask: int = 0  # the node's bits of those bytes, read as one big-endian number; 0 for all of them
    children: Sequence["Node"] = ()
    notes: Sequence[NodeNote] = ()
    remark: str = ""  # a cross-reference, such as a player's name or the frame that a token came from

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
