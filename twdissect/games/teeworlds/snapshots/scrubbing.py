"""Scrubs a snapshot's delta, and works out what that does to its CRC.

An item's scrubbed values follow from its true values and its layer: a name becomes its pseudonym, and numbers
that identify a player or that no stock field explains become zero. Its *offsets* are the scrubbed values less
the true values. The delta gains each item's offsets and loses those of the base's item. The CRC is the sum of
all values, so it moves by the sum of all offsets, and a CRC that was wrong stays wrong.

Offsets can change for an item that is not sent: DDNet 16.4 sends the first item of a type one snapshot before
the `ex` item that names the type. Such an item is added to the delta. Where the delta has no room for its new
numbers, they become zeros, and the item stays stale until a later delta has room.
"""

import re
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import NamedTuple

from twdissect.fields.composites import innermost
from twdissect.fields.field import WireField
from twdissect.games.teeworlds.codec.deltas import HEADER_SIZE, delta_numbers, item_extents, make_delta
from twdissect.games.teeworlds.codec.item_table import NO_ITEMS, ItemTable
from twdissect.games.teeworlds.codec.packing import as_int32, int_ends, pack_int
from twdissect.games.teeworlds.layers.fields import PackedInt, PackedName, PackedUuid
from twdissect.games.teeworlds.snapshots.game_state import GameState
from twdissect.games.teeworlds.snapshots.item_types import MAX_CACHED_LAYOUTS, ItemTypes
from twdissect.games.teeworlds.snapshots.layout import ItemLayout
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.records import NOTHING, Packet
from twdissect.redact.scrubber import Changes, Scrubber, blank_what_looks_like_text

MAX_REMEMBERED = 65536  # snapshots; 400 clients' bases of the last three seconds
LONGEST_INT = 5

_LONG_NUMBER = re.compile(rb"[\x80-\xff]{3,}[\0-\x7f]?")  # every four letters of a name make one
_NAME_WORD = re.compile(rb"[ -~]{2}[ -~\0]{2}")

Offsets = Mapping[int, tuple[int, ...]]  # by the item's key


