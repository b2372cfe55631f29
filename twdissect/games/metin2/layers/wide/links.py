"""Between the cores and to the database, in the 16-bit framing.

Source: m2dev-server-src (commit 2151989), `src/common/packet_headers.h` and `src/game/packet_structs.h`.
"""

from twdissect.fields.numbers import U32
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers import dg, gd, gg
from twdissect.games.metin2.layers.wide.kinds import DG16, GD16, GG16
from twdissect.games.metin2.layers.wide.renumbering import renumber

renumber(__name__, GG16, {
    0x8001: gg.Login, 0x8002: gg.Logout, 0x8003: gg.Relay, 0x8004: gg.Notice,
    0x8005: gg.Shutdown, 0x8007: gg.Disconnect, 0x8008: gg.Shout, 0x8009: gg.Setup,
    0x800A: gg.MessengerAdd, 0x800B: gg.MessengerRemove, 0x800C: gg.FindPosition, 0x800D: gg.WarpCharacter,
    0x800F: gg.GuildWarMap, 0x8010: gg.Transfer, 0x8014: gg.LoginPing, 0x8016: gg.BlockChat,
})  # fmt: skip
renumber(__name__, GD16, {
    0x9001: gd.Logout, 0x9002: gd.PlayerLoad, 0x9003: gd.PlayerSave, 0x9004: gd.PlayerCreate,
    0x9005: gd.PlayerDelete, 0x9006: gd.LoginKey, 0x9007: gd.Boot, 0x9009: gd.QuestSave,
    0x900A: gd.SafeboxLoad, 0x900B: gd.SafeboxSave, 0x900D: gd.EmpireSelect, 0x901B: gd.ItemSave,
    0x901C: gd.ItemDestroy, 0x901D: gd.AddAffect, 0x901E: gd.RemoveAffect, 0x9040: gd.AuthLogin,
    0x9041: gd.LoginByKey, 0x905B: gd.UpdateChannelStatus, 0x905C: gd.RequestChannelStatus, 0x90FF: gd.Setup,
})  # fmt: skip
renumber(__name__, DG16, {
    0x9101: dg.Notice, 0x9102: dg.LoginSuccess, 0x9103: dg.LoginNotExist, 0x9104: dg.WrongPassword,
    0x9105: dg.LoginAlready, 0x9106: dg.PlayerLoadSuccess, 0x9107: dg.PlayerLoadFailed,
    0x9108: dg.CreateSuccess, 0x9109: dg.CreateAlready, 0x910A: dg.CreateFailed, 0x910B: dg.DeleteSuccess,
    0x910C: dg.DeleteFailed, 0x910D: dg.ItemLoad, 0x910E: dg.Boot, 0x910F: dg.QuestLoad,
    0x9110: dg.SafeboxLoad, 0x9114: dg.EmpireSelect, 0x9115: dg.AffectLoad, 0x9122: dg.Time,
    0x9137: dg.AuthLogin, 0x915B: dg.ChannelStatus, 0x91FE: dg.MapLocations, 0x91FF: dg.P2P,
})  # fmt: skip


class Guild(GG16, id=0x8006):
    """A guild's chat line (`sub` 0), or a number (`sub` 1)."""

    fields_desc = [
        Bytes(each.name, 9).when("sub", 0) if each.name == "repeated_header" else each
        for each in gg.Guild.own_fields()
    ]
    gist = gg.Guild.gist


class PlayerCount(GD16, id=0x9008):
    """How many players the core has."""

    fields_desc = [U32("count")]
    gist = ("count",)
