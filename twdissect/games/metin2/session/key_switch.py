"""Follows the phase and the key switch, by what a client and a server tell each other.

XTEA starts under the server's static key once the login phase is announced. At a game server's login the
client changes to the key that it has sent, and the server to that key encrypted under the mixing key.
Servers differ, so each change is a list of candidates, among which the bytes decide.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import Conversation
from twdissect.fields.interpreter import read_layer
from twdissect.games.metin2 import KEY_SIZE, WIDE, notes
from twdissect.games.metin2.crypto.keys import (
    MIXING_KEYS,
    PLAIN,
    STATIC_KEYS,
    KeyCandidates,
    KeyFailure,
    NamedKey,
    key_word,
    server_key,
)
from twdissect.games.metin2.crypto.prefixes import KEYS_PREFIX, LOGIN_PREFIXES, WIDE_PHASE_PREFIX
from twdissect.games.metin2.layers import cg, gc
from twdissect.games.metin2.layers.enums import PHASE
from twdissect.games.metin2.stream.phases import LOGIN_PHASES, LOGINS
from twdissect.games.metin2.stream.reader import StreamReader
from twdissect.model.records import Message, Packet

_KEY_OFFERS, _KEYS_AGREED = ("key_agreement", "key_challenge"), ("key_agreement_completed", "key_complete")
KEY_ROLES: Final = frozenset(
    [*LOGINS, "handshake", "key_response", "phase", "ping", *_KEY_OFFERS, *_KEYS_AGREED]
)

PINGS_ACROSS_KEY_SWITCH: Final = 2  # that may have been on their way under the old key

# Of the packets that come before any cipher.
_CLIENT_PREFIXES: Final = (
    KEYS_PREFIX,
    *(bytes([each.wire_id]) for each in (cg.Handshake, cg.Pong, cg.StateChecker)),
)
_SERVER_PREFIXES: Final = (KEYS_PREFIX, *LOGIN_PREFIXES, bytes([gc.Handshake.wire_id]))
_AGREEING_PREFIXES: Final = (KEYS_PREFIX, bytes(gc.KeyAgreementCompleted()))


class KeySwitch(Serializable):
    """Tells the two readers which keys may come. A fork's layers may lack any field."""

    def __init__(
        self, conversation: Conversation, key: bytes | None, client: StreamReader, server: StreamReader
    ) -> None:
        self.phase: str = "unknown"
        self.header: dict[str, str] = {"phase": self.phase}  # which the packets of a phase share
        self.has_failed: bool = False  # some bytes could not be decrypted
        self.keys_agreed: tuple[Message, Packet] | None = None  # until the next bytes show if a cipher starts
        self._conversation: Conversation = conversation
        self._client: StreamReader = client
        self._server: StreamReader = server
        self._is_wide: bool = conversation.dialect == WIDE
        self._agreed_cipher: KeyFailure = notes.WIDE_KEY_EXCHANGE if self._is_wide else notes.KEY_AGREEMENT
        self._phase_prefixes: tuple[bytes, ...] = (WIDE_PHASE_PREFIX,) if self._is_wide else LOGIN_PREFIXES
        self._given: list[NamedKey] = [NamedKey("the key from --key", key)] if key else []
        self._is_greeted = self._is_agreeing = self._expects_login = self._has_logged_in = False
        self._server_candidates: KeyCandidates | None = None
        self._pings: int = 0
        self._is_aligned: bool = False  # the server's blocks, after a gap that held the phase

    def start_with_greeting(self) -> None:
        self._is_greeted = True
        self._enter_phase("handshake")

    def start_midstream(self) -> None:
        self._choose_anew(self._client, self._static_keys(True), ())
        self._choose_anew(self._server, self._static_keys(True), self._phase_prefixes)
        self._client.buffer.is_gapped = self._server.buffer.is_gapped = False

    def from_client(self, role: str, message: Message, packet: Packet) -> None:
        if role in LOGINS and not self._has_logged_in:
            self._login(message, packet)
        elif role == "handshake" and self._client.buffer.named_key == PLAIN:
            # One that crossed the announcement of the phase is still plain, and says nothing of the login.
            if self._expects_login:
                _change_key(self._client, self._static_keys())
            elif self._is_opening:  # the capture may lack the announcement
                static = self._static_keys()
                _change_key(self._client, KeyCandidates(static.keys, static.failure, PLAIN, _CLIENT_PREFIXES))
        elif role in ("key_agreement", "key_response") and self._may_agree(message):
            self._is_agreeing = True
            _change_key(self._client, KeyCandidates((), self._agreed_cipher))

    def from_server(self, role: str, message: Message, packet: Packet) -> None:
        if role == "phase":
            phase = message.fields.get("phase", self.phase)  # a user's layer may lack the names
            self._phase(str(PHASE.names.get(phase, phase) if isinstance(phase, int) else phase))
        elif role == "ping":
            candidates = self._server_candidates
            has_old_key = candidates and self._server.buffer.named_key == candidates.keys[-1]
            if candidates and has_old_key and self._pings < PINGS_ACROSS_KEY_SWITCH:
                self._pings += 1
                _change_key(self._server, candidates)
        elif role in _KEY_OFFERS:
            self._is_agreeing |= self._may_agree(message)
        elif role in _KEYS_AGREED and (self._is_agreeing or self.phase == "handshake"):
            # In a traffic log, or if the cipher is switched off, a phase follows in plain text.
            self._is_agreeing, self.keys_agreed = True, (message, packet)
            _change_key(
                self._server, KeyCandidates((), self._agreed_cipher, plain_prefixes=self._phase_prefixes)
            )

    def after_gap(self, reader: StreamReader) -> None:
        """Allows for what a gap of unknown content may have held."""
        if self._is_agreeing:
            prefixes = (*_AGREEING_PREFIXES, *self._phase_prefixes)
            _change_key(reader, KeyCandidates((), self._agreed_cipher, plain_prefixes=prefixes))
            reader.recovery.resynchronise(prefixes)
        elif self._is_wide:
            return
        elif reader is self._client and (self._is_opening or self._expects_login) and not self._has_logged_in:
            self._choose_anew(self._client, self._static_keys(), _CLIENT_PREFIXES if self._is_opening else ())
        elif reader is self._server and self._is_opening and not self._is_aligned:
            self._enter_phase("unknown")
            self._is_aligned = self._has_logged_in
            self._choose_anew(self._server, self._static_keys(True), _SERVER_PREFIXES)

    def explain(self, reader: StreamReader, failure: KeyFailure) -> KeyFailure:
        """Why no key opens a direction. What the capture lacks comes before what the user may lack."""
        buffer = reader.buffer
        if buffer.is_undecryptable() or failure == notes.LOST_LOGIN:
            return failure
        if self._is_agreeing:
            return self._agreed_cipher
        is_unasked = reader is self._server and not self._client.buffer.held_bytes()
        lacks_login = self.phase == "login" and not self._has_logged_in
        if lacks_login and (is_unasked or self._client.buffer.is_gapped):
            return notes.LOST_LOGIN
        return notes.LOST_START if buffer.is_gapped and self._is_greeted else failure

    def give_up(self, reader: StreamReader, failure: KeyFailure) -> None:
        """Without the client's login, the server's key cannot be found either."""
        _change_key(reader, KeyCandidates((), failure))
        if reader is self._client and self._server.buffer.candidates:
            _change_key(self._server, KeyCandidates((), failure))

    def note_encryption(self, failure: KeyFailure, packet: Packet) -> bool:
        """A connection has one such note. True if it has gone to `packet`, and not to the key agreement."""
        agreed, self.keys_agreed = self.keys_agreed, None
        message, noted = agreed[0] if agreed else None, agreed[1] if agreed else packet
        if self.has_failed:
            return False
        self.has_failed = True
        noted.notes.append(notes.ENCRYPTED.note(failure.finding, failure.advice, message))
        return message is None

    def finish(self) -> None:
        if self.keys_agreed:
            self.note_encryption(self._agreed_cipher, self.keys_agreed[1])

    @property
    def _is_opening(self) -> bool:
        """Whether no phase has been announced since the greeting, which one emulator gives with `close`."""
        return self._is_greeted and self.phase in ("handshake", "close", "unknown")

    def _static_keys(self, is_midstream: bool = False) -> KeyCandidates:
        if self._is_wide:  # which has no XTEA
            return KeyCandidates((PLAIN,), self._agreed_cipher if is_midstream else None)
        return KeyCandidates(
            (PLAIN, *self._given, *STATIC_KEYS), notes.unknown_key(bool(self._given), is_midstream)
        )

    def _enter_phase(self, phase: str) -> None:
        self.phase, self.header = phase, {"phase": phase}
        self._client.enter_phase(phase)
        self._server.enter_phase(phase)

    def _phase(self, phase: str) -> None:
        self._enter_phase(phase)
        if self._is_agreeing and phase != "handshake":
            self._is_agreeing, self.keys_agreed = False, None
            self._conversation.evidence += "; plain text after its key agreement"
            _change_key(self._client, KeyCandidates((PLAIN,)))
        if phase in LOGIN_PHASES and not (self._expects_login or self._has_logged_in):
            self._expects_login = True
            _change_key(self._client, self._static_keys())
            _change_key(self._server, self._static_keys())

    def _choose_anew(self, reader: StreamReader, default: KeyCandidates, prefixes: tuple[bytes, ...]) -> None:
        buffer = reader.buffer
        candidates = buffer.next_candidates or buffer.candidates or default
        _change_key(reader, KeyCandidates(candidates.keys, candidates.failure, candidates.fallback, prefixes))
        buffer.is_midstream = buffer.is_gapped = True  # XTEA may have started in the gap
        reader.recovery.resynchronise(prefixes)

    def _login(self, message: Message, packet: Packet) -> None:
        self._has_logged_in, self._expects_login = True, False
        self._client.is_pong_bare = False
        if getattr(message.layer, "is_sequenced", False) and not message.ignored:
            self._client.recovery.await_answer(message.name)
        static = self._client.buffer.named_key
        self._name_key(static, packet)
        if static == PLAIN:
            _change_key(self._server, KeyCandidates((PLAIN,)))
            return
        part = message.parts[0]
        own = read_layer(part.layer, part.data).values.get("client_key")
        keeps_key = self.phase == "auth" or message.name == "login3"
        if own is None and message.ignored and not keeps_key:  # lost, unless the server never switches
            candidates = KeyCandidates((static,), notes.LOST_LOGIN)
            _change_key(self._client, candidates)
            self._client.buffer.is_midstream = True
        elif keeps_key or not (isinstance(own, bytes) and len(own) == KEY_SIZE):
            candidates = KeyCandidates((static,))
        else:
            message.remarks = {"client_key": "the client's key from here on; the server's is made from it"}
            client_key = NamedKey("the client's key", own)
            _change_key(self._client, KeyCandidates((client_key, static), fallback=client_key))
            failure = notes.unknown_mixing_key(bool(self._given))
            mixed = [
                NamedKey(each.name, server_key(own, each.value)) for each in (*MIXING_KEYS, *self._given)
            ]
            candidates = self._server_candidates = KeyCandidates((*mixed, static), failure)
        _change_key(self._server, candidates)
        self._server.buffer.is_midstream = False

    def _name_key(self, static: NamedKey, packet: Packet) -> None:
        """Says at the login what opened it, and if that was not the key that the user gave."""
        is_other = bool(self._given) and static not in self._given
        if static.value or is_other:
            word = "--key" if static in self._given else key_word(static, is_other)
            packet.header = {**packet.header, "xtea_key": word}
            self._conversation.evidence += f"; XTEA under {static.name}" if static.value else "; plain text"
        if is_other:
            self._conversation.evidence += ", so --key is not its static key"

    def _may_agree(self, keys: Message) -> bool:
        """Where the phase is not known, the packet has to start as a key agreement does."""
        return self.phase == "handshake" or (
            self.phase == "unknown" and keys.parts[0].data.startswith(KEYS_PREFIX)
        )


def _change_key(reader: StreamReader, candidates: KeyCandidates) -> None:
    """The bytes after the latest packet have one of these keys. Without any, they cannot be read."""
    reader.buffer.next_candidates = candidates
