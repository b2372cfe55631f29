"""The messages that 0.6 and 0.7 lay out alike, though mostly under different ids.

Source: datasrc/network.py, src/engine/shared/protocol.h and src/engine/server/server.cpp of Teeworlds
0.6.5 and 0.7.5.
"""

from twdissect.fields.composites import Nested
from twdissect.fields.strings import Bytes, Text
from twdissect.fields.value_formats import CHECKSUM, PLAYER
from twdissect.games.teeworlds.layers.deltas import DELTA_DATA
from twdissect.games.teeworlds.layers.enums import EMOTICON, TEAM, WEAPON
from twdissect.games.teeworlds.layers.fields import PackedInt, packed_ints
from twdissect.games.teeworlds.layers.items.common import Projectile
from twdissect.games.teeworlds.layers.kinds import GameMessage, SystemMessage

SIZED_DATA = [PackedInt("data_size").counts("data").framing(), Bytes("data", "data_size")]
CRC = PackedInt("crc", CHECKSUM)


class ConReady(SystemMessage, v06=4, v07=5, to="client"):
    """The server is ready for the player's name and skin."""


class SnapEmpty(SystemMessage, v06=6, v07=7, to="client"):
    """The game at `tick` is the same as at `tick - delta_tick`."""

    fields_desc = [
        PackedInt("tick").means("the tick that the snapshot shows"),
        PackedInt("delta_tick")
        .means("how many ticks older its base is; tick + 1 for no base")
        .filled_by(lambda snap: snap.tick + 1),
    ]


class SnapSingle(SystemMessage, v06=7, v07=8, to="client"):
    """The game at `tick`, as a delta from `tick - delta_tick`."""

    fields_desc = [SnapEmpty, *DELTA_DATA]
    holds_items = True


class Snap(SystemMessage, v06=5, v07=6, to="client"):
    """One part of a snapshot that is too large for a packet."""

    fields_desc = [
        SnapEmpty,
        PackedInt("num_parts", default=1).means("how many parts the snapshot has"),
        PackedInt("part").means("which one this is, from 0"),
        *DELTA_DATA,
    ]
    holds_items = True


class InputTiming(SystemMessage, v06=9, v07=10, to="client"):
    """How many milliseconds early an input arrived, so that the client can adjust its clock."""

    fields_desc = [
        PackedInt("input_pred_tick").means("the intended_tick of that input"),
        PackedInt("time_left").means("milliseconds to spare; below 0, the input came late"),
    ]


class RconLine(SystemMessage, v06=11, v07=13, to="client"):
    """A line of the remote console's output."""

    fields_desc = [Text("line")]
    gist = ("line",)


class Ready(SystemMessage, v06=14, v07=18, to="server"):
    """The client has loaded the map."""


class EnterGame(SystemMessage, v06=15, v07=19, to="server"):
    """The client starts to play, and wants snapshots."""


class RconCmd(SystemMessage, v06=17, v07=21, to="server"):
    """A command for the remote console."""

    fields_desc = [Text("cmd")]
    gist = ("cmd",)


class Ping(SystemMessage, v06=22, v07=26):
    """Asks for a `ping_reply`."""


class PingReply(SystemMessage, v06=23, v07=27):
    """Answers a `ping`."""


class RconCmdAdd(SystemMessage, v06=25, v07=14, to="client"):
    """A console command that the client may complete."""

    fields_desc = [
        Text("name_").means("the command"),
        Text("help").means("what it does"),
        Text("params").means("its parameters: i integer, f float, s word, r rest, ? optional"),
    ]


class SvMotd(GameMessage, id=1):
    """The server's message of the day."""

    fields_desc = [Text("message")]
    gist = ("message",)


class SvBroadcast(GameMessage, id=2):
    """Text for the middle of the screen."""

    fields_desc = [Text("message")]
    gist = ("message",)


class SvKillMsg(GameMessage, v06=4, v07=5):
    """A player died. Weapons below 0 stand for the world, the player's own doing and the game."""

    fields_desc = [
        PackedInt("killer", PLAYER).means("a client id"),
        PackedInt("victim", PLAYER).means("a client id"),
        PackedInt("weapon").means("as in character; -1 the world, -2 suicide, -3 the game"),
        PackedInt("mode_special").means("in CTF, 0x1: the victim had a flag; 0x2: the killer has"),
    ]


class SvExtraProjectile(GameMessage, id=7):
    """A projectile sent ahead of its snapshot."""

    fields_desc = [Nested("projectile", Projectile)]


class SvReadyToEnter(GameMessage, id=8):
    """The server has the player's details, and waits for `enter_game`."""


class SvWeaponPickup(GameMessage, id=9):
    """The player picked up a weapon."""

    fields_desc = [PackedInt("weapon", WEAPON)]
    gist = ("weapon",)


class SvEmoticon(GameMessage, id=10):
    """A player shows an emoticon."""

    fields_desc = [PackedInt("client_id", PLAYER), PackedInt("emoticon", EMOTICON)]
    gist = ("emoticon",)


class SvVoteClearOptions(GameMessage, id=11):
    """Empties the list of things to vote on."""


class SvVoteOptionAdd(GameMessage, id=13):
    """Adds one thing to vote on."""

    fields_desc = [Text("description")]


class SvVoteOptionRemove(GameMessage, id=14):
    """Removes one thing to vote on."""

    fields_desc = [Text("description")]


class SvVoteStatus(GameMessage, id=16):
    """The count of the running vote."""

    fields_desc = packed_ints("yes no pass_ total")


class ClSetTeam(GameMessage, v06=18, v07=25):
    """The player asks to change team."""

    fields_desc = [PackedInt("team", TEAM)]
    gist = ("team",)


class ClKill(GameMessage, v06=22, v07=28):
    """The player asks to die and respawn."""


class ClEmoticon(GameMessage, v06=23, v07=30):
    """The player shows an emoticon."""

    fields_desc = [PackedInt("emoticon", EMOTICON)]
    gist = ("emoticon",)


class ClVote(GameMessage, v06=24, v07=31):
    """The player votes: 1 for yes, -1 for no."""

    fields_desc = [PackedInt("vote", default=1)]
    gist = ("vote",)
