"""What many connections take, and what the report says of those that had to be forgotten."""

import gc
import tracemalloc

import pytest

from benchmarks.large_inputs import joins_amid_a_flood
from tests.support.teeworlds import datagrams
from twdissect.capture.records import CaptureCounters, Datagram
from twdissect.common.compiled import replace
from twdissect.engine import limits
from twdissect.engine.flow import Context
from twdissect.engine.table import MEASURING_FRAMES, FlowTable
from twdissect.engine.verdict import FORGOTTEN
from twdissect.model.settings import Settings
from twdissect.outputs.stats import game_counter
from twdissect.outputs.stats.counter import MAX_CONNECTIONS, StatsCounter
from twdissect.outputs.stats.summary import capture_warnings

JOINS, FRAMES_PER_JOIN = 16, 90


@pytest.fixture(scope="module")
def joins(tmp_path_factory):
    """None of them closes."""
    path = tmp_path_factory.mktemp("joins") / "joins.pcap"
    return datagrams(joins_amid_a_flood(path, JOINS, FRAMES_PER_JOIN, forged_per_join=0))


def apart(joins, seconds):
    return [replace(each, time=each.time + at // FRAMES_PER_JOIN * seconds) for at, each in enumerate(joins)]


def counted(source):
    counter = StatsCounter()
    counter.listen(context := Context(Settings(), CaptureCounters()))
    table = FlowTable(context)
    for batch in table.feed(source):
        for packet in batch:
            counter.add(packet)
    return table, counter


def traced_bytes():
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


def test_flows_take_no_more_than_they_count_and_resting_games_take_little(joins, monkeypatch):
    source = apart(joins, 2)
    monkeypatch.setattr(game_counter, "SWEEP_GAMES", 2)
    counted(source[:FRAMES_PER_JOIN])  # what is made once in a process
    tracemalloc.start()
    try:
        table, counter = counted(source)
        for entry in table.entries():
            entry.flow.forget()
        estimate = sum(limits.FLOW_BYTES + each.flow.state_bytes for each in table.entries())
        del entry
        with_flows = traced_bytes()
        table.finish()
        with_counters = traced_bytes()
        counter.connections.clear()
        counter.games.in_memory.clear()
        counters = with_counters - traced_bytes()
    finally:
        tracemalloc.stop()
    assert with_flows - with_counters < estimate < 32_000 * JOINS
    assert 0 < counters < 6_000 * JOINS


@pytest.mark.parametrize(("seconds", "cause"), [(0.4, None), (4, "unknown")])
def test_a_forgotten_connection_has_a_cause_only_for_a_silence_that_was_seen(
    joins, monkeypatch, seconds, cause
):
    monkeypatch.setattr(limits, "MAX_STATE_BYTES", 200_000)
    table, counter = counted(apart(joins, seconds))
    for packet in table.finish():
        counter.add(packet)
    report = counter.report(CaptureCounters())
    forgotten = [each for each in report.connections if each.ending.endswith(FORGOTTEN)]
    assert [each.packets for each in report.connections] == [FRAMES_PER_JOIN] * JOINS  # none is split
    assert len(forgotten) > JOINS // 2
    assert {each.cause for each in forgotten} == {cause}
    assert not any("of the capture" in each.ending for each in forgotten)
    assert [*capture_warnings(report)] == [
        f"To save memory, {len(forgotten)} connections could not be followed to the end."
    ]


def test_the_requests_of_a_flood_leave_the_list_when_the_table_closes_them():
    request = Datagram(0, 0.0, "", 4000, "10.0.0.1", 8303, b"\xff" * 10 + b"gie3\x01", 15)
    flood = [
        replace(request, frame=at + 1, time=1 + at / 10_000, src=f"100.64.{at >> 8}.{at & 255}")
        for at in range(9000)
    ]
    table, counter = counted(flood)
    for packet in table.finish():
        counter.add(packet)
    report = counter.report(CaptureCounters())
    assert len(report.connections) + report.unlisted.connections == report.packets == len(flood)
    late = [each for each in counter.connections.values() if each.first_frame > MAX_CONNECTIONS * 3 // 4]
    assert late and sum(each.conversation.forgotten_after is not None for each in late) <= MEASURING_FRAMES
