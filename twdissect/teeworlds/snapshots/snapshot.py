"""A rebuilt snapshot as the views see it: its numbers under the names of the item layers."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from twdissect.model import Change, Item
from twdissect.teeworlds.codec.deltas import COUNTS, Items
from twdissect.teeworlds.codec.packing import as_int32, int_ends, unpack_ints
from twdissect.teeworlds.layers.fields import PackedInt
from twdissect.teeworlds.layers.kinds import SnapshotItem
from twdissect.teeworlds.snapshots.naming import Naming, Unmapped, read_item
from twdissect.wire.field import Reading
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.meanings import PLAYER

_TYPE, _ID = 0xFFFF0000, 0xFFFF  # the halves of a key
_LOSSY = Reading(errors="replace")
_VERDICTS = {True: ", CRC ok", False: ", CRC wrong", None: ""}


class World(Struct, gc=False):
    """The game at one tick."""

    tick: int
    frame: int | None
    items: Items
    total: int  # of all values: the CRC, before it wraps
    naming: Naming


class Snapshot(Struct, gc=False):
    tick: int
    crc_ok: bool | None
    world: World  # of deltas, if the base is missing
    base: World | None
    base_tick: int
    lists_all: bool
    delta: bytes = b""
    changed: Sequence[int] = ()
    removed_keys: Sequence[int] = ()

    @property
    def listed(self) -> Iterable[int]:
        return self.world.items if self.lists_all else self.changed

    @property
    def items(self) -> list[Item]:
        return self.select(keys) if (keys := self.listed) else []

    def items_to_encode(self) -> list[Item]:
        return self.select(keys, to_encode=True) if (keys := self.listed) else []

    def select(self, keys: Iterable[int], to_encode: bool = False) -> list[Item]:
        items, naming, found = self.world.items, self.world.naming, []
        for key in keys:
            values = items[key]
            name, check_range, presenters = naming[key & _TYPE | len(values)]
            try:
                check_range(*values)  # quicker than `min` and `max`
            except struct.error:
                values = [*map(as_int32, values)]
            found.append(Item(name, key & _ID, presenters[to_encode](values)))
        return found if self.base else [Item(item.name, item.id, delta=item.fields) for item in found]

    def named(self, name: str) -> list[Item]:
        """All items of one numbered type, changed or not."""
        type_id = self.world.naming.types.numbers.get(name)
        return self.select([key for key in self.world.items if key >> 16 == type_id])

    @property
    def removed(self) -> list[Item]:
        if not self.removed_keys:
            return []
        naming = (self.base or self.world).naming
        return [Item(naming[key & _TYPE][0], key & _ID) for key in self.removed_keys]

    def summary(self) -> str:
        if self.base is None:
            base = f"base {self.base_tick} not captured"
        else:
            base = f"base {self.base_tick} in #{self.base.frame}" if self.base.frame else "no base"
        removed = f", {len(self.removed_keys)} removed" if self.removed_keys else ""
        return f"tick {self.tick}, {base}, {len(self.changed)} changed{removed}{_VERDICTS[self.crc_ok]}"

    def changes(self) -> list[tuple[str, int, bool, list[Change]]]:
        listed = []
        for key in self.listed:
            layer = self.world.naming.layer(key >> 16)
            is_per_player = issubclass(layer, SnapshotItem) and layer.is_per_player
            listed.append((layer.wire_name, key & _ID, is_per_player, list(self._changes(layer, key))))
        return listed

    def sizes(self) -> list[tuple[str, int]]:
        if not self.changed:
            return []
        items, naming = self.world.items, self.world.naming
        ends, agreed, found = int_ends(self.delta), naming.types.sizes, []
        last = COUNTS + len(self.removed_keys) - 1  # the index of the int before the item
        with suppress(IndexError):  # only a delta that no game would write has its ints elsewhere
            for key in self.changed:
                start = ends[last]
                last += len(items[key]) + (2 if key >> 16 in agreed else 3)
                found.append((naming[key & _TYPE][0], ends[last] - start))
        return found

    def _changes(self, layer: type[Layer], key: int) -> Iterator[Change]:
        old_values = self.base.items.get(key) if self.base else None
        new, rest = read_item(layer, self.world.items[key])
        old = read_item(layer, old_values)[0] if old_values else {}
        if not layer.wire_kind:
            remark = "no ex item gives its UUID yet" if layer is Unmapped else "no layer has it"
            yield Change("type", str(key >> 16), remark=remark)
        for field in fields_of(layer):
            value, was = new.get(field.name), old.get(field.name)
            if value is None:
                continue
            if self.base is None:
                if any(value) if isinstance(value, list) else value:
                    yield Change(field.label, "?", f"{value:+}" if isinstance(value, int) else str(value))
            elif value != was or self.lists_all:
                delta = f"{as_int32(value - was):+}" if isinstance(was, int) and was != value else ""
                player = value if isinstance(field, PackedInt) and field.meaning is PLAYER else None
                yield Change(field.label, field.describe(value, _LOSSY), delta, field.remark(value), player)
        if rest:
            yield Change("extra" if layer.fields_desc else "data", " ".join(map(str, unpack_ints(rest))))
