"""Keeps a secret masked when a user's layer takes the place of the layer that declared it."""

from collections.abc import Sequence

from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer, derived_layer
from twdissect.fields.registry import Entry, Registry
from twdissect.fields.strings import Bytes


def inherited_secrets(replaced: Sequence[WireField], fields: Sequence[WireField]) -> set[str]:
    """The labels of `fields` to mask. A secret that is not there by name may be in any field that is new."""
    secrets = {field.label for field in replaced if field.holds_secret()}
    unmasked = {field.label for field in fields if not (field.is_framing or field.holds_secret())}
    if secrets <= {field.label for field in fields}:
        return secrets & unmasked
    return unmasked - {field.label for field in replaced if not field.holds_secret()}


def keep_secrets(before: Sequence[Entry], registry: Registry) -> None:
    """For each layer that has come into the registry since, under the id or the name of one with a secret.

    An id says nothing where either layer has only been given another number.
    """
    known = {entry.layer for entry in before}
    with_secrets = [
        entry for entry in before if any(field.holds_secret() for field in fields_of(entry.layer))
    ]
    new = [entry for entry in registry.entries() if entry.layer not in known]
    moved = set(map(_name, before)) & set(map(_name, new))
    for entry in new:
        dialect, kind, key, layer = entry
        for old in with_secrets:
            is_renumbering = _name(old) in moved or _name(entry) in moved
            takes_its_id = (old.dialect, old.kind, old.id) == (dialect, kind, key) and not is_renumbering
            if takes_its_id or _name(old) == _name(entry):
                layer = _with_secrets_of(old.layer, layer)
        registry.add(dialect, kind, key, layer)


def _name(entry: Entry) -> tuple[str, str, str]:
    return entry.dialect, entry.kind, entry.layer.wire_name


def _with_secrets_of(replaced: type[Layer], layer: type[Layer]) -> type[Layer]:
    old, fields = fields_of(replaced), fields_of(layer)
    labels = inherited_secrets(old, fields)
    declared = {(field.label, field.wire_type) for field in fields}
    may_spill = any(field.holds_secret() and (field.label, field.wire_type) not in declared for field in old)
    if may_spill and layer.is_delimited() and "rest" not in [field.label for field in fields]:
        fields_desc = [*layer.fields_desc, Bytes("rest").optional().secret()]
        return derived_layer(layer, masked_labels=layer.masked_labels | labels, fields_desc=fields_desc)
    return derived_layer(layer, masked_labels=layer.masked_labels | labels) if labels else layer
