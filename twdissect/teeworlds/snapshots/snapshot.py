"""A rebuilt snapshot as the views see it. Its items get their names and fields only when asked for."""

import struct
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from twdissect.model import Item
from twdissect.teeworlds.codec.deltas import HEADER_SIZE
from twdissect.teeworlds.codec.packing import as_int32, int_ends
from twdissect.teeworlds.snapshots.game_state import GameState
from twdissect.teeworlds.snapshots.nodes import DeltaNodes
from twdissect.wire.field import Reading
from twdissect.wire.node import Buffer, Node

_VERDICTS = {True: ", CRC ok", False: ", CRC wrong", None: ""}
_READING = Reading()


class RebuiltSnapshot(Struct, frozen=True, gc=False):
    tick: int
    crc_ok: bool | None
    state: GameState  # it holds differences, if the base is missing
    base: GameState | None
    base_tick: int
    lists_all: bool
    delta: bytes = b""
    sent_keys: tuple[int, ...] = ()
    removed_keys: tuple[int, ...] = ()

    @property
    def items(self) -> list[Item]:
        return self.select(keys) if (keys := self._listed_keys()) else []

    @property
    def removed(self) -> list[Item]:
        if not self.removed_keys:
            return []
        types = (self.base or self.state).types
        return [Item(types.layer(key >> 16 & 0xFFFF).wire_name, key & 0xFFFF) for key in self.removed_keys]

    @property
    def base_frame(self) -> int | None:
        return self.base.frame if self.base else None

    @property
    def is_whole(self) -> bool:
        """False where the base is missing from the capture."""
        return self.base is not None

    def named(self, name: str) -> list[Item]:
        """All items of one numbered type, changed or not."""
        type_id = self.state.types.numbers.get(name)
        return self.select([key for key in self.state.items if key >> 16 == type_id])

    def select(self, keys: Iterable[int]) -> list[Item]:
        items, types, found = self.state.items, self.state.types, []
        cached = types.layouts.get
        for key in keys:  # JSON spends most of its time here, so `layout` and `wrapped` are rarely called
            values = items[key]
            layout = cached(key & 0xFFFF0000 | len(values)) or types.layout(key, len(values))
            try:
                layout.check_range(*values)
            except struct.error:
                values = layout.wrapped(values)
            if self.base is None:
                found.append(Item(layout.name, key & 0xFFFF, delta=layout.differences(values)))
            else:
                found.append(Item(layout.name, key & 0xFFFF, layout.fields(values)))
        return found

    def values_of(self, name: str, label: str | None) -> Iterator[Any]:
        """For filters, which need one field of one type, and are several times quicker without the rest.

        Of such items in `items`, it gives `fields` with `label` at least; without a label, the ids.
        """
        items, types, keys = self.state.items, self.state.types, self._listed_keys()
        for type_id in {key >> 16 for key in keys}:
            if types.layer(type_id).wire_name != name:
                continue
            for key in [key for key in keys if key >> 16 == type_id]:
                layout = types.layout(key, len(items[key]))
                if label is None:
                    yield key & 0xFFFF
                elif self.base and (index := layout.indexes.get(label)) is not None:
                    yield {label: layout.single_fields[index].present(as_int32(items[key][index]), _READING)}
                else:
                    yield self.select([key])[0].fields

    def summary(self) -> str:
        if self.base is None:
            base = f"base {self.base_tick} not captured"
        else:
            base = f"base {self.base_tick} in #{self.base.frame}" if self.base.frame else "no base"
        removed = f", {len(self.removed_keys)} removed" if self.removed_keys else ""
        return f"tick {self.tick}, {base}, {len(self.sent_keys)} changed{removed}{_VERDICTS[self.crc_ok]}"

    def sizes(self) -> list[tuple[str, int]]:
        """The name and the length of each item's node. Making the nodes would take many times longer."""
        if not self.sent_keys:
            return []
        items, types, ends, found = self.state.items, self.state.types, int_ends(self.delta), []
        cached, agreed = types.layouts.get, types.sizes
        last = HEADER_SIZE + len(self.removed_keys) - 1  # the index of the number before the item
        with suppress(IndexError):  # only a delta that no game would write has its numbers elsewhere
            for key in self.sent_keys:
                start, size = ends[last], len(items[key])
                last += size + (2 if key >> 16 in agreed else 3)
                layout = cached(key & 0xFFFF0000 | size) or types.layout(key, size)
                found.append((layout.name, ends[last] - start))
        return found

    def nodes(self, buffer: Buffer, start: int, names: Mapping[int, str]) -> list[Node]:
        """The nodes of `delta`, which lies in `buffer` from `start` on."""
        return DeltaNodes(self.state, self.base, self.lists_all, buffer, names).of(self.delta, start)

    def _listed_keys(self) -> Collection[int]:
        return self.state.items if self.lists_all else self.sent_keys
