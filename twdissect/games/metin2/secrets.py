"""What the search for secrets needs to know of Metin2, and the secrets that no layer marks.

A damaged opcode makes a login pass for another packet, and so does a wrong --as. So while a login or its
key is due, only the packets that belong there are shown. Under --as, whatever follows the start of a
login is masked too, in whichever packet it lies. The same goes for the code that deletes a character, and
for a command that takes a password.
"""

import re
from typing import ClassVar, Final

from twdissect.common.compiled import Serializable, replace, restore
from twdissect.games.metin2 import GAME, secret_patterns
from twdissect.games.metin2.layers.kinds import GamePacket, SkippedBytes
from twdissect.games.metin2.stream import phases
from twdissect.games.metin2.stream.plausibility import Plausibility, is_telling, plausibility
from twdissect.model.notes import MALFORMED
from twdissect.model.records import Message, Packet, Part
from twdissect.model.settings import Settings
from twdissect.redact.finder import SecretFinder, text_labels
from twdissect.redact.masking import moved_notes, unread_message
from twdissect.redact.secret_bytes import SecretBytes
from twdissect.redact.text import Spans, secret_spans

LOGIN_REACH, FORKS_SECRET_BYTES = 512, 81  # a login comes this early in its stream; a fork's may be longer
NAME_BYTES, SECRET_BYTES = 31, 33  # of a login: its name, then at most a password and a key
TAIL_BYTES: Final = 64  # of a direction's earlier bytes, in which a pattern may start

_GAPS: Final = ("stream-gap", "truncated")
_PADDED_TEXT: Final = re.compile(rb"[ -~]{2}\0\0")  # as a login's name and password are
_DELETE_CODE: Final = re.compile(rb"\d{7}")
# It starts with the digits, which a search finds sooner than their slot. A name of digits has more zeros.
_CODE_AFTER_SLOT: Final = re.compile(rb"[0-9](?<=[\0-\x07].)(?:\d{6}\0(?!\0{8})|\d{1,6}\Z)")
_COMMAND: Final = re.compile(rb"/[a-z_]{2,40} [ -~]+")
# A login's opcode or the zero that ends a length, the account's name, and the first byte of the secret.
_PADDED_NAME: Final = re.compile(rb"[\0\x01\x09o][!-~]{2,30}\0+[!-~]|m[!-~]{2,30}\0+[^\0]")
# A fork's, with a name of any length: a header, the name, and the first byte of a legible password.
_FORKS_NAME: Final = rb"[!-~]{2,64}\0+(?=[!-~]{3})"
_HEADER_AND_NAME: Final = re.compile(rb".{1,4}?" + _FORKS_NAME, re.DOTALL)
_OPCODE_AND_NAME: Final = re.compile(rb"[om]" + _FORKS_NAME)
# In a note; they may be a secret's bytes.
_SIZES: Final = re.compile(r" of (?:its )?\d+(?= bytes)| of an unlikely \d+")


class Metin2SecretFinder(SecretFinder):
    inspects_all: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.has_state = True
        self._client, self._server = _LoginTracker(settings), _LoginTracker(settings)

    def copy(self) -> SecretFinder:
        twin = super().copy()
        restore(twin, {"_client": replace(self._client), "_server": replace(self._server)})
        return twin

    def in_text(self, message: Message, label: str, text: str) -> Spans:
        spans = secret_patterns.in_field(message.name, label, text, message.fields)
        return spans + self.repeated_passwords(label, text)

    def inspect(self, packet: Packet) -> Packet:
        if packet.direction == "to_server":
            return self._client.inspect(packet)
        if self.settings.dialect or packet.notes or packet.header.get("phase") != "game":
            return self._server.inspect(packet)
        return packet


