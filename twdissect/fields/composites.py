"""Fields made of other fields."""

from typing import Any

from scapy.packet import Packet

from twdissect.fields.field import DisplayOptions, EndsEarly, Seen, WireField, attribute_name
from twdissect.fields.foreign import fields_of
from twdissect.fields.interpreter import present_layer, read_layer
from twdissect.fields.layer import Layer
from twdissect.fields.lengths import Length
from twdissect.fields.value_formats import PLAIN, ValueFormat


def fixed_size(layer: type[Packet]) -> int | None:
    """The layer's length in bytes, if it is always the same."""
    widths = [None if field.condition else field.width for field in fields_of(layer)]
    return None if None in widths else sum(width or 0 for width in widths)


class Nested(WireField):
    """Another layer's fields, under one name."""

    holds_packets = 1
    value_type = dict

    def __init__(self, name: str, layer: type[Layer]) -> None:
        self.layer = layer
        self.wire_type = layer.wire_name
        self.width = fixed_size(layer)
        super().__init__(name, None)
        self.filled_by(lambda _: layer())

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[dict[str, Any], int]:
        values, end, broken = read_layer(self.layer, data, position)
        if broken:
            raise EndsEarly(values if end == len(data) > position else None)
        return values, end

    def holds_secret(self) -> bool:
        return self.is_secret or any(field.holds_secret() for field in fields_of(self.layer))

    def write(self, value: Packet | None) -> bytes:
        return bytes(self.layer() if value is None else value)

    def present(self, value: Seen, display: DisplayOptions) -> dict[str, Any]:
        return present_layer(self.layer, value, display)

    def describe(self, value: Any, display: DisplayOptions) -> str:
        return repr(value)

    def accept(self, value: Any) -> Any:
        return self.layer(**value) if isinstance(value, dict) else value


class Array(WireField):
    """`count` of one field: a number, the name of an earlier field, or None for as many as remain."""

    islist = 1
    value_type = list

    def __init__(
        self, element: WireField, count: int | Length | str | None = None, index: ValueFormat = PLAIN
    ) -> None:
        self.size = count if isinstance(count, Length) else None
        count = count.value() if isinstance(count, Length) else count
        count = attribute_name(count) if isinstance(count, str) else count
        self.element, self.count, self.index = element, count, index
        self.holds_packets, self.is_secret = element.holds_packets, element.is_secret
        self.needs = (count,) if isinstance(count, str) else ()
        self.wire_type = f"{element.wire_type} × {count or 'any'}"
        if isinstance(count, int) and element.width:
            self.width = count * element.width
        super().__init__(element.name, None)
        if isinstance(count, int):
            self.filled_by(lambda _: [element.default] * count)
        else:
            self.default = []

    def length(self, seen: Seen) -> int | None:
        return (seen[self.count] or 0) if isinstance(self.count, str) else self.count

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[list[Any], int]:
        count = self.length(seen)
        values: list[Any] = []
        while position < len(data) if count is None else len(values) < count:
            try:
                value, end = self.element.read(data, position, seen)
            except EndsEarly as short:
                if short.partial is not None:
                    raise EndsEarly([*values, short.partial]) from None
                raise EndsEarly(values if values and position == len(data) else None) from None
            if end == position:  # an element of no length would repeat for ever
                break
            values.append(value)
            position = end
        return values, position

    def holds_secret(self) -> bool:
        return self.is_secret or self.element.holds_secret()

    def write(self, value: list[Any]) -> bytes:
        return b"".join(map(self.element.write, value))

    def present(self, value: list[Any], display: DisplayOptions) -> list[Any]:
        return [self.element.present(each, display) for each in value]

    def describe(self, value: list[Any], display: DisplayOptions) -> str:
        return f"[{', '.join(self.element.describe(each, display) for each in value)}]"

    def as_hex(self, value: list[Any]) -> list[Any]:
        return [self.element.as_hex(each) for each in value]

    def accept(self, value: Any) -> list[Any]:
        return [self.element.any2i(None, each) for each in value]


def innermost(field: WireField) -> WireField:
    """The field itself, or what an array holds at any depth."""
    return innermost(field.element) if isinstance(field, Array) else field
