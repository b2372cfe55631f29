"""Scrubs a snapshot's delta, and works out what that does to its CRC.

An item's scrubbed values depend on its true values alone: a name becomes its pseudonym, and numbers that no
field explains become zero. So the new delta of an item is its scrubbed values less its scrubbed values in
the base. The CRC is the sum of all values, and moves by as much as scrubbing moves that sum. A CRC that was
wrong thus stays wrong. Without a base no value is known, and the differences of those fields become zero.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from twdissect.engine.scrubbing import Changes, Scrubber, blank, blank_what_looks_like_text
from twdissect.fields.composites import Array
from twdissect.fields.field import WireField
from twdissect.fields.numbers import as_int32
from twdissect.games.teeworlds.codec.deltas import HEADER_SIZE, delta_numbers, item_extents
from twdissect.games.teeworlds.codec.packing import int_ends, pack_int
from twdissect.games.teeworlds.layers.fields import PackedInt, PackedName, PackedUuid
from twdissect.games.teeworlds.snapshots.game_state import GameState
from twdissect.games.teeworlds.snapshots.item_types import MAX_CACHED_LAYOUTS
from twdissect.games.teeworlds.snapshots.layout import ItemLayout
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot

MAX_KEPT_SHIFTS = 65536

_LONG_NUMBER = re.compile(rb"[\x80-\xff]{3,}[\0-\x7f]?")  # every four letters of a name make one
_NAME_WORD = re.compile(rb"[ -~]{2}[ -~\0]{2}")


def padded_int(value: int, width: int) -> bytes:
    """A packed int of at least `width` bytes, so that a message keeps its size. The games read it alike."""
    data = pack_int(as_int32(value))
    if len(data) >= width:
        return data
    return data[:-1] + bytes([data[-1] | 0x80]) + b"\x80" * (width - len(data) - 1) + b"\0"


def scrub_broken_delta(delta: bytes, changes: Changes) -> bytes:
    """Nothing says where its names lie. Its counts and types stay, and with them its fault."""

    def zero(number: re.Match[bytes]) -> bytes:
        changes["unexplained", ""] += len(number[0])
        return bytes(byte & 0x80 for byte in number[0])

    return blank_what_looks_like_text(_LONG_NUMBER.sub(zero, delta), changes)


class DeltaScrubber:
    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._shifts: dict[tuple[int, int | None, int], int] = {}  # by connection, frame and tick

    def scrub(self, snapshot: RebuiltSnapshot, connection: int, changes: Changes) -> tuple[bytes, int | None]:
        """The new delta, and what to add to the CRC; None for that if the base is not in the capture."""
        state, base, delta = snapshot.state, snapshot.base, snapshot.delta
        if not snapshot.is_whole:
            return self._scrub_items(snapshot, changes), None
        is_changed = _keys_to_scrub(state, snapshot.sent_keys)
        if is_changed or snapshot.crc_ok is False or snapshot.surplus:
            delta = self._scrub_items(snapshot, changes)
        shift = self._shifts.get((connection, base.frame, snapshot.base_tick))
        if (
            shift is None
            or is_changed
            or state.types is not base.types
            or _keys_to_scrub(base, snapshot.removed_keys)
        ):
            shift = self._shift(state)
        if len(self._shifts) >= MAX_KEPT_SHIFTS:
            self._shifts.clear()
        self._shifts[connection, state.frame, snapshot.tick] = shift
        return delta, shift

    def _shift(self, state: GameState) -> int:
        return sum(
            value - state.items[key][index]
            for key in _keys_to_scrub(state, state.items)
            for index, value in self._new_values(state, key, Changes()).items()
        )

    def _scrub_items(self, snapshot: RebuiltSnapshot, changes: Changes) -> bytes:
        delta, types = snapshot.delta, snapshot.state.types
        numbers = delta_numbers(delta)
        new: dict[int, int] = {}  # by their index among the numbers
        last = HEADER_SIZE + len(snapshot.removed_keys)
        for key, (_, first, last) in zip(
            snapshot.sent_keys, item_extents(numbers, types.sizes), strict=False
        ):
            if snapshot.crc_ok is False:  # it may be misread, with a name where a number is expected
                new |= {index: 0 for index in range(first, last) if _spells_text(numbers[index])}
            layout = types.layout(key, last - first)
            if indexes := _indexes_to_scrub(layout):
                differences = self._differences(snapshot, key, changes) if snapshot.is_whole else {}
                new |= {first + index: differences.get(index, 0) for index in indexes}
                if not snapshot.is_whole:
                    _count_unexplained([numbers[first + index] for index in indexes], changes)
        _count_unexplained(numbers[last:], changes)
        new |= dict.fromkeys(range(last, len(numbers)), 0)
        changed = [index for index in sorted(new) if new[index] != numbers[index]]
        bounds, position = [0, *int_ends(delta)] if changed else [], 0
        pieces: list[bytes] = []
        for index in changed:
            start, end = bounds[index : index + 2]
            pieces += delta[position:start], padded_int(new[index], end - start)
            position = end
        return b"".join(pieces) + delta[position:]

    def _differences(self, snapshot: RebuiltSnapshot, key: int, changes: Changes) -> dict[int, int]:
        old = self._new_values(snapshot.base, key, Changes()) if key in snapshot.base.items else {}
        new = self._new_values(snapshot.state, key, changes)
        return {index: value - old.get(index, 0) for index, value in new.items()}

    def _new_values(self, state: GameState, key: int, changes: Changes) -> dict[int, int]:
        """Those of an item's values that are overwritten, by their index."""
        values = state.items[key]
        layout = state.types.layout(key, len(values))
        new, start = dict.fromkeys(_indexes_to_scrub(layout), 0), 0
        for field, value, end in layout.split(values) if layout.has_layer else ():
            name = f"{layout.name}.{field.label}"
            if isinstance(field, PackedName) and not field.is_secret:
                kept = self._scrubber.harmless.get(field.label)
                text = self._scrubber.scrub_text(field.raw_bytes(value), name, kept, changes)
                new.update(enumerate(field.accept(text.decode(errors="ignore")), start))
            elif not _is_harmless(field):
                changes["secret" if field.is_secret else "text", name] += 1
            start = end
        _count_unexplained(values[start:], changes)
        return new


def _count_unexplained(numbers: Iterable[int], changes: Changes) -> None:
    blank(b"".join(pack_int(as_int32(number)) for number in numbers if number), changes)


def _spells_text(number: int) -> bool:
    """Whether it could be four letters of a name, or its last ones."""
    return bool(_NAME_WORD.fullmatch((number & 0xFFFFFFFF ^ 0x80808080).to_bytes(4)))


def _keys_to_scrub(state: GameState, keys: Iterable[int]) -> list[int]:
    items, layout = state.items.pick(tuple(keys)), state.types.layout
    return [key for key, values in items.items() if _indexes_to_scrub(layout(key, len(values)))]


@lru_cache(MAX_CACHED_LAYOUTS)
def _indexes_to_scrub(layout: ItemLayout) -> Sequence[int]:
    indexes: list[int] = []
    start = 0
    for field, _, end in layout.split((0,) * layout.size) if layout.has_layer else ():
        if not _is_harmless(field):
            indexes += range(start, end)
        start = end
    return [*indexes, *range(start, layout.size)] if indexes else range(start, layout.size)


def _is_harmless(field: WireField) -> bool:
    inner = field.element if isinstance(field, Array) else field
    return isinstance(inner, PackedInt | PackedUuid) and not field.is_secret
