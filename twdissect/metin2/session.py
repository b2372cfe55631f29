"""What a client and a server have told each other: the phase, and the keys."""

from twdissect.dissector.conversation import Conversation
from twdissect.metin2 import excuses
from twdissect.metin2.crypto import xtea
from twdissect.metin2.crypto.cipher import MIXING_KEYS, PLAIN, STATIC_KEYS, Choice, Key, key_word
from twdissect.metin2.greeting import KEYS_OPENING, LOGIN_OPENINGS
from twdissect.metin2.layers import cg, gc
from twdissect.metin2.phases import LOGGED_IN_PHASES, LOGIN_PHASES, LOGINS
from twdissect.metin2.players import Story
from twdissect.metin2.stream.reader import Hook, Reader
from twdissect.model import Message, Packet, note
from twdissect.settings import KEY_SIZE
from twdissect.wire.interpreter import read_layer

PINGS_ACROSS_KEY_SWITCH = 2  # that may have been on their way under the old key

# Of the packets that come before any cipher.
_CLIENT_OPENINGS = (
    KEYS_OPENING,
    *(bytes([each.wire_id]) for each in (cg.Handshake, cg.Pong, cg.StateChecker)),
)
_SERVER_OPENINGS = (KEYS_OPENING, *LOGIN_OPENINGS, bytes([gc.Handshake.wire_id]))
_AGREEING_OPENINGS = (KEYS_OPENING, bytes(gc.KeyAgreementCompleted()))


