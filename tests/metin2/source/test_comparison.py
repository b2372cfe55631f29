"""A server's source against its client's, and the lines of their syserr."""

import pytest

from tests.support import ROOT, run
from tests.support.metin2_source import write

PAIR = ROOT / "tests" / "data" / "metin2" / "source" / "pair"

PACKETS = """
enum { HEADER_CG_RAFFLE = 220, HEADER_GC_SHOP = 38, HEADER_GC_PING = 44,
    HEADER_GC_PRIZE = 222, HEADER_GC_PHASE = 253 };
enum { SHOP_SUBHEADER_GC_START, SHOP_SUBHEADER_GC_END };
#pragma pack(1)
struct TPacketGCPhase { BYTE header, phase; };
struct TPacketGCPing { BYTE header; };
struct TPacketCGRaffle { BYTE header; DWORD ticket, round; };
struct TPacketGCPrize { BYTE header; DWORD gold; };
struct TPacketGCShop { BYTE header; WORD size; BYTE subheader; };
struct Ware { DWORD vnum; BYTE count; };
"""
POINTS = "enum { POINT_NONE, POINT_LEVEL, POINT_GOLD };"
FILES = {
    "server/common/service.h": "#define ENABLE_SEQUENCE_SYSTEM",
    "server/game/packet.h": PACKETS + "struct TPacketGCShopStart { DWORD owner_vid; Ware items[4]; };",
    "server/game/char.h": POINTS,
    "server/game/packet_info.cpp": 'void f() { Set(HEADER_CG_RAFFLE, sizeof(TPacketCGRaffle), "", true); }',
    "server/game/sequence.cpp": "const BYTE gc_abSequence[MAX] = { 0x11, 0x22, 0x33 };",
    "server/game/desc.cpp": """
void DESC::Setup() { memcpy(m_adwEncryptionKey, "abcdabcdabcdabcd", 16); }
#ifdef ENABLE_SEQUENCE_SYSTEM
BYTE DESC::GetSequence()
{
    return gc_abSequence[m_iCurrent];
}
#endif
""",
    "server/game/input.cpp": """
int CInputMain::Analyze() { d->GetSequence(); switch (h) { case HEADER_CG_RAFFLE: break;
    case HEADER_CG_OLD: break; } }
void Prize() { TPacketGCPrize p; p.header = HEADER_GC_PRIZE; }
void Ping() { TPacketGCPing p; p.header = HEADER_GC_PING; }
void Shop() { TPacketGCShopStart s; TPacketGCShop p; p.header = HEADER_GC_SHOP; f(SHOP_SUBHEADER_GC_END); }
""",
    "client/EterBase/ServiceDefs.h": "#define ENABLE_PRIZE",
    "client/EterLib/NetStream.cpp": """
static BYTE s_bSequenceTable[MAX] = { 0x11, 0x22, 0x33 };
bool CNetworkStream::SendSequence()
{
    return Send(1, &s_bSequenceTable[m_iSequence++]);
}
""",
    "client/UserInterface/Locale.cpp": '#define LSS_SECURITY_KEY "abcdabcdabcdabcd"',
    "client/UserInterface/Packet.h": PACKETS + POINTS + "struct TPacketGCShopStart { Ware items[4]; };",
    "client/UserInterface/PythonNetworkStream.cpp": """void f() {
    Set(HEADER_GC_PING, Type(sizeof(TPacketGCPing), STATIC_SIZE_PACKET));
    Set(HEADER_GC_PRIZE, Type(sizeof(TPacketGCPrize), STATIC_SIZE_PACKET));
    Set(HEADER_GC_SHOP, Type(sizeof(TPacketGCShop), DYNAMIC_SIZE_PACKET));
}""",
    "client/UserInterface/Game.cpp": """
void CStream::LoadingPhase() { switch (h) { case HEADER_GC_PING: break; } }
void CStream::GamePhase()
{
    switch (h) {
    case HEADER_GC_PING: RecvPing(); break;
    case HEADER_GC_SHOP: switch (sub) { case SHOP_SUBHEADER_GC_START: case SHOP_SUBHEADER_GC_END: break; }
#ifdef ENABLE_PRIZE
    case HEADER_GC_PRIZE: break;
#endif
    }
}
bool CStream::SendRaffle()
{
    TPacketCGRaffle p; p.header = HEADER_CG_RAFFLE; Send(sizeof(p), &p);
    return SendSequence();
}
""",
}


