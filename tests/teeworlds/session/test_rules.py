"""The rules that differ between versions, and those by which a client drops what a server sends."""

import json
from functools import cache

import pytest

from tests.support import ROOT, run
from tests.support.demos import played
from tests.support.snapshots import FLAG, UNSIZED, delta, part
from tests.support.teeworlds import Game, codes, faults, packets, text_of
from twdissect.games.teeworlds.codec.item_table import ItemTable
from twdissect.games.teeworlds.demos.file_format import fits_client
from twdissect.layers import ddnet, v06, v07

DATA = ROOT / "tests/data/rules"
BUGS = DATA / "ddnet20_bugs.log.zst"


def warnings(found, port=None):
    chosen = (each for each in found if port in (None, each.sport, each.dport))
    return [note.text for each in chosen for note in each.notes if note.severity != "info"]


@cache
def verdicts():
    report = json.loads(run("stats", "--json", BUGS).stdout)
    return {int(each["client"].rpartition(":")[2]): each for each in report["connections"]}


@pytest.mark.parametrize(
    ("name", "port", "words"),
    [
        (BUGS.name, 45251, "info ends before password"),
        (BUGS.name, 59741, "rcon_auth ends before request_commands"),
        (BUGS.name, 41603, "input_size is 42, not 40; no input_timing"),
        (BUGS.name, 46097, "input_size is 36, not 40; no input_timing"),
        (BUGS.name, 40653, "ack_snapshot of input is 290, and the newest snapshot has tick 90"),
        (BUGS.name, 37913, "intended_tick of input is -1"),
        (BUGS.name, 39050, "input is vital"),
        ("bugs_ddnet_cut.pcap.gz", 42207, "rcon_auth has the fields of 0.7"),
        ("bugs_ddnet_cut.pcap.gz", 42202, "acknowledges ticks that were not sent"),
        ("snapshot_over.pcap", None, "1,100 items, more than 1,024"),
        ("type_40000.log", None, "type 40000, above 32767"),
        ("parts_of_800.log", None, "800 bytes of data, not 900"),
        ("item_range.pcap", None, "hooked_player of character 0 is 200, outside -1 to 63"),
        ("ddnet_ranges.log", None, "voted of sv_your_vote is 5"),
        ("ddnet_ranges.log", None, "team of sv_kill_msg_team is 300"),
        ("latin1_to_ddnet_client.log", None, "not valid UTF-8; a DDNet client drops"),
    ],
)
def test_a_note_names_the_rule(name, port, words):
    assert any(words in text for text in warnings(packets(DATA / name), port))


@pytest.mark.parametrize("port", [41603, 46097, 40653, 37913, 39050])
def test_the_client_whose_inputs_are_dropped_is_at_fault(port):
    assert (verdicts()[port]["cause"], verdicts()[port]["at_fault"]) == ("protocol-error", "client")


def test_the_client_whose_info_is_dropped_is_at_fault():
    assert (verdicts()[45251]["cause"], verdicts()[45251]["at_fault"]) == ("join-stalled", "client")


def test_sound_clients_of_ddnet_20_get_no_warning():
    assert warnings(packets(BUGS), 49838) == warnings(packets(DATA / "ddnet20_healthy.log.zst")) == []
    assert "server" not in {each["at_fault"] for each in verdicts().values()}


def test_a_server_that_times_inputs_is_not_said_to_drop_them():
    assert not any("input_timing" in text for text in warnings(packets(DATA / "bugs_ddnet_cut.pcap.gz")))


def play(game, ticks, is_timed=False, has_base=False, is_vital=False, **fields):
    for tick in ticks:
        sent = v06.Input(**{"ack_snapshot": tick - 10, "intended_tick": tick, **fields})
        game.client(sent if is_vital else game.chunk(sent))
        timing = [game.chunk(v06.InputTiming(input_pred_tick=tick))] * is_timed
        game.server(*timing, game.chunk(v06.SnapEmpty(tick=tick, delta_tick=10 if has_base else tick + 1)))
    return game


@pytest.mark.parametrize("flaw", [{"input_size": 42}, {"is_vital": True}, {"intended_tick": -1}])
@pytest.mark.parametrize("answer", [{}, {"is_timed": True}, {"has_base": True}])
def test_the_servers_answers_decide_whether_an_input_is_dropped(flaw, answer):
    game = play(Game("ddnet").enter(), range(110, 200, 10), **flaw, **answer)
    assert bool(warnings(game.read())) == bool(game.conversation().findings) == (not answer)


