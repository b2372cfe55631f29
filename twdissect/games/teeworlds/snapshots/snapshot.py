"""A rebuilt snapshot as the views see it. Its items get their names and fields only when asked for."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, Final

from librt.strings import BytesWriter
from librt.vecs import vec
from msgspec.json import encode
from mypy_extensions import i64

from twdissect.common.compiled import Serializable
from twdissect.common.int_cache import IntCache
from twdissect.common.key_index import ABSENT
from twdissect.fields.field import DisplayOptions
from twdissect.fields.node import Buffer, Node
from twdissect.games.teeworlds.codec.deltas import NO_CHANGE, AppliedDelta
from twdissect.games.teeworlds.codec.item_table import NO_ITEMS, ItemTable
from twdissect.games.teeworlds.codec.packing import skip_ints
from twdissect.games.teeworlds.snapshots.game_state import GameState
from twdissect.games.teeworlds.snapshots.item_json import WrittenItem
from twdissect.games.teeworlds.snapshots.nodes import DeltaNodes
from twdissect.model.snapshot import Item

_VERDICTS: Final = {True: ", CRC ok", False: ", CRC wrong", None: ""}
_DISPLAY: Final = DisplayOptions()
_LONGEST_TEXT_KEPT: Final = 1024
_LATEST_ITEMS: Final[IntCache[WrittenItem]] = IntCache(1024)  # by key; a snapshot has at most so many


class RebuiltSnapshot(Serializable):
    """Without `applied` the delta is broken, and the snapshot has only its nodes and its summary."""

    def __init__(
        self,
        tick: int,
        crc_ok: bool | None,
        state: GameState,
        base: GameState,
        base_tick: int,
        lists_all: bool,
        delta: bytes,
        applied: AppliedDelta | None,
    ) -> None:
        self.tick, self.crc_ok, self.state, self.base = tick, crc_ok, state, base
        self.base_tick, self.lists_all, self.delta = base_tick, lists_all, delta
        self.is_broken, self.applied = applied is None, NO_CHANGE if applied is None else applied

    @property
    def differences(self) -> ItemTable:
        """The items as they were sent, if the base is not whole."""
        return NO_ITEMS if self.is_whole else self.applied.items

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RebuiltSnapshot)
            and (self.summary(), self.delta, self.lists_all)
            == (other.summary(), other.delta, other.lists_all)
            and self.state.items == other.state.items
        )

    def __repr__(self) -> str:
        return f"<Snapshot {self.summary()}>"

    @property
    def items(self) -> list[Item]:
        return self.select(self._listed_keys())

    def items_json(self) -> bytes:
        keys, items = self._listed_keys(), self.state.items
        if not len(keys):
            return b"[]"
        text, separator = BytesWriter(), b"["
        for key in keys:
            text.write(separator)
            separator = b","
            start = items.starts.get(key) if self.is_whole else ABSENT
            item: bytes = self._whole_item_json(key, start) if start else encode(self._item(key))
            text.write(item)
        text.write(b"]")
        return text.getvalue()

    def _whole_item_json(self, key: int, start: int) -> bytes:
        """A server sends each of its clients nearly the same items, so a key's latest text is kept."""
        items = self.state.items
        layout, latest = self.state.types.layout(key, items.size_at(start)), _LATEST_ITEMS.get(key)
        if latest is not None and latest.layout is layout and latest.has_values(items.numbers, start):
            return latest.text
        values = items.values_at(start)
        writer = layout.writer
        text: bytes = writer.text(key & 0xFFFF, values) if writer else encode(self._item(key))
        if len(text) <= _LONGEST_TEXT_KEPT:
            _LATEST_ITEMS.put(key, WrittenItem(layout, values, text))
        return text

    @property
    def removed(self) -> list[Item]:
        return [
            Item(self.base.types.name_of(key >> 16 & 0xFFFF), key & 0xFFFF) for key in self.applied.removed
        ]

    @property
    def base_frame(self) -> int | None:
        return self.base.frame

    @property
    def is_whole(self) -> bool:
        """False where this base, or an earlier one, is missing from the capture."""
        return self.base.absent is None

    @property
    def state_bytes(self) -> int:
        return self.state.size

    def named(self, name: str) -> list[Item]:
        """All known items of one numbered type, changed or not."""
        type_id = self.state.types.number_of(name)
        return self.select([key for key in self.state.items.starts.in_order() if key >> 16 == type_id])

    def select(self, keys: Iterable[int]) -> list[Item]:
        return [self._item(key) for key in keys if key in self.state.items or not self.is_whole]

    def values_of(self, name: str, label: str | None) -> list[Any]:
        """For filters, which need one field of one type, and are several times quicker without the rest.

        Of such items in `items`, it gives `fields` with `label` at least; without a label, the ids.
        """
        types, items = self.state.types, self.state.items
        found: list[Any] = []
        type_id, is_wanted = -1, False
        for key in self._listed_keys():
            if key >> 16 != type_id:
                type_id, is_wanted = key >> 16, types.name_of(key >> 16) == name
            if not is_wanted:
                continue
            start = items.starts.get(key)
            if label is None or not start:
                found.append(key & 0xFFFF if label is None else None)
                continue
            layout = types.layout(key, items.size_at(start))
            index = layout.indexes.get(label)
            if index is None:
                found.append(layout.fields(items[key]))
            else:
                found.append(
                    {label: layout.single_fields[index].present(items.numbers[start + index], _DISPLAY)}
                )
        return found

    def summary(self) -> str:
        if self.base.frame:
            base = f"base {self.base_tick} in #{self.base.frame}{'' if self.is_whole else ' partly known'}"
        else:
            base = "no base" if self.is_whole else f"base {self.base_tick} not captured"
        if self.is_broken:
            return f"tick {self.tick}, {base}, broken"
        removed = f", {len(self.applied.removed)} removed" if len(self.applied.removed) else ""
        return f"tick {self.tick}, {base}, {len(self.applied.sent)} changed{removed}{_VERDICTS[self.crc_ok]}"

    def sizes(self) -> list[tuple[str, int, int]]:
        found: list[tuple[str, int, int]] = []
        keys = self.applied.sent
        if not len(keys):
            return found
        starts, first = self.applied.run_starts, 0
        start = skip_ints(self.delta, 0, starts[0])
        for index in range(1, len(keys) + 1):
            if index == len(keys) or keys[index] >> 16 != keys[first] >> 16:
                end = skip_ints(self.delta, start, starts[len(found) + 1] - starts[len(found)])
                found.append((self.state.types.name_of(keys[first] >> 16), index - first, end - start))
                first, start = index, end
        return found

    def nodes(
        self,
        buffer: Buffer,
        start: int,
        names: Mapping[int, str],
        unfolded: Set[tuple[str, str]] | None = None,
    ) -> list[Node]:
        """The nodes of `delta`, which lies in `buffer` from `start` on."""
        maker = DeltaNodes(self.state, self.base, self.lists_all, buffer, names, unfolded)
        return maker.of(self.delta, start)

    def _listed_keys(self) -> vec[i64]:
        if self.lists_all:
            return vec[i64](dict.fromkeys([*self.differences, *self.state.items]))
        return vec[i64](dict.fromkeys(self.applied.sent)) if self.applied.repeats_key else self.applied.sent

    def _item(self, key: int) -> Item:
        values, numbers = self.state.items.get(key), self.differences.get(key)
        layout = self.state.types.layout(key, len(values or numbers or ()))
        fields = None if values is None else layout.fields(values)
        return Item(
            layout.name, key & 0xFFFF, fields, None if numbers is None else layout.differences(numbers)
        )
