"""The base of every field type.

A field parses in one place, `read`. Scapy's `getfield`, the compiled decoders and the walker
all go through it. `read` gives the value as Scapy keeps it, and `present` makes that JSON.
"""

import keyword
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, AnyStr, NamedTuple, Self

from scapy.base_classes import SetGen
from scapy.fields import ConditionalField, Field
from scapy.packet import Packet
from scapy.volatile import VolatileValue

from twdissect.common.text import DEFAULT_CODE_PAGE

MASK = "***"
LONGEST_RANDOM = 64  # bytes that `fuzz` puts into a field of no fixed width

Seen = Mapping[str, Any]  # the values of a layer's earlier fields
Fields = list[Any]  # a `fields_desc` or a stretch of one: our fields, Scapy's, and layers to take theirs from


class DisplayOptions(NamedTuple):
    """The user's choices that change how values are shown."""

    encoding: str = DEFAULT_CODE_PAGE
    show_secrets: bool = False  # for the field tree; a field presents its value in full
    errors: str = "strict"


def attribute_name(name: str) -> str:
    """A field named `class` is `class_` in Python, and keeps its name everywhere else."""
    return f"{name}_" if keyword.iskeyword(name) else name


class EndsEarly(ValueError):
    """The bytes ran out inside a field. `partial` is as much of its value as there was."""

    def __init__(self, partial: Any = None) -> None:
        super().__init__("the bytes end inside a field")
        self.partial = partial


class Condition(NamedTuple):
    """A field is on the wire only if an earlier one has one of some values."""

    field: str
    values: Container[int]
    text: str


class _HasBit(NamedTuple):
    mask: int

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int) and bool(value & self.mask)


class WireField(Field[Any, Any]):
    __slots__ = ["__dict__"]  # Scapy's metaclass would leave none

    wire_type = ""  # as `explain` names it
    value_type: type = int  # of the presented value, for filters
    width: int | None = None  # in bytes, where that is fixed
    needs: tuple[str, ...] = ()  # the earlier fields that `read` looks at

    condition: Condition | None = None
    fill: Callable[[Any], Any] | None = None
    is_optional = False
    is_secret = False
    is_framing = False
    is_quiet = False
    annotation = ""
    explanation = ""

    def __init__(self, name: str, default: Any) -> None:
        self.label = name.rstrip("_")
        self.needs = tuple(map(attribute_name, self.needs))
        super().__init__(attribute_name(name), default)

    def register_owner(self, cls: type[Packet]) -> None:
        """A stock field would keep each run's layers alive."""

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[Any, int]:
        raise NotImplementedError

    def write(self, value: Any) -> bytes:
        raise NotImplementedError

    def present(self, value: Any, display: DisplayOptions) -> Any:
        return value

    def describe(self, value: Any, display: DisplayOptions) -> str:
        """The value as the breakdown prints it."""
        return str(self.present(value, display))

    def as_hex(self, value: Any) -> Any:
        """The bytes of text that is not valid in its encoding."""
        return [each.hex() for each in value] if isinstance(value, list) else bytes(value).hex()

    def remark(self, value: Any) -> str:
        """What the breakdown adds beside the value."""
        return self.annotation

    def holds_secret(self) -> bool:
        return self.is_secret

    def looks_at(self) -> tuple[str, ...]:
        return (*self.needs, self.condition.field) if self.condition else self.needs

    def applies(self, seen: Seen) -> bool:
        return self.condition is None or seen[self.condition.field] in self.condition.values

    # Each of these adjusts the field and returns it, so that they chain inside a `fields_desc`.

    def when(self, field: str, *values: int) -> Self:
        """On the wire only if the earlier `field` has one of `values`."""
        self.condition = Condition(
            attribute_name(field), values, f"{field} is {' or '.join(map(str, values))}"
        )
        return self

    def when_set(self, field: str, mask: int) -> Self:
        """On the wire only if the earlier `field` has the bit `mask` set."""
        self.condition = Condition(attribute_name(field), _HasBit(mask), f"{field} has bit {mask:#x}")
        return self

    def optional(self) -> Self:
        """The message may end before this field, as older peers' do."""
        self.is_optional = True
        return self

    def unset(self) -> Self:
        """Not sent unless it is given."""
        self.default = None
        return self

    def secret(self) -> Self:
        """Masked unless secrets are asked for."""
        self.is_secret = True
        return self

    def framing(self) -> Self:
        """Part of the packaging: shown in the breakdown, left out of JSON."""
        self.is_framing = True
        return self

    def quiet(self) -> Self:
        """Left out of JSON while it is zero."""
        self.is_quiet = True
        return self

    def annotated(self, annotation: str) -> Self:
        self.annotation = annotation
        return self

    def means(self, explanation: str) -> Self:
        """What `explain` says of the field, with its unit. No other output shows it."""
        self.explanation = explanation
        return self

    def filled_by(self, fill: Callable[[Any], Any]) -> Self:
        """Worked out from the layer when it is built, unless it was given."""
        self.fill = fill
        self.default = None
        return self

    def counts(self, field: str) -> Self:
        """Filled in with the length of the later `field`."""
        return self.filled_by(lambda layer: len(layer.getfieldval(attribute_name(field))))

    # Scapy's side.

    @property
    def sz(self) -> Any:
        return self.drawn_size()

    @sz.setter
    def sz(self, size: Any) -> None:
        """`Field` sets that of a short."""

    def drawn_size(self) -> float:
        """The bytes that `rfc` draws: for a field of no fixed width, the first."""
        return self.width or 1

    def randval(self) -> Any:
        """What `fuzz` puts here. It leaves the framing alone, so that a peer gets as far as the values."""
        return None if self.is_framing else self.random_value()

    def random_value(self) -> Any:
        return None

    def getfield(self, pkt: Packet, s: bytes) -> tuple[bytes, Any]:
        if not self.applies(pkt.fields) or (self.is_optional and not s):
            return s, None
        value, position = self.read(s, 0, pkt.fields)
        return s[position:], self.any2i(pkt, value)

    def addfield(self, pkt: Packet, s: bytes, val: Any) -> bytes:
        value = value_to_build(pkt, self.name)
        return s if value is None else s + self.write(value)

    def any2i(self, pkt: Packet | None, x: Any) -> Any:
        """Several values stay as they are until Scapy has made a packet of each."""
        return x if x is None or self.stands_for_several(x) else self.accept(x)

    def stands_for_several(self, x: Any) -> bool:
        """As in Scapy: a random value, a range or a list, unless that is one value, as flags' names are."""
        if not isinstance(x, list | tuple | range) or self.islist:
            return isinstance(x, VolatileValue | SetGen)
        if not isinstance(x, list):
            return not all(isinstance(each, str) for each in x) or self.stands_for_several(list(x))
        try:
            value = self.accept(x)
        except (TypeError, ValueError):
            return True
        return isinstance(value, bytes) and self.width not in (None, len(value))

    def accept(self, value: Any) -> Any:
        """The value as Scapy keeps it, from whatever a user may reasonably give."""
        return value

    def i2repr(self, pkt: Packet | None, x: Any) -> str:
        """Scapy's `repr`, `show` and `summary` mask secrets, as every view does."""
        if x and (self.is_secret or self.label in getattr(pkt, "masked_labels", ())):
            return MASK
        if x is None or self.stands_for_several(x):
            return repr(x)
        return self.describe(self.accept(x), DisplayOptions(errors="replace"))


