"""Snapshots: rebuilt from real captures, where the CRC vouches for them, and from deltas written out here."""

from itertools import permutations

import pytest

from tests.support.snapshots import FLAG, UNSIZED, delta, last_snapshot, part, snap, started
from tests.support.teeworlds import (
    DIALECTS,
    FULL,
    Game,
    codes,
    dissected,
    faults,
    game_of,
    messages,
    packets,
    renumbered,
)
from twdissect.common.compiled import replace
from twdissect.games.teeworlds.codec import deltas
from twdissect.games.teeworlds.codec.item_table import ItemTable
from twdissect.games.teeworlds.codec.packing import pack_ints
from twdissect.games.teeworlds.snapshots import parts, store
from twdissect.layers import v06
from twdissect.model.snapshot import Item


@pytest.mark.parametrize("capture", [*FULL.values(), "loss_ddnet", "mixed_075_and_ddnet_to_ddnet"])
def test_real_snapshots_meet_their_crc(capture):
    found = [each.snapshot for each in messages(packets(capture), "snap_single")]
    assert {each.crc_ok for each in found} == {True}
    names = {item.name for each in found for item in each.items}
    assert ("character" in names, "unknown" in names) == (True, False)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_players_are_known_by_name(dialect):
    last = packets(FULL[dialect])[-1]
    assert list(last.names) == [0]
    assert last.names[0][:4] == last.player[:4]  # 0.6 servers mangle what is not ASCII


def test_a_ddnet_item_is_unmapped_until_its_type_is_named():
    by_frame = {each.frame: each for each in packets("full_ddnet")}
    assert "unmapped" in [item.name for item in by_frame[25].messages[-1].snapshot.items]
    final = messages(packets("full_ddnet"), "snap_single")[-1].snapshot
    assert {"ddnet_character", "game_info_ex"} <= {item.name for item in final.select(final.state.items)}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_delta_adds_to_its_base(dialect):
    game = snap(started(dialect), 12, 10, delta([FLAG, 0, 3, -1, 0]), 16)
    assert last_snapshot(game).items == [Item("flag", 0, {"x": 4, "y": 1, "team": 0})]
    assert [item.id for item in last_snapshot(game, full_snapshots=True).items] == [0, 1]
    game.server(game.chunk(v06.SnapEmpty(tick=14, delta_tick=2)))
    final = last_snapshot(snap(game, 16, 14, delta(removed=[FLAG << 16 | 1]), 5))
    assert (final.crc_ok, final.items, final.removed, codes(game.read())) == (True, [], [Item("flag", 1)], [])


def test_values_wrap_at_32_bits():
    final = last_snapshot(snap(started(), 12, 10, delta([FLAG, 0, 2**31 - 1, 0, 0]), 13 - 2**31))
    assert (final.crc_ok, final.items[0].fields["x"]) == (True, -(2**31))


def test_a_wrong_crc_gives_both_numbers():
    packet = snap(started(), 12, 10, delta([FLAG, 0, 1, 0, 0]), 99).last()
    assert (codes([packet]), packet.messages[0].snapshot.crc_ok) == (["snapshot-crc"], False)
    assert "sums to 15, and its CRC is 99" in packet.notes[0].text


def test_without_its_base_a_snapshot_has_deltas():
    game = snap(snap(Game("0.7"), 12, 10, delta([FLAG, 0, 3, 0, 0]), 1), 14, 12, delta([FLAG, 0, 1, 0, 0]), 2)
    assert (codes(game.read()), last_snapshot(game).crc_ok) == (["snapshot-base-missing"], None)
    assert last_snapshot(game).items == [Item("flag", 0, delta={"x": 1, "y": 0, "team": 0})]
    assert last_snapshot(snap(game, 16, -1, delta([FLAG, 0, 1, 1, 1]), 3)).crc_ok


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_capture_that_starts_mid_game_says_once_that_the_base_is_missing(dialect):
    found = dissected(game_of(FULL[dialect])[150:])
    assert (codes(found).count("snapshot-base-missing"), faults(found)) == (1, [])


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_parts_join_in_any_order(order):
    data, game = delta([FLAG, 0, 1, 2, 3]), Game("ddnet")
    for index in (order[0], *order):  # and one comes twice
        part(game, index, 3, data[3 * index : 3 * index + 3])
    assert [each.snapshot and each.snapshot.crc_ok for each in messages(game.read(), "snap")] == [
        None
    ] * 3 + [True]


@pytest.mark.parametrize(
    "numbers",
    [
        [2**31 - 1, 0, 0], [0, 2**31 - 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0], [0, 1, 0, FLAG, 0, 1],
        [0, 1, 0, UNSIZED, 0, 2**31 - 1], [0, 1, 0, UNSIZED, 0, -1], [0, 1, 0, UNSIZED, 0, 16000],
        [0, 1, 0, -1, 0, 0], [0, 1, 0, FLAG, 2**20, 1, 1, 1],
    ],
)  # fmt: skip
def test_an_absurd_delta_is_malformed_and_later_ones_still_decode(numbers):
    game = snap(snap(started(), 12, 10, pack_ints(numbers), 0), 14, 10, delta([FLAG, 0, 1, 0, 0]), 15)
    assert [codes([each]) for each in game.read()[-2:]] == [["malformed"], []]
    assert last_snapshot(game).crc_ok


