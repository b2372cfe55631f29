"""The records that the stages pass on.

Attributes with the name of a JSON key are public (docs/python.md); the others serve the views.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

import msgspec
from msgspec import Struct

if TYPE_CHECKING:  # `import twdissect` and `--help` do without Scapy
    from twdissect.wire.layer import Layer

Direction = Literal["to_server", "to_client"]
Severity = Literal["info", "warning", "error"]

# Bytes, and the layer that describes them. The parts of a packet cover its decoded bytes once.
Part = tuple["type[Layer]", bytes]

NOTHING: Mapping[Any, Any] = MappingProxyType({})

SEVERITIES: dict[str, Severity] = {
    "malformed": "error",
    "truncated": "warning",
    "unknown-message": "warning",
    "ambiguous-dialect": "info",
    "missing-padding": "error",
    "unused-bits": "warning",
    "token-mismatch": "error",
    "version-mismatch": "error",
    "no-reply": "warning",
    "resend": "info",
    "sequence-gap": "info",
    "snapshot-crc": "error",
    "snapshot-base-missing": "info",
    "removed-in-0.7": "info",
    "stream-gap": "warning",
    "sequence-mismatch": "error",
    "encrypted": "warning",
}


class Item(Struct, omit_defaults=True, gc=False):
    """An object or event in a snapshot. Without its base it has `delta` in place of `fields`."""

    name: str
    id: int
    fields: dict[str, Any] | None = None
    delta: dict[str, Any] | None = None


class Change(NamedTuple):
    """One field of an item, for the breakdown."""

    label: str
    value: str
    delta: str = ""
    remark: str = ""
    player: int | None = None  # whose name belongs beside it


@runtime_checkable
class Snapshot(Protocol):
    """The state of the game at one tick. Its items are worked out when they are asked for."""

    tick: int
    crc_ok: bool | None

    @property
    def items(self) -> list[Item]:
        """Those that changed, or all of them with `full_snapshots`."""

    @property
    def removed(self) -> list[Item]: ...

    def items_to_encode(self) -> list[Item]:
        """`items`, with `fields` in whatever form msgspec encodes quickest."""

    def named(self, name: str) -> list[Item]:
        """All items of one type, changed or not."""

    def summary(self) -> str: ...

    def changes(self) -> list[tuple[str, int, bool, list[Change]]]:
        """For each of `items`: its name, its id, whether that is a player's, and its fields."""

    def sizes(self) -> list[tuple[str, int]]:
        """The name of each item that was sent, and the bytes that it took."""


class Message(Struct, gc=False):
    kind: str
    id: int | str | None  # None where the bytes end before it
    name: str
    size: int
    fields: dict[str, Any]
    vital: bool | None = None  # None outside Teeworlds' chunks
    resend: bool | None = None
    sequence: int | None = None
    layer: "type[Layer] | None" = None
    parts: tuple[Part, ...] = ()
    snapshot: Snapshot | None = None
    remarks: dict[str, str] | None = None  # cross-references, by the field that they stand beside
    order: int = 0  # the sequence number, not wrapped
    ignored: bool = False  # a repeat, or dropped by its receiver: it changes no state

    def __repr__(self) -> str:
        return f"<Message {self.kind} {self.name} {self.fields}>"


class Note(Struct, gc=False):
    severity: Severity
    code: str
    text: str
    message: Message | None = None  # where it sits: in the header if None
    field: str = ""

    def __repr__(self) -> str:
        return f"<Note {self.severity} {self.code}: {self.text}>"


def note(code: str, text: str, message: Message | None = None, field: str = "") -> Note:
    return Note(SEVERITIES[code], code, text, message, field)


class Conversation(Struct, gc=False):
    """What a game has learned of one connection so far."""

    game: str
    number: int = 0
    dialect: str = ""
    evidence: str = ""
    player: str | None = None
    map: str | None = None
    ending: str = ""  # one plain sentence
    is_browsing: bool = False  # asks about a server, and does not join it
    reliable: int = 0  # messages that the protocol resends when they are lost
    resends: int = 0
    lost: int = 0
    reply_times: dict[Direction, float] = msgspec.field(
        default_factory=dict
    )  # the quickest, by the question's way
    names: Mapping[int, str] = NOTHING  # players by id; replaced, never changed


class Packet(Struct, gc=False):
    """A UDP datagram, or the TCP segment that completes its messages."""

    frame: int
    time: float | None
    src: str | None
    sport: int | None
    dst: str | None
    dport: int | None
    length: int
    game: str
    dialect: str
    header: dict[str, Any]
    messages: list[Message]
    notes: list[Note]
    conversation: Conversation
    wire: bytes
    plain: bytes = b""  # decompressed or decrypted, where that differs from the wire
    head: tuple[Part, ...] = ()
    tail: tuple[Part, ...] = ()
    extra: bytes = b""  # bytes that belong to no message
    connection: int = 0
    direction: Direction = "to_server"
    names: Mapping[int, str] = NOTHING  # the conversation's, as they stood at this packet
    remarks: Mapping[str, str] = NOTHING  # cross-references, by the header field that they stand beside

    def __repr__(self) -> str:
        names = ", ".join(message.name for message in self.messages)
        return f"<Packet {self.frame} {self.dialect} {self.direction}: {names}>"
