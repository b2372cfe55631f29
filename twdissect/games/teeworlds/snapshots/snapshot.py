"""A rebuilt snapshot as the views see it. Its items get their names and fields only when asked for."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.json import encode

from twdissect.fields.field import Reading
from twdissect.fields.item_nodes import ItemNode
from twdissect.fields.node import Buffer, Node
from twdissect.games.teeworlds.codec.deltas import HEADER_SIZE
from twdissect.games.teeworlds.codec.packed_items import Items, wrapped
from twdissect.games.teeworlds.codec.packing import int_ends, read_int
from twdissect.games.teeworlds.snapshots.game_state import GameState, own_bytes
from twdissect.games.teeworlds.snapshots.item_json import fill_templates
from twdissect.games.teeworlds.snapshots.nodes import DeltaNodes
from twdissect.model.records import NOTHING, Item

_VERDICTS = {True: ", CRC ok", False: ", CRC wrong", None: ""}
_READING = Reading()


class RebuiltSnapshot(Struct, frozen=True, gc=False):
    tick: int
    crc_ok: bool | None
    state: GameState
    base: GameState
    base_tick: int
    lists_all: bool
    delta: bytes = b""
    sent_keys: tuple[int, ...] = ()
    removed_keys: tuple[int, ...] = ()
    differences: Items = NOTHING  # the items as they were sent, if the base is not whole
    repeats_key: bool = False
    surplus: int = 0  # numbers after the last item
    is_broken: bool = False  # then it has only its nodes and its summary

    @property
    def items(self) -> list[Item]:
        return self.select(keys) if (keys := self._listed_keys()) else []

    def items_json(self) -> bytes:
        keys = self._listed_keys()
        if not keys:
            return b"[]"
        if self.base.absent is not None:
            return encode(self.items)
        return fill_templates(self.state.types.templates, self.state.stored, tuple(keys), self._item_json)

    @property
    def removed(self) -> list[Item]:
        if not self.removed_keys:
            return []
        name_of = self.base.types.name_of
        return [Item(name_of(key >> 16 & 0xFFFF), key & 0xFFFF) for key in self.removed_keys]

    @property
    def base_frame(self) -> int | None:
        return self.base.frame

    @property
    def is_whole(self) -> bool:
        """False where this base, or an earlier one, is missing from the capture."""
        return self.base.absent is None

    @property
    def state_bytes(self) -> int:
        return own_bytes([self.state])

    def named(self, name: str) -> list[Item]:
        """All known items of one numbered type, changed or not."""
        type_id = self.state.types.numbers.get(name)
        return self.select([key for key in self.state.items if key >> 16 == type_id])

    def select(self, keys: Iterable[int]) -> list[Item]:
        if self.base.absent is not None:
            return [*map(self._partly_known, keys)]
        types, found = self.state.types, []
        cached = types.layouts.get  # there are many, so `layout` is rarely called
        for key, values in self.state.pick(tuple(keys)).items():
            layout = cached(key & 0xFFFF0000 | len(values)) or types.layout(key, len(values))
            found.append(Item(layout.name, key & 0xFFFF, layout.fields(values)))
        return found

    def values_of(self, name: str, label: str | None) -> Iterator[Any]:
        """For filters, which need one field of one type, and are several times quicker without the rest.

        Of such items in `items`, it gives `fields` with `label` at least; without a label, the ids.
        """
        types, keys = self.state.types, self._listed_keys()
        for type_id in {key >> 16 for key in keys}:
            if types.layer(type_id).wire_name != name:
                continue
            wanted = tuple([key for key in keys if key >> 16 == type_id])
            items = NOTHING if label is None else self.state.pick(wanted)
            for key in wanted:
                if label is None:
                    yield key & 0xFFFF
                elif key not in items:
                    yield None
                elif (index := (layout := types.layout(key, len(items[key]))).indexes.get(label)) is not None:
                    yield {label: layout.single_fields[index].present(items[key][index], _READING)}
                else:
                    yield self.select([key])[0].fields

    def summary(self) -> str:
        if self.base.frame:
            base = f"base {self.base_tick} in #{self.base.frame}{'' if self.is_whole else ' partly known'}"
        else:
            base = "no base" if self.is_whole else f"base {self.base_tick} not captured"
        if self.is_broken:
            return f"tick {self.tick}, {base}, broken"
        removed = f", {len(self.removed_keys)} removed" if self.removed_keys else ""
        return f"tick {self.tick}, {base}, {len(self.sent_keys)} changed{removed}{_VERDICTS[self.crc_ok]}"

    def sizes(self) -> list[tuple[str, int]]:
        """The name and the length of each item's node. Making the nodes takes many times longer."""
        if not self.sent_keys:
            return []
        types, ends = self.state.types, int_ends(self.delta)
        cached, agreed, found = types.layouts.get, types.sizes, []
        last = HEADER_SIZE + len(self.removed_keys) - 1  # the index of the number before the item
        with suppress(IndexError):
            for key in self.sent_keys:
                start, size = ends[last], agreed.get(key >> 16)
                last += 2
                if size is None:
                    size, _ = read_int(self.delta, ends[last])
                    last += 1
                last += size
                layout = cached(key & 0xFFFF0000 | size) or types.layout(key, size)
                found.append((layout.name, ends[last] - start))
        if last == len(ends) - 1:
            return found
        nodes = self.nodes(Buffer("", self.delta), 0, NOTHING)  # numbers are left over
        return [(node.name, len(node.data)) for node in nodes if isinstance(node, ItemNode) and node.data]

    def nodes(
        self, buffer: Buffer, start: int, names: Mapping[int, str], may_fold: bool = False
    ) -> list[Node]:
        """The nodes of `delta`, which lies in `buffer` from `start` on."""
        return DeltaNodes(self.state, self.base, self.lists_all, buffer, names).of(
            self.delta, start, may_fold
        )

    def _listed_keys(self) -> Collection[int]:
        if not self.lists_all:
            return dict.fromkeys(self.sent_keys) if self.repeats_key else self.sent_keys
        return {**self.differences, **self.state.items} if self.differences else self.state.items

    def _item_json(self, key: int) -> bytes:
        return encode(self.select([key])[0])

    def _partly_known(self, key: int) -> Item:
        values, numbers = self.state.items.get(key), self.differences.get(key)
        layout = self.state.types.layout(key, len(values or numbers or ()))
        fields = None if values is None else layout.fields(wrapped(values))
        return Item(
            layout.name, key & 0xFFFF, fields, None if numbers is None else layout.differences(numbers)
        )
