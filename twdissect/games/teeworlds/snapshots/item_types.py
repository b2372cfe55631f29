"""Which layer an item's type number stands for. In DDNet that depends on the snapshot's own `ex` items."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Final

from twdissect.common.compiled import RunConstant
from twdissect.common.frozen_dict import FrozenDict
from twdissect.fields.layer import Layer
from twdissect.fields.registry import Id
from twdissect.games.teeworlds.codec.deltas import DeltaRules
from twdissect.games.teeworlds.codec.item_table import ItemTable
from twdissect.games.teeworlds.layers.deltas import FIRST_UUID_TYPE, agreed_sizes
from twdissect.games.teeworlds.layers.items.ddnet import EX_TYPE, Ex
from twdissect.games.teeworlds.layers.kinds import UnknownItem, Unmapped, layers_by_id
from twdissect.games.teeworlds.snapshots.layout import ItemLayout
from twdissect.model.records import NOTHING
from twdissect.model.settings import Settings

MAX_CACHED_LAYOUTS: Final = 1024

_layout = lru_cache(MAX_CACHED_LAYOUTS)(ItemLayout)


class ItemTypes:
    """A value, which many snapshots share. Only its caches grow."""

    def __init__(
        self, layers: Mapping[Id, type[Layer]], sizes: dict[int, int], uuids: Mapping[int, bytes] = NOTHING
    ) -> None:
        self.layers, self.uuids = layers, uuids
        self.sizes = sizes  # of the types whose size is not sent
        self.rules = DeltaRules(sizes)
        self._names: dict[int, str] = {}
        self._layouts: dict[int, ItemLayout] = {}  # by type: the last, since a type's items have one size

    def __reduce__(self) -> tuple[Any, ...]:
        return ItemTypes, (self.layers, self.sizes, self.uuids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemTypes) and self.__reduce__() == other.__reduce__()

    def named_by(self, items: ItemTable) -> "ItemTypes":
        """With the UUIDs that the `ex` items among `items` give."""
        names = items.pick(
            [key for key in items.starts.in_order() if key >> 16 == EX_TYPE and key >= FIRST_UUID_TYPE]
        )
        uuids = FrozenDict(
            (key & 0xFFFF, Ex.uuid.raw_bytes([*words]))
            for key, words in names.items()
            if len(words) == Ex.uuid.count
        )
        return ItemTypes(self.layers, self.sizes, uuids)

    def layer(self, type_id: int) -> type[Layer]:
        if type_id >= FIRST_UUID_TYPE and type_id not in self.uuids:
            return Unmapped
        return self.layers.get(self.uuids.get(type_id, type_id), UnknownItem)

    def name_of(self, type_id: int) -> str:
        name = self._names.get(type_id)
        if name is None:
            name = self.layer(type_id).wire_name
            if len(self._names) < MAX_CACHED_LAYOUTS:
                self._names[type_id] = name
        return name

    def number_of(self, name: str) -> int | None:
        """Of a type that has no UUID."""
        for key, layer in self.layers.items():
            if layer.wire_name == name and isinstance(key, int):
                return key
        return None

    def layout(self, key: int, size: int) -> ItemLayout:
        type_id = key >> 16 & 0xFFFF
        layout = self._layouts.get(type_id)
        if layout is None or layout.size != size:
            layout = _layout(self.layer(type_id), size, type_id, self.uuids.get(type_id))
            if len(self._layouts) < MAX_CACHED_LAYOUTS:
                self._layouts[type_id] = layout
        return layout


class ItemTypesByDialect(RunConstant):
    def __init__(self, settings: Settings) -> None:
        self.registry = settings.registry
        self._made: dict[str, ItemTypes] = {}

    def __getitem__(self, dialect: str) -> ItemTypes:
        if dialect not in self._made:
            layers = FrozenDict(layers_by_id(self.registry, dialect, "item"))
            self._made[dialect] = ItemTypes(layers, agreed_sizes(self.registry, dialect))
        return self._made[dialect]
