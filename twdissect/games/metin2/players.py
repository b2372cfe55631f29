"""What the server has told of the characters' names."""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.common.frozen_dict import FrozenDict
from twdissect.engine.conversation import Conversation
from twdissect.model.records import Message

MAX_NAMES: Final = 512

MAIN_CHARACTERS: Final = ("main_character", "main_character2", "main_character3", "main_character4")
NAMING_ROLES: Final = frozenset([*MAIN_CHARACTERS, "character_info", "character_add"])


class CharacterNames(Serializable):
    def __init__(self, conversation: Conversation) -> None:
        self._conversation: Conversation = conversation
        self._own_vid: object = None  # the player's name is never forgotten
        self._monsters: set[int] = set()

    def see(self, role: str, message: Message) -> None:
        vid, name = message.fields.get("vid"), message.fields.get("name")
        if role == "character_add":
            name = message.fields.get("race_name")  # by --names
            if name and isinstance(vid, int):
                self._monsters.add(vid)
        if role in MAIN_CHARACTERS and isinstance(name, str):
            self._conversation.player, self._own_vid = name, vid
        if not (name and isinstance(vid, int) and isinstance(name, str)):
            return
        if self._conversation.names.get(vid) != name:
            names = {**self._conversation.names, vid: name}
            if len(names) > MAX_NAMES:
                others = [each for each in names if each != self._own_vid]
                others.sort(key=lambda each: each not in self._monsters)  # so they push out no player
                for oldest in others[: MAX_NAMES // 4]:
                    del names[oldest]
                self._monsters &= set(names)
            self._conversation.names = FrozenDict(names)
