"""A fork's traffic, read with its headers."""

import gzip
import json

import pytest

from tests.support import run, run_json
from tests.support.metin2 import HANDSHAKE, MOVED, C, S, in_game, made_up, marked, phase
from tests.support.metin2_source import CLIENT, SERVER, server_with, sizes, traffic_log, write
from twdissect.layers import cg16, gc16

WIDE = {
    "src/common/packet_headers.h": """
        namespace CG { constexpr uint16_t LOGIN3 = 0x0102, VOTE = 0x0D01; }
        namespace GC { constexpr uint16_t PHASE = 0x0008, MOVE = 0x0D02, RESPOND_CHANNELSTATUS = 0x0010; }
    """,
    "src/game/packet_structs.h": """
        #pragma pack(1)
        struct TPacketGCPhase { uint16_t header, length; uint8_t phase; };
        struct TPacketGCRespondChannelStatus { uint16_t header, length; };
        struct TPacketCGLogin3 { uint16_t header, length; char login[31], passwd[33]; };
        struct TPacketCGVote { uint16_t header, length; uint32_t dwPoll; };
        struct TPacketGCMove { uint16_t header, length; uint32_t dwVID; int32_t lX, lY; };
    """,
    "src/game/packet_info.cpp": """
        CPacketInfoCG::CPacketInfoCG() {
            Set(CG::LOGIN3, sizeof(TPacketCGLogin3), "Login3");
            Set(CG::VOTE, sizeof(TPacketCGVote), "Vote");
        }
    """,
}


def messages_of(*arguments):
    packets = run_json("read", *arguments)
    assert [note for packet in packets for note in packet["notes"]] == []
    return [each for packet in packets for each in packet["messages"]]


def as_python(folder, tmp_path):
    (tmp_path / "fork.py").write_text(run("headers", folder, "--python").stdout)
    return tmp_path / "fork.py"


@pytest.mark.parametrize("name", ["fork_session", "fork_session_xtea"])
def test_a_forks_session_comes_out_whole_and_the_same_from_its_python_file(name, tmp_path):
    sent = json.loads(gzip.decompress(made_up(name).with_name("fork_session.sent.json.gz").read_bytes()))
    found = messages_of(made_up(name), "--headers", SERVER)
    assert [[each["kind"], each["id"], each["size"]] for each in found] == sent
    assert messages_of(made_up(name), "--load", as_python(SERVER, tmp_path)) == found


def test_known_packets_keep_their_part_in_stats_and_exports():
    arguments = made_up("fork_session_xtea"), "--headers", SERVER
    assert run_json("stats", *arguments)[0]["layouts"] == []
    assert run("export", "chat", *arguments).stdout.count("hello there") >= 17
    assert "Alice" in run("export", "positions", *arguments).stdout


def test_new_packets_have_names_enums_secrets_and_their_framing(tmp_path):
    lottery = b"\xdc" + b"seven".ljust(33, b"\0") + b"\x02\x39\x30\0\0"
    log = traffic_log(tmp_path / "log", [*in_game(), (C, marked([lottery])), (S, b"\xdc\x06\0\x03ab")])
    asked, told = messages_of(log, "--headers", SERVER)[-2:]
    assert (asked["name"], asked["sequence"]) == ("lottery", 0xCA)
    assert asked["fields"] == {"ticket": "seven", "prize": "mount", "pin_code": "***"}
    assert (told["name"], told["fields"]) == ("lottery_winners", {"round": 3, "data": "6162"})


def test_the_senders_layout_counts():
    assert [sizes(*each)["lottery"] for each in ([SERVER], [SERVER, CLIENT], [CLIENT, SERVER])] == [
        39,
        31,
        31,
    ]


def test_a_define_adds_a_feature():
    assert sizes(SERVER, defines=["ENABLE_LOTTERY_NOTE"])["lottery"] == 55


@pytest.mark.parametrize("member", ["passwd", "szPassword", "m_szSifre", "szWord"])
def test_a_password_stays_masked_under_any_name(tmp_path, member):
    login = f"enum {{ HEADER_CG_LOGIN3 = 111 }}; struct TPacketCGLogin3 {{ BYTE header; char login[31], hwid[8], {member}[25]; DWORD adwClientKey[4]; }};"  # noqa: E501
    folder = server_with(tmp_path, before=login)
    sent = b"o" + b"ann".ljust(31, b"\0") + bytes(8) + b"Maple-4821".ljust(25, b"\0") + b"K" * 16 + b"\xaf"
    log = traffic_log(tmp_path / "log", [*HANDSHAKE, (S, phase("auth")), (C, sent)])
    for option in ("--headers", folder), ("--load", as_python(folder, tmp_path)):
        shown = str(messages_of(log, *option)[-1]["fields"])
        assert ("'ann'" in shown, "Maple" in shown, "4b4b" in shown) == (True, False, False)
    assert "Maple-4821" in str(messages_of(log, "--headers", folder, "--show-secrets"))


