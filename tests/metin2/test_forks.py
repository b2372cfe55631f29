"""A fork's own sequence bytes and sizes: all is read with its source, and nothing is invented without."""

from collections import Counter

import pytest

import twdissect
from tests.support import SHARED, needs_shared, run, run_json
from tests.support.metin2 import (
    CLIENT_KEY,
    HANDSHAKE,
    LOGIN2,
    MOVED,
    MOVES,
    C,
    S,
    any_cut,
    codes,
    dissected,
    encrypted,
    in_game,
    messages,
    names,
    notes,
    phase,
    segments,
    talk,
)
from tests.support.metin2_source import server_with, traffic_log
from twdissect.games.metin2.crypto.keys import STATIC_KEYS
from twdissect.games.metin2.layers import gc

OWN = bytes([7, 2, 0x85, 3, 10, 254, 0x41, 1, 19])  # most are opcodes too
RECORDED = SHARED / "public" / "metin2-recorded"


def session(series):
    moves = [each + series[at : at + 1] for at, each in enumerate(MOVES, 1)]
    return [*in_game(series[:1]), *((C, each) for each in moves)]


@pytest.mark.parametrize(("name", "cause"), [("Stun", None), ("Sorry", "refused")])
def test_a_classic_packet_at_anothers_opcode_does_not_play_its_part(tmp_path, name, cause):
    layers = tmp_path / "fork.py"
    declaration = f"class {name}(GC, id={gc.LoginFailure.wire_id}):\n    fields_desc = [U32('vid')]\n"
    layers.write_text(f"from twdissect.layers import *\n{declaration}")
    sent = bytes([gc.LoginFailure.wire_id, 1, 2, 0, 0])
    log = traffic_log(tmp_path / "traffic.log", [*in_game(), (S, sent)])
    assert run_json("stats", log, "--load", layers)[0]["connections"][0]["cause"] == cause


def test_an_own_series_under_xtea():
    static = STATIC_KEYS[0].value
    moves = [encrypted(CLIENT_KEY, each + OWN[at : at + 1]) for at, each in enumerate(MOVES, 1)]
    login = [(S, phase("login")), (C, encrypted(static, LOGIN2 + OWN[:1]))]
    packets = any_cut([*HANDSHAKE, *login, *((C, each) for each in moves)])
    assert (names(packets, "CG")[1:], codes(packets)) == (["login2"] + ["player_move"] * 8, [])
    assert bytes(each.sequence for each in messages(packets, "CG")[1:]) == OWN


@pytest.mark.parametrize(("earlier", "wanted"), [(1, []), (2, ["sequence-mismatch"])])
def test_an_own_series_is_checked_once_two_connections_agree(earlier, wanted):
    source = []
    for port, series in enumerate([OWN] * earlier + [OWN[:4] + b"\x99" + OWN[5:]], 50000):
        source += segments(session(series), ports=(port, 13001))
    for frame, each in enumerate(source, 1):
        each.frame = frame
    packets = dissected(source)
    assert codes(packets) == wanted
    assert all("other connections have 0x0a" in each.text for each in notes(packets))


@pytest.mark.parametrize("size", [4, 8])
def test_the_traffic_shows_a_64_bit_build(tmp_path, size):
    news = b"\xe6" + b"\xee" * size + b"\x07"
    log = traffic_log(tmp_path / "log", [*in_game(), (S, news + MOVED)])
    packets = run_json("read", log, "--headers", server_with(tmp_path, "long when; BYTE count;"))
    first, *moves = packets[-1]["messages"]
    assert (first["fields"]["count"], len(moves), packets[-1]["notes"]) == (7, 8, [])


def test_a_packet_found_inside_a_long_surplus_is_uncertain():
    false = bytes(gc.Warp(x=469200, y=951900, port=13001))
    found = messages(talk([*in_game(), (S, MOVED + b"\xde" * 30 + false + MOVED)]), "GC")[12:]
    assert [(each.name, bool(each.uncertain)) for each in found[1:4]] == [
        ("warp", True), ("move", True), ("move", False),
    ]  # fmt: skip


def test_headers_are_not_advised_once_they_are_given(tmp_path):
    target = bytes(gc.Target(vid=74307, hp_percent=50))
    log = traffic_log(tmp_path / "log", [*in_game(), *[(S, target + b"\xde\xde" + MOVED)] * 3])
    assert "--headers" in run("read", log).stdout
    shown = str(run_json("read", log, "--headers", server_with(tmp_path, "BYTE count;")))
    assert ("target seems 2 bytes longer" in shown, "--headers" in shown) == (True, False)


@needs_shared
@pytest.mark.parametrize("name", ["xtea_own_series.pcap.zst", "agreement_core1.log.zst"])
def test_a_real_fork_without_its_headers(name):
    layouts = twdissect.stats(RECORDED / name)["layouts"]
    sizes = {each["name"]: each["observed"] and each["observed"] - each["expected"] for each in layouts}
    true = {"login_success4": 160, "skill_levels": 1020, "character_info": 40, "whisper": 40}
    assert all(sizes[packet] in (None, size) for packet, size in true.items())
    sure = Counter(m.name for p in twdissect.read(RECORDED / name) for m in p.messages if not m.uncertain)
    assert (sure["attack"], sure["mark_block"], sure["old_skill_levels"], sure["shop_sign"]) == (15, 0, 0, 0)
