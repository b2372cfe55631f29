"""Frames that a capture lacks, holds twice or has out of order never change what is shown of the others."""

from functools import cache
from random import Random

import pytest

from tests.support.teeworlds import (
    FULL,
    codes,
    conversations,
    datagrams,
    dissected,
    each_dialect,
    faults,
    game_of,
    messages,
    renumbered,
)
from twdissect.common.compiled import attributes, replace

GAMES = [*FULL.values(), "loss_ddnet"]
FRAMES = 160


def dropped(source, random):
    share = random.choice([0.02, 0.1, 0.4])
    return [each for each in source if random.random() > share]


def holed(source, random):
    start = random.randrange(40)
    return source[:start] + source[start + random.randrange(1, 60) :]


def one_way(source, random):
    port = random.choice([source[0].sport, source[0].dport])
    return [each for each in source if each.sport == port]


def doubled(source, random):
    return [each for each in source for _ in range(random.choice([1, 1, 2]))]


def swapped(source, random):
    source = list(source)
    for _ in range(5):
        one = random.randrange(len(source) - 3)
        other = one + random.randrange(1, 4)
        source[one], source[other] = source[other], source[one]
    return source


def items_of(message):
    return {(item.name, item.id): item.fields for item in message.snapshot.items if item.fields is not None}


@cache
def original(capture):
    return dissected(renumbered(game_of(capture)[:FRAMES]), full_snapshots=True)


@pytest.mark.parametrize("mishap", [dropped, holed, one_way, doubled, swapped])
@pytest.mark.parametrize("capture", GAMES)
def test_what_is_still_shown_is_true_and_what_is_missing_has_a_note(capture, mishap):
    truth = original(capture)
    states = {each.snapshot.tick: items_of(each) for each in messages(truth) if each.snapshot}
    for seed in range(4):
        source = mishap(renumbered(game_of(capture)[:FRAMES]), Random(f"{capture} {seed}"))
        found = dissected(renumbered(source), full_snapshots=True)
        assert faults(found) == []
        orders = {"to_server": set(), "to_client": set()}
        for datagram, packet in zip(source, found, strict=True):
            was = truth[datagram.frame - 1]
            assert packet.direction == was.direction
            assert [(each.name, each.fields) for each in packet.messages] == [
                (each.name, each.fields) for each in was.messages
            ]
            orders[packet.direction] |= {each.sequence for each in packet.messages if each.vital}
        snapshots = [each for each in messages(found) if each.snapshot]
        for message in snapshots:
            assert items_of(message).items() <= states[message.snapshot.tick].items()
        if any(items_of(each) != states[each.snapshot.tick] for each in snapshots):
            assert "snapshot-base-missing" in codes(found)
        for way, seen in orders.items():
            if seen and len(seen) <= max(seen) - min(seen):
                assert "sequence-gap" in codes(each for each in found if each.direction == way)


@each_dialect
def test_a_delta_that_overtakes_its_base_waits_for_it(dialect):
    truth = original(FULL[dialect])
    snapshots = [
        (each.frame, message.snapshot) for each in truth for message in each.messages if message.snapshot
    ]
    for frame, snapshot in [each for each in snapshots if each[1].base_frame][:40:8]:
        source = renumbered(game_of(FULL[dialect])[:FRAMES])
        source[frame - 1], source[snapshot.base_frame - 1] = (
            source[snapshot.base_frame - 1],
            source[frame - 1],
        )
        found = dissected(renumbered(source), full_snapshots=True)
        assert [each.frame for each in found] == list(range(1, FRAMES + 1))
        assert {each.snapshot.tick: items_of(each) for each in messages(found) if each.snapshot} == {
            each.snapshot.tick: items_of(each) for each in messages(truth) if each.snapshot
        }
        assert not {"snapshot-base-missing", *faults(found)} & set(codes(found))


@each_dialect
def test_a_late_snapshot_after_a_close_has_no_note(dialect):
    source = game_of(FULL[dialect])
    early = next(each for each in original(FULL[dialect])[100:] if any(m.snapshot for m in each.messages))
    late = replace(source[early.frame - 1], time=source[-1].time)
    found = dissected(renumbered([*source[: early.frame - 1], *source[early.frame - 1 :], late]))
    assert (found[-2].messages[0].name, codes(found[-1:]).count("snapshot-base-missing")) == ("close", 0)
    assert found[-1].messages[-1].snapshot.crc_ok is None


@pytest.mark.parametrize("start", [0, 100])
@each_dialect
def test_a_duplicate_is_no_resend_and_changes_no_state(dialect, start):
    source, twice = renumbered(datagrams(FULL[dialect])[start:FRAMES]), []
    for datagram in source:
        twice += [datagram, replace(datagram, duplicate_of=len(twice) + 1)]
    found, once = dissected(renumbered(twice)), dissected(source)
    assert [codes([each]) for each in found[1::2]] == [["duplicate"]] * len(once)
    assert [codes([each]) for each in found[::2]] == [codes([each]) for each in once]
    assert all(each.ignored and not each.snapshot for each in messages(found[1::2]))
    assert [each.direction for each in found[1::2]] == [each.direction for each in once]
    known_twice, known_once = (map(attributes, conversations(each)) for each in (renumbered(twice), source))
    assert [*known_twice] == [*known_once]
