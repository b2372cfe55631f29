"""Sub-packets, points and affects, from made-up headers."""

from struct import pack

import pytest

from tests.support import run, run_json
from tests.support.metin2_source import write

PACKETS = """
enum { HEADER_GC_PHASE = 253, HEADER_GC_GUILD = 75, HEADER_GC_MESSENGER = 74, HEADER_GC_SHOP = 38,
       HEADER_GC_AFFECT_REMOVE = 127, HEADER_CG_GUILD = 80, CHARACTER_NAME_MAX_LEN = 5 };
enum { GUILD_SUBHEADER_GC_BANNER, GUILD_SUBHEADER_GC_LIST, GUILD_SUBHEADER_GC_INFO, GUILD_SUBHEADER_GC_ODD };
enum { GUILD_SUBHEADER_CG_POST_COMMENT = 1, GUILD_SUBHEADER_CG_OFFER };
enum { MESSENGER_SUBHEADER_GC_LIST };
enum { SHOP_SUBHEADER_GC_START, SHOP_SUBHEADER_GC_AUCTION, SHOP_SUBHEADER_GC_UPDATE_PRICE = 20 };
#pragma pack(1)
struct TPacketGCPhase { BYTE header, phase; };
struct TPacketGCGuild { BYTE header; WORD size; BYTE subheader; };
struct TPacketGCMessenger { BYTE header; WORD size; BYTE subheader; };
struct TPacketGCShop { BYTE header; WORD size; BYTE subheader; };
struct TPacketCGGuild { BYTE header, subheader; };
struct TPacketGCAffectRemove { BYTE header; DWORD dwType; BYTE bApplyOn; };
struct TPacketGCGuildBanner { WORD wColour; };
struct TPacketGCShopAuction { DWORD dwBid; };
"""
FILES = {
    "game/packet.h": PACKETS,
    "game/guild.h": "#pragma pack(1)\nstruct TGuildMemberPacketData { DWORD pid; BYTE name_flag; };\n"
    "struct TPacketGCGuildInfo { BYTE level; char name[4]; };",
    "game/char.h": "enum EPointTypes {\nPOINT_NONE,\nPOINT_LEVEL,\nPOINT_LUCK = 150 };",
    "game/affect.h": "enum EAffectTypes {\nAFFECT_MOV_SPEED = 200,\nAFFECT_BLESSING };",
    "game/char.cpp": "void Send() { TPacketGCGuild p; p.header = HEADER_GC_GUILD; }",
}


def sent(opcode, sub, body):
    return pack("<BHB", opcode, 4 + len(body), sub) + body


MEMBERS = pack("<IB6sIB", 1, 1, b"Mira", 2, 0)
CASES = [
    (
        "client",
        sent(75, 1, MEMBERS),
        {
            "sub": "list",
            "data": MEMBERS.hex(),
            "list": {"members": [{"pid": 1, "name_flag": 1, "name": "Mira"}, {"pid": 2, "name_flag": 0}]},
        },
    ),
    (
        "client",
        sent(75, 2, b"\3Owl\0"),
        {"sub": "info", "data": "034f776c00", "info": {"level": 3, "name": "Owl"}},
    ),
    ("client", sent(75, 0, b"\7\0"), {"sub": "banner", "data": "0700", "banner": {"colour": 7}}),
    ("client", sent(75, 3, b"\7"), {"sub": "odd", "data": "07", "rest": "07"}),
    (
        "client",
        sent(74, 0, b"\1\2Jo"),
        {"sub": "list", "data": "01024a6f", "list": {"friends": [{"connected": 1, "size": 2, "name": "Jo"}]}},
    ),
    ("client", sent(38, 20, pack("<i", 90)), {"sub": "price", "price": 90}),
    ("client", sent(38, 1, pack("<I", 91)), {"sub": "auction", "auction": {"bid": 91}}),
    ("client", pack("<BIB", 127, 201, 150), {"type": "blessing", "point": "luck"}),
    ("server", b"\x50\1\2hi", {"sub": "post_comment", "size": 2, "text": "hi"}),
    ("server", b"\x50\2" + pack("<I", 500), {"sub": "offer", "data": "f4010000", "offer": {"exp": 500}}),
]


@pytest.mark.parametrize(("receiver", "data", "fields"), CASES)
def test_fields_by_the_headers_and_by_their_python_file(tmp_path, receiver, data, fields):
    server = write(tmp_path / "server", FILES)
    (tmp_path / "fork.py").write_text(run("headers", server, "--python").stdout)
    for option in ("--headers", server), ("--load", tmp_path / "fork.py"):
        (packet,) = run_json("decode", "--as", "metin2", "--to", receiver, data.hex(), *option)
        assert ([each["fields"] for each in packet["messages"]], packet["notes"]) == ([fields], [])
