"""Captures that start mid-game. The whole capture, which its CRCs vouch for, tells what is true."""

import pytest

from tests.support.snapshots import FLAG, delta, last_snapshot, snap
from tests.support.teeworlds import FULL, Game, dissected, game_of, messages
from twdissect.model.snapshot import Item


def test_an_item_that_was_removed_and_sent_again_is_known():
    game = snap(Game("0.7"), 12, 10, delta([FLAG, 1, 1, 1, 0], removed=[FLAG << 16]), 1)
    snap(game, 14, 12, delta([FLAG, 0, 5, 6, 1]), 1)
    final = last_snapshot(snap(game, 16, 14, delta([FLAG, 0, 2, 0, 0], [FLAG, 1, 1, 0, 0]), 1))
    assert final.crc_ok is None
    assert final.items == [
        Item("flag", 0, {"x": 7, "y": 6, "team": 1}, {"x": 2, "y": 0, "team": 0}),
        Item("flag", 1, None, {"x": 1, "y": 0, "team": 0}),
    ]


def test_a_removal_tells_nothing_about_a_delta_on_an_earlier_base():
    game = snap(Game("0.7"), 12, 10, delta(removed=[FLAG << 16]), 1)
    assert last_snapshot(snap(game, 14, 10, delta([FLAG, 0, 5, 6, 1]), 1)).items[0].fields is None


@pytest.mark.parametrize("capture", FULL.values())
def test_no_value_is_a_guess(capture):
    def items_by_tick(datagrams):
        found = messages(dissected(datagrams, full_snapshots=True), "snap_single")
        return {each.snapshot.tick: each.snapshot.items for each in found}

    truth = items_by_tick(game_of(capture))
    known = [
        (tick, item)
        for tick, items in items_by_tick(game_of(capture)[100:]).items()
        for item in items
        if item.fields
    ]
    assert known
    for tick, item in known:
        assert item.name == "unmapped" or Item(item.name, item.id, item.fields) in truth[tick]