def test_sound_inputs_that_get_lost_are_no_fault_of_the_client():
    assert warnings(play(Game("ddnet").enter(), range(110, 200, 10)).read()) == []


def test_the_blame_ends_when_the_server_takes_inputs_again():
    game = play(Game("ddnet").enter(), range(110, 200, 10), input_size=42)
    assert not play(game, [200], is_timed=True).conversation().findings


@pytest.mark.parametrize("is_answered", [True, False])
def test_the_servers_answer_decides_whether_a_short_login_is_dropped(is_answered):
    game = Game("ddnet").enter().client(v06.RconAuth(password="x", request_commands=None))
    game.server(*[v06.RconLine(line="Wrong password.")] * is_answered, game.chunk(v06.Ping()), ack=5)
    for _ in range(5):
        game.server(game.chunk(v06.Ping()), ack=5)
    assert faults(game.read()) == ["ignored-by-peer"] * (not is_answered)


@pytest.mark.parametrize("name", ["snapshot_full.pcap", "items_1024.log.zst"])
def test_a_snapshot_at_the_cap_is_noted_and_no_fault(name):
    assert ("snapshot-full" in codes(packets(DATA / name)), faults(packets(DATA / name))) == (True, [])


def test_a_ddnet_demo_holds_1024_items(tmp_path):
    run("export", "demo", DATA / "items_1024.log.zst", "-o", tmp_path)
    (path,) = tmp_path.iterdir()
    assert max(map(len, played(path).ticks.values())) == 1024
    assert not fits_client(ItemTable({FLAG << 16 | number: (0, 0, 0) for number in range(1024)}), "0.7")


def in_parts(game, data, size=900):
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    for index, piece in enumerate(pieces):
        part(game, index, len(pieces), piece, tick=102, crc=0)
    return game.read()


def ddnet_client(version):
    game = Game("ddnet").enter()
    game.sent.pop()  # the first snapshot
    return game.client(ddnet.ClIsDdnetLegacy(ddnet_version=version))


@pytest.mark.parametrize(("version", "code"), [(16040, "ignored-by-peer"), (20010, "snapshot-full")])
def test_the_cap_is_the_clients_own(version, code):
    flags = delta(*([FLAG, number, 0, 0, 0] for number in range(1024)))
    assert codes(in_parts(ddnet_client(version), flags)) == [code]


def test_a_snapshot_of_over_64_kib():
    data = delta(*([UNSIZED, number, 1000, *[0] * 1000] for number in range(17)))
    assert "takes 68,144 bytes" in text_of(in_parts(Game("ddnet").enter(), data), "ignored-by-peer")


@pytest.mark.parametrize(("dialect", "count"), [("0.6.5", 1), ("ddnet", 0)])
def test_teeworlds_joins_32_parts(dialect, count):
    found = part(Game(dialect).enter(), 32, 33, b"\0", tick=102).read()
    assert sum("33 parts" in text for text in warnings(found)) == count


@pytest.mark.parametrize(("version", "count"), [(16040, 0), (20010, 1)])
def test_only_newer_ddnet_clients_need_utf8(version, count):
    assert len(faults(ddnet_client(version).server(v06.SvMotd(message=b"J\xfcrgen")).read())) == count


@pytest.mark.parametrize(("flags", "count"), [(15, 0), (17, 1)])
def test_07_knows_four_game_flags(flags, count):
    assert len(faults(Game("0.7").enter().server(v07.SvGameInfo(game_flags=flags)).read())) == count


@pytest.mark.parametrize(("dialect", "team", "count"), [("0.7", 1, 0), ("0.7", 2, 1), ("ddnet", 2, 0)])
def test_only_teeworlds_07_ignores_an_item_out_of_range(dialect, team, count):
    game = Game(dialect).enter()
    sent = (v07 if dialect == "0.7" else v06).SnapSingle
    data = delta([FLAG, 0, 0, 0, team])
    game.server(game.chunk(sent(tick=102, delta_tick=103, crc=team, data=data)))
    assert faults(game.read()) == ["ignored-by-peer"] * count
