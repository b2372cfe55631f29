"""The base of every layer, and the class keywords by which a layer enters the registry."""

import os
import re
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar
from weakref import WeakValueDictionary

from scapy.base_classes import Packet_metaclass
from scapy.fields import Field
from scapy.packet import Packet
from scapy.volatile import VolatileValue

from twdissect.fields.field import AbsentUnlessSent, DisplayOptions, WireField, attribute_name

PUBLIC_NAMES: dict[type, str] = {}  # as `twdissect.layers` has them, such as "v06.ClSay"
_MADE: WeakValueDictionary[str, type] = WeakValueDictionary()  # by their unique names
_MADE_NAME = re.compile(r".+_[0-9a-f]{16}")


def default_name(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


class _FieldsDesc(list[Any]):
    """A layer's fields. In a packet, those that may be absent are conditional, as Scapy's `show` needs."""

    def __get__(self, packet: Packet | None, layer: type) -> list[Any]:
        return self if packet is None else self._of_packets

    @cached_property
    def _of_packets(self) -> list[Any]:
        return [
            AbsentUnlessSent(each)
            if isinstance(each, WireField) and (each.condition or each.is_optional)
            else each
            for each in self
        ]


class LayerType(Packet_metaclass):
    """Lets a layer take class keywords, which Scapy's own metaclass refuses."""

    def __new__(mcs, name: str, bases: tuple[Any, ...], body: dict[str, Any], /, **keywords: Any) -> Any:
        body["wire_name"] = keywords.pop("name", None) or default_name(name)
        for entry in body.get("fields_desc", ()):
            if isinstance(entry, type) and issubclass(entry, Field):
                raise TypeError(f'a field of {name} lacks its name, as in {entry.__name__}("count")')
            if isinstance(entry, Field):  # Scapy's own types
                entry.name = attribute_name(entry.name)
        if keywords:
            bases[0].prepare(body, **keywords)
        layer: Any = super().__new__(mcs, name, bases, body)
        layer.fields_desc = _FieldsDesc(layer.fields_desc)
        if keywords:
            layer.register(**keywords)
        return layer


class Layer(Packet, metaclass=LayerType):
    """A Scapy layer whose `fields_desc` is the one statement of its wire format."""

    wire_name: ClassVar[str]  # in every view, in filters and in `explain`
    wire_kind: ClassVar[str] = ""
    is_header: ClassVar[bool] = False  # its fields are a packet's `header`
    gist: ClassVar[tuple[str, ...]] = ()  # the fields that --brief shows
    masked_labels: ClassVar[frozenset[str]] = frozenset()  # secret, though not declared so
    dispatcher: ClassVar[type[Packet] | None] = None  # the layer that picks this one, as `Teeworlds` does
    fields_desc: ClassVar[list[Any]] = []

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Only tells type checkers about class keywords; `LayerType` has taken them already."""

    @classmethod
    def prepare(cls, body: dict[str, Any], /, *args: Any, **keywords: Any) -> None:
        """Adjust the body of a subclass that was declared with keywords, before it is made."""

    @classmethod
    def register(cls, *args: Any, **keywords: Any) -> None:
        raise TypeError(f"{cls.__name__} is not a message, so it takes no {', '.join(keywords)}")

    @classmethod
    def is_delimited(cls) -> bool:
        """Whether something other than its fields says where it ends."""
        return True

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Like `cls(data)`, which gives the defaults when `data` is empty."""
        layer = cls()
        layer.dissect(data)
        return layer

    def secrets_in(self, label: str, text: str) -> list[tuple[int, int]]:
        """The spans of a field's text that Scapy's `repr` and `show` mask."""
        return []

    def simple_fields(self) -> dict[str, Any]:
        """The numbers and the texts, as JSON has them."""
        return {
            field.label: field.present(value, DisplayOptions(errors="replace"))
            for field in type(self).fields_desc
            if isinstance(field, WireField) and isinstance(value := self.getfieldval(field.name), int | bytes)
        }

    def _is_namesake(self, other: Any) -> bool:
        if other is not None and other is self.dispatcher:
            return True
        if not (isinstance(other, LayerType) and self.wire_kind):
            return False
        return bool((other.wire_name, other.wire_kind) == (self.wire_name, self.wire_kind))

    # `ClSay in packet` and `packet[ClSay]` find the message whichever dialect's class it has.

    def haslayer(self, cls: Any, _subclass: bool | None = None) -> int:
        return self._is_namesake(cls) or super().haslayer(cls, _subclass)

    def getlayer(self, cls: Any, nb: int = 1, *args: Any, **kwargs: Any) -> Packet | None:
        return super().getlayer(type(self) if self._is_namesake(cls) else cls, nb, *args, **kwargs)

    def answers(self, other: Packet) -> int:
        """For `sr1`. UDP has matched the ports by now, and the request may be `Raw` or of another kind."""
        return self.is_header or super().answers(other)

    def command(self) -> str:
        """With the names that `from twdissect.layers import *` gives."""
        if type(self) not in PUBLIC_NAMES:
            return super().command()
        values = ", ".join(f"{name}={_as_source(value)}" for name, value in self.fields.items())
        return "/".join(filter(None, [f"{PUBLIC_NAMES[type(self)]}({values})", self.payload.command()]))

    def mysummary(self) -> str:
        if not self.wire_kind:  # Scapy then sums up the message below
            return ""
        shown = (name for name in self.fieldtype if name.rstrip("_") in self.gist)
        values = (self.get_field(name).i2repr(self, self.getfieldval(name)) for name in shown)
        return " ".join([self.wire_name, *values])


def _as_source(value: Any) -> str:
    if isinstance(value, Packet):  # a nested layer, which its field also takes as a dict
        return f"dict({', '.join(f'{name}={_as_source(each)}' for name, each in value.fields.items())})"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_source, value))}]"
    return str(value.command()) if isinstance(value, VolatileValue) else repr(value)


class Unexplained(Layer):
    """Has no fields, so its bytes are all `extra`."""


AnyLayer = TypeVar("AnyLayer", bound=Layer)


def made_layer(title: str, base: type[AnyLayer], body: dict[str, Any], /, **keywords: Any) -> type[AnyLayer]:
    """A layer that no `class` statement declares. It is freed with its registry and its records."""
    return _made(f"{title}_{os.urandom(8).hex()}", base, body, keywords)


def _made(
    unique: str, base: type[AnyLayer], body: dict[str, Any], keywords: dict[str, Any]
) -> type[AnyLayer]:
    title = unique.rpartition("_")[0]
    body = {**body, "__module__": __name__, "__qualname__": unique, "memo_results": {}}
    # Scapy lists every class for good, unless its name starts with an underscore.
    layer: type[AnyLayer] = LayerType(f"_{title}", (base,), body, **{"name": default_name(title), **keywords})
    layer.__name__, _MADE[unique] = title, layer
    return layer


def __getattr__(name: str) -> type:
    """For pickle. A layer that another process made needs no fields, as its records keep their values."""
    if not _MADE_NAME.fullmatch(name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _MADE.get(name) or _made(name, Layer, {}, {})


def derived_layer(layer: type[AnyLayer], **attributes: Any) -> type[AnyLayer]:
    """A subclass with the same names, which is not registered."""
    return made_layer(layer.__name__, layer, {"__doc__": layer.__doc__, **attributes}, name=layer.wire_name)
