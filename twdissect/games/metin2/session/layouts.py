"""Notes the packets that differ from their layers, and text that does not fit the code page."""

from twdissect.common.compiled import Serializable
from twdissect.engine.findings import LayoutMismatch
from twdissect.fields.composites import fixed_size
from twdissect.fields.foreign import fields_of
from twdissect.games.metin2 import notes
from twdissect.games.metin2.stream.events import FramedPacket, WrongSize
from twdissect.games.metin2.stream.framer import Framer
from twdissect.games.metin2.stream.search import MAX_SURPLUS
from twdissect.model.records import Message, Packet


class LayoutCheck(Serializable):
    def __init__(self, framer: Framer, layouts: dict[tuple[str, int], LayoutMismatch]) -> None:
        self._framer, self._layouts = framer, layouts
        self._has_suggested_encoding = False

    def see_wrong_size(self, event: WrongSize, message: Message | None, packet: Packet) -> None:
        """`message` is None if it has left with an earlier packet."""
        framed, size = event.packet, len(event.packet.data)
        observed = size + event.end - framed.end if event.is_sure else None
        self._blame(framed, message, packet, size, observed, event.evidence)

    def see_right_size(self, opcode: int) -> None:
        self._layouts.pop((self._framer.kind, opcode), None)

    def see_length(
        self, framed: FramedPacket, message: Message, packet: Packet, used: int, broken: str
    ) -> None:
        """The layer has taken `used` bytes, and ran out of them in the field `broken`, if any."""
        size = len(framed.data)
        if broken:
            packet.notes.append(notes.short_length(message, broken))
            if expected := fixed_size(framed.format.layer):
                self._blame(framed, message, packet, expected, size, f"its length is {size}", "length")
        elif size - used > MAX_SURPLUS and not self._framer.unknown:  # so it may well be a false packet
            packet.notes.append(notes.long_length(message, size - used))
        elif used < size:
            evidence = "its length covers bytes after its last field"
            self._blame(framed, message, packet, used, size, evidence, "extra")
        else:
            packet.notes.append(notes.no_layer(message, self._framer.is_tailored))

    def see_text(self, framed: FramedPacket, message: Message, packet: Packet, label: str) -> None:
        """For a field whose text has a NUL, starts with a control byte, or is not all ASCII."""
        text, encoding = message.fields[label], self._framer.display.encoding
        if "\0" in text:
            self._blame_for_nul(framed, message, packet, label)
        elif text[0] < " " and text[0] not in "\t\r\n":  # as where a fork has put a flag before the text
            expected = sum(field.width or 0 for field in fields_of(framed.format.layer))
            self._blame(
                framed, message, packet, expected, None, f"its {label} starts with a control byte", label
            )
        elif not self._has_suggested_encoding and not message.uncertain:
            invalid = message.fields.get(f"{label}_hex")
            raw = bytes.fromhex(invalid) if invalid else text.encode(encoding, "replace")
            as_utf8 = raw.decode("utf-8", "replace")
            is_utf8 = "\ufffd" not in as_utf8 and as_utf8 != text
            if invalid or is_utf8:
                self._has_suggested_encoding = True
                packet.notes.append(notes.text_encoding(message, label, encoding, is_utf8))

    def _blame_for_nul(self, framed: FramedPacket, message: Message, packet: Packet, label: str) -> None:
        """More fields lie before the text. A C string may end in any bytes, so their size is not sure."""
        start = framed.data.rstrip(b"\0").rindex(0) + 1
        expected = sum(field.width or 0 for field in fields_of(framed.format.layer))
        text = framed.data[start:].rstrip(b"\0")
        if start - expected <= MAX_SURPLUS and len(text) > 1 and min(text) >= ord(" "):
            evidence = f"its {label} has a NUL, and text after it"
            self._blame(framed, message, packet, expected, None, evidence, label)

    def _blame(
        self,
        framed: FramedPacket,
        message: Message | None,
        packet: Packet,
        expected: int,
        observed: int | None,
        evidence: str,
        field: str = "",
    ) -> None:
        if framed.is_uncertain:
            return
        name, key = framed.format.name, (self._framer.kind, framed.opcode)
        if observed is not None or key not in self._layouts:
            self._layouts[key] = LayoutMismatch(*key, name, expected, observed)
        difference = None if observed is None else observed - expected
        packet.notes.append(
            notes.layout_mismatch(self._framer.is_tailored, name, difference, evidence, message, field)
        )