class Session:
    """Its hooks are called with the packets that change the state. They take a fork's fields as they come."""

    def __init__(self, conversation: Conversation, key: bytes | None) -> None:
        self.conversation = conversation
        self.phase = "unknown"
        self.story = Story(conversation)
        self.is_greeted = False
        self.client: Reader
        self.server: Reader
        self._given = (Key("the key from --key", key),) if key else ()
        self._is_noted = self._is_agreeing = self._expects_login = self._has_logged_in = False
        self._server_choice: Choice | None = None
        self._pings = 0
        self._is_aligned = False  # the server's blocks, after a gap that held the phase

    def client_hooks(self) -> dict[str, Hook]:
        return {
            **dict.fromkeys(LOGINS, self._login),
            "handshake": self._handshake_reply,
            "key_agreement": self._client_keys,
            "state_checker": self._status_probe,
            "enter_game": self._playing,
            "player_move": self._playing,
        }

    def server_hooks(self) -> dict[str, Hook]:
        return {
            **self.story.hooks(),
            "phase": self._phase,
            "ping": self._ping,
            "key_agreement": self._server_keys,
            "key_agreement_completed": self._keys_agreed,
        }

    @property
    def _is_opening(self) -> bool:
        """Whether no phase has been announced since the greeting, which one emulator gives with `close`."""
        return self.is_greeted and self.phase in ("handshake", "close", "unknown")

    def opening_choice(self, is_midstream: bool = False) -> Choice:
        tried = "neither --key nor a well-known key" if self._given else "no well-known key"
        excuse = excuses.UNKNOWN_MIDSTREAM_KEY if is_midstream else excuses.UNKNOWN_STATIC_KEY
        return Choice((PLAIN, *self._given, *STATIC_KEYS), excuse.format(tried=tried))

    def seal(self, excuse: str, *readers: Reader) -> None:
        """Nothing more of these directions can be read."""
        for reader in readers:
            reader.next_choice = Choice((), excuse)

    def note_encryption(self, excuse: str, packet: Packet, message: Message | None = None) -> bool:
        if self._is_noted:
            return False
        self._is_noted = True
        self.story.outcome = "the stream went on under encryption that could not be opened"
        packet.notes.append(note("encrypted", excuse, message))
        return True

    def enter_phase(self, phase: str) -> None:
        self.phase = phase
        self.client.sequence.is_pong_bare = phase == "handshake"
        self.client.doubts.enter_phase(phase)
        self.server.doubts.enter_phase(phase)

    def bridge_gap(self, reader: Reader, cut: Message | None, packet: Packet) -> None:
        """Allow for what a gap may have held. `cut` is the packet that it starts in."""
        hook = reader.hooks.get(cut.parts[0].data[0]) if cut else None
        if cut and hook and hook in (self._login, self._server_keys, self._client_keys):
            hook(cut, packet)  # its opcode says enough
        if reader.rest or reader.is_sealed:
            return
        if self._is_agreeing:
            reader.next_choice = Choice((), excuses.KEY_AGREEMENT, plain_openings=_AGREEING_OPENINGS)
            reader.seek(_AGREEING_OPENINGS)
        elif reader is self.client and (self._is_opening or self._expects_login) and not self._has_logged_in:
            openings = _CLIENT_OPENINGS if self._is_opening else ()
            self._choose_anew(reader, self.opening_choice(), openings)
        elif reader is self.server and self._is_opening and not self._is_aligned:
            self.enter_phase("unknown")
            self._is_aligned = self._has_logged_in
            self._choose_anew(reader, self.opening_choice(True), _SERVER_OPENINGS)

    def _choose_anew(self, reader: Reader, default: Choice, openings: tuple[bytes, ...]) -> None:
        """The gap may hold the last plain packet, so XTEA's blocks are counted from its end."""
        choice = reader.next_choice or reader.cipher.choice or default
        reader.next_choice = choice._replace(plain_openings=openings)
        reader.cipher.is_midstream = reader.cipher.is_gapped = True
        reader.seek(openings)

    def cause(self, reader: Reader, excuse: str) -> str:
        """Why no key opens a direction. What the capture lacks comes before what the user may lack."""
        if reader.is_sealed or excuse == excuses.LOST_LOGIN:
            return excuse
        if self._is_agreeing:
            return excuses.KEY_AGREEMENT
        is_unasked = reader is self.server and not self.client.held_bytes
        if self.phase == "login" and not self._has_logged_in and (is_unasked or self.client.cipher.is_gapped):
            return excuses.LOST_LOGIN
        return excuses.LOST_START if reader.cipher.is_gapped and self.is_greeted else excuse

    def _phase(self, message: Message, packet: Packet) -> None:
        self.enter_phase(str(message.fields.get("phase", self.phase)))
        if self.phase in LOGGED_IN_PHASES and not self.client.held_bytes:  # those may be a damaged login
            self.client.may_log_in = False
        if self.phase in LOGIN_PHASES and not (self._expects_login or self._has_logged_in):
            self._expects_login = True
            self.client.next_choice = self.server.next_choice = self.opening_choice()

    def _handshake_reply(self, message: Message, packet: Packet) -> None:
        """One that crossed the announcement of the phase is still plain, and says nothing of the login."""
        if self.client.cipher.key is not PLAIN:
            return
        if self._expects_login:
            self.client.next_choice = self.opening_choice()
        elif self._is_opening:  # the capture may lack the announcement
            self.client.next_choice = self.opening_choice()._replace(
                fallback=PLAIN, plain_openings=_CLIENT_OPENINGS
            )

    def _login(self, message: Message, packet: Packet) -> None:
        if self._has_logged_in:
            return
        self._has_logged_in, self._expects_login = True, False
        self.client.sequence.is_pong_bare = False
        if getattr(message.layer, "is_sequenced", False) and not message.ignored:
            self.client.unanswered_login = message
        static = self.client.cipher.key
        self._name_key(static, packet)
        if static is PLAIN:
            self.server.next_choice = Choice((PLAIN,))
            return
        self.server.cipher.is_midstream = False
        assert message.layer is not None
        own = read_layer(message.layer, message.parts[0].data).values.get("client_key")
        keeps_key = self.phase == "auth" or message.name == "login3"
        if own is None and message.ignored and not keeps_key:  # unless the server never switches
            self.client.next_choice = self.server.next_choice = Choice((static,), excuses.LOST_LOGIN)
            self.client.cipher.is_midstream = True
            return
        if keeps_key or not (isinstance(own, bytes) and len(own) == KEY_SIZE):
            self.server.next_choice = Choice((static,))
            return
        message.remarks = {"client_key": "the client's key from here on; the server's is made from it"}
        client_key = Key("the client's key", own)
        mixed = (Key(each.name, xtea.encrypt(own, each.value)) for each in (*MIXING_KEYS, *self._given))
        self.client.next_choice = Choice((client_key, static), fallback=client_key)
        self.server.next_choice = self._server_choice = Choice((*mixed, static), excuses.UNKNOWN_MIXING_KEY)

    def _name_key(self, static: Key, packet: Packet) -> None:
        """Say at the login what opened it, and if that was not the key that the user gave."""
        is_other = bool(self._given) and static not in self._given
        if static is not PLAIN or is_other:
            packet.header["xtea_key"] = "--key" if static in self._given else key_word(static, is_other)
            how = "plain text" if static is PLAIN else f"XTEA under {static.name}"
            self.conversation.evidence += f"; {how}" + ", so --key is not its static key" * is_other

    def _ping(self, message: Message, packet: Packet) -> None:
        choice = self._server_choice
        if choice and self.server.cipher.key is choice.keys[-1] and self._pings < PINGS_ACROSS_KEY_SWITCH:
            self._pings += 1
            self.server.next_choice = choice

    def _server_keys(self, message: Message, packet: Packet) -> None:
        self._is_agreeing |= self._may_agree(message)

    def _client_keys(self, message: Message, packet: Packet) -> None:
        if self._may_agree(message):
            self._is_agreeing = True
            self.seal(excuses.KEY_AGREEMENT, self.client)

    def _may_agree(self, keys: Message) -> bool:
        """Where the phase is not known, the packet has to look the part."""
        return self.phase == "handshake" or (
            self.phase == "unknown" and keys.parts[0].data.startswith(KEYS_OPENING)
        )

    def _keys_agreed(self, message: Message, packet: Packet) -> None:
        if self._is_agreeing or self.phase == "handshake":
            self.seal(excuses.KEY_AGREEMENT, self.server)
            self.note_encryption(excuses.KEY_AGREEMENT, packet, message)

    def _status_probe(self, message: Message, packet: Packet) -> None:
        if not self._has_logged_in and self.phase in ("handshake", *LOGIN_PHASES):
            self.conversation.is_browsing = True
            self.story.outcome = "the client asked for the channels' status"

    def _playing(self, message: Message, packet: Packet) -> None:
        self.client.may_log_in = False
