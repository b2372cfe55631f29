"""The field tree of a delta, and the snapshot as a value."""

import copy
import pickle
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import run
from tests.support.snapshots import DATA, FLAG, delta, last_snapshot, snap, started
from tests.support.teeworlds import FULL, dissected, game_of, messages
from twdissect.fields.field import DisplayOptions
from twdissect.fields.node import Buffer
from twdissect.games.teeworlds.codec.packing import pack_ints
from twdissect.model.item_nodes import ItemNode
from twdissect.model.tree import describe


def nodes_of(snapshot):
    return snapshot.nodes(Buffer("wire", b"..." + snapshot.delta), 3, {})


def leaves_of(snapshot):
    return [leaf for node in nodes_of(snapshot) for leaf in node.leaves()]


def rows_of(snapshot):
    return [(leaf.label, *describe(leaf, DisplayOptions())) for leaf in leaves_of(snapshot)]


def snapshots_of(datagrams, **settings):
    return [each.snapshot for each in messages(dissected(datagrams, **settings), "snap_single")]


def test_each_number_of_a_delta_has_a_leaf():
    game = snap(started(), 12, 10, delta([FLAG, 0, 300, -1, 0], removed=[FLAG << 16 | 1]), 302)
    assert rows_of(last_snapshot(game)) == [
        ("num_removed", "1", ""), ("num_items", "1", ""), ("num_temp", "0", "always 0"),
        ("removed", "type 5, id 1", "flag 1"), ("type", "5", ""), ("id", "0", ""),
        ("x", "301", "+300"), ("y", "1", "-1"), ("team", "0", ""),
    ]  # fmt: skip


@pytest.mark.parametrize("capture", FULL.values())
@pytest.mark.parametrize(("first", "lists_all"), [(0, False), (0, True), (150, False)])
def test_the_leaves_cover_the_delta_once_and_agree_with_the_items(capture, first, lists_all):
    for snapshot in snapshots_of(game_of(capture)[first : first + 120], full_snapshots=lists_all):
        covered = [at for leaf in leaves_of(snapshot) for at in range(leaf.start, leaf.end)]
        assert sorted(covered) == list(range(3, 3 + len(snapshot.delta)))
        items = [node for node in nodes_of(snapshot) if isinstance(node, ItemNode)]
        assert sorted(node.label for node in items) == sorted(
            f"{each.name} {each.id}" for each in snapshot.items
        )
        runs = [
            [*run]
            for _, run in groupby((node for node in items if node.data), lambda node: node.children[0].value)
        ]
        assert snapshot.sizes() == [
            (run[0].name, len(run), sum(len(node.data) for node in run)) for run in runs
        ]


def test_a_snapshot_is_a_value():
    first, second = (snapshots_of(game_of("full_ddnet")[:100]) for _ in range(2))
    assert first == second == copy.deepcopy(first)
    assert [each.items for each in pickle.loads(pickle.dumps(first))] == [each.items for each in first]
    with pytest.raises(TypeError):
        first[-1].state.items[0] = ()


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.integers(-1, 6) | st.sampled_from([50, 70000]), max_size=20),
    st.binary(max_size=7),
    st.booleans(),
)
def test_the_leaves_cover_any_delta_once(numbers, tail, has_base):
    data = pack_ints(numbers) + tail
    message = snap(started(), 12, 10 if has_base else 8, data, 1).last(show_secrets=True).messages[0]
    snapshot = message.snapshot or message.broken_snapshot
    covered = [at for leaf in leaves_of(snapshot) for at in range(leaf.start, leaf.end)]
    assert covered == list(range(3, 3 + len(data)))
    assert all(describe(leaf, DisplayOptions())[0] for leaf in leaves_of(snapshot))


def test_a_broken_delta_has_its_rows_up_to_the_fault():
    output = run("read", "-V", "-Y", "frame == 2", DATA / "delta_mistakes_075.pcap").stdout
    rows = [" ".join(line.split()) for line in output.partition("broken\n")[2].splitlines()]
    assert rows[3:7] == ["pickup 1", "0000 0100 type 4", "0000 0001 id 1", "0000 0011 x 3"]
    assert "player_input 4 ends after 5 of its 10 numbers" in rows
