"""Lets a user change a constant, a field or a nested layer once, for every packet that uses it.

Our layers are never altered. Each one that a change touches gets a subclass with the changed fields, which
takes its place in the registry. All changes so far are applied to the original each time, so their order
does not matter.
"""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

from twdissect.common.suggestions import did_you_mean
from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.layer import Layer, derived_layer
from twdissect.fields.lengths import Length
from twdissect.fields.registry import Registry, current
from twdissect.games.metin2.layers import constants
from twdissect.games.metin2.layers.fields import FixedText, Opaque
from twdissect.games.metin2.layers.kinds import GamePacket

LARGEST_CONSTANT = 65535

_CONSTANTS = sorted(
    {
        each.name
        for length in vars(constants).values()
        if isinstance(length, Length)
        for each in length.factors
    }
)


class Changes:
    def __init__(self) -> None:
        self.constants: dict[str, int] = {}
        self.instead: dict[int, list[Any]] = {}  # what stands in a field's place, by the field's id
        self.appended: dict[int, list[Any]] = {}  # what follows it
        self._originals: dict[type[Layer], type[Layer]] = {}

    def apply(self, registry: Registry) -> None:
        changed: dict[type[Layer], type[Layer]] = {}
        for dialect, kind, key, layer in list(registry.entries()):
            if issubclass(layer, GamePacket):
                registry.add(dialect, kind, key, self._layer(self._originals.get(layer, layer), changed))

    def _layer(self, layer: type[Layer], changed: dict[type[Layer], type[Layer]]) -> type[Layer]:
        if layer not in changed:
            changed[layer] = layer  # a replacement may hold the layer that it replaces
            fields = [
                rebuilt(each, self.constants, lambda inner: self._layer(inner, changed))
                for field in layer.fields_desc
                for each in [*self.instead.get(id(field), [field]), *self.appended.get(id(field), [])]
            ]
            changed[layer] = with_fields(layer, fields)
            self._originals[changed[layer]] = layer
        return changed[layer]


_CHANGES: WeakKeyDictionary[Registry, Changes] = WeakKeyDictionary()


def with_fields(layer: type[Layer], fields: list[Any], **attributes: Any) -> type[Layer]:
    """A subclass, unless these are the layer's own fields."""
    is_same = [*map(id, fields)] == [*map(id, layer.fields_desc)]
    return layer if is_same else derived_layer(layer, fields_desc=fields, **attributes)


def rebuilt(field: Any, values: Mapping[str, int], instead_of: Callable[[type[Layer]], type[Layer]]) -> Any:
    """The field with these values for the constants, and with other layers for those that it holds."""
    if isinstance(field, Nested) and (layer := instead_of(field.layer)) is not field.layer:
        return _like(field, Nested(field.name, layer))
    element = rebuilt(field.element, values, instead_of) if isinstance(field, Array) else None
    return resized(field, values, element)


def resized(field: WireField, values: Mapping[str, int], element: WireField | None = None) -> WireField:
    """The field with these values for the constants; an array with this element too."""
    if isinstance(field, Array):
        count = field.size.value(values) if field.size else field.count
        if count != field.count or (element or field.element) is not field.element:
            return _like(field, Array(element or field.element, count, field.index))
    elif isinstance(field, FixedText | Opaque) and field.size and field.size.value(values) != field.width:
        return _like(field, type(field)(field.name, field.size.value(values)))
    return field


def _like(old: WireField, new: WireField) -> WireField:
    new.condition, new.is_optional = old.condition, old.is_optional
    new.annotation, new.explanation = old.annotation, old.explanation
    new.is_secret = new.is_secret or old.is_secret
    return new


def apply_changes(registry: Registry) -> bool:
    """To the layers that were declared since, too. False if there are none."""
    if changes := _CHANGES.get(registry):
        changes.apply(registry)
    return changes is not None


def define(**values: int) -> None:
    """Change Metin2's constants, as in `define(ITEM_SOCKET_MAX_NUM=6)`."""
    for name, value in values.items():
        if name not in _CONSTANTS:
            raise ValueError(f"no constant is named {name}; {did_you_mean(name, _CONSTANTS, or_list=True)}")
        if not isinstance(value, int) or not 1 <= value <= LARGEST_CONSTANT:
            raise ValueError(f"{name} must be a whole number from 1 to {LARGEST_CONSTANT}, not {value!r}")
    _CHANGES.setdefault(current(), Changes()).constants.update(values)
    apply_changes(current())


def change_fields(layer: type[Layer], *fields: WireField) -> None:
    """Each field replaces the layer's field of that name, or else is added at its end."""
    changes = _CHANGES.setdefault(current(), Changes())
    by_label = {field.label: field for field in _own_fields(layer)}
    for field in fields:
        if not isinstance(field, WireField):
            raise TypeError(f'change_fields takes fields, such as U32("count"), not {field!r}')
        if old := by_label.get(field.label):
            field = copy(field)
            field.name, field.condition = old.name, field.condition or old.condition
            changes.instead[id(old)] = [field]
        else:
            changes.appended.setdefault(id(layer.fields_desc[-1]), []).append(field)
    apply_changes(current())


def replace_layer(layer: type[Layer], replacement: type[Layer]) -> None:
    """Wherever the layer's fields are used, the replacement's are."""
    changes, old = _CHANGES.setdefault(current(), Changes()), _own_fields(layer)
    if not old:
        raise ValueError(f"{layer.__name__} has no fields to replace")
    changes.instead |= {id(field): [] for field in old}
    changes.instead[id(old[0])] = _own_fields(replacement)
    apply_changes(current())


def _own_fields(layer: type[Layer]) -> list[Any]:
    if not (isinstance(layer, type) and issubclass(layer, Layer)):
        raise TypeError(f"a layer is needed, such as structs.Extras or gc.ItemSet, not {layer!r}")
    return layer.own_fields() if issubclass(layer, GamePacket) else layer.fields_desc
