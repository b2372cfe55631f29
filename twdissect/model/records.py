"""The records that the stages pass on.

A record is a value: once yielded it never changes, and it can be copied and pickled. As `table.dissect`
gives it to a program, it shares nothing changeable with another. Attributes with the name of a JSON key
are public (docs/scripting.md); the others serve the views.
"""

from collections.abc import Mapping
from typing import (
    TYPE_CHECKING,
    Any,
    Final,
    Literal,
    NamedTuple,
)

from mypy_extensions import mypyc_attr

from twdissect.common.compiled import PlainRecord, attributes, blank
from twdissect.common.frozen_dict import FrozenDict
from twdissect.model.snapshot import Snapshot
from twdissect.model.undecoded import UndecodedFields

if TYPE_CHECKING:  # `import twdissect` and `--help` do without Scapy
    from twdissect.fields.layer import Layer

Direction = Literal["to_server", "to_client"]
Severity = Literal["info", "warning", "error"]
_RichRepr = list[tuple[str, Any]]

NOTHING: Final[Mapping[Any, Any]] = FrozenDict()


@mypyc_attr(acyclic=True)
class Part(PlainRecord):
    """Bytes, and the layer that describes them. The parts of a packet cover its decoded bytes once."""

    def __init__(self, layer: "type[Layer]", data: bytes) -> None:
        self.layer, self.data = layer, data

    def __hash__(self) -> int:
        return hash(self.data)


@mypyc_attr(acyclic=True)
class SecretPart(Part):
    """A part of which no output may show some bytes."""

    def __init__(self, layer: "type[Layer]", data: bytes, spans: tuple[tuple[int, int], ...]) -> None:
        super().__init__(layer, data)
        self.spans = spans  # each a start and an end in `data`

    def __repr__(self) -> str:
        return f"<SecretPart {self.layer.wire_name} {self.spans}>"


def secret_spans(part: Part) -> tuple[tuple[int, int], ...]:
    return part.spans if isinstance(part, SecretPart) else ()


class Span(NamedTuple):
    """Bytes of a packet that would give a secret away."""

    buffer: Literal["wire", "plain"]
    start: int
    end: int


@mypyc_attr(acyclic=True)
class Message(PlainRecord):
    def __init__(
        self,
        kind: str,
        id: int | str | None,
        name: str,
        size: int,
        fields: dict[str, Any] | UndecodedFields,
        vital: bool | None = None,
        resend: bool | None = None,
        sequence: int | None = None,
        layer: "type[Layer] | None" = None,
        first_parts: tuple[Part, ...] = (),
        body: bytes | None = None,
    ) -> None:
        self.kind, self.name, self.size, self._fields, self.layer = kind, name, size, fields, layer
        self.id = id  # None where the bytes end before it
        self.vital, self.resend, self.sequence = vital, resend, sequence  # None where a game has none
        self.first_parts = first_parts  # all but `body`; messages with the same may share them
        self.body = body  # the bytes of `layer`, if they come last. Their part is made on demand.
        self.snapshot: Snapshot | None = None
        self.remarks: dict[str, str] | None = None  # cross-references, by the field that they stand beside
        self.order = 0  # the sequence number, not wrapped; in a stream, TCP's for its first byte
        self.ignored = False  # a repeat, or dropped by its receiver: it changes no state
        self.uncertain: bool | None = None  # true where its place in the stream is a guess
        self.broken_snapshot: Snapshot | None = None  # a delta that the client drops, for the field tree
        self.cipher: tuple[bytes, int] | None = None  # the key that opened it, and its block's earlier bytes
        self.first_frame: int | None = None  # of a repeat: the frame that first held it

    @property
    def fields(self) -> dict[str, Any]:
        """Decoded when first asked for. What sees every packet uses `has`, `number` and `data` instead."""
        fields = self._fields
        if isinstance(fields, UndecodedFields):
            self._fields = decoded = fields.decoded()
            return decoded
        return fields

    @fields.setter
    def fields(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def has(self, label: str) -> bool:
        fields = self._fields
        return label in fields.labels.labels if isinstance(fields, UndecodedFields) else label in fields

    def value(self, label: str) -> Any:
        """As `fields.get`, but it may spare a long message its decoding."""
        fields = self._fields
        if isinstance(fields, UndecodedFields) and label in fields.labels.readers:
            return fields.labels.readers[label](fields.body)
        return self.fields.get(label)

    def number(self, label: str, default: int) -> int:
        """`default` if the field is missing or no number. A nested field's label is as in `input.fire`."""
        fields = self._fields
        if isinstance(fields, UndecodedFields) and (index := fields.labels.index_of(label)) >= 0:
            return fields.numbers[index]
        value = self.fields.get(label) if self.has(label) else None
        if value is None and "." in label:
            outer, _, inner = label.partition(".")
            nested = self.fields.get(outer) if self.has(outer) else None
            value = nested.get(inner) if isinstance(nested, dict) else None
        return int(value) if isinstance(value, int) else default

    def data(self, label: str) -> bytes:
        """The bytes of a field that JSON has in hex."""
        fields = self._fields
        if isinstance(fields, UndecodedFields) and label == fields.labels.of_data:
            return fields.body[fields.data_start :]
        return bytes.fromhex(self.fields[label])

    @property
    def parts(self) -> tuple[Part, ...]:
        if self.body is None or self.layer is None:
            return self.first_parts
        return (*self.first_parts, Part(self.layer, self.body))

    @parts.setter
    def parts(self, parts: tuple[Part, ...]) -> None:
        self.first_parts, self.body = parts, None

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Message)
            and self.fields == other.fields
            and attributes(self) == attributes(other)
        )

    def __reduce__(self) -> tuple[object, ...]:
        self._fields = self.fields
        return blank, (Message,), self.__getstate__()

    def __repr__(self) -> str:
        return f"<Message {self.kind} {self.name} {self.fields}>"

    def __rich_repr__(self) -> _RichRepr:
        return _attributes(self, "kind id name size vital resend sequence fields")


