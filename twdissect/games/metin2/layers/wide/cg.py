"""Client to server, in the 16-bit framing. Most packets have their classic fields under a new opcode.

Source: m2dev-server-src (commit 2151989), `src/game/packet_structs.h`, built for 64 bits.
"""

from twdissect.fields.numbers import U8, U32
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers import cg
from twdissect.games.metin2.layers.constants import (
    LOGIN_SIZE,
    PASSWORD_SIZE,
)
from twdissect.games.metin2.layers.fields import FixedText, RestText, vid
from twdissect.games.metin2.layers.wide.kinds import CG16
from twdissect.games.metin2.layers.wide.renumbering import renumber

renumber(__name__, CG16, {
    0x0006: cg.Pong, 0x000D: cg.ClientVersion, 0x010A: cg.Empire,
    0x010B: cg.ChangeName, 0x0201: cg.PlayerCreate, 0x0202: cg.PlayerDestroy,
    0x0203: cg.PlayerSelect, 0x0204: cg.EnterGame, 0x0301: cg.PlayerMove,
    0x0303: cg.SyncPosition, 0x0305: cg.Warp, 0x0401: cg.Attack,
    0x0402: cg.UseSkill, 0x0403: cg.Shoot, 0x0404: cg.FlyTargeting,
    0x0405: cg.AddFlyTargeting, 0x0501: cg.ItemUse, 0x0502: cg.ItemDrop,
    0x0503: cg.ItemDrop2, 0x0504: cg.ItemMove, 0x0505: cg.Pickup,
    0x0506: cg.ItemUseToItem, 0x0507: cg.GiveItem, 0x0508: cg.Exchange,
    0x0509: cg.QuickslotAdd, 0x050A: cg.QuickslotDelete, 0x050B: cg.QuickslotSwap,
    0x050C: cg.Refine, 0x050D: cg.DragonSoulRefine, 0x0601: cg.Chat,
    0x0602: cg.Whisper, 0x0701: cg.PartyInvite, 0x0702: cg.PartyInviteAnswer,
    0x0703: cg.PartyRemove, 0x0704: cg.PartySetState, 0x0705: cg.PartyUseSkill,
    0x0706: cg.PartyParameter, 0x0720: cg.Guild, 0x0721: cg.AnswerMakeGuild,
    0x0722: cg.SymbolUpload, 0x0723: cg.SymbolCrc, 0x0801: cg.Shop,
    0x0802: cg.MyShop, 0x0820: cg.SafeboxCheckin, 0x0821: cg.SafeboxCheckout,
    0x0822: cg.SafeboxItemMove, 0x0840: cg.MallCheckout, 0x0901: cg.ScriptAnswer,
    0x0902: cg.ScriptButton, 0x0903: cg.ScriptSelectItem, 0x0904: cg.QuestInputString,
    0x0905: cg.QuestConfirm, 0x0A01: cg.Target, 0x0A02: cg.OnClick,
    0x0A60: cg.CharacterPosition, 0x0B01: cg.Fishing, 0x0B03: cg.Hack,
    0x0C01: cg.MarkLogin, 0x0C02: cg.MarkCrcList, 0x0C03: cg.MarkUpload,
    0x0C04: cg.MarkIndexList,
})  # fmt: skip


class KeyResponse(CG16, id=0x000A):
    """The client's X25519 key, and its answer to the challenge."""

    fields_desc = [Bytes("public_key", 32), Bytes("response", 32)]


class StateChecker(CG16, id=0x000F):
    """Asks which channels are open."""

    fields_desc = [U32("key").optional(), U32("index").optional()]


class AdminCommand(CG16, id=0x0011):
    """A line for the server's console."""

    fields_desc = [RestText("text").secret()]


class Login2(CG16, id=0x0101):
    """Logs in to a game server, with the key that the auth server gave."""

    fields_desc = [FixedText("login", LOGIN_SIZE), U32("login_key").secret()]
    gist = ("login",)


class Login3(CG16, id=0x0102):
    """Logs in to the auth server."""

    fields_desc = [FixedText("login", LOGIN_SIZE), FixedText("password", PASSWORD_SIZE).secret()]
    gist = ("login",)


class LoginSecure(CG16, id=0x0103):
    """Logs in, with the token of the key exchange."""

    fields_desc = [
        FixedText("login", LOGIN_SIZE),
        FixedText("password", PASSWORD_SIZE).secret(),
        Bytes("token", 32).secret(),
    ]
    gist = ("login",)


class Messenger(CG16, id=0x0740):
    """Adds or removes a friend."""

    fields_desc = [U8("sub"), vid().when("sub", 0), Bytes("data").optional()]
    gist = ("sub",)


class QuestCancel(CG16, id=0x0906):
    """Closes a quest's dialogue."""
