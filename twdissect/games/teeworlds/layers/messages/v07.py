"""The messages that only 0.7 has, or that 0.6 lays out differently.

Source: datasrc/network.py, src/engine/shared/protocol.h and src/engine/server/server.cpp of Teeworlds
0.7.5.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.strings import Bytes, Text
from twdissect.fields.value_formats import BOOLEAN, PLAYER
from twdissect.games.teeworlds.layers.enums import (
    CHAT_MODE,
    GAME_MESSAGE,
    SKIN_PART,
    SPECTATOR_MODE,
    TEAM,
    VOTE,
)
from twdissect.games.teeworlds.layers.fields import PackedInt, packed_ints
from twdissect.games.teeworlds.layers.items.v07 import SKIN_COLORS, DeGameInfo, PlayerInput
from twdissect.games.teeworlds.layers.kinds import GameMessage, SystemMessage
from twdissect.games.teeworlds.layers.messages import v06
from twdissect.games.teeworlds.layers.messages.connless import ServerDescription07

_CLIENT_ID = PackedInt("client_id", PLAYER)
_SILENT = PackedInt("silent", BOOLEAN)
_SKIN = [Array(Text("skin_part_names"), 6, index=SKIN_PART), *SKIN_COLORS]


class Info(SystemMessage, v07=1, to="server"):
    """The client's network version, the server's password and the client's own version."""

    fields_desc = [
        Text("version", "0.7 802f1be60a05665f"),
        Text("password").secret().optional(),
        PackedInt("client_version", default=0x705).means("the release: 0x0705 is 0.7.5").optional(),
    ]
    gist = ("version",)


class MapChange(SystemMessage, v07=2, to="client"):
    """The map to load, or to download."""

    fields_desc = [
        v06.MapChange,
        PackedInt("num_response_chunks_per_request").means("pieces sent for each request_map_data"),
        PackedInt("chunk_size").means("of a piece, in bytes"),
        Bytes("sha256", 32),
    ]
    gist = ("name",)


class MapData(SystemMessage, v07=3, to="client"):
    """The next piece of the map file. Only the chunk's sequence number tells which."""

    fields_desc = [Bytes("data")]


class ServerInfo(SystemMessage, v07=4, to="client"):
    """The server describes itself to a client that has joined."""

    fields_desc = [ServerDescription07]
    gist = ("name", "map")


class RconAuthOn(SystemMessage, v07=11, to="client"):
    """The client is now logged in to the remote console."""


class RconAuthOff(SystemMessage, v07=12, to="client"):
    """The client is now logged out of the remote console."""


class RconCmdRem(v06.RconCmdRemove, v07=15):
    """A console command that the client should no longer complete."""


class Input(SystemMessage, v07=20, to="server"):
    """The player's keys and aim, and the newest snapshot that the client has."""

    fields_desc = [
        *v06.INPUT_TIMING,
        Nested("input", PlayerInput),
        PackedInt("ping_correction").means("milliseconds since ack_snapshot arrived").optional(),
    ]


class RconAuth(SystemMessage, v07=22, to="server"):
    """A login to the remote console."""

    fields_desc = [Text("password").secret()]


class RequestMapData(SystemMessage, v07=23, to="server"):
    """The client asks for the next pieces of the map."""


class MaplistEntryAdd(SystemMessage, v07=29, to="client"):
    """A map name that the remote console may complete."""

    fields_desc = [Text("name_")]


class MaplistEntryRem(MaplistEntryAdd, v07=30):
    """A map name that the remote console should no longer complete."""


class SvChat(GameMessage, v07=3):
    """A line of chat; client -1 is the server."""

    fields_desc = [PackedInt("mode", CHAT_MODE), _CLIENT_ID, PackedInt("target_id", PLAYER), Text("message")]
    gist = ("client_id", "message")


class SvTeam(GameMessage, v07=4):
    """A player changed team."""

    fields_desc = [_CLIENT_ID, PackedInt("team", TEAM), _SILENT, PackedInt("cooldown_tick")]
    gist = ("client_id", "team")


class SvVoteOptionListAdd(GameMessage, v07=12):
    """Adds things to vote on."""

    fields_desc = [PackedInt("num_options").counts("description"), Array(Text("description"), "num_options")]


