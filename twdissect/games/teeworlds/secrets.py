"""What the search for secrets needs to know of Teeworlds: the console's answers, and damaged packets."""

import re
from typing import ClassVar, Final

from twdissect.common.text import quoted
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.games.teeworlds import secret_patterns
from twdissect.games.teeworlds.notes import MISDIRECTED, OUT_OF_STEP, first_tagged
from twdissect.games.teeworlds.stray_secrets import is_under_other_compression, stray_secrets
from twdissect.model.records import Message, Packet
from twdissect.model.settings import Settings
from twdissect.model.tree import decoded_bytes
from twdissect.redact.finder import SecretFinder, text_labels
from twdissect.redact.text import Spans

MOST_ASKED: Final = 16
ID_END: Final = 4  # of a chunk's header and an id of one byte

_VALUE: Final = re.compile(r"(?:[Cc]onsole|config)\]?: Value: (.+)")
_ECHO: Final = re.compile(r"rcon='(.*)'")
_TEXT: Final = re.compile(rb"[ -~]{3}")
_DAMAGE: Final = ("malformed", "truncated", "unknown-message", "ignored-by-peer")


class TeeworldsSecretFinder(SecretFinder):
    followed: ClassVar[tuple[str, ...]] = ("rcon_cmd", "rcon_line")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.asked: tuple[str, ...] = ()  # a setting's name alone asks for its value; the answer omits it
        self.is_answered = False

    def in_text(self, message: Message, label: str, text: str) -> Spans:
        spans = secret_patterns.in_field(message.name, label, text, message.fields)
        spans += self.repeated_passwords(label, text)
        value = _VALUE.search(text) if message.name == "rcon_line" and "Value: " in text else None
        if value and (
            quoted(text) in self.masked_texts  # a late copy
            or message.vital is None  # as in a server's demo, which lacks the question
            or any(secret_patterns.takes_secret(name, value[1]) for name in self.asked)
        ):
            spans.append(value.span(1))
        return spans

    def follow(self, message: Message) -> None:
        """The server also echoes the commands of other admins."""
        command, line = message.fields.get("cmd"), str(message.fields.get("line"))
        if _VALUE.search(line):
            self.is_answered |= not message.ignored
        elif echo := _ECHO.search(line):
            command = echo[1]
        if isinstance(command, str):
            if self.is_answered and not message.ignored:  # a repeat may come after the next command
                self.asked, self.is_answered = (), False
            names = [name for name in map(str.strip, command.split(";")) if name.isidentifier()]
            self.asked = (*self.asked, *(name for name in names if "_" in name or "pass" in name.lower()))
            self.asked, self.has_state = self.asked[-MOST_ASKED:], True

    def strays(self, packet: Packet) -> Spans:
        is_damaged = any(note.code in _DAMAGE for note in packet.notes)
        if not (is_damaged or any(message.has("extra") for message in packet.messages)):
            return []
        decoded, read = decoded_bytes(packet), packet.plain or packet.wire
        offset = len(decoded) - len(read)
        if not decoded.endswith(read):  # pasted without its header
            read, offset = decoded, 0
        whole = [place for message, place in _places(packet) if _is_whole(message, packet)]
        spans = [
            (offset + each.start, offset + each.end)
            for each in stray_secrets(read, self.settings.registry)
            if each.is_likely or not any(offset + each.start in place for place in whole)
        ]
        if not spans and is_under_other_compression(packet.wire, read, self.settings.registry):
            return [(sum(len(part.data) for part in packet.head), len(decoded))]
        return spans + self._in_damage(packet, decoded)

    def _in_damage(self, packet: Packet, decoded: bytes) -> Spans:
        """A client's text that may be a secret: that of a misread message, and what follows a secret.

        If the chunks do not add up, either reaches to the end of the packet.
        """
        is_out_of_step = first_tagged(packet, OUT_OF_STEP) is not None
        may_be_clients = packet.direction == "to_server" or packet.src is None  # pasted, so that is a guess
        chunks_end = len(decoded) - sum(len(part.data) for part in packet.tail)
        spans = []
        for message, place in _places(packet):
            if may_be_clients and _may_be_misread(message, packet, is_out_of_step):
                start = place.start + min(len(message.parts[0].data), ID_END)  # a UUID may be text
            elif _is_command(message) or self.may_hold_secret(message):
                start = place.stop - len(message.fields.get("extra", "")) // 2
            else:
                continue
            end = chunks_end if is_out_of_step else place.stop
            is_text = may_be_clients and _TEXT.search(decoded, start, end)
            if start < end and (is_text or _is_unfinished(message)):
                spans.append((start, end))
        return spans


def _places(packet: Packet) -> list[tuple[Message, range]]:
    """Each message, and where it lies in the decoded bytes."""
    places, end = [], sum(len(part.data) for part in packet.head)
    for message in packet.messages:
        start, end = end, end + sum(len(part.data) for part in message.parts)
        places.append((message, range(start, end)))
    return places


def _is_whole(message: Message, packet: Packet) -> bool:
    """A message of numbers with any fault may be text, misread. For others, only the id casts that doubt."""
    codes = _DAMAGE if text_labels(message.layer) == () else ("unknown-message",)
    is_misread = any(
        it.message is message and (it.code in codes or it.tag == MISDIRECTED) for it in packet.notes
    )
    return not (is_misread or message.ignored or message.has("extra"))


def _may_be_misread(message: Message, packet: Packet, is_out_of_step: bool) -> bool:
    """Whether a client's message may have been another, which `stray_secrets` can no longer recognise.

    That takes more than one wrong byte: chunks that do not add up, or a wrong bit of a Huffman code.
    """
    notes = [note for note in packet.notes if note.message is message]
    is_misdirected = any(note.tag == MISDIRECTED for note in notes)
    if is_out_of_step and (message.name == "unknown" or is_misdirected):
        return True
    is_cut = (message.ignored or message.kind == "control") and any(it.code == "malformed" for it in notes)
    return bool(packet.plain) and (is_misdirected or is_cut or (is_out_of_step and message.has("extra")))


def _is_command(message: Message) -> bool:
    said = str(message.value("message")) if message.name == "cl_say" else ""
    return message.name == "rcon_cmd" or said.startswith("/")


def _is_unfinished(message: Message) -> bool:
    secrets = [field.label for field in fields_of(message.layer or Layer) if field.holds_secret()]
    return any(message.ignored or not message.has(label) for label in secrets)
