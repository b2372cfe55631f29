"""What DDNet adds to 0.6. It sends the messages that have a UUID on 0.7 connections too.

Source: datasrc/network.py, src/engine/shared/protocol_ex_msgs.h and src/engine/server/server.cpp of DDNet
20.1.
"""

from twdissect.fields.composites import Array
from twdissect.fields.field import optional
from twdissect.fields.strings import Bytes, Text
from twdissect.fields.value_formats import BOOLEAN, PLAYER
from twdissect.games.teeworlds.layers.enums import CAPABILITIES, SAVE_STATE
from twdissect.games.teeworlds.layers.fields import PackedInt, Uuid, packed_ints
from twdissect.games.teeworlds.layers.kinds import GameMessage, SystemMessage
from twdissect.games.teeworlds.layers.messages import v06
from twdissect.games.teeworlds.layers.messages.common import CRC


class WhatIs(SystemMessage, uuid="what-is@ddnet.tw"):
    """Asks for the name behind a UUID."""

    fields_desc = [Uuid("uuid")]


class ItIs(SystemMessage, uuid="it-is@ddnet.tw"):
    """Gives the name behind a UUID."""

    fields_desc = [Uuid("uuid"), Text("name_")]


class IDontKnow(WhatIs, uuid="i-dont-know@ddnet.tw", name="i_dont_know"):
    """The peer has no name for this UUID."""


class RconType(SystemMessage, uuid="rcon-type@ddnet.tw", to="client"):
    """Whether the remote console wants a user name."""

    fields_desc = [PackedInt("username_required", BOOLEAN)]


class MapDetails(SystemMessage, uuid="map-details@ddnet.tw", to="client"):
    """More about the map that the next `map_change` names."""

    fields_desc = [Text("name_"), Bytes("sha256", 32), CRC, *optional(PackedInt("size"), Text("url"))]
    gist = ("name",)


class Capabilities(SystemMessage, uuid="capabilities@ddnet.tw", to="client"):
    """Which of DDNet's extensions the server has."""

    fields_desc = [PackedInt("version"), PackedInt("flags", CAPABILITIES)]


class ClientVersion(SystemMessage, uuid="clientver@ddnet.tw", to="server"):
    """The client's DDNet version."""

    fields_desc = [
        Uuid("connection_id").means("random, and new for each connection"),
        PackedInt("ddnet_version"),
        Text("ddnet_version_string").means("the client's name and release"),
    ]
    gist = ("ddnet_version_string",)


class PingEx(SystemMessage, uuid="ping@ddnet.tw"):
    """Asks for a `pong_ex` with the same id."""

    fields_desc = [Uuid("id")]


class PongEx(PingEx, uuid="pong@ddnet.tw"):
    """Answers a `ping_ex`."""


class ChecksumRequest(SystemMessage, uuid="checksum-request@ddnet.tw", to="client"):
    """The server asks for a hash over a part of the client."""

    fields_desc = [Uuid("id"), *packed_ints("start length")]


class ChecksumResponse(SystemMessage, uuid="checksum-response@ddnet.tw", to="server"):
    """The hash that `checksum_request` asked for."""

    fields_desc = [Uuid("id"), Bytes("sha256", 32)]


class ChecksumError(SystemMessage, uuid="checksum-error@ddnet.tw", to="server"):
    """The client cannot give the hash."""

    fields_desc = [Uuid("id"), PackedInt("error")]


class Redirect(SystemMessage, uuid="redirect@ddnet.org", to="client"):
    """The client should connect to another port."""

    fields_desc = [PackedInt("port")]
    gist = ("port",)


class RconCmdGroupStart(SystemMessage, uuid="rcon-cmd-group-start@ddnet.org", to="client"):
    """So many `rcon_cmd_add` follow."""

    fields_desc = [PackedInt("length").optional()]


class RconCmdGroupEnd(SystemMessage, uuid="rcon-cmd-group-end@ddnet.org", to="client"):
    """All console commands have been sent."""


class MapReload(SystemMessage, uuid="map-reload@ddnet.org", to="client"):
    """The server is about to reload its map."""


class Reconnect(SystemMessage, uuid="reconnect@ddnet.org", to="client"):
    """The client should connect anew."""


class MaplistAdd(SystemMessage, uuid="sv-maplist-add@ddnet.org", to="client"):
    """Map names that the remote console may complete."""

    fields_desc = [Array(Text("names"))]


class MaplistGroupStart(RconCmdGroupStart, uuid="sv-maplist-start@ddnet.org"):
    """So many map names follow."""


class MaplistGroupEnd(SystemMessage, uuid="sv-maplist-end@ddnet.org", to="client"):
    """All map names have been sent."""


class SvChat(GameMessage, ddnet=3):
    """A line of chat. Team 2 is a whisper sent and 3 one received; client -1 is the server."""

    fields_desc = [PackedInt("team"), *v06.SvChat.fields_desc[1:]]
    gist = v06.SvChat.gist


class ClIsDdnetLegacy(GameMessage, ddnet=26):
    """The client's DDNet version, as it was told before `client_version`."""

    fields_desc = [PackedInt("ddnet_version").optional()]


