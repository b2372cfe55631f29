"""The records that the stages pass on.

A record is a value: once yielded it never changes, and it can be copied and pickled. As `table.dissect`
gives it to a program, it shares nothing changeable with another. Attributes with the name of a JSON key
are public (docs/python.md); the others serve the views.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Protocol, TypeVar, runtime_checkable

from msgspec import Struct

from twdissect.model.json_types import NonEmptyText

if TYPE_CHECKING:  # `import twdissect` and `--help` do without Scapy
    from twdissect.fields.layer import Layer
    from twdissect.fields.node import Buffer, Node

Direction = Literal["to_server", "to_client"]
Severity = Literal["info", "warning", "error"]
_RichRepr = list[tuple[str, Any]]

K = TypeVar("K")
V = TypeVar("V")


class FrozenDict(dict[K, V]):
    """A mapping that records may share. Unlike a `MappingProxyType`, it can be pickled."""

    __slots__ = ()

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise TypeError("this mapping is shared between records, so it cannot be changed")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


NOTHING: Mapping[Any, Any] = FrozenDict()


class Part(Struct, frozen=True, gc=False):
    """Bytes, and the layer that describes them. The parts of a packet cover its decoded bytes once."""

    layer: "type[Layer]"
    data: bytes


class SecretPart(Part, frozen=True, gc=False):
    """A part of which no output may show some bytes."""

    spans: tuple[tuple[int, int], ...]  # each a start and an end in `data`

    def __repr__(self) -> str:
        return f"<SecretPart {self.layer.wire_name} {self.spans}>"


def secret_spans(part: Part) -> tuple[tuple[int, int], ...]:
    return part.spans if isinstance(part, SecretPart) else ()


class Span(Struct, frozen=True, gc=False):
    """Bytes of a packet that would give a secret away."""

    buffer: Literal["wire", "plain"]
    start: int
    end: int


class Item(Struct, omit_defaults=True, gc=False):
    """An object or event in a snapshot. Without its base it has `delta` in place of `fields`."""

    name: NonEmptyText
    id: int
    fields: dict[str, Any] | None = None
    delta: dict[str, Any] | None = None


@runtime_checkable
class Snapshot(Protocol):
    """The state of the game at one tick. Its items are worked out when they are asked for."""

    @property
    def tick(self) -> int: ...

    @property
    def crc_ok(self) -> bool | None: ...

    @property
    def base_frame(self) -> int | None:
        """The frame that held its base."""

    @property
    def state_bytes(self) -> int:
        """About how much memory keeping it takes, beyond its base."""

    @property
    def delta(self) -> bytes:
        """As it was sent, its parts joined."""

    @property
    def items(self) -> list[Item]:
        """Those that changed, or all of them with `full_snapshots`."""

    @property
    def removed(self) -> list[Item]: ...

    def named(self, name: str) -> list[Item]:
        """All items of one type, changed or not."""

    def items_json(self) -> bytes:
        """`items`, encoded."""

    def summary(self) -> str: ...

    def nodes(
        self, buffer: "Buffer", start: int, names: Mapping[int, str], may_fold: bool = False
    ) -> list["Node"]:
        """The field tree of `delta`, which lies at `start`. `names` are the players'.

        With `may_fold`, it may be one `FoldedDelta`, which is many times quicker to make.
        """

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
    first_parts: tuple[Part, ...] = ()  # all but `body`; messages with the same may share them
    body: bytes | None = None  # the bytes of `layer`, if they come last. Their part is made on demand.
    snapshot: Snapshot | None = None
    remarks: dict[str, str] | None = None  # cross-references, by the field that they stand beside
    order: int = 0  # the sequence number, not wrapped; in a stream, TCP's for its first byte
    ignored: bool = False  # a repeat, or dropped by its receiver: it changes no state
    uncertain: bool | None = None  # true where its place in the stream is a guess
    broken_snapshot: Snapshot | None = None  # a delta that the client drops, for the field tree
    cipher: tuple[bytes, int] | None = None  # the key that opened it, and its block's bytes before it
    first_frame: int | None = None  # of a repeat: the frame that first held it
    may_be_secret: bool = False  # it stands where a login is due, and may be that, misread

    @property
    def parts(self) -> tuple[Part, ...]:
        if self.body is None or self.layer is None:
            return self.first_parts
        return (*self.first_parts, Part(self.layer, self.body))

    @parts.setter
    def parts(self, parts: tuple[Part, ...]) -> None:
        self.first_parts, self.body = parts, None

    def __repr__(self) -> str:
        return f"<Message {self.kind} {self.name} {self.fields}>"

    def __rich_repr__(self) -> _RichRepr:
        return _attributes(self, "kind id name size vital resend sequence fields")


class Note(Struct, gc=False):
    severity: Severity
    code: str
    text: str
    message: Message | None = None  # where it sits: in the header if None
    field: str = ""
    finding: str = ""  # the start of `text`: what is wrong, without what follows from it

    def __repr__(self) -> str:
        return f"<Note {self.severity} {self.code}: {self.text}>"

    def __rich_repr__(self) -> _RichRepr:
        return _attributes(self, "severity code text")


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
    wire: bytes
    plain: bytes = b""  # decompressed or decrypted, where that differs from the wire
    head: tuple[Part, ...] = ()
    tail: tuple[Part, ...] = ()
    extra: bytes = b""  # bytes that belong to no message
    connection: int = 0
    direction: Direction = "to_server"
    # These three are the connection's, as they stood at this packet.
    names: Mapping[int, str] = NOTHING  # of the players, by id
    player: str | None = None
    is_browsing: bool = False
    remarks: Mapping[str, str] = NOTHING  # cross-references, by the header field that they stand beside
    ends_in_secret: bool = False  # it ends inside a message that may hold one
    secrets: tuple[Span, ...] = ()
    plain_name: str = "decompressed"  # what the field tree calls `plain`

    def __repr__(self) -> str:
        names = ", ".join(message.name for message in self.messages)
        return f"<Packet {self.frame} {self.dialect} {self.direction}: {names}>"

    def __rich_repr__(self) -> _RichRepr:
        keys = "frame time src sport dst dport length connection game dialect direction header messages notes"
        return _attributes(self, keys)


def _attributes(record: Struct, names: str) -> _RichRepr:
    """For `rich.print`, which would otherwise show the raw bytes, and the secrets in them."""
    return [(name, getattr(record, name)) for name in names.split()]
