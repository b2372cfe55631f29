"""Servers whose packets are not the classic ones: which packet is blamed, and by how much."""

import pytest

from tests.support import run_json
from tests.support.metin2 import (
    MOVED,
    MOVES,
    C,
    S,
    codes,
    conversation,
    dissected,
    in_game,
    made_up,
    marked,
    messages,
    names,
    notes,
    segments,
    segments_of,
    talk,
)
from twdissect.games.metin2.layers import cg, gc

DAMAGE = bytes(gc.DamageInfo(vid=20000, flags=["normal"], damage=300))


def layouts(source, index=0):
    return {
        each.name: (each.expected, each.observed) for each in conversation(source, index).layouts.values()
    }


def blamed(packets):
    return [each.message.name for each in notes(packets) if each.code == "layout-mismatch"]


@pytest.mark.parametrize(
    ("name", "culprit", "sizes", "count"),
    [
        ("chat_with_language", "chat", (9, None), 1),
        ("fields_inserted", "character_add", (35, 43), 6),
        ("packet_too_short", "damage_info", (10, 8), 12),
    ],
)
def test_the_packet_at_fault_is_blamed_and_no_other_is_lost(name, culprit, sizes, count):
    source = segments_of(made_up(name))
    packets = dissected(source)
    assert (layouts(source), blamed(packets), len(notes(packets))) == (
        {culprit: sizes},
        [culprit] * count,
        count,
    )
    assert not [each for each in messages(packets) if each.name == "unknown" or each.uncertain]


def test_a_fork_is_diagnosed():
    assert layouts(segments_of(made_up("fork_session")), 1) == {
        "login_success4": (329, None), "character_info": (54, 66), "character_update": (35, None),
    }  # fmt: skip


def test_under_xtea_padding_leaves_a_size_unsure():
    source = segments_of(made_up("fork_session_xtea"))
    assert layouts(source, 1)["character_update"] == (35, None)
    assert set(layouts(source, 1)) <= {"login_success4", "character_info", "character_update"}
    assert any("character_update seems longer than" in each.finding for each in notes(dissected(source)))


def test_text_after_a_nul_is_kept():
    packets = run_json("read", made_up("chat_with_language"))
    assert packets[-1]["messages"][0]["fields"]["message"] == "de\0\0\0Alice : selling sword"


def test_zeros_that_may_be_padding_blame_nobody_and_a_short_file_reads_the_packet(tmp_path):
    assert not codes(dissected(segments_of(made_up("item_set_54_bytes"))))
    (tmp_path / "fork.py").write_text(
        "from twdissect.layers import U32, change_fields, gc\nchange_fields(gc.ItemSet, U32('count'))\n"
    )
    packets = run_json("read", made_up("item_set_54_bytes"), "--load", tmp_path / "fork.py")
    assert packets[-1]["messages"][0]["fields"]["extras"]["sockets"] == [28430, 1, 1]


@pytest.mark.parametrize("missing", [1, 2, 4])
def test_a_packet_that_is_too_short(missing):
    turns = [*in_game(), *[(S, DAMAGE[:-missing] + MOVED)] * 3]
    packets = talk(turns)
    assert names(packets, "GC")[4:] == (["damage_info"] + ["move"] * 8) * 3
    assert layouts(segments(turns)) == {"damage_info": (10, 10 - missing)}
    fields = messages(packets, "GC")[4].fields
    assert (fields["vid"], fields.get("damage"), fields.get("extra", "")) == (
        20000,
        None,
        DAMAGE[6:-missing].hex(),
    )


def test_a_clients_short_packet_keeps_its_sequence_byte():
    sent = [*MOVES[:4], bytes(cg.Attack(victim=20000))[:-2], *MOVES]
    packets = talk([*in_game(), (C, marked(sent))])
    assert (blamed(packets), codes(packets)) == (["attack"], ["layout-mismatch"])
    assert b"".join(bytes([each.sequence]) for each in messages(packets, "CG")[2:]) == marked(
        [b""] * len(sent)
    )


def test_one_unknown_packet_blames_nobody():
    assert not layouts(segments([*in_game(), (S, DAMAGE + b"\xde\x01\x02" + MOVED)]))


def test_a_suspect_that_then_comes_whole_is_cleared():
    twice = [*in_game(), *[(S, DAMAGE + b"\xde" + MOVED)] * 2]
    assert layouts(segments(twice)) == {"damage_info": (10, 11)}
    assert not layouts(segments([*twice, *[(S, DAMAGE + MOVED)] * 9]))
