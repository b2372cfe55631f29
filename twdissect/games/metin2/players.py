"""What the server has told of the characters' names, and of how the connection went."""

from twdissect.common.frozen_dict import FrozenDict
from twdissect.common.text import quoted
from twdissect.engine.conversation import Conversation
from twdissect.model.records import Message

MAX_NAMES = 512

_MAIN_CHARACTERS = ("main_character", "main_character2", "main_character3", "main_character4")
PLAYER_ROLES = (*_MAIN_CHARACTERS, "character_info", "login_failure", "auth_success", "warp")


class CharacterTracker:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.outcome = ""  # a clause for the sentence on how it ended
        self._own_vid: int | None = None

    def handle(self, role: str, message: Message) -> None:
        fields = message.fields
        if role == "login_failure":
            self.outcome = f"the server refused the login with {quoted(str(fields.get('status', '')))}"
        elif role == "auth_success":
            self.outcome = (
                f"the auth server {'refused' if fields.get('result') == 0 else 'accepted'} the login"
            )
        elif role == "warp":
            target = f"port {fields['port']}" if isinstance(fields.get("port"), int) else "a map"
            self.outcome = f"the server sent the client on to {target}"
        elif isinstance(name := fields.get("name"), str):
            vid = fields.get("vid")
            if role in _MAIN_CHARACTERS:
                self.conversation.player, self._own_vid, self.outcome = name, vid, ""
            if isinstance(vid, int) and name and self.conversation.names.get(vid) != name:
                self._remember(vid, name)

    def _remember(self, vid: int, name: str) -> None:
        names = {**self.conversation.names, vid: name}
        if len(names) > MAX_NAMES:
            for oldest in [each for each in names if each != self._own_vid][: MAX_NAMES // 4]:
                del names[oldest]
        self.conversation.names = FrozenDict(names)
