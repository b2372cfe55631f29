"""What a client and a server have told each other: the phase, the keys, the names, how it ended."""

from twdissect.metin2 import cg, xtea
from twdissect.metin2.cipher import MIXING_KEYS, PLAIN, STATIC_KEYS, Choice, Key
from twdissect.metin2.reader import Hook, Reader
from twdissect.model import Conversation, Message, Packet, note
from twdissect.text import quoted
from twdissect.wire.interpreter import read_layer

MAX_NAMES = 512
PINGS_ACROSS_KEY_SWITCH = 2  # that may have been on their way under the old key

LOGIN_PHASES = ("login", "auth")
_LOGINS = ("login", "direct_enter", "login2", "login3", "mark_login")
_MAIN_CHARACTERS = ("main_character", "main_character2", "main_character3", "main_character4")

KEY_AGREEMENT = (
    "all later bytes are encrypted under keys agreed by Diffie-Hellman, which no capture can reveal; "
    "build the client and the server without improved packet encryption to read them"
)
NEWER_FRAMING = (
    "this server has 16-bit opcodes, and encrypts with XChaCha20 under X25519 keys, which no capture can "
    "reveal; only a log from the client or the server can show its packets"
)
_UNKNOWN_STATIC_KEY = (
    "the bytes after the handshake look like XTEA, but {tried} opens them; "
    '--key takes the server\'s static key (its "pong"), as 16 characters or in hex'
)
_UNKNOWN_MIDSTREAM_KEY = (
    "the bytes look encrypted, and {tried} opens them; XTEA's keys change at the login, "
    "so capture from the connection's start, and give --key if the server has its own static key"
)
_UNKNOWN_MIXING_KEY = (
    "after the login the server's XTEA key is made with a mixing key that is neither the classic nor the "
    "Korean one; --key also takes a mixing key, and the client's packets are still read"
)


