"""Deltas that a home-made server gets wrong: what the real client makes of them, and what the note says."""

import pytest

from tests.support.snapshots import DATA, FLAG, UNSIZED, delta, last_snapshot, snap, started
from tests.support.teeworlds import Game, codes, messages, packets
from twdissect.model.snapshot import Item


def test_a_snapshot_meets_its_crc_exactly_if_the_real_client_acked_it():
    found = packets(DATA / "odd_deltas_075.pcap")
    acked = {each.fields["ack_snapshot"] for each in messages(found, "input")}
    sent = [
        (packet, each.snapshot) for packet in found for each in packet.messages if each.name == "snap_single"
    ]
    with_surplus = [snapshot for packet, snapshot in sent if 93 <= packet.frame < 162]
    assert [(each.crc_ok, each.tick in acked) for each in with_surplus] == [(True, True)] * 21
    repeating = [(packet, snapshot) for packet, snapshot in sent if packet.frame >= 162][:22]
    assert [(each.crc_ok, each.tick in acked) for _, each in repeating] == [(False, False)] * 22
    assert all("pickup 1 is repeated" in packet.notes[0].text for packet, _ in repeating)
    assert repeating[0][1].items == [Item("pickup", 1, {"x": 300, "y": 400, "type": "grenade"})]


@pytest.mark.parametrize(
    ("frame", "code", "cause"),
    [
        (2, "malformed", "sends a size for pickup"),
        (3, "malformed", "the zero after its two counts is left out"),
        (4, "snapshot-crc", "pickup is sent with 4 numbers, and has 3"),
        (5, "snapshot-crc", "pickup 1 is repeated"),
        (6, "ignored-by-peer", "delta_tick must be tick + 1"),
        (7, "snapshot-crc", "its count of items is 1, and it holds 2"),
    ],
)
def test_the_note_names_the_mistake(frame, code, cause):
    found = packets(DATA / "delta_mistakes_075.pcap")
    assert (codes(found[:1]), codes([found[frame - 1]])) == ([], [code])
    assert cause in found[frame - 1].notes[0].finding


@pytest.mark.parametrize(
    ("data", "base", "crc", "cause"),
    [
        (delta([FLAG, 0, 4, 2, 0]), 10, 17, "carry their values"),
        (delta([FLAG, 0, 3, 0, 0]), 10, 3, "sums only the delta"),
        (delta([FLAG, 0, 3, 0, 0]), -1, 0, "not to be filled in"),
        (delta([FLAG, 0, 4, 2, 0], removed=[FLAG << 16]), 10, 17, "removed and sent at once"),
        (delta([23, 0, 7]), 10, 21, "leaves out the size of player_info_race"),
        (delta([FLAG, 2, 3, 0, 1]), 10, 4, "sums only the delta"),
    ],
)
def test_further_mistakes(data, base, crc, cause):
    assert cause in snap(started(), 12, base, data, crc).last().notes[0].finding


def test_a_wrong_base_is_named_and_no_cause_is_made_up():
    game = snap(started(), 11, 10, delta([FLAG, 0, 100, 0, 0]), 114)
    assert (
        "fits the base at tick 11" in snap(game, 12, 10, delta([FLAG, 0, 1, 0, 0]), 115).last().notes[0].text
    )
    assert "probably" not in snap(game, 13, 10, delta([FLAG, 0, 1, 0, 0]), 999).last().notes[0].text


def test_an_item_that_one_delta_removes_and_sends_is_added_to_the_base():
    final = last_snapshot(snap(started(), 12, 10, delta([FLAG, 0, 3, 0, 0], removed=[FLAG << 16]), 17))
    assert (final.crc_ok, final.items[0].fields["x"]) == (True, 4)


@pytest.mark.parametrize(
    ("dialect", "sent", "crc", "data"),
    [
        ("0.7", [1], 16, [8, 8]),
        ("0.6.5", [1, 1, 0], 17, [8, 9]),
        ("0.7", [1, 1, 5], 22, None),
        ("ddnet", [1], 16, None),
    ],
)
def test_a_resized_item_keeps_its_size_or_is_refused(dialect, sent, crc, data):
    game = snap(Game(dialect), 10, -1, delta([UNSIZED, 0, 2, 7, 8]), 15)
    packet = snap(game, 12, 10, delta([UNSIZED, 0, len(sent), *sent]), crc).last()
    snapshot = packet.messages[0].snapshot
    assert (snapshot and snapshot.items[0].fields["data"], codes([packet])) == (
        data,
        [] if data else ["malformed"],
    )
    assert not snapshot or snapshot.sizes() == [("unknown", 1, 3 + len(sent))]
