"""The links between cores and to the database: their detection, their framings and their fields."""

import random
from struct import pack

import pytest

from tests.support import SHARED, needs_shared, run, run_json
from tests.support.metin2_source import SERVER, copy_of, write

UP, DOWN = "10.0.0.1:50000 > 10.0.0.2:9000", "10.0.0.2:9000 > 10.0.0.1:50000"
RECORDED = SHARED / "public" / "metin2-recorded"

TABLES = """
enum { HEADER_GD_LOGOUT = 2, HEADER_GD_PLAYER_COUNT = 10, HEADER_GD_ITEM_SAVE = 30, HEADER_GD_VAULT = 77,
       HEADER_DG_ITEM_LOAD = 42, HEADER_DG_RAFFLE = 78, HEADER_DG_WINNER = 79 };
#pragma pack(1)
struct TPlayerItem { DWORD id, vnum, owner; };
struct TLogoutPacket { char login[8]; char passwd[8]; };
struct TRaffle { WORD wRound; DWORD dwHandle; };
#pragma pack()
"""
CODE = """
void Save() { db_clientdesc->DBPacketHeader(HEADER_GD_ITEM_SAVE, 0, sizeof(TPlayerItem)); }
void Leave() { TLogoutPacket pack; db_clientdesc->DBPacket(HEADER_GD_LOGOUT, Handle(), &pack, sizeof(pack)); }
void Count() { db_clientdesc->DBPacket(HEADER_GD_PLAYER_COUNT, 0, &dwCount, sizeof(DWORD)); }
void Open() { db_clientdesc->DBPacket(HEADER_GD_VAULT, 0, buf.read_peek(), buf.size()); }
void CInputDB::Raffle(const char * c_pData)
{
    Draw(reinterpret_cast<const TRaffle *>(c_pData));
}
int CInputDB::Analyze(BYTE bHeader, const char * c_pData)
{
    switch (bHeader) {
    case HEADER_DG_RAFFLE: Raffle(c_pData); break;
    case HEADER_DG_WINNER: Tell(*(DWORD *) c_pData); break;
    }
}
"""


def db(opcode, body=b""):
    return pack("<HII" if opcode > 255 else "<BII", opcode, 0, len(body)) + body


def login(name_size=25):
    return b"Mira".ljust(name_size, b"\0") + pack("<IBiB", 12, 1, 41, 1)


COUNT, ADDRESS = db(10, pack("<I", 3)), b"10.0.0.1".ljust(16, b"\0")


def log_of(*turns):
    return "".join(f"1 tcp {way} {data.hex()}\n" for way, data in turns)


def messages(*turns, options=()):
    packets = run_json("read", "-", *options, input=log_of(*turns))
    return [(each["dialect"], one["name"], one["fields"]) for each in packets for one in each["messages"]]


@pytest.fixture
def headers(tmp_path):
    return "--headers", write(
        copy_of(SERVER, tmp_path), {"common/tables.h": TABLES, "game/input_db.cpp": CODE}
    )


def test_pasted_bytes_of_the_16_bit_links():
    (setup,) = run_json("decode", "--as", "metin2-gg", "09800700eb2e01")
    assert [(each["name"], each["fields"]) for each in setup["messages"]] == [
        ("setup", {"port": 12011, "channel": 1})
    ]
    (counts,) = run_json("decode", "--as", "metin2-db", "0890000000000400000003000000" * 3)
    assert [(each["name"], each["fields"]["count"]) for each in counts["messages"]] == [
        ("player_count", 3)
    ] * 3
    assert setup["notes"] == counts["notes"] == []


@pytest.mark.parametrize(
    ("dialect", "segments", "names"),
    [
        ("metin2-db", [db(9, bytes(8) + ADDRESS), COUNT], ["boot", "player_count"]),
        ("metin2-db", [db(0x90FF, ADDRESS + bytes(9)), db(0x901B, b"x")], ["setup", "item_save"]),
        ("metin2-db", [b"the end of a packet", COUNT, db(30, b"x")], ["player_count", "item_save"]),
        ("metin2-gg", [b"\x09\xeb\x2e\x01", b"\x01" + login()], ["setup", "login"]),
        ("metin2-gg", [b"the end of a packet", b"\x01" + login()], ["login"]),
        ("metin2-gg", [b"\x09\x80\x07\0\xeb\x2e\x01", b"\x01\x80\x4f\0" + login(65)], ["setup", "login"]),
    ],
)
def test_a_link_is_detected(dialect, segments, names):
    found = messages(*((UP, each) for each in segments))
    assert [each[:2] for each in found] == [(dialect, name) for name in names]


