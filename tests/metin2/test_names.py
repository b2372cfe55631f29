"""--names, with made-up files."""

import gc as collector
import pickle
import warnings

import pytest

import twdissect
from tests.support import CAPTURES, ROOT, run, run_json
from tests.support.metin2 import C, S
from tests.support.metin2_source import copy_of, traffic_log, write
from twdissect.fields.layer import LayerType
from twdissect.games.metin2.names import files
from twdissect.layers import cg, gc

SHARE = ROOT / "docs" / "examples" / "share"
GREETING = bytes.fromhex("fd01ff4d000000e803000000000000")
AS_SERVER = ("decode", "--as", "metin2", "--to", "client")


def fields_of(layer, *options):
    return run_json(*AS_SERVER, bytes(layer).hex(), *options)[0]["messages"][0]["fields"]


def item_name(vnum, *options):
    return fields_of(gc.GroundAdd(vid=1, vnum=vnum), *options).get("vnum_name")


@pytest.fixture
def log(tmp_path):
    turns = [(S, GREETING), (C, GREETING[2:]), (S, gc.Phase(phase="game"))]
    turns += [(S, gc.ItemSet(vnum=19, count=1)), (S, gc.CharacterAdd(vid=7, race=101, x=9, y=9))]
    turns += [(S, gc.Move(vid=7, x=102_399, y=127_999)), (S, gc.Move(vid=7, x=102_400, y=5))]
    return traffic_log(tmp_path / "traffic.log", [*turns, (C, cg.Pong())])


@pytest.mark.parametrize("view", [[], ["--brief"], ["--json"]])
def test_every_view_has_the_names(log, view):
    shown = run("read", log, "--names", SHARE, *view).stdout
    assert all(f'"{name}"' in shown for name in ("Sword+9", "Marsh Hound", "valley"))


def test_filters_exports_and_programs_have_the_names(log):
    found = twdissect.read(log, names=SHARE, filter='item_set.vnum_name == "Sword+9"')
    assert [packet.frame for packet in found] == [4]
    rows = run("export", "positions", log, "--names", SHARE).stdout.splitlines()
    assert [row.split(",")[4::3] for row in rows] == [
        ["player", "map"],
        ["Marsh Hound", "valley"],
        ["Marsh Hound", ""],
    ]


def without_names(value):
    if isinstance(value, dict):
        added = ("vnum_name", "race_name", "map_name")
        return {key: without_names(each) for key, each in value.items() if key not in added}
    return [*map(without_names, value)] if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["metin2_xtea_session", "metin2_fork"])
def test_json_only_gains_keys(name):
    capture = CAPTURES / f"{name}.pcap"
    assert without_names(run_json("read", capture, "--names", SHARE)) == run_json("read", capture)


def test_nested_items_and_traded_items_have_names():
    shop = gc.Shop(sub="start", wares=[{"vnum": 19}, {"vnum": 500}] + [{}] * 38)
    wares = fields_of(shop, "--names", SHARE)["wares"]
    assert [ware.get("vnum_name") for ware in wares[:3]] == ["Sword+9", "Pocket Lantern", None]
    assert '"Pocket Lantern"' in run(*AS_SERVER, bytes(shop).hex(), "--names", SHARE).stdout
    assert fields_of(gc.Exchange(sub=1, arg1=19), "--names", SHARE)["arg1_name"] == "Sword+9"
    assert "arg1_name" not in fields_of(gc.Exchange(sub=3, arg1=19), "--names", SHARE)  # 19 gold


def test_a_range_names_each_of_its_vnums():
    names = [item_name(vnum, "--names", SHARE) for vnum in (109_999, 110_000, 110_099, 110_100)]
    assert names == [None, "River Pebble", "River Pebble", None]


@pytest.mark.parametrize(
    "data",
    [
        "VNUM\tLOCALE_NAME\r\n19\tŁuk, długi\r\n".encode("cp1250"),
        "19\tŁuk, długi".encode("utf-8-sig"),
        "VNUM\tLOCALE_NAME\r19 \t Łuk, długi\t\t\r".encode("utf-16"),
        'Items\n\nVNUM,NAME\n"19","Łuk, długi"\n'.encode(),
        '18;"open\n19;Łuk, długi;\n'.encode(),
    ],
)
def test_files_as_they_are_saved(tmp_path, data):
    write(tmp_path, {"locale/poland/Item_Names.TXT": data})
    assert item_name(19, "--names", tmp_path, "--encoding", "cp1250") == "Łuk, długi"


def test_a_code_page_is_not_guessed_in_silence(tmp_path):
    write(tmp_path, {"item_names.txt": "19\tŁuk".encode("cp1250")})
    assert "--encoding" in run(*AS_SERVER, "2c", "--names", tmp_path).stderr


def test_locales_that_differ_need_a_choice(tmp_path):
    write(tmp_path, {"de/item_names.txt": "19\tSchwert", "en/item_names.txt": "19\tSword"})
    write(tmp_path, {"en/item_names_pl.txt": "19\tMiecz"})
    assert "differs from" in run(*AS_SERVER, "2c", "--names", tmp_path, exit_code=2).stderr
    assert item_name(19, "--names", tmp_path / "en") == "Sword"
    assert item_name(19, "--names", SHARE, "--names", tmp_path / "en/item_names_pl.txt") == "Miecz"


def test_names_stay_text(tmp_path, log):
    share = copy_of(SHARE, tmp_path)
    maps = share / "locale/english/map"
    (maps / "valley").rename(maps / "=1+1")
    write(share, {"conf/item_names.txt": "19\t[red]\x1b[2J\u202e", "locale/english/map/index": "1 =1+1"})
    for view in [], ["--brief"], ["--json"]:
        shown = run("read", log, "--names", share, *view).stdout
        assert "[red]" in shown and "\x1b" not in shown and "\u202e" not in shown
    assert ",=" not in run("export", "positions", log, "--names", share).stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({}, "holds no"),
        ({"mob_names.txt": "x"}, "has no line"),
        ({"index": "1 " * 99}, "over"),
    ],
)
def test_a_bad_folder_gets_one_line(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    error = run(*AS_SERVER, "2c", "--names", write(tmp_path, content), exit_code=2).stderr
    assert cause in error and error.count("\n") == 1


@pytest.mark.parametrize("option", ["names", "headers"])
def test_the_layers_of_a_call_are_freed_with_its_packets(option):
    folder = ROOT / "docs/examples" / ("share" if option == "names" else "fork")
    capture = CAPTURES / "metin2_xtea_session.pcap"

    def use():
        with warnings.catch_warnings(action="ignore"):
            packets = list(twdissect.read(capture, filter="frame.number > 0", **{option: folder}))
            twdissect.stats(capture, **{option: folder})
        collector.collect()
        copies = pickle.loads(pickle.dumps(packets))
        assert [*map(twdissect.as_dict, copies)] == [*map(twdissect.as_dict, packets)]

    def layers():
        while collector.collect():
            pass
        return sum(isinstance(each, LayerType) for each in collector.get_objects())

    use()
    before = layers()
    use()
    assert layers() == before