class SvDdraceTime(GameMessage, uuid="ddrace-time@netmsg.ddnet.tw"):
    """The player's race time at a checkpoint or the finish, in hundredths of a second."""

    fields_desc = packed_ints("time_ check finish")


class SvDdraceTimeLegacy(SvDdraceTime, ddnet=27):
    """`sv_ddrace_time` for old clients."""


class SvRecord(GameMessage, uuid="record@netmsg.ddnet.tw"):
    """The best times on this map, in hundredths of a second."""

    fields_desc = packed_ints("server_time_best player_time_best")


class SvRecordLegacy(SvRecord, ddnet=28):
    """`sv_record` for old clients."""


class Unused2(GameMessage, ddnet=29):
    """An id that DDNet keeps free."""


class SvTeamsState(GameMessage, uuid="teamsstate@netmsg.ddnet.tw"):
    """Each client's race team."""

    fields_desc = [Array(PackedInt("teams"))]


class SvTeamsStateLegacy(SvTeamsState, ddnet=30):
    """`sv_teams_state` for old clients."""


class ClShowOthersLegacy(GameMessage, ddnet=31):
    """`cl_show_others` for old servers."""

    fields_desc = [PackedInt("show_", BOOLEAN)]


class SvMyOwnMessage(GameMessage, uuid="my-own-message@heinrich5991.de"):
    """DDNet's example of an extension."""

    fields_desc = [PackedInt("test")]


class ClShowDistance(GameMessage, uuid="show-distance@netmsg.ddnet.tw"):
    """How far the client sees, and so wants items."""

    fields_desc = packed_ints("x y", "the width and height of the view, in units")


class ClShowOthers(GameMessage, uuid="showothers@netmsg.ddnet.tw"):
    """Whether to send players of other teams: 0 no, 1 yes, 2 only the own team."""

    fields_desc = [PackedInt("show_")]


class ClCameraInfo(GameMessage, uuid="camera-info@netmsg.ddnet.org"):
    """The client's camera, for those who spectate it."""

    fields_desc = packed_ints("zoom deadzone follow_factor")


class SvKillMsgTeam(GameMessage, uuid="killmsgteam@netmsg.ddnet.tw"):
    """A whole race team died."""

    fields_desc = [PackedInt("team"), PackedInt("first", PLAYER)]


class SvYourVote(GameMessage, uuid="yourvote@netmsg.ddnet.org"):
    """How the server counted the player's vote."""

    fields_desc = [PackedInt("voted")]


class SvVoteOptionGroupStart(GameMessage, uuid="sv-vote-option-group-start@netmsg.ddnet.org"):
    """Things to vote on follow."""


class SvVoteOptionGroupEnd(GameMessage, uuid="sv-vote-option-group-end@netmsg.ddnet.org"):
    """All things to vote on have been sent."""


class SvCommandInfoGroupStart(GameMessage, uuid="sv-commandinfo-group-start@netmsg.ddnet.org"):
    """Chat commands follow."""


class SvCommandInfoGroupEnd(GameMessage, uuid="sv-commandinfo-group-end@netmsg.ddnet.org"):
    """All chat commands have been sent."""


class SvChangeInfoCooldown(GameMessage, uuid="change-info-cooldown@netmsg.ddnet.org"):
    """The tick from which the player may change name or skin again."""

    fields_desc = [PackedInt("wait_until")]


class SvMapSoundGlobal(GameMessage, uuid="map-sound-global@netmsg.ddnet.org"):
    """One of the map's own sounds."""

    fields_desc = [PackedInt("sound_id")]


class SvPreInput(GameMessage, uuid="preinput@netmsg.ddnet.org"):
    """Another player's input, sent ahead so that the client predicts better."""

    fields_desc = [
        *packed_ints("direction_ target_x target_y jump fire hook wanted_weapon next_weapon prev_weapon"),
        PackedInt("owner", PLAYER),
        PackedInt("intended_tick"),
    ]


class SvSaveCode(GameMessage, uuid="save-code@netmsg.ddnet.org"):
    """How saving the team's run went."""

    fields_desc = [
        PackedInt("state", SAVE_STATE),
        *map(Text, ["error", "save_requester", "server_name"]),
        Text("generated_code").secret(),
        Text("code").secret(),
        Text("team_members"),
    ]


class SvServerAlert(GameMessage, uuid="server-alert@netmsg.ddnet.org"):
    """An urgent line from the server."""

    fields_desc = [Text("message")]
    gist = ("message",)


class SvModeratorAlert(SvServerAlert, uuid="moderator-alert@netmsg.ddnet.org"):
    """An urgent line from a moderator."""


class ClEnableSpectatorCount(GameMessage, uuid="enable-spectator-count@netmsg.ddnet.org"):
    """Whether the client wants to be told how many watch it."""

    fields_desc = [PackedInt("enable", BOOLEAN)]


class SvMapInfo(GameMessage, uuid="map-info@netmsg.ddnet.org"):
    """A description of the map."""

    fields_desc = [Text("description")]
