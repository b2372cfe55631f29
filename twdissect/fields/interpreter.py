"""The one walk over a layer's fields. Unlike a compiled decoder, it can stop halfway in damaged bytes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final, NamedTuple, final

from mypy_extensions import mypyc_attr

from twdissect.common.memo import Memo
from twdissect.fields.field import DisplayOptions, EndsEarly, Seen, WireField
from twdissect.fields.foreign import ScapyFieldAdapter, fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import Bits, Fixed, Flag, Integer
from twdissect.fields.value_formats import BOOLEAN, Flags, is_player

_ZEROS: Final = bytes(1024)


@final
class FieldReader:
    """What a walk needs to know of a field. Scapy's classes cannot be compiled, so asking them is slow."""

    def __init__(self, field: WireField) -> None:
        self.field = field
        self.name: str = field.name
        self.label: str = field.label
        self.read: Callable[[bytes, int, Seen], tuple[Any, int]] = field.read
        self.width: int = field.width or 0
        self.is_conditional: bool = field.condition is not None
        self.is_optional: bool = field.is_optional
        self.is_player: bool = is_player(field)
        self.mask: int = field.mask if isinstance(field, Bits) else 0
        self.word_size: int = field.word_size if isinstance(field, Bits) else 1
        self.flags: list[FieldReader] = _flags_of(field) if isinstance(field, Bits) else []

        # The field tree goes into nested layers and arrays, unless they are secret.
        composite: Any = None if field.is_secret else field
        self.nested: LayerReader | None = None
        self.element: FieldReader | None = None
        if composite is not None and field.value_type is dict:
            self.nested = reader_of(composite.layer)
        elif hasattr(composite, "element"):
            self.element = FieldReader(composite.element)
        self.subscripts: dict[int, str] = {}  # of an array's elements, such as `[0]`, by index
        self._zero_width = self.width or -1

        self.unpack: Callable[[bytes, int], tuple[Any, ...]] | None = None
        if isinstance(field, Fixed) and type(field).read is Fixed.read and self.width > 1:
            self.unpack = field.layout.unpack_from
        # Where the first byte may hold the whole field: its value by that byte, once it has been seen.
        is_small = isinstance(field, Integer) and not field.needs and self.word_size == 1
        self.by_byte: list[object] = [None] * 256 if is_small else []

    def zero_width(self) -> int:
        """The length of a value that is nothing but zero bytes; 0 if the field has no such length."""
        if self._zero_width < 0:
            self._zero_width = 0
            with suppress(EndsEarly, KeyError):
                self._zero_width = self.read(_ZEROS, 0, {})[1] % len(_ZEROS)
        return self._zero_width


@final
class LayerReader:
    def __init__(self, fields: tuple[WireField, ...]) -> None:
        self.fields = [FieldReader(field) for field in fields]
        self.looks_back = any(_may_look_back(field) for field in fields)


_READERS: Final = Memo[type[Layer], LayerReader](lambda layer: LayerReader(fields_of(layer)))


def reader_of(layer: type[Layer]) -> LayerReader:
    return _READERS.of(layer)


def _may_look_back(field: WireField) -> bool:
    """Whether reading the field may take the value of an earlier one."""
    return bool(field.looks_at()) or isinstance(field, ScapyFieldAdapter) or hasattr(field, "element")


def _flags_of(field: Bits) -> list[FieldReader]:
    """A field for each bit of a set of flags, from the highest."""
    if not isinstance(field.value_format, Flags):
        return []
    places = [place for place, mark in enumerate(field.picture) if mark == "x"]
    flags = []
    for bit, place in enumerate(reversed(places)):
        picture = ("." * place + "x").ljust(len(field.picture), ".")
        flags.append(FieldReader(Flag(field.value_format.names.get(1 << bit, "unused"), picture, BOOLEAN)))
    return flags[::-1]


@final
@mypyc_attr(acyclic=True)
class FieldCursor:
    """Steps through the fields that are sent: `advance` to each, and `read` it."""

    def __init__(self, fields: list[FieldReader], data: bytes, position: int, keeps_values: bool) -> None:
        self.fields, self.data, self.position, self.keeps_values = fields, data, position, keeps_values
        self.index = 0
        self.values: dict[str, Any] = {}  # as Scapy keeps them; None for a field that was not sent

    def advance(self) -> FieldReader | None:
        while self.index < len(self.fields):
            reader = self.fields[self.index]
            self.index += 1
            is_left_out = reader.is_optional and self.position == len(self.data)
            if not is_left_out and (not reader.is_conditional or reader.field.applies(self.values)):
                return reader
            self.values[reader.name] = None
        return None

    def read(self, reader: FieldReader) -> Any:
        """The field's value. Where the bytes end inside it, this raises `EndsEarly` and does not move."""
        value = self._value(reader)
        if self.keeps_values:
            self.values[reader.name] = value
        return value

    def _value(self, reader: FieldReader) -> object:
        data, start = self.data, self.position
        if reader.unpack is not None and start + reader.width <= len(data):
            self.position += reader.width
            return reader.unpack(data, start)[0]
        is_small = len(reader.by_byte) > 0 and start < len(data)
        if is_small and (known := reader.by_byte[data[start]]) is not None:
            self.position += reader.width if reader.mask else 1
            return known
        value, self.position = reader.read(data, start, self.values)
        if is_small and (reader.mask or self.position == start + 1):
            reader.by_byte[data[start]] = value
        return value


class Outcome(NamedTuple):
    values: dict[str, Any]  # as Scapy keeps them; None for a field that was not sent
    end: int
    broken: WireField | None  # the field in which the bytes ran out


def read_layer(layer: type[Layer], data: bytes, position: int = 0) -> Outcome:
    cursor = FieldCursor(reader_of(layer).fields, data, position, keeps_values=True)
    while (reader := cursor.advance()) is not None:
        try:
            cursor.read(reader)
        except EndsEarly as short:
            cursor.values[reader.name] = short.partial
            return Outcome(
                cursor.values, cursor.position if short.partial is None else len(data), reader.field
            )
    return Outcome(cursor.values, cursor.position, None)


def present_layer(layer: type[Layer], values: Seen, display: DisplayOptions) -> dict[str, Any]:
    """The values as JSON. Text that is not valid in its encoding gets its bytes beside it."""
    shown: dict[str, Any] = {}
    for field in fields_of(layer):
        value = values.get(field.name)
        if value is None or field.is_framing or (field.is_quiet and not value):
            continue
        try:
            shown[field.label] = field.present(value, display)
        except UnicodeDecodeError:
            shown[field.label] = field.present(value, display._replace(errors="replace"))
            shown[f"{field.label}_hex"] = field.as_hex(value)
    return shown


def interpret(
    layer: type[Layer], data: bytes, position: int, display: DisplayOptions
) -> tuple[dict[str, Any], int, WireField | None]:
    """What a decoder returns: the fields as JSON, where they end, and the field that broke, if any."""
    values, end, broken = read_layer(layer, data, position)
    shown = present_layer(layer, values, display)
    if broken and isinstance(cut := values[broken.name], bytes):
        shown[f"{broken.label}_hex"] = cut.hex()
    return shown, end, broken
