"""Writes a snapshot's items as JSON, from a template for each layout and with no dict for each item.

A crowded server's JSON is nearly all items. The text is what encoding their `Item` records gives.
"""

import struct
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec.json import encode

from twdissect.accelerator import accelerated
from twdissect.fields.field import Reading, WireField
from twdissect.fields.numbers import Integer
from twdissect.games.teeworlds.codec.packed_items import HASH_MULTIPLIER, Keys, StoredItems, as_dict
from twdissect.games.teeworlds.snapshots.layout import ItemLayout
from twdissect.model.records import Item

_GAP = "\0"  # stands for a value while a template is made


class _ShownValues(dict[int, bytes]):
    """The JSON of a field that has names or flags. A game uses few of their values."""

    MOST_KEPT = 256

    def __init__(self, field: WireField) -> None:
        self.field = field

    def __missing__(self, number: int) -> bytes:
        text = encode(self.field.present(number, Reading()))
        if len(self) < self.MOST_KEPT:
            self[number] = text
        return text


class ItemTemplate(NamedTuple):
    pieces: tuple[bytes, ...]  # around the gaps: one for the id, and one for each value
    lookups: tuple[_ShownValues | None, ...]  # for each value; None where the number is shown
    fill: Callable[[int, tuple[int, ...]], bytes]  # the same, as Python does it fastest


def item_template(layout: ItemLayout) -> ItemTemplate | None:
    """None unless each of the item's numbers is one field."""
    fields = layout.single_fields
    if not layout.is_plain or any(field.is_secret for field in fields):
        return None
    blank = encode(Item(layout.name, _GAP, {field.label: _GAP for field in fields}))  # type: ignore[arg-type]
    pieces = tuple(blank.split(encode(_GAP)))
    lookups = tuple(
        None if isinstance(field, Integer) and field.meaning.is_number else _ShownValues(field)
        for field in fields
    )
    gaps = [b"%d", *(b"%d" if lookup is None else b"%b" for lookup in lookups), b""]
    text = b"".join(piece.replace(b"%", b"%%") + gap for piece, gap in zip(pieces, gaps, strict=True))
    named = [(index, lookup) for index, lookup in enumerate(lookups, 1) if lookup is not None]
    check_range = struct.Struct(f"{layout.size}i").pack  # raises past 32 bits; quicker than `min` and `max`

    def fill(item_id: int, values: tuple[int, ...]) -> bytes:
        check_range(*values)
        shown: list[int | bytes] = [item_id, *values]
        for index, lookup in named:
            shown[index] = lookup[values[index - 1]]
        return text % tuple(shown)

    return ItemTemplate(pieces, lookups, fill)


def _fill_templates(
    templates: Mapping[int, ItemTemplate | None],
    stored: StoredItems,
    keys: Keys,
    otherwise: Callable[[int], bytes],
) -> bytes:
    """A JSON array. `templates` are by `type << 16 | size`, and `otherwise` writes an item without one."""
    items, written = as_dict(stored), []
    for key in keys:
        values = items[key]
        template = templates[key & 0xFFFF0000 | len(values)]
        try:
            written.append(template.fill(key & 0xFFFF, values) if template else otherwise(key))
        except struct.error:  # a value has wrapped
            written.append(otherwise(key))
    return b"[%b]" % b",".join(written)


fill_templates = accelerated(_fill_templates, "fill_templates", HASH_MULTIPLIER)
