"""Learns the players' names, and which player is the connection's own, from the messages that name them."""

from twdissect.common.frozen_dict import FrozenDict
from twdissect.engine.conversation import Conversation
from twdissect.model.records import Message

MAX_NAMES = 256  # twice the players of the largest servers
NAMING_MESSAGES = ("cl_start_info", "cl_change_info", "sv_client_info")


def set_name(conversation: Conversation, client_id: int, name: str) -> None:
    names = conversation.names
    if names.get(client_id) != name and 0 <= client_id < MAX_NAMES:
        conversation.names = FrozenDict({**names, client_id: name})


def learn_names(conversation: Conversation, message: Message) -> None:
    fields = message.fields  # a user's layer may have others, hence `get`
    if message.name == "sv_client_info":
        set_name(conversation, fields.get("client_id", -1), fields.get("name", ""))
        if fields.get("local"):
            conversation.player = conversation.player or fields.get("name")
    else:
        conversation.player = fields.get("name")
