"""A field as the Python that declares it. Every name and text in it goes through `json.dumps`."""

import json
from collections.abc import Callable

from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.numbers import Integer
from twdissect.fields.strings import Address, Bytes
from twdissect.fields.value_formats import PLAIN
from twdissect.games.metin2.layers.fields import BytesBySub, FixedText, Opaque, Peek, RestText

# What the file calls a field type, a nested layer or a meaning.
Namer = Callable[[object], str]


def spell(field: WireField, name_of: Namer) -> str:
    kind = Bytes if isinstance(field, Opaque) else type(field)
    text = f"{name_of(kind)}({', '.join(_arguments(field, name_of))})"
    if field.condition and not isinstance(field, BytesBySub):
        earlier, values, _ = field.condition
        mask = getattr(values, "mask", None)
        numbers = [mask] if mask else list(values)  # type: ignore[call-overload]
        text += f".{'when_set' if mask else 'when'}({json.dumps([earlier, *numbers])[1:-1]})"
    if field.is_optional:
        text += ".optional()"
    if field.is_secret and not (isinstance(field, Array) and field.element.is_secret):
        text += ".secret()"
    return text


def fingerprint(fields: list[WireField]) -> tuple[str, ...]:
    """Equal for fields that read and show the same bytes in the same way."""
    return tuple(spell(field, lambda named: str(id(named))) for field in fields)


def _arguments(field: WireField, name_of: Namer) -> list[str]:
    name = json.dumps(field.name)
    match field:
        case Array():
            arguments = [spell(field.element, name_of)]
            if field.count is not None:
                arguments.append(json.dumps(field.count))
            return arguments if field.index is PLAIN else [*arguments, f"index={name_of(field.index)}"]
        case Nested():
            return [name, name_of(field.layer)]
        case Integer() if field.value_format is not PLAIN:
            return [name, name_of(field.value_format)]
        case BytesBySub():
            return [name, str({int(sub): int(size) for sub, size in field.sizes.items()})]
        case FixedText() if field.longest:
            return [name, f"{field.width:d}", f"longest={field.longest:d}"]
        case Peek():
            return [name]
        case Address() if field.width == 4:
            return [name]
        case FixedText() | Bytes() | RestText():
            sizes = [*field.needs] if field.width is None else [field.width]
            return [name, *map(json.dumps, sizes)]
    return [name]