class Session:
    """Its hooks are called with the packets that change the state. They take a fork's fields as they come."""

    def __init__(self, conversation: Conversation, key: bytes | None) -> None:
        self.conversation = conversation
        self.phase = "unknown"
        self.outcome = ""  # a clause for the sentence on how it ended
        self.client: Reader
        self.server: Reader
        self._given = (Key("the key from --key", key),) if key else ()
        self._is_noted = self._is_agreeing = self._expects_login = self._has_logged_in = False
        self._own_vid: int | None = None
        self._server_choice: Choice | None = None
        self._pings = 0

    def client_hooks(self) -> dict[str, Hook]:
        return {
            **dict.fromkeys(_LOGINS, self._login),
            "handshake": self._handshake_reply,
            "key_agreement": self._client_keys,
            "state_checker": self._status_probe,
            "enter_game": self._playing,
            "player_move": self._playing,
        }

    def server_hooks(self) -> dict[str, Hook]:
        return {
            **dict.fromkeys(_MAIN_CHARACTERS, self._main_character),
            "character_info": self._name,
            "phase": self._phase,
            "ping": self._ping,
            "key_agreement": self._server_keys,
            "key_agreement_completed": self._keys_agreed,
            "login_failure": self._refusal,
            "auth_success": self._auth_verdict,
            "warp": self._warp,
        }

    def opening_choice(self, is_midstream: bool = False) -> Choice:
        tried = "neither --key nor a well-known key" if self._given else "no well-known key"
        excuse = _UNKNOWN_MIDSTREAM_KEY if is_midstream else _UNKNOWN_STATIC_KEY
        return Choice((PLAIN, *self._given, *STATIC_KEYS), excuse.format(tried=tried))

    def seal(self, excuse: str, *readers: Reader) -> None:
        """Nothing more of these directions can be read."""
        for reader in readers:
            reader.next_choice = Choice((), excuse)

    def note_encryption(self, excuse: str, packet: Packet, message: Message | None = None) -> bool:
        if self._is_noted:
            return False
        self._is_noted, self.outcome = True, "the stream went on under encryption that could not be opened"
        packet.notes.append(note("encrypted", excuse, message))
        return True

    def enter_phase(self, phase: str) -> None:
        self.phase = phase
        self.client.sequence.is_pong_bare = phase == "handshake"

    def _phase(self, message: Message, packet: Packet) -> None:
        self.enter_phase(str(message.fields.get("phase", self.phase)))
        self.client.may_log_in &= self.phase not in ("select", "loading", "game")
        if self.phase in LOGIN_PHASES and not (self._expects_login or self._has_logged_in):
            self._expects_login = True
            self.client.next_choice = self.server.next_choice = self.opening_choice()

    def _handshake_reply(self, message: Message, packet: Packet) -> None:
        """One that crossed the announcement of the phase is still plain, and says nothing of the login."""
        if self.client.cipher.key is not PLAIN:
            return
        if self._expects_login:
            self.client.next_choice = self.opening_choice()
        elif self.phase == "handshake":  # the capture may lack the announcement
            opcodes = bytes(
                each.wire_id for each in (cg.Handshake, cg.Pong, cg.KeyAgreement, cg.StateChecker)
            )
            self.client.next_choice = self.opening_choice()._replace(fallback=PLAIN, plain_opcodes=opcodes)

    def _login(self, message: Message, packet: Packet) -> None:
        if self._has_logged_in:
            return
        self._has_logged_in, self._expects_login = True, False
        self.client.sequence.is_pong_bare = False
        static = self.client.cipher.key
        if static is PLAIN:
            self.server.next_choice = Choice((PLAIN,))
            return
        self.server.cipher.is_midstream = False
        message.remarks = {"opcode": f"XTEA under {static.name}"}
        self.conversation.evidence += f"; XTEA under {static.name}"
        assert message.layer is not None
        own = read_layer(message.layer, message.parts[0][1]).values.get("client_key")
        if (
            self.phase == "auth"
            or message.name == "login3"
            or not (isinstance(own, bytes) and len(own) == 16)
        ):
            self.server.next_choice = Choice((static,))
            return
        message.remarks["client_key"] = "the client's key from here on; the server's is made from it"
        client_key = Key("the client's key", own)
        mixed = (Key(each.name, xtea.encrypt(own, each.value)) for each in (*MIXING_KEYS, *self._given))
        self.client.next_choice = Choice((client_key, static), fallback=client_key)
        self.server.next_choice = self._server_choice = Choice((*mixed, static), _UNKNOWN_MIXING_KEY)

    def _ping(self, message: Message, packet: Packet) -> None:
        choice = self._server_choice
        if choice and self.server.cipher.key is choice.keys[-1] and self._pings < PINGS_ACROSS_KEY_SWITCH:
            self._pings += 1
            self.server.next_choice = choice

    def _server_keys(self, message: Message, packet: Packet) -> None:
        self._is_agreeing = self.phase in ("handshake", "unknown")

    def _client_keys(self, message: Message, packet: Packet) -> None:
        if self._is_agreeing or self.phase == "handshake":
            self.seal(KEY_AGREEMENT, self.client)

    def _keys_agreed(self, message: Message, packet: Packet) -> None:
        if self._is_agreeing or self.phase == "handshake":
            self.seal(KEY_AGREEMENT, self.server)
            self.note_encryption(KEY_AGREEMENT, packet, message)

    def _status_probe(self, message: Message, packet: Packet) -> None:
        if not self._has_logged_in and self.phase in ("handshake", *LOGIN_PHASES):
            self.conversation.is_browsing, self.outcome = True, "the client asked for the channels' status"

    def _playing(self, message: Message, packet: Packet) -> None:
        self.client.may_log_in = False

    def _refusal(self, message: Message, packet: Packet) -> None:
        self.outcome = f"the server refused the login with {quoted(str(message.fields.get('status', '')))}"

    def _auth_verdict(self, message: Message, packet: Packet) -> None:
        verdict = "refused" if message.fields.get("result") == 0 else "accepted"
        self.outcome = f"the auth server {verdict} the login"

    def _warp(self, message: Message, packet: Packet) -> None:
        port = message.fields.get("port")
        self.outcome = (
            f"the server sent the client on to {f'port {port}' if isinstance(port, int) else 'a map'}"
        )

    def _main_character(self, message: Message, packet: Packet) -> None:
        if isinstance(name := message.fields.get("name"), str):
            self.conversation.player, self._own_vid = name, message.fields.get("vid")
            self.outcome = ""
        self._name(message, packet)

    def _name(self, message: Message, packet: Packet) -> None:
        vid, name = message.fields.get("vid"), message.fields.get("name")
        if not (isinstance(vid, int) and isinstance(name, str) and name):
            return
        if self.conversation.names.get(vid) != name:
            known = self.conversation.names
            names = known.copy() if isinstance(known, dict) else {}  # earlier packets keep the old one
            names[vid] = name
            if len(names) > MAX_NAMES:
                for oldest in [each for each in names if each != self._own_vid][: MAX_NAMES // 4]:
                    del names[oldest]
            self.conversation.names = names