@pytest.mark.parametrize(("index", "count"), [(0, 2**31 - 1), (0, 0), (2, 2), (-1, 2), (0, 65)])
def test_absurd_parts_are_malformed(index, count):
    assert codes(part(Game("0.7"), index, count, b"\0").read()) == ["malformed"]


def test_a_world_cannot_grow_without_limit():
    rules = deltas.DeltaRules({FLAG: 3})
    many = {FLAG << 16 | number: (0, 0, 0) for number in range(1, deltas.MAX_ITEMS + 1)}
    with pytest.raises(deltas.BadDelta, match="more than 4096 items"):
        deltas.apply_delta(deltas.delta_numbers(delta([FLAG, 0, 0, 0, 0])), ItemTable(many), 0, rules)
    large = {UNSIZED << 16 | number: (0,) * deltas.MAX_ITEM_VALUES for number in range(1, 5)}
    with pytest.raises(deltas.BadDelta, match="more than 65536 values"):
        deltas.apply_delta(deltas.delta_numbers(delta([UNSIZED, 0, 1, 0])), ItemTable(large), 0, rules)


def test_one_packet_cannot_copy_a_large_world_a_hundred_times():
    game, ticks = started(), range(20, 80)
    for tick in range(11, 20):
        snap(game, tick, tick - 1, delta(*([FLAG, tick * 100 + each, 0, 0, 0] for each in range(100))), 14)
    repeats = [v06.SnapSingle(tick=tick, delta_tick=tick - 19, crc=14, data=delta()) for tick in ticks]
    last = game.server(*map(game.chunk, repeats)).last()
    rebuilt = [message.snapshot for message in last.messages if message.snapshot]
    assert {each.crc_ok for each in rebuilt} == {True}
    assert 10 < len(rebuilt) < 30  # of some 50 kB each
    assert [each.code for each in last.notes] == ["malformed"] * (len(ticks) - len(rebuilt))


def test_old_snapshots_and_parts_are_forgotten(monkeypatch):
    monkeypatch.setattr(store, "MAX_KEPT", 4)
    game = started()
    for tick in range(11, 20):
        snap(game, tick, 10, delta(), 14)
    assert codes(game.read()) == ["snapshot-base-missing"]
    data, game = delta([FLAG, 0, 1, 2, 3]), Game("0.7")
    for tick in range(parts.MAX_UNFINISHED + 1):
        part(game, 0, 2, data[:4], tick)
    assert last_snapshot(part(game, 1, 2, data[4:], 1)).crc_ok
    assert last_snapshot(part(game, 1, 2, data[4:], 0)) is None


def test_an_item_without_a_layer_is_noted_once():
    game = snap(snap(Game("0.7"), 10, -1, delta([UNSIZED, 0, 1, 7]), 7), 12, -1, delta([UNSIZED, 0, 1, 7]), 7)
    assert codes(game.read()) == ["unknown-message"]
    assert last_snapshot(game).items == [Item("unknown", 0, {"type": UNSIZED, "data": [7]})]


@pytest.mark.parametrize(
    ("dialect", "sound", "is_noted"),
    [*(("0.7", sound, True) for sound in (15, 21, 22, 23)), ("0.7", 14, False), ("0.6.5", 15, False)],
)
def test_sounds_that_07_moved_into_the_character(dialect, sound, is_noted):
    event = [v06.SoundWorld.wire_ids[dialect], 0, 0, 0, sound]
    assert codes(snap(Game(dialect), 10, -1, delta(event), sound).read()) == ["removed-in-0.7"] * is_noted


def test_a_snapshot_of_the_last_map_is_no_base():
    game = started()
    game.server(game.layers.MapChange(name_="next"))
    packet = snap(game, 12, 10, delta([FLAG, 0, 1, 0, 0]), 99).last()
    assert (codes([packet]), packet.messages[0].snapshot.crc_ok) == (["snapshot-base-missing"], None)


@pytest.mark.parametrize(("silence", "crc_ok"), [(2, True), (4, None)])
def test_a_delta_waits_for_its_base_until_its_game_falls_silent(silence, crc_ok):
    """Another game's packets would otherwise pile up behind it."""
    game = started().chat().chat()
    *before, early, base = snap(
        snap(game, 14, 12, delta([FLAG, 0, 1, 0, 0]), 16), 12, 10, delta([FLAG, 0, 1, 0, 0]), 15
    ).sent
    other = [replace(each, time=early.time + silence) for each in Game("0.7", client_port=50001).sent]
    found = dissected(renumbered([*before, early, *other, replace(base, time=early.time + silence)]))
    assert [each.snapshot.crc_ok for each in messages(found, "snap_single")] == [True, crc_ok, True]