class AbsentUnlessSent(ConditionalField):
    """Has Scapy's `show` and `repr` leave out a field that is not on the wire."""

    def __init__(self, field: WireField) -> None:
        super().__init__(field, self._is_sent)

    def _is_sent(self, pkt: Packet) -> bool:
        try:
            return value_to_build(pkt, self.name) is not None
        except (TypeError, ValueError):  # it depends on what is yet to be stacked or chosen
            return True

    def getfield(self, pkt: Packet, s: bytes) -> tuple[bytes, Any]:
        rest, pkt.fields[self.name] = self.fld.getfield(pkt, s)  # also None, or the default would be built
        return rest, pkt.fields[self.name]

    def addfield(self, pkt: Packet, s: bytes, val: Any) -> bytes:
        return self.fld.addfield(pkt, s, val)

    def i2h(self, pkt: Packet | None, val: Any) -> Any:
        return val


def value_to_build(layer: Packet, name: str) -> Any:
    """What a field puts on the wire: its value, filled in if unset; None if it is not sent."""
    field, value = layer.getfield_and_val(name)
    if isinstance(field, AbsentUnlessSent):
        field = field.fld
    if not isinstance(field, WireField):
        return value
    if field.condition and value_to_build(layer, field.condition.field) not in field.condition.values:
        return None
    if value is not None or not field.fill or (field.is_optional and name in layer.fields):
        # An optional field that was dissected as absent stays so. A random value is drawn now.
        return None if value is None else field.accept(value)
    return field.any2i(layer, field.fill(layer))


def with_masks(value: AnyStr, spans: Iterable[tuple[int, int]]) -> AnyStr:
    """With `***` for each span. Spans may overlap."""
    mask = MASK if isinstance(value, str) else MASK.encode()
    shown, position = value[:0], -1
    for start, end in sorted(spans):
        if start > position:
            shown += value[max(position, 0) : start] + mask
        position = max(position, end)
    return shown + value[max(position, 0) :]


def optional(*fields: WireField) -> Fields:
    """The fields at a message's end that older peers leave out."""
    return [field.optional() for field in fields]
