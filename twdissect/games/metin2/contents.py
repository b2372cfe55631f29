"""Notes what is wrong inside a packet whose framing is right: its length, its text, or its code page."""

from twdissect.fields.composites import fixed_size
from twdissect.fields.foreign import fields_of
from twdissect.games.metin2 import notes
from twdissect.games.metin2.notes import EarlierPacket
from twdissect.games.metin2.recovery.layouts import LayoutEvidence
from twdissect.games.metin2.recovery.resync import MAX_SURPLUS
from twdissect.games.metin2.stream.framer import Framer, PacketFormat
from twdissect.model.records import Message, Packet


class ContentCheck:
    def __init__(self, framer: Framer, evidence: LayoutEvidence) -> None:
        self._reading, self._evidence = framer.reading, evidence
        self._has_lengths = framer.unknown is not None
        self._has_suggested_encoding = False

    def check_length(
        self, seen: EarlierPacket, message: Message, packet: Packet, used: int, broken_field: str
    ) -> None:
        """The layer has taken `used` bytes, and ran out of them in `broken_field`, if any."""
        assert seen.format
        found, data = seen.format, seen.data
        if used < len(data):
            message.fields["extra"] = data[used:].hex()
        if broken_field:
            message.ignored = True
            packet.notes.append(notes.short_length(message, broken_field))
            if expected := fixed_size(found.layer):
                self._evidence.blame(seen, expected, len(data), f"its length is {len(data)}", "length")
        elif len(data) - used > MAX_SURPLUS and not self._has_lengths:  # so it may well be a false packet
            packet.notes.append(notes.long_length(message, len(data) - used))
        elif used < len(data):
            self._evidence.blame(
                seen, used, len(data), "its length covers bytes after its last field", "extra"
            )
        elif message.name == "unknown":
            packet.notes.append(notes.no_layer(message))

    def check_text(self, seen: EarlierPacket, message: Message, packet: Packet, label: str) -> None:
        """For a field whose text has a NUL, or is not all ASCII."""
        assert seen.format
        text: str = message.fields[label]
        is_invalid = f"{label}_hex" in message.fields
        if "\0" in text:
            self._blame_for_nul(seen, seen.format, label)
        elif not self._has_suggested_encoding and not message.uncertain:
            raw = (
                bytes.fromhex(message.fields[f"{label}_hex"])
                if is_invalid
                else text.encode(self._reading.encoding, "replace")
            )
            as_utf8 = raw.decode("utf-8", "replace")
            is_utf8 = "\ufffd" not in as_utf8 and as_utf8 != text
            if is_invalid or is_utf8:
                self._has_suggested_encoding = True
                packet.notes.append(notes.text_encoding(message, label, self._reading.encoding, is_utf8))

    def _blame_for_nul(self, seen: EarlierPacket, found: PacketFormat, label: str) -> None:
        """The sizes are those of the fields before the text, which is taken to start after the last NUL."""
        start = seen.data.rstrip(b"\0").rindex(0) + 1
        expected = sum(field.width or 0 for field in fields_of(found.layer))
        text = seen.data[start:].rstrip(b"\0")
        if start - expected <= MAX_SURPLUS and len(text) > 1 and min(text) >= ord(" "):
            self._evidence.blame(seen, expected, start, f"its {label} has a NUL, and text after it", label)
