"""Follows the phase and the key switch, by what a client and a server tell each other.

Messages come in, and commands for the two decoders go out. XTEA starts under the server's static key once
the login phase is announced. At a game server's login the client changes to the key that it has sent, and
the server to that key encrypted under the mixing key. Servers differ, so each change is a list of
candidates, among which the bytes decide.
"""

from collections.abc import Iterator

from twdissect.engine.conversation import Conversation
from twdissect.fields.interpreter import read_layer
from twdissect.games.metin2 import WIDE, notes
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
from twdissect.games.metin2.crypto.openings import KEYS_OPENING, LOGIN_OPENINGS, WIDE_PHASE_OPENING
from twdissect.games.metin2.decoder_commands import (
    BeginLogin,
    ChangeKey,
    DecoderCommand,
    EndLogin,
    EnterPhase,
    ExpectLogin,
    Resynchronise,
)
from twdissect.games.metin2.layers import cg, gc
from twdissect.games.metin2.layers.enums import PHASE
from twdissect.games.metin2.players import PLAYER_ROLES, CharacterTracker
from twdissect.games.metin2.stream.buffer import StreamBuffer
from twdissect.games.metin2.stream.phases import LOGGED_IN_PHASES, LOGIN_PHASES, LOGINS, PLAYING
from twdissect.model.records import Direction, Message, Packet
from twdissect.model.settings import KEY_SIZE

CLIENT: Direction = "to_server"
SERVER: Direction = "to_client"
_KEY_OFFERS, _KEYS_AGREED = ("key_agreement", "key_challenge"), ("key_agreement_completed", "key_complete")
CLIENT_ROLES = frozenset({*LOGINS, *PLAYING, "handshake", "key_agreement", "key_response", "state_checker"})
SERVER_ROLES = frozenset({*PLAYER_ROLES, "phase", "ping", *_KEY_OFFERS, *_KEYS_AGREED})

PINGS_ACROSS_KEY_SWITCH = 2  # that may have been on their way under the old key

# Of the packets that come before any cipher.
_CLIENT_OPENINGS = (
    KEYS_OPENING,
    *(bytes([each.wire_id]) for each in (cg.Handshake, cg.Pong, cg.StateChecker)),
)
_SERVER_OPENINGS = (KEYS_OPENING, *LOGIN_OPENINGS, bytes([gc.Handshake.wire_id]))
_AGREEING_OPENINGS = (KEYS_OPENING, bytes(gc.KeyAgreementCompleted()))

Commands = Iterator[DecoderCommand]


def mark_undecryptable(direction: Direction, failure: KeyFailure) -> ChangeKey:
    return ChangeKey(direction, KeyCandidates((), failure))


