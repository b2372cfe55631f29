"""One field of one type of snapshot item, for filters. Working out whole items costs many times more."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import takewhile
from typing import Any

from twdissect.teeworlds.codec.packing import as_int32
from twdissect.teeworlds.layers.fields import PackedInt
from twdissect.teeworlds.snapshots.snapshot import Snapshot
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer


def pick(snapshot: Snapshot, name: str, label: str | None) -> Iterator[Any]:
    """Of such items in `snapshot.items`: fields with each value of `label`; without a label, the ids."""
    world, keys = snapshot.world.items, snapshot.listed
    for type_id in {key >> 16 for key in keys}:
        layer = snapshot.world.naming.layer(type_id)
        if layer.wire_name != name:
            continue
        of_type = [key for key in keys if key >> 16 == type_id]
        if label is None:
            yield from (key & 0xFFFF for key in of_type)
        elif snapshot.base is not None and (place := _places(layer).get(label)):
            index, present = place
            numbers = {world[key][index] for key in of_type if index < len(world[key])}
            yield from ({label: present(as_int32(number))} for number in numbers)
        else:
            yield from (item.fields for item in snapshot.select(of_type))


@cache
def _places(layer: type[Layer]) -> dict[str, tuple[int, Callable[[int], Any]]]:
    """The index of each field among an item's numbers, as far as every field is just one of them."""
    simple: Any = takewhile(
        lambda field: (
            type(field) is PackedInt
            and not (field.condition or field.is_secret or field.is_quiet or field.is_framing)
        ),
        fields_of(layer),
    )
    return {field.label: (index, field.meaning.present) for index, field in enumerate(simple)}
