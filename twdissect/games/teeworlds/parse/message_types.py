"""Finds a message's layer and decoder by its kind and id, in one dialect."""

from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i32, i64

from twdissect.common.compiled import RunConstant
from twdissect.fields.compiler import DECODE_ERRORS, Decoder, decoder, picker
from twdissect.fields.composites import Nested
from twdissect.fields.field import DisplayOptions, EndsEarly, WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.interpreter import interpret
from twdissect.fields.layer import Layer
from twdissect.fields.registry import Id
from twdissect.fields.strings import Bytes
from twdissect.fields.value_formats import BOOLEAN
from twdissect.games.teeworlds.codec.packing import read_ints_into
from twdissect.games.teeworlds.layers import items, messages  # noqa: F401  (registers the layers)
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT, MessageId
from twdissect.games.teeworlds.layers.fields import PackedInt, uuid_text
from twdissect.games.teeworlds.layers.kinds import Unknown, layers_by_id
from twdissect.model.settings import Settings
from twdissect.model.undecoded import FieldLabels, UndecodedFields

USES_WITHOUT_DECODER: Final = 8  # making one takes as long as interpreting its layer so many times
_BYTE_VALUES: Final = 256


@final
class MessageType:
    def __init__(self, kind: str, shown_id: int | str | None, layer: type[Layer]) -> None:
        self.kind, self.id, self.layer = kind, shown_id, layer
        self.name: str = layer.wire_name
        self.is_known = layer is not Unknown
        self._decoder: Decoder | None = None
        self._uses = 0
        self._labels = _labels_of_numbers(self) if self.is_known else None

    def decode(self, body: bytes, start: int) -> tuple[dict[str, Any], int, WireField | None]:
        if self._decoder is None:
            self._uses += 1
            if self._uses <= USES_WITHOUT_DECODER:
                return interpret(self.layer, body, start, DisplayOptions())
            self._decoder = decoder(self.layer, DisplayOptions())
        return self._decoder(body, start)

    def undecoded(self, body: bytes) -> UndecodedFields | None:
        """None unless the layer is one of numbers, and the bytes fit it exactly."""
        labels = self._labels
        if labels is None:
            return None
        count: i64 = len(labels.of_numbers)
        numbers = vec[i32]([0] * count)
        try:
            found, end = read_ints_into(numbers, body)
        except EndsEarly:
            return None
        data_size: int = numbers[count - 1] if labels.of_data else 0
        fits = found == count and end + data_size == len(body)
        return UndecodedFields(labels, body, numbers, end) if fits else None


def _labels_of_numbers(of_type: MessageType) -> FieldLabels | None:
    """For a layer of packed ints, the last of which may give the size of bytes that follow."""
    fields, of_data = fields_of(of_type.layer), ""
    labels = {field.label for field in fields if not field.is_framing}
    if len(fields) > 1 and type(fields[-1]) is Bytes and fields[-1].looks_at() == (fields[-2].name,):
        fields, of_data = fields[:-1], fields[-1].label
    of_numbers: list[str] = []
    for field in fields:
        is_nested = isinstance(field, Nested) and not (field.condition or field.is_framing)
        for each in fields_of(field.layer) if isinstance(field, Nested) and is_nested else (field,):
            if type(each) is not PackedInt or each.condition or each.is_quiet:
                return None
            is_shown = (each.value_format.is_number or each.value_format is BOOLEAN) and not each.is_framing
            of_numbers.append((f"{field.label}." if is_nested else "") + each.label if is_shown else "")
    return FieldLabels(of_type.decode, labels, of_numbers, of_data) if of_numbers else None


class MessageTypes(RunConstant):
    def __init__(self, dialect: str, settings: Settings) -> None:
        self.registry = settings.registry
        self.layers = {
            kind: layers_by_id(settings.registry, dialect, kind)
            for kind in ["control", "connless", "demo", *KINDS_BY_SYSTEM_BIT]
        }
        self._found: dict[tuple[str, Id], MessageType] = {}
        self._by_only_byte: list[MessageType | None] = [None] * _BYTE_VALUES  # of an id

    def find(self, kind: str, key: Id, shown_id: int | str | None) -> MessageType:
        found = self._found.get((kind, key))
        if found is None:
            found = MessageType(kind, shown_id, self.layers[kind].get(key, Unknown))
            if found.is_known:
                self._found[kind, key] = found
        return found

    def read_id(self, data: bytes, start: int, end: int) -> tuple[MessageType, int]:
        """The type of the message from `start` to `end`, and where its id ends."""
        is_empty = start >= min(end, len(data))
        if not is_empty and (found := self._by_only_byte[data[start]]) is not None:
            return found, start + 1
        try:
            number, uuid, end = picker(MessageId, "id", "uuid")(data[:end], start)
        except DECODE_ERRORS:
            return self.find(KINDS_BY_SYSTEM_BIT[0 if is_empty else data[start] & 1], b"", None), start
        kind = KINDS_BY_SYSTEM_BIT[number & 1]
        found = self.find(kind, uuid, uuid_text(uuid)) if uuid else self.find(kind, number >> 1, number >> 1)
        if end == start + 1:
            self._by_only_byte[data[start]] = found
        return found, end
