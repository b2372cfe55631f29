"""Tells whether a packet's bytes surely fit its layer, so that they need no decoding until an output asks.

That is so for a layer without text whose size is constant, or follows from a first byte that names a
sub-packet.
"""

from functools import partial
from itertools import takewhile
from typing import Final, final

from twdissect.fields.compiler import decoder
from twdissect.fields.field import DisplayOptions
from twdissect.fields.foreign import fields_of
from twdissect.fields.numbers import U8, Fixed
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.model.undecoded import NO_NUMBERS, FieldLabels, UndecodedFields
from twdissect.redact.finder import text_labels

LONG_PACKET: Final = 128  # bytes; from here on, reading one number costs far less than decoding them all
_NO_SIZE: Final = -1


@final
class LazyFields:
    def __init__(self, layer: type[GamePacket], display: DisplayOptions) -> None:
        self._layer, self._display = layer, display
        self._sub, self._sub_at = "", 0  # without sub-packets, the opcode stands for that byte
        own = layer.own_fields()
        if any(field.condition for field in fields_of(layer)) and isinstance(own[0], U8):
            self._sub = own[0].name
            header = takewhile(lambda field: field.name != self._sub, fields_of(layer))
            self._sub_at = sum(field.width or 0 for field in header)
        self._shapes: dict[int, tuple[int, FieldLabels]] = {}  # by that byte: the size, and the fields

    def of(self, data: bytes) -> UndecodedFields | None:
        if len(data) <= self._sub_at:
            return None
        sub = data[self._sub_at]
        size, labels = self._shapes.get(sub) or self._shapes.setdefault(sub, self._shape(sub))
        return UndecodedFields(labels, data, NO_NUMBERS, 0) if len(data) == size else None

    def _shape(self, sub: int) -> tuple[int, FieldLabels]:
        size, labels = 0, FieldLabels(decoder(self._layer, self._display), set())
        for field in fields_of(self._layer):
            if field.condition and field.condition.field != self._sub:
                return _NO_SIZE, labels
            if field.condition and sub not in field.condition.values:
                continue
            if field.width is None or field.is_quiet or text_labels(self._layer) != ():
                return _NO_SIZE, labels
            if not field.is_framing:
                labels.labels.add(field.label)
                if isinstance(field, Fixed):
                    labels.readers[field.label] = partial(self._read, field, size)
            size += field.width
        if size < LONG_PACKET:
            labels.readers.clear()
        return size, labels

    def _read(self, field: Fixed, position: int, data: bytes) -> object:
        return field.present(field.read(data, position, {})[0], self._display)