@mypyc_attr(acyclic=True)
class Note(PlainRecord):
    def __init__(
        self,
        severity: Severity,
        code: str,
        text: str,
        message: Message | None = None,
        field: str = "",
        finding: str = "",
    ) -> None:
        self.severity, self.code, self.text = severity, code, text
        self.message, self.field = message, field  # where it sits: in the header if there is no message
        self.finding = finding  # the start of `text`: what is wrong, without what follows from it
        self.tag = ""  # by which the game's other rules know it

    def __repr__(self) -> str:
        return f"<Note {self.severity} {self.code}: {self.text}>"

    def __rich_repr__(self) -> _RichRepr:
        return _attributes(self, "severity code text")


@mypyc_attr(acyclic=True)
class Packet(PlainRecord):
    """A UDP datagram, or the TCP segment that completes its messages."""

    def __init__(
        self,
        frame: int,
        time: float | None,
        src: str | None,
        sport: int | None,
        dst: str | None,
        dport: int | None,
        length: int,
        game: str,
        dialect: str,
        header: dict[str, Any],
        wire: bytes,
        head: tuple[Part, ...] = (),
    ) -> None:
        self.frame, self.time, self.length = frame, time, length
        self.src, self.sport, self.dst, self.dport = src, sport, dst, dport
        self.game, self.dialect, self.header, self.wire, self.head = game, dialect, header, wire, head
        self.messages: list[Message] = []
        self.notes: list[Note] = []
        self.plain = b""  # decompressed or decrypted, where that differs from the wire
        self.plain_name = "decompressed"  # what the field tree calls `plain`
        self.tail: tuple[Part, ...] = ()
        self.extra = b""  # bytes that belong to no message
        self.connection = 0
        self.direction: Direction = "to_server"
        self.is_direction_open = False  # pasted bytes that either side may have sent; `direction` is a guess
        # These three are the connection's, as they stood at this packet.
        self.names: Mapping[int, str] = NOTHING  # of the players, by id
        self.player: str | None = None
        self.is_browsing = False
        self.remarks: Mapping[str, str] = NOTHING  # cross-references, by the header field beside them
        self.ends_in_secret = False  # it ends inside a message that may hold one
        self.secrets: tuple[Span, ...] = ()
        self.round_trip: float | None = None  # in seconds, if it completes a measurement of one

    def __repr__(self) -> str:
        names = ", ".join(message.name for message in self.messages)
        return f"<Packet {self.frame} {self.dialect} {self.direction}: {names}>"

    def __rich_repr__(self) -> _RichRepr:
        keys = "frame time src sport dst dport length connection game dialect direction header messages notes"
        return _attributes(self, keys)


def _attributes(record: PlainRecord, names: str) -> _RichRepr:
    """For `rich.print`, which would otherwise show the raw bytes, and the secrets in them."""
    return [(name, getattr(record, name)) for name in names.split()]
