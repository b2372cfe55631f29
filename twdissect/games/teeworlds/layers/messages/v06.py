"""The messages that only 0.6 has, or that 0.7 lays out differently.

Source: datasrc/network.py, src/engine/shared/protocol.h and src/engine/server/server.cpp of Teeworlds
0.6.5.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import optional
from twdissect.fields.strings import Text
from twdissect.fields.value_formats import BOOLEAN, PLAYER
from twdissect.games.teeworlds.layers.enums import SOUND
from twdissect.games.teeworlds.layers.fields import PackedInt, packed_ints
from twdissect.games.teeworlds.layers.items.v06 import PlayerInput
from twdissect.games.teeworlds.layers.kinds import GameMessage, SystemMessage
from twdissect.games.teeworlds.layers.messages.common import CRC, SIZED_DATA

INPUT_TIMING = [
    PackedInt("ack_snapshot").means("the tick of the newest snapshot, the next base; -1 for none"),
    PackedInt("intended_tick").means("the tick at which the server is to apply it"),
    PackedInt("input_size", default=40).means("in bytes, at 4 for each number of input"),
]


class Info(SystemMessage, v06=1, to="server"):
    """The client's network version, and the server's password."""

    fields_desc = [Text("version", "0.6 626fce9a778df4d4"), Text("password").secret().optional()]
    gist = ("version",)


class MapChange(SystemMessage, v06=2, to="client"):
    """The map to load, or to download."""

    fields_desc = [Text("name_"), CRC, PackedInt("size")]
    gist = ("name",)


class MapData(SystemMessage, v06=3, to="client"):
    """One piece of the map file."""

    fields_desc = [PackedInt("last").means("1 in the final piece"), CRC, PackedInt("chunk"), *SIZED_DATA]
    gist = ("chunk",)


class RconAuthStatus(SystemMessage, v06=10, to="client"):
    """Whether the client is now logged in to the remote console."""

    fields_desc = optional(*packed_ints("auth_level receive_commands"))


class Input(SystemMessage, v06=16, to="server"):
    """The player's keys and aim, and the newest snapshot that the client has."""

    fields_desc = [*INPUT_TIMING, Nested("input", PlayerInput)]


class RconAuth(SystemMessage, v06=18, to="server"):
    """A login to the remote console. Only DDNet has user names; Teeworlds sends an empty one."""

    fields_desc = [Text("name_"), Text("password").secret(), PackedInt("request_commands").optional()]


class RequestMapData(SystemMessage, v06=19, to="server"):
    """The client asks for a piece of the map."""

    fields_desc = [PackedInt("chunk")]
    gist = ("chunk",)


class RconCmdRemove(SystemMessage, v06=26, to="client"):
    """A console command that the client should no longer complete."""

    fields_desc = [Text("name_")]


class SvChat(GameMessage, v06=3):
    """A line of chat; client -1 is the server."""

    fields_desc = [PackedInt("team", BOOLEAN), PackedInt("client_id", PLAYER), Text("message")]
    gist = ("client_id", "message")


class SvSoundGlobal(GameMessage, v06=5):
    """A sound that has no place on the map."""

    fields_desc = [PackedInt("sound_id", SOUND).annotated("0.7 has no sound_global")]
    gist = ("sound_id",)


class SvVoteOptionListAdd(GameMessage, v06=12):
    """Adds up to 15 things to vote on."""

    fields_desc = [PackedInt("num_options", default=1), Array(Text("description"), 15)]


class SvVoteSet(GameMessage, v06=15):
    """A vote starts; a timeout of 0 ends it."""

    fields_desc = [PackedInt("timeout"), Text("description"), Text("reason")]
    gist = ("description",)


class ClSay(GameMessage, v06=17):
    """A line that the player typed into the chat."""

    fields_desc = [PackedInt("team", BOOLEAN), Text("message")]
    gist = ("message",)


class ClSetSpectatorMode(GameMessage, v06=19):
    """The player to follow; -1 is the free view."""

    fields_desc = [PackedInt("spectator_id", PLAYER)]


class ClStartInfo(GameMessage, v06=20):
    """The player's name and looks."""

    fields_desc = [
        Text("name_"),
        Text("clan"),
        PackedInt("country"),
        Text("skin"),
        PackedInt("use_custom_color", BOOLEAN),
        *packed_ints("color_body color_feet"),
    ]
    gist = ("name",)


class ClChangeInfo(ClStartInfo, v06=21):
    """The player's new name and looks."""


class ClCallVote(GameMessage, v06=25):
    """The player starts a vote."""

    fields_desc = [Text("type", "option"), Text("value"), Text("reason")]
    gist = ("type", "value")