def test_a_link_without_its_start_finds_its_first_whole_reply():
    cut, time = b"\x2a\0\0\0\0\0\0\x10\0 of a packet", db(90, pack("<I", 1_798_211_715))
    names = [each[1] for each in messages((UP, COUNT), (DOWN, cut[3:]), *[(DOWN, time)] * 5)]
    assert names.count("time") == 5


def test_a_scrubbed_link_is_still_detected(tmp_path):
    log = log_of((UP, db(255, ADDRESS + bytes(9))), (UP, db(30, b"item")))
    run("read", "-", "--scrub", "-w", tmp_path / "scrubbed.pcap", input=log)
    assert [each["dialect"] for each in run_json("read", tmp_path / "scrubbed.pcap")] == ["metin2-db"] * 2


def test_foreign_tcp_is_no_link():
    draw = random.Random(1)
    foreign = [
        b"\x09\0\0\x01",
        b"\x01GET\0" + bytes(40),
        db(10, bytes(5)),
        db(9, bytes(24)),
        b"\x09\x80\x08\0abcd",
    ]
    foreign += [
        bytes(draw.choices(b"\0\0\0\x01\x04\x09\x0a\x80\x90\xffa1.", k=draw.randint(1, 80)))
        for _ in range(3000)
    ]
    log = "".join(log_of((UP.replace("50000", str(9001 + n // 2)), data)) for n, data in enumerate(foreign))
    assert run("read", "-", "--json", input=log, exit_code=None).stdout == ""


def test_a_filter_follows_an_item_from_owner_to_owner(headers):
    saves = [(UP, db(30, pack("<III", *item))) for item in [(7, 19, 1), (8, 19, 1), (7, 19, 2)]]
    log = log_of((UP, COUNT), *saves, (DOWN, db(42, pack("<IIII", 1, 7, 19, 2))))
    columns = ("-T", "fields", "-e", "item_save.owner", "-e", "item_load.items.owner")
    shown = run(
        "read", "-", *headers, "-Y", "item_save.id == 7 || item_load.items.id == 7", *columns, input=log
    )
    assert shown.stdout == "1\t\n2\t\n\t2\n"


def test_the_code_ties_a_packet_to_its_struct(headers):
    turns = (UP, COUNT), (DOWN, db(78, pack("<HI", 4, 5))), (DOWN, db(79, pack("<I", 6)))
    assert [each[1:] for each in messages(*turns, options=headers)] == [
        ("player_count", {"handle": 0, "count": 3, "data": "03000000"}),
        ("raffle", {"handle": 0, "round": 4, "own_handle": 5}),
        ("winner", {"handle": 0, "value": 6}),
    ]


@pytest.mark.parametrize("view", [["--json", "-x"], ["-x"], ["--brief"]])
@pytest.mark.parametrize("has_headers", [False, True])
def test_secrets_stay_masked(headers, has_headers, view):
    right, shifted = b"mira\0\0\0\0hunter2\0", b"hunter2\0mira\0\0\0\0\0\0"
    bodies = [db(2, right), db(2, shifted), db(2, shifted[:12]), db(77, right), db(200, right)]
    log = log_of((UP, COUNT), *((UP, each) for each in bodies))
    shown = run("read", "-", *view, *headers[: 2 * has_headers], input=log).stdout
    assert "logout" in shown and "hunt" not in shown and "68756e74" not in shown.replace(" ", "")
    assert ("mira" in shown) == has_headers


def test_the_python_file_reads_as_the_headers_do(headers, tmp_path):
    (tmp_path / "fork.py").write_text(run("headers", headers[1], "--python").stdout)
    turns = (UP, COUNT), (UP, db(2, b"mira\0\0\0\0hunter2\0")), (DOWN, db(42, pack("<IIII", 1, 7, 19, 2)))
    assert messages(*turns, options=("--load", tmp_path / "fork.py")) == messages(*turns, options=headers)


@needs_shared
@pytest.mark.parametrize("name", ["xtea_classic_series", "wide"])
def test_a_real_servers_links_are_found(name):
    links = run_json("read", RECORDED / f"{name}.pcap.zst", "-Y", "kind in {GG, GD, DG}")
    found = {packet["connection"]: packet["dialect"] for packet in links}
    assert sorted(found.values()) == ["metin2-db"] * 3 + ["metin2-gg"]
    assert all(9000 in (each["sport"], each["dport"]) for each in links if each["dialect"] == "metin2-db")