class _LoginTracker(Serializable):
    """One direction. Its places count the decoded bytes. A shallow copy of it is a whole one."""

    def __init__(self, settings: Settings) -> None:
        self._may_be_misread = settings.dialect is not None  # unless a greeting bears --as out
        self._count, self._tail = 0, b""
        self._logins: list[tuple[int, int]] = []  # the places of what follows the start of a login
        self._typed: list[tuple[int, int]] = []  # of codes and commands
        self._has_logged_in = self._is_playing = False
        self._is_login_damaged = False  # so what seems to be the next packet may be its password
        self._is_after_secret = False  # so skipped bytes may be the rest of that secret

    def inspect(self, packet: Packet) -> Packet:
        phase, start = str(packet.header.get("phase", "")), self._count
        for part in packet.head:
            start += len(part.data)
        data = packet.plain or _message_bytes(packet)
        self._may_be_misread &= (
            phase != "handshake" or not packet.messages or packet.messages[0].name != "handshake"
        )
        self._scan(packet, data, phase)
        is_ordinary = not (self._logins or self._typed or packet.notes or self._is_after_secret)
        if phase == "game" and is_ordinary and SkippedBytes not in [each.layer for each in packet.messages]:
            return packet
        has_gap = any(note.code in _GAPS for note in packet.notes)  # which may have held the login
        suspects: list[int] = []
        for index, message in enumerate(packet.messages):
            self._has_logged_in |= (
                has_gap and not message.ignored and _plausibility_of(message) is not Plausibility.WRONG
            )
            if message.layer is SkippedBytes:
                is_secret = self._is_in_skipped(message, start, phase)
            else:
                is_secret = self._is_misread(message, start, phase)
                self._is_after_secret = text_labels(message.layer) is None and message.name != "handshake"
                self._has_logged_in |= message.name in phases.LOGINS and not is_secret
                self._is_playing |= message.name in phases.PLAYING and not is_secret
                if message.name == "phase" and not is_secret:
                    phase = str(message.fields.get("phase"))
            if is_secret:
                suspects.append(index)
            start += sum(len(part.data) for part in message.parts)
        self._has_logged_in |= has_gap
        if len(data) < len(packet.wire) and (self._logins or self._typed):
            packet = replace(packet, ends_in_secret=True)
        return _with_secret_bytes(packet, suspects) if suspects else packet

    def _scan(self, packet: Packet, data: bytes, phase: str) -> None:
        text, origin = self._tail + data, self._count - len(self._tail)
        spans: Spans = []
        # The announcement of a phase may be read late, while the server's stream is searched.
        is_selecting = phase == "select" or (phase == "login" and self._has_logged_in)
        is_damaged_anywhere = phase == "unknown" and bool(packet.notes)  # as pasted bytes may be
        if (packet.direction == "to_server" and is_selecting) or is_damaged_anywhere:
            spans = [(each.start() - 1, each.end()) for each in _CODE_AFTER_SLOT.finditer(text)]
        if packet.direction == "to_server" and b"/" in text:
            commands = _COMMAND.finditer(text)
            spans += [each.span() for each in commands if secret_patterns.in_chat(each[0].decode())]
        self._typed = [(origin + start, origin + end) for start, end in spans if end > len(self._tail)]
        if self._may_be_misread:
            self._logins = [span for span in self._logins if span[1] > self._count]
            for match in _PADDED_NAME.finditer(text):
                start = match.end() - 1 - (NAME_BYTES + 1)
                if start >= 0 and _PADDED_NAME.fullmatch(text, start, match.end()):
                    self._logins.append((origin + match.end() - 1, origin + match.end() - 1 + SECRET_BYTES))
            early = text[: max(0, LOGIN_REACH - origin)]
            for found in _HEADER_AND_NAME.match(early, len(self._tail)), *_OPCODE_AND_NAME.finditer(early):
                if found and all(origin + found.end() != span[0] for span in self._logins):
                    self._logins.append((origin + found.end(), origin + found.end() + FORKS_SECRET_BYTES))
        self._count, self._tail = self._count + len(data), text[-TAIL_BYTES:]

    def _is_login_due(self, message: Message, phase: str) -> bool:
        """Or the key that answers a login."""
        if message.kind == "GC":
            return phase == "auth"
        return phase in phases.LOGIN_PHASES and not self._has_logged_in

    def _may_log_in(self, message: Message, phase: str) -> bool:
        return message.kind in ("CG", "GD") and not (self._is_playing or phase in phases.LOGGED_IN_PHASES)

    def _is_misread(self, message: Message, start: int, phase: str) -> bool:
        """Whether a packet may be a login, or part of one, under another name."""
        is_due = self._is_login_due(message, phase)
        if message.kind in ("CG", "GC") and not (is_due or message.uncertain or self._typed or self._logins):
            return False
        layer, data = message.layer, message.parts[0].data
        assert layer and issubclass(layer, GamePacket)
        names, holds_secret = {layer.wire_name, layer.replaces}, text_labels(layer) is None
        is_cut_guess = message.uncertain and message.ignored and self._may_log_in(message, phase)
        if is_cut_guess and (holds_secret or _plausibility_of(message) is not Plausibility.RIGHT):
            return True  # the end of a password may pass for the start of a packet
        if holds_secret and layer.uncounted and len(layer.own_fields()) > 1:
            return message.ignored or "data" in message.fields  # in another size, the secret lies elsewhere
        if is_due:
            if names.isdisjoint(phases.AROUND_LOGIN) or _may_be_garbled(message):
                self._is_login_damaged = message.kind == "CG"
                return True
            if message.kind == "CG" and _PADDED_NAME.fullmatch(b"o" + data[1 : NAME_BYTES + 2]):
                return not holds_secret
            if holds_secret or not (message.ignored or self._is_login_damaged):
                return False
            return _plausibility_of(message) is not Plausibility.RIGHT
        for first, end in self._typed:
            if first < start + len(data) and start < end:
                is_command = data.startswith(b"/", first - start)
                if first <= start or names.isdisjoint(phases.SAID if is_command else ["player_destroy"]):
                    return True
        if holds_secret and (layer.uncounted or layer.wire_name in phases.LOGINS):
            return False  # its layer masks it
        return _overlap(self._logins, data, start) and not (
            layer.wire_dialect == GAME and is_telling(layer, data)
        )

    def _is_in_skipped(self, message: Message, start: int, phase: str) -> bool:
        data = message.parts[0].data
        if self._is_login_due(message, phase):
            self._is_login_damaged = message.kind == "CG"
            return True
        if message.kind in ("GD", "DG"):
            return True
        if (self._is_after_secret and message.id is None) or _overlap(
            self._logins + self._typed, data, start
        ):
            return True
        if message.kind == "CG" and _DELETE_CODE.search(data):
            return True
        if secret_spans(data.decode("latin-1")):  # a command such as /safebox_password
            return True
        may_be_login = self._may_log_in(message, phase) or (self._is_login_damaged and not self._is_playing)
        return may_be_login and bool(_PADDED_TEXT.search(data))


