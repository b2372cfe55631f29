"""What the server has told of the players' names, and of how the connection went."""

from twdissect.dissector.conversation import Conversation
from twdissect.metin2.stream.reader import Hook
from twdissect.model import FrozenDict, Message, Packet
from twdissect.text import quoted

MAX_NAMES = 512

_MAIN_CHARACTERS = ("main_character", "main_character2", "main_character3", "main_character4")


class Story:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.outcome = ""  # a clause for the sentence on how it ended
        self._own_vid: int | None = None

    def hooks(self) -> dict[str, Hook]:
        return {
            **dict.fromkeys(_MAIN_CHARACTERS, self._main_character),
            "character_info": self._name,
            "login_failure": self._refusal,
            "auth_success": self._auth_verdict,
            "warp": self._warp,
        }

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
            names = dict(self.conversation.names)
            names[vid] = name
            if len(names) > MAX_NAMES:
                for oldest in [each for each in names if each != self._own_vid][: MAX_NAMES // 4]:
                    del names[oldest]
            self.conversation.names = FrozenDict(names)
