"""Tag, as twdissect sees it."""

from tests.support.toy_game.flow import TagFlow
from tests.support.toy_game.layers import MAGIC, TagMessage
from tests.support.toy_game.world import TagWorld
from twdissect.engine.game import Game
from twdissect.engine.reference import Reference


class TagGame(Game):
    name, title, transport = "tag", "Tag", "UDP"
    dialects = ("tag",)
    quiet_seconds = 5

    def open_flow(self, first, context):
        return TagFlow(context) if first.payload.startswith(MAGIC) else None

    def reference(self):
        kinds = {TagMessage.wire_kind: "move"}
        return Reference(self.dialects, kinds, lambda entry: "either way", lambda entry: str(entry.id))

    def new_world(self, keeps_scene=False):
        return TagWorld()