class SvVoteSet(GameMessage, v07=15):
    """A vote starts or ends."""

    fields_desc = [_CLIENT_ID, PackedInt("type", VOTE), v06.SvVoteSet]
    gist = ("type", "description")


class SvServerSettings(GameMessage, v07=17):
    """What the server lets players do."""

    fields_desc = [
        PackedInt("kick_vote", BOOLEAN),
        PackedInt("kick_min"),
        PackedInt("spec_vote", BOOLEAN),
        PackedInt("team_lock", BOOLEAN),
        PackedInt("team_balance", BOOLEAN),
        PackedInt("player_slots"),
    ]


class ClStartInfo(GameMessage, v07=27):
    """The player's name and looks."""

    fields_desc = [Text("name_"), Text("clan"), PackedInt("country"), *_SKIN]
    gist = ("name",)


class SvClientInfo(GameMessage, v07=18):
    """A player's name and looks, which 0.6 has in the snapshot item `client_info`."""

    fields_desc = [_CLIENT_ID, PackedInt("local", BOOLEAN), PackedInt("team", TEAM), ClStartInfo, _SILENT]
    gist = ("name",)


class SvGameInfo(GameMessage, v07=19):
    """The rules of the match."""

    fields_desc = [DeGameInfo]


class SvClientDrop(GameMessage, v07=20):
    """A player left."""

    fields_desc = [_CLIENT_ID, Text("reason"), _SILENT]
    gist = ("client_id", "reason")


class SvGameMsg(GameMessage, v07=21):
    """An event that the client puts into words, with up to three numbers."""

    fields_desc = [PackedInt("game_msg_id", GAME_MESSAGE), Array(PackedInt("parameters"))]
    gist = ("game_msg_id",)


class DeClientEnter(GameMessage, v07=22, to="client"):
    """A player joined. Only demo files have it."""

    fields_desc = [Text("name_"), _CLIENT_ID, PackedInt("team", TEAM)]


class DeClientLeave(GameMessage, v07=23, to="client"):
    """A player left. Only demo files have it."""

    fields_desc = [Text("name_"), _CLIENT_ID, Text("reason")]


class ClSay(GameMessage, v07=24):
    """A line that the player typed into the chat."""

    fields_desc = [PackedInt("mode", CHAT_MODE, "all"), PackedInt("target", PLAYER, -1), Text("message")]
    gist = ("message",)


class ClSetSpectatorMode(GameMessage, v07=26):
    """The player or flag to follow."""

    fields_desc = [PackedInt("spec_mode", SPECTATOR_MODE), v06.ClSetSpectatorMode]


class ClReadyChange(GameMessage, v07=29):
    """The player is now ready, or no longer."""


class ClCallVote(GameMessage, v07=32):
    """The player starts a vote; an admin may force it."""

    fields_desc = [v06.ClCallVote, PackedInt("force", BOOLEAN)]
    gist = ("type", "value")


class SvSkinChange(GameMessage, v07=33):
    """A player's new looks."""

    fields_desc = [_CLIENT_ID, *_SKIN]


class ClSkinChange(GameMessage, v07=34):
    """The player's new looks."""

    fields_desc = [*_SKIN]


class SvRaceFinish(GameMessage, v07=35, uuid="racefinish@netmsg.ddnet.org"):
    """A player finished a race; times are milliseconds."""

    fields_desc = [
        _CLIENT_ID,
        *packed_ints("time_ diff"),
        PackedInt("record_personal", BOOLEAN),
        PackedInt("record_server", BOOLEAN).optional(),
    ]
    gist = ("client_id", "time")


class SvCheckpoint(GameMessage, v07=36):
    """How far the player is behind their best time at a checkpoint, in milliseconds."""

    fields_desc = [PackedInt("diff")]


class SvCommandInfo(GameMessage, v07=37, uuid="commandinfo@netmsg.ddnet.org"):
    """A chat command that the server offers."""

    fields_desc = [Text("name_"), Text("args_format"), Text("help_text")]


class SvCommandInfoRemove(GameMessage, v07=38, uuid="commandinfo-remove@netmsg.ddnet.org"):
    """A chat command that the server no longer offers."""

    fields_desc = [Text("name_")]


class ClCommand(GameMessage, v07=39):
    """A chat command that the player typed."""

    fields_desc = [Text("name_"), Text("arguments")]
    gist = ("name",)
