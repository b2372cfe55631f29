"""Memory stays within its budget, and a flood never splits a game."""

import pytest

from tests.support import ROOT
from tests.support.teeworlds import datagrams, game_of, messages, renumbered
from twdissect.capture.records import CaptureCounters
from twdissect.common.compiled import replace
from twdissect.engine import limits, table
from twdissect.engine.flow import Context
from twdissect.model.settings import Settings


def run_table(source):
    """The packets, the warnings, and the most flows and bytes that were kept at once."""
    warnings, found, most = [], [], (0, 0)
    flows = table.FlowTable(Context(Settings(), CaptureCounters(warnings.append)))
    for start in range(0, len(source), 128):
        for batch in flows.feed(source[start : start + 128]):
            found += batch
        entries = flows.entries()
        most = max(most[0], len(entries)), max(most[1], sum(each.flow.state_bytes for each in entries))
    return [*found, *flows.finish()], warnings, most


def forged(datagram, numbers):
    return [replace(datagram, src=f"100.64.{number >> 8}.{number & 255}") for number in numbers]


@pytest.fixture
def room_for_400_flows(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STATE_BYTES", 400 * limits.FLOW_BYTES)
    monkeypatch.setattr(limits, "HALF_OPEN_ALWAYS_KEPT", 50)


@pytest.mark.parametrize(("after", "flood"), [(1, 300), (3, 1500), (100, 1500)])
def test_forged_connects_never_split_a_game(room_for_400_flows, after, flood):
    game = game_of("full_ddnet")
    found, warnings, (flows, _) = run_table(
        renumbered([*game[:after], *forged(game[0], range(flood)), *game[after:]])
    )
    own = [packet for packet in found if packet.connection == 1]
    assert len(own) == len(game)
    assert {each.snapshot.crc_ok for each in messages(own, "snap_single")} == {True}
    assert flows <= 400 + table.MEASURING_FRAMES
    assert ["half-open" in each for each in warnings] == ([True] if flood > 400 else [])


def test_long_histories_are_cut_to_the_budget_with_a_warning(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STATE_BYTES", 5_000_000)
    source = datagrams(ROOT / "tests/data/limits/long_histories.pcap.zst")[:6000]
    found, warnings, (_, size) = run_table(source)
    assert len(found) == len(source)
    assert size < 2 * limits.MAX_STATE_BYTES
    assert warnings != []
