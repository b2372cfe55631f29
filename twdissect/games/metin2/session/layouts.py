"""Notes the packets that differ from their layers, and text that does not fit the code page."""

from twdissect.common.compiled import Serializable
from twdissect.common.text import DEFAULT_CODE_PAGE, count_bytes
from twdissect.engine.findings import LayoutMismatch
from twdissect.fields.composites import fixed_size
from twdissect.games.metin2.notes import LAYOUT_MISMATCH, TEXT_ENCODING
from twdissect.games.metin2.stream.events import FramedPacket, ObservedSize
from twdissect.games.metin2.stream.framer import Framer
from twdissect.games.metin2.stream.search import MAX_SURPLUS
from twdissect.model.notes import MALFORMED, UNKNOWN_MESSAGE
from twdissect.model.records import Message, Packet


class LayoutCheck(Serializable):
    def __init__(self, framer: Framer, layouts: dict[tuple[str, int], LayoutMismatch]) -> None:
        self._framer, self._layouts = framer, layouts
        self._has_suggested_encoding = False

    def see_wrong_size(self, event: ObservedSize, message: Message | None, packet: Packet) -> None:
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
            finding = f"the length of {message.name} is too small, so the packet ends inside {broken}"
            packet.notes.append(
                MALFORMED.note(finding, "the receiver reads past the packet's end", message, "length")
            )
            if expected := fixed_size(framed.format.layer):
                self._blame(framed, message, packet, expected, size, f"its length is {size}", "length")
        elif size - used > MAX_SURPLUS and not self._framer.unknown:  # so it may well be a false packet
            finding = f"the length of {message.name} covers {count_bytes(size - used)} after its last field"
            consequence = "the packet may be misread, and these bytes may be other packets"
            packet.notes.append(MALFORMED.note(finding, consequence, message, "extra"))
        elif used < size:
            evidence = "its length covers bytes after its last field"
            self._blame(framed, message, packet, used, size, evidence, "extra")
        else:
            finding = f"no layer has {message.kind} opcode {message.id}"
            consequence = "its length lets the receiver skip it"
            consequence += "" if self._framer.is_custom else ", and --load adds a fork's"
            packet.notes.append(UNKNOWN_MESSAGE.note(finding, consequence, message, "opcode"))

    def see_text(self, framed: FramedPacket, message: Message, packet: Packet, label: str) -> None:
        """For a field whose text has a NUL, starts with a control byte, or is not all ASCII."""
        text, expected = message.fields[label], framed.format.expected
        if "\0" in text:  # more fields lie before it. A C string may end in any bytes, so no size is sure.
            before, _, rest = framed.data.rstrip(b"\0").rpartition(b"\0")
            if len(before) - expected < MAX_SURPLUS and len(rest) > 1 and min(rest) >= ord(" "):
                evidence = f"its {label} has a NUL, and text after it"
                self._blame(framed, message, packet, expected, None, evidence, label)
        elif text[0] < " " and text[0] not in "\t\r\n":  # as where a fork has put a flag before the text
            evidence = f"its {label} starts with a control byte"
            self._blame(framed, message, packet, expected, None, evidence, label)
        elif not self._has_suggested_encoding and not message.uncertain:
            self._check_encoding(message, packet, label)

    def _check_encoding(self, message: Message, packet: Packet, label: str) -> None:
        text, invalid = message.fields[label], message.fields.get(f"{label}_hex")
        encoding = self._framer.display.encoding
        as_utf8 = (bytes.fromhex(invalid) if invalid else text.encode(encoding, "replace")).decode(
            errors="replace"
        )
        if "\ufffd" not in as_utf8 and as_utf8 != text:
            finding, advice = f"reads as UTF-8, and is shown as {encoding}", "try --encoding utf-8"
        elif invalid:
            finding, advice = f"is not valid {encoding}", "the server has another code page"
            if encoding == DEFAULT_CODE_PAGE:
                advice = "give the server's code page with --encoding, such as cp1250, cp1254, cp949 or utf-8"
        else:
            return
        self._has_suggested_encoding = True
        packet.notes.append(
            TEXT_ENCODING.note(f"the text in {message.name} {finding}", advice, message, label)
        )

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
        """Without an `observed` size, the packet is longer by a number of bytes that is not sure."""
        if framed.is_uncertain:
            return
        name, key = framed.format.name, (self._framer.kind, framed.opcode)
        if observed is not None or key not in self._layouts:
            self._layouts[key] = LayoutMismatch(*key, name, expected, observed)
        amount = "longer" if observed is None or observed > expected else "shorter"
        if observed is not None:
            amount = f"{count_bytes(abs(observed - expected))} {amount}"
        advice = "--headers reads a fork's layouts from its source"
        if self._framer.is_custom:
            advice = "the given layers do not match this sender"
        finding = f"{name} seems {amount} than its layer: {evidence}"
        packet.notes.append(
            LAYOUT_MISMATCH.note(finding, f"its values may be wrong; {advice}", message, field)
        )
