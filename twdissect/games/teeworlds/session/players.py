"""Learns the players' names, which player is the connection's own, and its client's version."""

import re
from typing import Final

from twdissect.common.frozen_dict import FrozenDict
from twdissect.engine.conversation import Conversation
from twdissect.model.records import Message

LONGEST_VERSION = 128
MAX_NAMES = 256  # twice the players of the largest servers
NAMING_MESSAGES: Final = (
    "cl_start_info",
    "cl_change_info",
    "sv_client_info",
    "info",
    "client_version",
    "cl_is_ddnet_legacy",
)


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
    elif message.name in ("cl_start_info", "cl_change_info"):
        conversation.player = fields.get("name")
    else:
        conversation.client_version = _version(message, conversation.client_version)


def _version(message: Message, known: str | None) -> str | None:
    """The most that the client has said: its own words, its number, or only the protocol's version."""
    fields = message.fields
    if text := fields.get("ddnet_version_string"):
        return str(text)[:LONGEST_VERSION]
    if known and not known.startswith("0."):
        return known
    if isinstance(number := fields.get("ddnet_version"), int):
        return f"DDNet {number}"
    if isinstance(number := fields.get("client_version"), int) and number >> 8 == 7:
        return f"0.7.{number & 0xFF}"
    # A faulty client may have its password here.
    protocol = re.match(r"0\.\d(?= )", str(fields.get("version")))
    return protocol[0] if protocol else known
