import struct

import pytest

from tests.support import CAPTURES, run, run_json
from tests.support.scripted_games import Capture, DDNetClient, recordings, rows_of


def character(number, x, y):
    return 9, number, [0, x, y, *[0] * 19]


@pytest.mark.parametrize(("name", "player"), [("full_075", "cora_7"), ("loss_ddnet", "alice")])
def test_every_snapshot_gives_its_characters(name, player):
    file = CAPTURES / f"{name}.pcap"
    wanted = [
        (message["snapshot"]["tick"], item["id"], item["fields"]["x"], item["fields"]["y"])
        for packet in run_json("read", file, "--full-snapshots")
        for message in packet["messages"]
        for item in message.get("snapshot", {}).get("items", [])
        if item["name"] == "character"
    ]
    rows = rows_of(run("export", "positions", file))
    assert list(rows[0]) == ["time", "tick", "connection", "id", "player", "x", "y"]
    assert [tuple(int(row[key]) for key in ("tick", "id", "x", "y")) for row in rows] == wanted
    assert {row["player"] for row in rows} == {player}


def test_numbers_stay_numbers_and_names_text():
    capture = Capture()
    DDNetClient(capture).meet(0, ["=1+1"]).snapshot(10, [character(0, -5, 7), character(3, 1, 2)])
    assert capture.run("export", "positions").stdout.splitlines()[1:] == [
        "1700000000.004000,10,1,0,'=1+1,-5,7",
        "1700000000.004000,10,1,3,,1,2",
    ]


def test_repeated_wrong_and_baseless_snapshots_give_no_rows():
    capture = Capture()
    client = DDNetClient(capture)
    client.snapshot(10, [character(0, 1, 1)])
    client.snapshot(10, [character(0, 1, 1)])
    client.snapshot(12, [character(0, 2, 2)], crc_error=1)
    client.snapshot(14, [character(0, 3, 3)], base=8)
    client.snapshot(16, [], base=8)
    result = capture.run("export", "positions")
    assert [row["tick"] for row in rows_of(result)] == ["10"]
    assert "fail their CRC: 1" in result.stderr
    assert "base is not in the capture: 2" in result.stderr


@recordings("xtea_session", "openmt2_session", game="metin2")
def test_metin2_moves(capture, truth):
    offsets = {("CG", 7): 4, ("GC", 3): 8}
    wanted = [
        struct.unpack_from("<iiI", bytes.fromhex(each["hex"]), offsets[each["dir"], each["opcode"]])
        for each in truth["packets"]
        if (each["dir"], each["opcode"]) in offsets
    ]
    rows = rows_of(run("export", "positions", capture))
    assert sorted((int(row["x"]), int(row["y"]), int(row["tick"])) for row in rows) == sorted(wanted)
    assert all(row["id"] for row in rows)
    assert {"Aldric", "Brynja"} <= {row["player"] for row in rows}