class Session:
    """It only reads the two buffers. A fork's layers may lack any field, so each is taken as it comes."""

    def __init__(
        self, conversation: Conversation, key: bytes | None, client: StreamBuffer, server: StreamBuffer
    ) -> None:
        self.conversation, self.characters = conversation, CharacterTracker(conversation)
        self.phase = "unknown"
        self.keys_agreed: tuple[Message, Packet] | None = None  # until the next bytes show if a cipher starts
        self._client, self._server = client, server
        self._is_wide = conversation.dialect == WIDE
        self._agreed_cipher = notes.WIDE_KEY_EXCHANGE if self._is_wide else notes.KEY_AGREEMENT
        self._phase_openings = (WIDE_PHASE_OPENING,) if self._is_wide else LOGIN_OPENINGS
        self._given = (NamedKey("the key from --key", key),) if key else ()
        self._is_greeted = self._is_noted = self._is_agreeing = False
        self._expects_login = self._has_logged_in = False
        self._server_candidates: KeyCandidates | None = None
        self._pings = 0
        self._is_aligned = False  # the server's blocks, after a gap that held the phase

    def start_with_greeting(self) -> Commands:
        self._is_greeted = True
        yield from self._enter_phase("handshake")

    def start_midstream(self) -> Commands:
        for direction, openings in (CLIENT, ()), (SERVER, self._phase_openings):
            yield Resynchronise(direction, openings)
            yield ChangeKey(direction, self._static_keys(True)._replace(plain_openings=openings), True)

    def from_client(self, role: str, message: Message, packet: Packet) -> Commands:
        if role in LOGINS and not self._has_logged_in:
            yield from self._login(message, packet)
        elif role == "handshake" and self._client.key == PLAIN:
            # One that crossed the announcement of the phase is still plain, and says nothing of the login.
            if self._expects_login:
                yield ChangeKey(CLIENT, self._static_keys())
            elif self._is_opening:  # the capture may lack the announcement
                candidates = self._static_keys()._replace(fallback=PLAIN, plain_openings=_CLIENT_OPENINGS)
                yield ChangeKey(CLIENT, candidates)
        elif role in ("key_agreement", "key_response") and self._may_agree(message):
            self._is_agreeing = True
            yield mark_undecryptable(CLIENT, self._agreed_cipher)
        elif (
            role == "state_checker" and not self._has_logged_in and self.phase in ("handshake", *LOGIN_PHASES)
        ):
            self.conversation.is_browsing = True
            self.characters.outcome = "the client asked for the channels' status"

    def from_server(self, role: str, message: Message, packet: Packet) -> Commands:
        if role == "phase":
            phase = message.fields.get("phase", self.phase)  # a user's layer may lack the names
            yield from self._phase(str(PHASE.names.get(phase, phase) if isinstance(phase, int) else phase))
        elif role == "ping":
            candidates = self._server_candidates
            if (
                candidates
                and self._server.key == candidates.keys[-1]
                and self._pings < PINGS_ACROSS_KEY_SWITCH
            ):
                self._pings += 1
                yield ChangeKey(SERVER, candidates)
        elif role in _KEY_OFFERS:
            self._is_agreeing |= self._may_agree(message)
        elif role not in _KEYS_AGREED:
            self.characters.handle(role, message)
        elif self._is_agreeing or self.phase == "handshake":
            # In a traffic log, or if the cipher is switched off, a phase follows in plain text.
            self._is_agreeing, self.keys_agreed = True, (message, packet)
            yield ChangeKey(
                SERVER, KeyCandidates((), self._agreed_cipher, plain_openings=self._phase_openings)
            )

    def after_gap(self, direction: Direction) -> Commands:
        """Allows for what a gap of unknown content may have held."""
        if self._is_agreeing:
            openings = (*_AGREEING_OPENINGS, *self._phase_openings)
            yield ChangeKey(direction, KeyCandidates((), self._agreed_cipher, plain_openings=openings))
            yield Resynchronise(direction, openings)
        elif self._is_wide:
            return
        elif direction == CLIENT and (self._is_opening or self._expects_login) and not self._has_logged_in:
            yield from self._choose_anew(
                CLIENT, self._static_keys(), _CLIENT_OPENINGS if self._is_opening else ()
            )
        elif direction == SERVER and self._is_opening and not self._is_aligned:
            yield from self._enter_phase("unknown")
            self._is_aligned = self._has_logged_in
            yield from self._choose_anew(SERVER, self._static_keys(True), _SERVER_OPENINGS)

    def explain(self, direction: Direction, failure: KeyFailure) -> KeyFailure:
        """Why no key opens a direction. What the capture lacks comes before what the user may lack."""
        buffer = self._client if direction == CLIENT else self._server
        if buffer.is_undecryptable or failure == notes.LOST_LOGIN:
            return failure
        if self._is_agreeing:
            return self._agreed_cipher
        is_unasked = direction == SERVER and not self._client.held_bytes
        if self.phase == "login" and not self._has_logged_in and (is_unasked or self._client.is_gapped):
            return notes.LOST_LOGIN
        return notes.LOST_START if buffer.is_gapped and self._is_greeted else failure

    def note_encryption(self, failure: KeyFailure, packet: Packet) -> bool:
        """A connection has one such note. True if it has gone to `packet`, and not to the key agreement."""
        (message, noted), self.keys_agreed = self.keys_agreed or (None, packet), None
        if self._is_noted:
            return False
        self._is_noted = True
        self.characters.outcome = "the stream went on under encryption that could not be opened"
        noted.notes.append(notes.encrypted(failure, message))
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

    def _enter_phase(self, phase: str) -> tuple[EnterPhase, EnterPhase]:
        self.phase = phase
        return EnterPhase(CLIENT, phase), EnterPhase(SERVER, phase)

    def _phase(self, phase: str) -> Commands:
        yield from self._enter_phase(phase)
        if self._is_agreeing and phase != "handshake":
            self._is_agreeing, self.keys_agreed = False, None
            self.conversation.evidence += "; plain text after its key agreement"
            yield ChangeKey(CLIENT, KeyCandidates((PLAIN,)))
        if phase == "auth":
            yield ExpectLogin(SERVER)
        if phase in LOGGED_IN_PHASES:
            yield EndLogin(SERVER)
            yield EndLogin(CLIENT)
        if phase in LOGIN_PHASES and not (self._expects_login or self._has_logged_in):
            self._expects_login = True
            yield ExpectLogin(CLIENT)
            yield ChangeKey(CLIENT, self._static_keys())
            yield ChangeKey(SERVER, self._static_keys())

    def _choose_anew(
        self, direction: Direction, default: KeyCandidates, openings: tuple[bytes, ...]
    ) -> Commands:
        buffer = self._client if direction == CLIENT else self._server
        candidates = buffer.next_candidates or buffer.candidates or default
        yield ChangeKey(direction, candidates._replace(plain_openings=openings), is_midstream=True)
        yield Resynchronise(direction, openings, has_lost_key_start=True)

    def _login(self, message: Message, packet: Packet) -> Commands:
        self._has_logged_in, self._expects_login = True, False
        is_waiting = getattr(message.layer, "is_sequenced", False) and not message.ignored
        yield BeginLogin(CLIENT, message.name if is_waiting else "")
        static = self._client.key
        self._name_key(static, packet)
        if static == PLAIN:
            yield ChangeKey(SERVER, KeyCandidates((PLAIN,)))
            return
        part = message.parts[0]
        own = read_layer(part.layer, part.data).values.get("client_key")
        keeps_key = self.phase == "auth" or message.name == "login3"
        if own is None and message.ignored and not keeps_key:  # lost, unless the server never switches
            candidates = KeyCandidates((static,), notes.LOST_LOGIN)
            yield ChangeKey(CLIENT, candidates, is_midstream=True)
        elif keeps_key or not (isinstance(own, bytes) and len(own) == KEY_SIZE):
            candidates = KeyCandidates((static,))
        else:
            message.remarks = {"client_key": "the client's key from here on; the server's is made from it"}
            client_key = NamedKey("the client's key", own)
            yield ChangeKey(CLIENT, KeyCandidates((client_key, static), fallback=client_key))
            mixed = [
                NamedKey(each.name, server_key(own, each.value)) for each in (*MIXING_KEYS, *self._given)
            ]
            candidates = self._server_candidates = KeyCandidates((*mixed, static), notes.UNKNOWN_MIXING_KEY)
        yield ChangeKey(SERVER, candidates, is_midstream=False)

    def _name_key(self, static: NamedKey, packet: Packet) -> None:
        """Says at the login what opened it, and if that was not the key that the user gave."""
        is_other = bool(self._given) and static not in self._given
        if static.value or is_other:
            packet.header["xtea_key"] = "--key" if static in self._given else key_word(static, is_other)
            self.conversation.evidence += f"; XTEA under {static.name}" if static.value else "; plain text"
        if is_other:
            self.conversation.evidence += ", so --key is not its static key"

    def _may_agree(self, keys: Message) -> bool:
        """Where the phase is not known, the packet has to start as a key agreement does."""
        return self.phase == "handshake" or (
            self.phase == "unknown" and keys.parts[0].data.startswith(KEYS_OPENING)
        )