def pair(tmp_path, file="", old="", new=""):
    files = dict(FILES)
    if file:
        (name,) = (name for name in files if name.endswith(f"/{file}"))
        assert old in files[name]
        files[name] = files[name].replace(old, new)
    write(tmp_path, files)
    return tmp_path / "server", tmp_path / "client"


def words(*arguments, **details):
    return " ".join(run(*arguments, **details).stdout.split())


def test_a_sound_pair_agrees_and_says_what_was_not_compared(tmp_path):
    shown = words("headers", *pair(tmp_path))
    assert "agree on every packet" in shown
    assert "Not compared which static key" in shown
    assert "lack" not in shown


@pytest.mark.parametrize(
    ("file", "old", "new", "finding"),
    [
        (
            "Packet.h",
            "BYTE header, phase",
            "WORD header, length",
            "8 bits on the server and 16 on the client",
        ),
        (
            "ServiceDefs.h",
            "#define",
            "#define _IMPROVED_PACKET_ENCRYPTION_\n#define",
            "the client key agreement",
        ),
        ("Locale.cpp", "abcdabcd", "dcbadcba", "no static key in the server's"),
        ("service.h", "#define", "// #define", "the server expects none"),
        ("NetStream.cpp", "return Send(", "return true; // Send(", "SendSequence sends none"),
        ("NetStream.cpp", "0x33", "0x34", "entry 2 is 51 on the server and 52 on the client"),
        (
            "NetStream.cpp",
            "&s_bSequenceTable[m_iSequence++]);",
            "g());\n}\n{ m_Sequence.seed(7);",
            "the seed 7",
        ),
        (
            "packet_info.cpp",
            "true);",
            'false); Set(1, sizeof(BYTE), "", true);',
            "the client calls SendSequence",
        ),
        ("Game.cpp", "return SendSequence", "return true; // SendSequence", "does not call SendSequence"),
        ("PythonNetworkStream.cpp", "DYNAMIC", "STATIC", "shop: its size is dynamic on the server"),
        ("PythonNetworkStream.cpp", "Prize), STATIC", "Prize), DYNAMIC", "the server sends no length"),
        (
            "PythonNetworkStream.cpp",
            "Set(HEADER_GC_PING",
            "// ",
            "ping: the server sends it, but the client's table",
        ),
        (
            "ServiceDefs.h",
            "ENABLE_PRIZE",
            "OTHER",
            "prize: the client's table has it, but its code has no case",
        ),
        ("Game.cpp", "case HEADER_GC_PING: Recv", "// ", "CStream::GamePhase has no case"),
        (
            "input.cpp",
            "case HEADER_CG_RAFFLE:",
            "",
            "raffle: the server's table has it, but its code has no case",
        ),
        (
            "Game.cpp",
            "case SHOP_SUBHEADER_GC_END:",
            "",
            "GC_END: the server sends it, but the client has no case",
        ),
        ("Packet.h", "ticket, round", "round, ticket", "the server has ticket where the client has round"),
        ("Packet.h", "BYTE count", "WORD count", "Sub-packet Ware: it has 5 bytes on the server and 6"),
        ("Packet.h", "items[4]", "items[5]", "items has 4 elements on the server and 5"),
        ("char.h", "POINT_GOLD", "POINT_LUCK, POINT_GOLD", "only the server has POINT_LUCK before it"),
    ],
)
def test_one_fault_is_found_once(tmp_path, file, old, new, finding):
    shown = words("headers", *pair(tmp_path, file, old, new), exit_code=3)
    assert finding in shown
    assert shown.rpartition("disagree on ")[2].split()[::2] == ["1"]


def test_sequence_bytes_that_only_a_script_would_turn_on_are_no_disagreement(tmp_path):
    server, client = pair(tmp_path, "NetStream.cpp", "return Send(", "return !m_bUseSequence || Send(")
    (server / "common" / "service.h").write_text("")
    assert "they must not call SetPacketSequenceMode" in words("headers", server, client)


