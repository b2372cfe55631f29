"""The kinds of message and item, and the class keywords that give each its id in each dialect.

Source: the kinds are those of src/engine/shared/network.h, protocol.h and datasrc/datatypes.py in
Teeworlds 0.6.5 and 0.7.5.
"""

from typing import ClassVar

from twdissect.fields.layer import Layer
from twdissect.fields.registry import Id, Registry, Table, current
from twdissect.fields.strings import Bytes
from twdissect.games.teeworlds import secret_patterns
from twdissect.games.teeworlds.layers.fields import uuid_of
from twdissect.model.records import Direction

V064, V065, DDNET, V07 = "0.6.4", "0.6.5", "ddnet", "0.7"
FAMILY_06 = (V064, V065, DDNET)

_DIALECTS_BY_KEYWORD = {
    "id": (V064, V065, DDNET, V07),
    "v06": FAMILY_06,
    "v064": (V064,),
    "v065": (V065,),
    "ddnet": (DDNET,),
    "uuid": (DDNET,),
    "v07": (V07,),
}
_DIRECTIONS_BY_PREFIX: dict[str, Direction] = {"cl_": "to_server", "sv_": "to_client"}


class Registered(Layer):
    """Declared with its id: `id=` in every dialect, `v06=`, `ddnet=` or `v07=` in some, or `uuid=`."""

    wire_direction: ClassVar[Direction | None] = None
    wire_ids: ClassVar[dict[str, Id]] = {}
    layer_before: ClassVar[str] = "Chunk07() or Chunk06()"  # the layer that has to come before it

    @classmethod
    def register(cls, to: str | None = None, **ids: Id) -> None:
        if to not in (None, "server", "client"):
            raise TypeError(f'to= of {cls.__name__} must be "server" or "client", not {to!r}')
        if to is not None:
            cls.wire_direction = "to_server" if to == "server" else "to_client"
        else:
            cls.wire_direction = _DIRECTIONS_BY_PREFIX.get(cls.wire_name[:3], cls.wire_direction)
        cls.wire_ids = {}
        for keyword, key in ids.items():
            if keyword not in _DIALECTS_BY_KEYWORD:
                raise TypeError(f"{cls.__name__} has {keyword}=; use {'=, '.join(_DIALECTS_BY_KEYWORD)}=")
            wanted = str if keyword == "uuid" else bytes if cls.wire_kind == "connless" else int
            if not isinstance(key, wanted):
                raise TypeError(f"{keyword}= of {cls.__name__} must be {wanted.__name__}, not {key!r}")
            for dialect in _DIALECTS_BY_KEYWORD[keyword]:
                cls.wire_ids[dialect] = key
                current().add(dialect, cls.wire_kind, key, cls)

    def self_build(self) -> bytes:
        below = self.underlayer
        if (
            self.layer_before
            and isinstance(below, Layer)
            and (below.is_header or isinstance(below, Registered))
        ):
            raise ValueError(
                f"stack {self.layer_before} between {type(below).__name__} and {type(self).__name__}"
            )
        return super().self_build()

    def secrets_in(self, label: str, text: str) -> list[tuple[int, int]]:
        fields = self.simple_fields()
        return secret_patterns.in_field(self.wire_name, label, text, fields)


class ControlMessage(Registered):
    wire_kind = "control"
    layer_before = "Control()"


class ConnlessMessage(Registered):
    wire_kind = "connless"
    layer_before = "Tag()"


class SystemMessage(Registered):
    wire_kind = "system"


class GameMessage(Registered):
    wire_kind = "game"


class DemoRecord(Registered):
    wire_kind = "demo"
    wire_direction = "to_client"


class SnapshotItem(Registered):
    wire_kind = "item"
    layer_before = ""
    is_per_player: ClassVar[bool] = False  # its id is a client id

    def self_build(self) -> bytes:
        """An item that is stacked on a snapshot message goes into that message's `data`."""
        below = self.underlayer
        while isinstance(below, SnapshotItem):
            below = below.underlayer
        return b"" if getattr(type(below), "holds_items", False) else super().self_build()


class Unknown(Layer):
    """A message that has no layer."""

    fields_desc = [Bytes("data")]


class Unmapped(Layer):
    """A DDNet item whose type no `ex` item names yet."""


class UnknownItem(Layer, name="unknown"):
    """An item that has no layer."""


def layers_by_id(registry: Registry, dialect: str, kind: str) -> Table:
    """The layers that a connection may carry, with a UUID's 16 bytes in place of its name.

    DDNet sends its own messages to every peer, and its longer versions of 0.6's to 0.6 peers.
    """
    layers = registry.table(dialect, kind)
    for key, extension in registry.table(DDNET, kind).items():
        if isinstance(key, str):
            layers[uuid_of(key)] = extension
            layers.pop(key, None)
        elif (
            dialect != V07 and kind != "control" and (key not in layers or issubclass(extension, layers[key]))
        ):
            layers[key] = extension
    return layers
