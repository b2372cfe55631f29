"""Captures that each hold one kind of fault, and what is said of them."""

import pytest

from tests.support import CAPTURES, SHARED, needs_shared, run, run_json
from tests.support.scripted_games import stats
from tests.support.teeworlds import DATA, codes, conversations, datagrams, faults, packets, text_of, verdict

FAULTS = DATA / "faults"
FLOODS = SHARED / "faults" / "teeworlds"


@pytest.mark.parametrize(
    ("name", "frame", "code", "field", "words"),
    [
        ("not_vital", 4, "ignored-by-peer", "vital", "sv_broadcast is not vital"),
        ("out_of_range", 4, "ignored-by-peer", "client_id", "is 300, outside -1 to 127"),
        (
            "oversized_snap",
            4,
            "ignored-by-peer",
            "data",
            "990 bytes of data; the client drops a part of more",
        ),
        ("control_with_chunks", 4, "ignored-by-peer", "num_chunks", "a control packet has num_chunks 1"),
        ("control_with_chunks", 5, "ignored-by-peer", "num_chunks", "no chunks, and asks for no resend"),
        ("info_128_slots", 4, "ignored-by-peer", "max_clients", "max_clients is 128, more than 64"),
        ("query_unanswered", 4, "no-reply", "", "0.7, which answers only after a token request"),
        (
            "info_first_part_lost",
            2,
            "incomplete-info",
            "num_clients",
            "first part, info_extended, is missing",
        ),
        ("size_wrapped", 4, "malformed", "message", "1,102 bytes overflowed the 10-bit size"),
    ],
)
def test_the_note_names_the_rule_on_its_field(name, frame, code, field, words):
    found = packets(FAULTS / f"{name}.pcap")
    note = found[frame - 1].notes[0]
    assert (note.code, note.field) == (code, field)
    assert words in note.text
    assert faults(found[: frame - 1][:3]) == []


def test_a_ban_in_06s_form_is_no_version_mismatch():
    assert codes(packets(FAULTS / "banned_07.pcap")) == ["join-stalled"]
    assert "You have been banned" in verdict(datagrams(FAULTS / "banned_07.pcap")).ending


@pytest.mark.parametrize(
    ("port", "player", "owed", "cause"),
    [
        (40007, "seq0", "info", "sequence number 0, but numbering"),
        (40010, "badack", "info", "the ack is 500"),
        (40013, "nosysbit", "info", "with the system bit set, id 1 would be info"),
        (40016, "noready", "ready", "cl_start_info comes before the server has taken ready"),
    ],
)
def test_a_stalled_join_has_its_step_and_its_cause(port, player, owed, cause):
    found = [each for each in packets(CAPTURES / "join_bugs_075.pcap") if port in (each.sport, each.dport)]
    conversation = conversations(datagrams(CAPTURES / "join_bugs_075.pcap"))[found[0].connection - 1]
    assert (conversation.entered, conversation.player) == (False, player)
    _, at_fault, ending = verdict(datagrams(CAPTURES / "join_bugs_075.pcap"), conversation.number)
    assert f"client owes {owed}" in text_of(found, "join-stalled")
    assert at_fault == "client" and cause in text_of(found, "join-stalled") and cause in ending


def test_of_those_that_entered_one_acknowledges_no_snapshot():
    capture = CAPTURES / "join_bugs_075.pcap"
    entered = [each["client"][-5:] for each in stats(capture)["connections"] if each["entered"]]
    assert entered == ["40001", "40020"]
    assert faults(each for each in packets(capture) if each.connection == 1) == []
    deaf = [each for each in packets(capture) if each.sport == 40020]
    assert "acknowledges no snapshot" in text_of(deaf, "ignored-by-peer")


@needs_shared
def test_a_real_flood_has_its_sources():
    [report] = run_json("stats", FLOODS / "flood_ddnet.pcap.zst")
    assert [(each["address"], each["packets"]) for each in report["sources"][:2]] == [
        ("127.66.6.6", 4000),
        ("127.77.7.7", 2000),
    ]
    assert report["source_networks"][0]["address"] == "127.88.8.0/24"
    assert sum(each["half_open"] for each in [*report["sources"], report["other_sources"]]) == 4000


@needs_shared
def test_a_flood_in_a_handshake_leaves_its_map_whole(tmp_path):
    run("export", "maps", FLOODS / "flood_in_handshake.pcap.zst", "-o", tmp_path)
    assert len(list(tmp_path.glob("*.map"))) == 1