def test_six_faults_in_one_pair():
    shown = words("headers", PAIR / "server", PAIR / "client", exit_code=3)
    for subject in ("Cipher", "raffle", "damage_info", "news", "packet_shop_item", "SHOP_SUBHEADER_GC_END"):
        assert f"{subject}: " in shown
    assert shown.endswith("disagree on 1 setting, 3 packets, 1 struct and 1 enum.")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("0102 17:03:41123 :: Unknown packet header: 77, last: 4 19", "before it GC 19 character_update"),
        (
            "SYSERR: Jan  2 17:03:41.5 :: Process: UNKNOWN HEADER: 99, LAST HEADER: 7(17), REMAIN BYTES: 3",
            "before it CG 7 player_move",
        ),
        (
            "[2027-01-02 17:03:41.123] [error] [Process()] SEQUENCE 2c3a8 mismatch 0xaf != 0x0 header 61",
            "CG 61 target",
        ),
        ("Phase Game does not handle this header (header: 44, last: 19, 44)", "GC 44 ping before it GC 19"),
        ("Unprocessed packet header 44, state Game", "GC 44 ping"),
        ("Analyze: login phase does not handle this packet! header 7", "CG 7 player_move"),
        ("Analyze: Handshake phase does not handle packet 7 (fd 20)", "CG 7 player_move"),
        (
            "UNKNOWN HEADER: 0x7777 (recv_seq #5), LAST: 0x0301[19], REMAIN: 4",
            "before it CG 0x0301 player_move",
        ),
        ("in InputDB: UNKNOWN HEADER: 250, LAST HEADER: 43(9), REMAIN BYTES: 1", "before it DG 43 boot"),
        ("InputDB: UNKNOWN HEADER: 0x9999, LAST HEADER: 0x910E(9)", "before it DG 0x910e boot"),
        ("ProcessPackets: Unknown header (header: 4 handle: 0 length: 9)", "GD 4 player_save"),
        ("UNKNOWN HEADER: 97(0x61) LAST HEADER: 19(0x13)[68], REMAIN BYTES: 3", "before it CG 19 whisper"),
        ("Unknown packet header: 77, last: 4 19", "before that GC 4 chat"),
        ("Failed to analyze header(19) size: 68 phase: 5 host 10.0.0.1", "in the line CG 19 whisper"),
        ("Jan  2 :: Whisper: invalid packet length (len -3 size 65 buffer 70)", "in the line CG 19 whisper"),
        ("[int CInputMain::Chat(LPCHARACTER)()] invalid packet length (len -1 size 3", "line CG 3 chat"),
        ("invalid packet length (len -3 size 65 buffer 70)", "perhaps CG 3 chat perhaps CG 19 whisper"),
        ("SYSERR: Jan  2 17:03:41 :: Boot: item table size error", "different sizes of TItemTable"),
    ],
)
def test_a_syserr_line_has_its_opcodes_named(line, named):
    assert named in words("explain", line)


def test_a_syserr_line_leads_to_the_struct_of_the_packet_before(tmp_path):
    pair(tmp_path, "Packet.h", "BYTE count", "WORD count")
    shown = words("explain", "Unknown packet header: 77, last: 222 38", "--headers", tmp_path)
    assert "To fix Sub-packet Ware" in shown
    shown = words("explain", "Unknown packet header: 77, last: 38 222", "--headers", tmp_path)
    assert "no disagreement on these packets" in shown
    assert "server: TPacketGCPrize, 5 bytes" in shown


def test_the_packet_before_the_last_is_the_next_suspect(tmp_path):
    pair(tmp_path, "Packet.h", "DWORD gold", "WORD gold")
    shown = run("explain", "Unknown packet header: 77, last: 222 44", "--headers", tmp_path)
    assert "To fix\nGC 222 prize: TPacketGCPrize has 5 bytes" in shown.stdout
    assert shown.stderr == ""
    assert "disagree on 1 packet" in run("explain", "prize", "--headers", tmp_path).stderr


def test_one_sides_source_shows_its_struct(tmp_path):
    tables = "namespace building { struct TLand { DWORD id, map; }; }"
    server = write(tmp_path, FILES | {"server/game/building.h": tables}) / "server"
    shown = words("explain", "UNKNOWN HEADER: 9, LAST HEADER: 220(9)", "--headers", server)
    assert f"server: TPacketCGRaffle, 9 bytes, {server}/game/packet.h:8" in shown
    assert "server: TLand, 8 bytes" in words("explain", "Boot: land table size error", "--headers", server)


def test_a_line_that_points_to_no_packet_is_refused():
    error = run("explain", "SYSERR: Jan  2 17:03:41 :: no such quest", exit_code=2).stderr
    assert "neither a name nor one of the log lines" in error