def _with_secret_bytes(packet: Packet, suspects: list[int]) -> Packet:
    """A copy in which `SecretBytes` stands for the messages with these indexes."""
    messages, notes = [*packet.messages], packet.notes
    for index in suspects:
        old = messages[index]
        is_skipped, parts = old.layer is SkippedBytes, old.parts
        new = messages[index] = replace(old, layer=SecretBytes) if is_skipped else unread_message(old)
        end = 1 if is_skipped else len(parts)
        while end > 1 and not any(parts[end - 1].data):  # padding stays
            end -= 1
        new.parts = (Part(SecretBytes, b"".join([part.data for part in parts[:end]])), *parts[end:])
        notes = moved_notes(notes, old, new)
        for note in notes:
            if note.message is new:
                note.text, note.finding = _SIZES.sub("", note.text), _SIZES.sub("", note.finding)
        if not is_skipped:
            new.size = len(new.parts[0].data)
            finding = f"these bytes parse as {old.name}, but a login or its key is expected here"
            notes.append(
                MALFORMED.note(finding, "they are masked, since they may hold a secret", new, "data")
            )
    return replace(packet, messages=messages, notes=notes)


def _message_bytes(packet: Packet) -> bytes:
    parts = [*packet.head]
    for message in packet.messages:
        parts.extend(message.parts)
    return b"".join([part.data for part in parts])


def _may_be_garbled(message: Message) -> bool:
    """One wrong bit garbles a whole block of the cipher: a login's opcode, and the start of its name."""
    if message.kind != "CG" or message.cipher is None:
        return False
    return not all(str(message.fields.get(label)).isascii() for label in text_labels(message.layer) or ())


def _plausibility_of(message: Message) -> Plausibility:
    assert message.layer and issubclass(message.layer, GamePacket)
    return plausibility(message.layer, message.parts[0].data, not message.ignored)


def _overlap(spans: list[tuple[int, int]], data: bytes, offset: int) -> bool:
    return any(start < offset + len(data) and offset < end for start, end in spans)