class _ScrubbedState(NamedTuple):
    shift: int  # the sum of all offsets
    stale: Offsets = NOTHING  # of the items that are not yet as they should be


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
        # By connection, frame and tick.
        self._states: OrderedDict[tuple[int, int | None, int], _ScrubbedState] = OrderedDict()
        self._harmless_types: dict[str, set[int]] = {}  # by dialect
        self._private_indexes = lru_cache(MAX_CACHED_LAYOUTS)(self._find_private_indexes)
        self._item_offsets = lru_cache(MAX_CACHED_LAYOUTS)(self._scrub_item)

    def scrub(
        self, snapshot: RebuiltSnapshot, packet: Packet, crc: int, room: int, changes: Changes
    ) -> tuple[bytes, int | None]:
        """The new delta, longer by `room` at most, and its CRC. That is None if the base is not known."""
        state, base, delta = snapshot.state, snapshot.base, snapshot.delta
        before = self._states.get((packet.connection, base.frame, snapshot.base_tick))
        before = before or _ScrubbedState(_total(self._offsets(base, list(base.items), Changes())))
        is_retyped = state.types is not base.types
        if packet.dialect not in self._harmless_types:
            self._harmless_types[packet.dialect] = self._find_harmless_types(state.types)
        harmless = self._harmless_types[packet.dialect]
        changed = state.items.starts.in_order() if is_retyped else snapshot.applied.sent
        keys: list[int] = [key for key in changed if key >> 16 not in harmless]
        keys += before.stale
        new = self._offsets(state, keys, changes)
        removed = [key & 0xFFFFFFFF for key in snapshot.applied.removed]
        old = self._offsets(base, [*(keys if is_retyped else new), *removed], Changes()) | {**before.stale}
        stale: Offsets = NOTHING
        moved = 0
        applied = snapshot.applied
        is_odd = not snapshot.is_whole or snapshot.crc_ok is False or applied.surplus or applied.repeats_key
        if new != old or is_odd:
            additions = {
                key: _difference(new.get(key, ()), old.get(key, ()))
                for key in {**new, **old}
                if new.get(key) != old.get(key) and key in state.items
            }
            delta, left_out, moved = self._rewrite(snapshot, additions, room, changes)
            stale = {key: _difference(new.get(key, ()), left_out[key]) for key in left_out}
        after = _ScrubbedState(before.shift + _total({**new, **stale}) - _total(old), stale or NOTHING)
        self._states[packet.connection, state.frame, snapshot.tick] = after
        if len(self._states) > MAX_REMEMBERED:
            self._states.popitem(last=False)
        if snapshot.is_whole:  # a CRC that was never filled in stays so
            return delta, crc + after.shift if crc or snapshot.crc_ok else 0
        sums_delta = crc and crc == as_int32(snapshot.differences.total())  # only its `delta_tick` is wrong
        return delta, crc + moved if sums_delta else None

    def _rewrite(
        self, snapshot: RebuiltSnapshot, additions: Offsets, room: int, changes: Changes
    ) -> tuple[bytes, Offsets, int]:
        """The new delta, the additions for which it had no room, and how far the sum of its values moved."""
        delta, types = snapshot.delta, snapshot.state.types
        if not delta:
            return delta, additions, 0
        numbers = list(delta_numbers(delta))
        items = list(zip(snapshot.applied.sent, item_extents(numbers, types.sizes), strict=False))
        end = items[-1][1][2] if items else HEADER_SIZE + len(snapshot.applied.removed)
        known = snapshot.state.items.pick(snapshot.applied.sent)
        places = {key: range(first, last) for key, (_, first, last) in items}  # of a repeated key, the last
        zeroed = list(range(end, len(numbers)))
        for key, (_, first, last) in items:
            private = {first + index for index in self._private_indexes(types.layout(key, last - first))}
            if key not in known or len(known[key]) != last - first or places[key].start != first:
                zeroed += private
            if snapshot.crc_ok is False:  # it may be misread, with a name where a number is expected
                zeroed += (each for each in {*range(first, last)} - private if _spells_text(numbers[each]))
        sums = {
            index: numbers[index] + addition
            for key in additions.keys() & places.keys()
            if len(places[key]) == len(additions[key])
            for index, addition in zip(places[key], additions[key], strict=True)
            if addition
        }
        zeros = {index: 0 for index in zeroed if numbers[index] and index not in sums}
        if zeros:
            changes["unexplained", ""] += sum(len(pack_int(numbers[index])) for index in zeros)
        unsent = {key: each for key, each in additions.items() if key not in places and any(each)}
        added = list(delta_numbers(make_delta(NO_ITEMS, ItemTable(unsent), types.sizes)))[HEADER_SIZE:]
        new = sums | zeros | ({1: numbers[1] + len(unsent)} if unsent else {})
        scrubbed, left_out = _with_numbers(delta, new, end, added), {}
        if len(scrubbed) > len(delta) + room:
            new = dict.fromkeys(sums, 0) | zeros
            scrubbed = _with_numbers(delta, new, end, [])
            sent = additions.keys() & places.keys()
            left_out = unsent | {key: tuple(sums.get(index, 0) for index in places[key]) for key in sent}
        return scrubbed, left_out, sum(new[index] - numbers[index] for index in new if index < end)

    def _offsets(self, state: GameState, keys: list[int], changes: Changes) -> dict[int, tuple[int, ...]]:
        """Of those items that have anything to scrub."""
        found, items = {}, state.items
        layout: ItemLayout | None = None
        is_private = False
        for key in keys:
            if start := items.starts.get(key):
                before, layout = layout, state.types.layout(key, items.size_at(start))
                if layout is not before:
                    is_private = bool(self._private_indexes(layout))
                if is_private:
                    found[key], own_changes = self._item_offsets(layout, items[key])
                    changes.add(own_changes)
        return found

    def _scrub_item(self, layout: ItemLayout, values: tuple[int, ...]) -> tuple[tuple[int, ...], Changes]:
        new, changes, start = list(values), Changes(), 0
        for index in self._private_indexes(layout):
            new[index] = 0
        for field, value, end in layout.split(values) if layout.has_layer else ():
            name = f"{layout.name}.{field.label}"
            if isinstance(field, PackedName):
                kept = self._scrubber.harmless.get(field.label)
                text = self._scrubber.scrub_text(field.raw_bytes(value), name, kept, changes)
                new[start:end] = field.accept(text.decode(errors="ignore"))
            elif self._is_private(layout, field) and any(values[start:end]):
                changes["zeroed", name] += 1
            start = end
        if unexplained := sum(len(pack_int(value)) for value in values[start:] if value):
            changes["unexplained", ""] += unexplained
        return _difference(new, values), changes

    def _find_harmless_types(self, types: ItemTypes) -> set[int]:
        """Of those whose size is agreed. Most items have one of these, and need no look."""
        layouts = {type_id: types.layout(type_id << 16, size) for type_id, size in types.sizes.items()}
        return {type_id for type_id, layout in layouts.items() if not self._private_indexes(layout)}

    def _find_private_indexes(self, layout: ItemLayout) -> tuple[int, ...]:
        indexes: list[int] = []
        start = 0
        for field, _, end in layout.split((0,) * layout.size) if layout.has_layer else ():
            if self._is_private(layout, field):
                indexes += range(start, end)
            start = end
        return (*indexes, *range(start, layout.size))

    def _is_private(self, layout: ItemLayout, field: WireField) -> bool:
        inner = innermost(field)
        return not isinstance(inner, PackedInt | PackedUuid) or self._scrubber.must_zero(layout.layer, inner)


def _with_numbers(delta: bytes, new: Mapping[int, int], end: int, added: list[int]) -> bytes:
    """`new` replaces numbers by their index, and `added` goes before index `end`. The delta never shrinks."""
    if not new:
        return delta
    bounds = [0, *int_ends(delta)]
    pieces = [delta[start:stop] for start, stop in pairwise(bounds)]
    for index, number in new.items():
        pieces[index] = padded_int(number, 1)
    appended = b"".join(padded_int(number, 1) for number in added)
    spare = len(delta) - sum(map(len, pieces)) - len(appended)
    for index, number in new.items():
        padding = max(0, min(spare, LONGEST_INT - len(pieces[index])))
        pieces[index], spare = padded_int(number, len(pieces[index]) + padding), spare - padding
    return b"".join([*pieces[:end], appended, *pieces[end:]])


def _difference(first: Iterable[int], second: Iterable[int]) -> tuple[int, ...]:
    return tuple(as_int32(one - other) for one, other in zip_longest(first, second, fillvalue=0))


def _total(offsets: Offsets) -> int:
    return sum(map(sum, offsets.values()))


def _spells_text(number: int) -> bool:
    """Whether it could be four letters of a name, or its last ones."""
    return bool(_NAME_WORD.fullmatch((number & 0xFFFFFFFF ^ 0x80808080).to_bytes(4)))