def test_a_clients_handler_may_read_more_than_its_table_says(tmp_path):
    files = {each.name: each.read_text() for each in (CLIENT / "UserInterface").iterdir()}
    files["PythonNetworkStream.cpp"] = files["PythonNetworkStream.cpp"].replace("DYNAMIC", "STATIC")
    assert sizes(write(tmp_path / "UserInterface", files))["lottery_winners"] == 4
    files[
        "Game.cpp"
    ] = """void N::Phase() { switch (h) { case HEADER_GC_LOTTERY_WINNERS: RecvWinners(); break; } }
        bool N::RecvWinners() { int left = int(p.size) - sizeof(p); }"""
    assert sizes(write(tmp_path / "UserInterface", files))["lottery_winners"] is None


def test_the_16_bit_framing(tmp_path):
    folder = write(tmp_path / "server", WIDE)
    login = b"\x02\x01\x44\0" + b"ann".ljust(31, b"\0") + b"Maple-4821".ljust(33, b"\0")
    turns = [
        (S, gc16.Phase(phase="handshake")), (S, gc16.Phase(phase="auth")), (C, login),
        (S, gc16.Phase(phase="game")), (C, b"\x01\x0d\x08\0\x07\0\0\0"), (C, cg16.Chat(message="hi")),
        (S, b"\x02\x0d\x10\0\x01\0\0\0\x02\0\0\0\x03\0\0\0"),
    ]  # fmt: skip
    log = traffic_log(tmp_path / "log", turns)
    found = messages_of(log, "--headers", folder)
    assert [(each["name"], each["fields"]) for each in found if each["name"] != "phase"] == [
        ("login3", {"login": "ann", "password": "***"}),
        ("vote", {"poll": 7}),
        ("chat", {"type": "talk", "message": "hi"}),
        ("move", {"vid": 1, "x": 2, "y": 3}),
    ]
    assert messages_of(log, "--load", as_python(folder, tmp_path)) == found
    assert "Could not be sized" not in run("headers", folder).stdout


def test_another_framing_is_refused(tmp_path):
    files = {name: text.replace("header, length", "header") for name, text in WIDE.items()}
    assert "only two framings" in run("headers", write(tmp_path, files), exit_code=2).stderr


@pytest.mark.parametrize(("constant", "is_masked"), [("CG_SIGN_IN", True), ("CG_TARGET", False)])
def test_a_packet_at_a_logins_opcode_is_masked_unless_it_is_a_known_one(tmp_path, constant, is_masked):
    struct = f"TPacket{constant.replace('_', '')}"
    before = f"enum {{ HEADER_{constant} = 64 }}; struct {struct} {{ BYTE header; DWORD vid; }};"
    folder = server_with(tmp_path, before=before)
    log = traffic_log(tmp_path / "log", [*in_game(), (C, marked([b"\x40\x07\0\0\0"]))])
    for option in ("--headers", folder), ("--load", as_python(folder, tmp_path)):
        assert messages_of(log, *option)[-1]["fields"] == {"vid": "***" if is_masked else 7}


def test_values_that_no_classic_server_sends_lose_no_packet(tmp_path):
    log = traffic_log(tmp_path / "log", [*in_game(), (S, b"\x02\xf1\xf2\xf3\xf4" + MOVED)])
    assert [each["name"] for each in messages_of(log, "--headers", SERVER)[-9:-7]] == [
        "character_del",
        "move",
    ]


def test_a_packet_that_holds_other_packets_is_one_packet(tmp_path):
    holder = b"\xe6" + (3 + len(MOVED)).to_bytes(2, "little") + MOVED
    log = traffic_log(tmp_path / "log", [*in_game(), (S, holder), (S, MOVED)])
    packets = run_json("read", log, "--headers", server_with(tmp_path, "WORD wSize;"))
    assert [each["name"] for each in packets[-2]["messages"]] == ["news"]
    assert [note for packet in packets for note in packet["notes"]] == []
    assert "try --headers" in " ".join(run("stats", log).stdout.split())
