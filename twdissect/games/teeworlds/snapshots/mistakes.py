"""Names the likely mistake behind a delta that the client drops.

Each mistake that authors of servers make is a different way to read the same numbers. The delta is read
again in each of these ways. One that uses up every number and meets the CRC is taken for the cause.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress

from librt.vecs import vec
from mypy_extensions import i32

from twdissect.fields.foreign import fields_of
from twdissect.games.teeworlds.codec.deltas import (
    HEADER_SIZE,
    AppliedDelta,
    BadDelta,
    DeltaRules,
    apply_delta,
    item_extents,
)
from twdissect.games.teeworlds.codec.item_table import NO_ITEMS, Values
from twdissect.games.teeworlds.snapshots.game_state import GameState
from twdissect.games.teeworlds.snapshots.item_types import ItemTypes
from twdissect.model.records import NOTHING

SIZE_ERRORS = (1, -1, 2, -2, 3, -3)  # by which an item of another version or a mod may differ
MOST_TYPES_TRIED = 12


def meets(crc: int, total: int) -> bool:
    return not (total - crc) & 0xFFFFFFFF


def evident_mistake(applied: AppliedDelta, base: GameState, crc: int) -> str:
    """What shows in a delta that was applied and missed its CRC, without reading it again."""
    for key, count in Counter(applied.sent).most_common(1):
        if count > 1:
            return f"the key of {_item(base.types, key)} is repeated, and the client keeps only the last"
    for key in applied.resized:
        return f"{_item(base.types, key)} changes its size, and the client keeps the base's"
    for key in sorted({*applied.removed} & {*applied.sent}):
        if key in base.items:
            return (
                f"{_item(base.types, key)} is removed and sent at once, and the client adds it to the base's"
            )
    if crc == 0:
        return "the CRC, the sum of all items' values, seems not to be filled in"
    return ""


def likely_mistake(
    numbers: Values, base: GameState, crc: int, rules: DeltaRules, others: Mapping[int, GameState]
) -> str:
    """`others` are the states, by tick, that the sender may have meant for the base."""
    if len(numbers) < HEADER_SIZE - 1:
        return ""
    for mistake, mended, sizes in _readings(numbers, base.types, rules.sizes):
        applied = _try(mended, base, DeltaRules(sizes, (), rules.refuses_resizing))
        if applied and base.absent is None and meets(crc, applied.total):
            return mistake
    if base.absent is not None:
        return ""
    if len(base.items) and (applied := _try(numbers, base, rules)):
        sent = apply_delta(vec[i32](numbers), NO_ITEMS, 0, rules)
        if meets(crc, sum(map(sum, (applied.items.as_dict() | sent.items.as_dict()).values()))):
            return "the items carry their values, where the client expects differences from the base"
        if meets(crc, sent.total):
            return "the CRC sums only the delta, where the client sums the whole snapshot"
    return wrong_base(numbers, crc, rules, others)


def wrong_base(numbers: Values, crc: int, rules: DeltaRules, others: Mapping[int, GameState]) -> str:
    for tick, other in others.items():
        applied = _try(numbers, other, rules)
        if applied and other.absent is None and meets(crc, applied.total):
            if tick < 0:
                return "the CRC fits a whole snapshot, whose delta_tick must be tick + 1"
            return f"the CRC fits the base at tick {tick}, and delta_tick must be tick minus the base's tick"
    return ""


def _readings(
    numbers: Values, types: ItemTypes, sizes: Mapping[int, int]
) -> Iterator[tuple[str, Values, Mapping[int, int]]]:
    """A mistake, and the numbers and agreed sizes under which the delta would be right."""
    yield "the zero after its two counts is left out", (*numbers[:2], 0, *numbers[2:]), sizes
    yield (
        "its counts of removed and of changed items are swapped",
        (numbers[1], numbers[0], *numbers[2:]),
        sizes,
    )
    extents = item_extents(numbers, sizes)
    if len(extents) != numbers[1]:
        mistake = f"its count of items is {numbers[1]}, and it holds {len(extents)}"
        yield mistake, (numbers[0], len(extents), *numbers[2:]), sizes
    for type_id in list(dict.fromkeys(numbers[start] for start, _, _ in extents))[:MOST_TYPES_TRIED]:
        name = types.layer(type_id).wire_name
        if size := sizes.get(type_id):
            without = {key: each for key, each in sizes.items() if key != type_id}
            yield f"it sends a size for {name}, whose size is agreed and not sent", numbers, without
            for other in (size + error for error in SIZE_ERRORS if size + error > 0):
                mistake = f"{name} is sent with {other} numbers, and has {size} in this version"
                yield mistake, numbers, {**sizes, type_id: other}
        elif size := len(fields_of(types.layer(type_id))):
            yield f"it leaves out the size of {name}, which is not agreed", numbers, {**sizes, type_id: size}
    yield "it sends the size of every item, though most types have an agreed size", numbers, NOTHING


def _try(numbers: Values, base: GameState, rules: DeltaRules) -> AppliedDelta | None:
    with suppress(BadDelta):
        applied = apply_delta(vec[i32](numbers), base.items, base.total, rules)
        return None if applied.surplus else applied
    return None


def _item(types: ItemTypes, key: int) -> str:
    return f"{types.layer(key >> 16).wire_name} {key & 0xFFFF}"
