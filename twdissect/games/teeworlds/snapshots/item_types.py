"""Which layer an item's type number stands for. In DDNet that depends on the snapshot's own `ex` items."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

from twdissect.common.kept import kept
from twdissect.engine.flow import RunConstant
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import as_int32
from twdissect.fields.registry import Id
from twdissect.games.teeworlds.codec.packed_items import Items
from twdissect.games.teeworlds.layers.deltas import FIRST_UUID_TYPE, agreed_sizes
from twdissect.games.teeworlds.layers.items.ddnet import EX_TYPE, Ex
from twdissect.games.teeworlds.layers.kinds import layers_by_id
from twdissect.games.teeworlds.snapshots.item_json import ItemTemplate, item_template
from twdissect.games.teeworlds.snapshots.layout import ItemLayout, UnknownItem, Unmapped
from twdissect.model.records import NOTHING, FrozenDict
from twdissect.model.settings import Settings

MAX_CACHED_LAYOUTS = 1024

_layout = lru_cache(MAX_CACHED_LAYOUTS)(ItemLayout)
_template = lru_cache(MAX_CACHED_LAYOUTS)(item_template)


class ItemTypes:
    """A value, which many snapshots share. Only its caches grow."""

    def __init__(
        self, layers: Mapping[Id, type[Layer]], sizes: Mapping[int, int], uuids: Mapping[int, bytes] = NOTHING
    ) -> None:
        self.layers, self.uuids = layers, uuids
        self.sizes = sizes  # of the types whose size is not sent
        self.layouts: dict[int, ItemLayout] = {}  # by `type << 16 | size`
        self.templates = _Templates(self)
        self.name_of = kept(self._name_of, MAX_CACHED_LAYOUTS)

    def __reduce__(self) -> tuple[Any, ...]:
        return ItemTypes, (self.layers, self.sizes, self.uuids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemTypes) and self.__reduce__() == other.__reduce__()

    def named_by(self, items: Items) -> "ItemTypes":
        """With the UUIDs that the `ex` items among `items` give."""
        uuids = FrozenDict(
            (key & 0xFFFF, Ex.uuid.raw_bytes([*map(as_int32, words)]))
            for key, words in items.items()
            if key >> 16 == EX_TYPE and key >= FIRST_UUID_TYPE and len(words) == Ex.uuid.count
        )
        return ItemTypes(self.layers, self.sizes, uuids)

    def layer(self, type_id: int) -> type[Layer]:
        if type_id >= FIRST_UUID_TYPE and type_id not in self.uuids:
            return Unmapped
        return self.layers.get(self.uuids.get(type_id, type_id), UnknownItem)

    def _name_of(self, type_id: int) -> str:
        return self.layer(type_id).wire_name

    @cached_property
    def numbers(self) -> Mapping[str, int]:
        """The types that have no UUID, by name."""
        return FrozenDict(
            (layer.wire_name, key) for key, layer in self.layers.items() if isinstance(key, int)
        )

    def layout(self, key: int, size: int) -> ItemLayout:
        cache_key, type_id = key & 0xFFFF0000 | size, key >> 16 & 0xFFFF
        if cache_key not in self.layouts:
            if len(self.layouts) >= MAX_CACHED_LAYOUTS:
                self.layouts.clear()
            self.layouts[cache_key] = _layout(self.layer(type_id), size, type_id, self.uuids.get(type_id))
        return self.layouts[cache_key]


class _Templates(dict[int, ItemTemplate | None]):
    """For JSON, by `type << 16 | size`."""

    def __init__(self, types: ItemTypes) -> None:
        self.types = types

    def __missing__(self, kind: int) -> ItemTemplate | None:
        if len(self) >= MAX_CACHED_LAYOUTS:
            self.clear()
        self[kind] = _template(self.types.layout(kind, kind & 0xFFFF))
        return self[kind]


class ItemTypesByDialect(dict[str, ItemTypes], RunConstant):
    def __init__(self, settings: Settings) -> None:
        self.registry = settings.registry

    def __missing__(self, dialect: str) -> ItemTypes:
        layers = FrozenDict(layers_by_id(self.registry, dialect, "item"))
        self[dialect] = ItemTypes(layers, FrozenDict(agreed_sizes(self.registry, dialect)))
        return self[dialect]
