"""Memory stays within its budget, and a flood never splits a game."""

import pytest

from tests.support import ROOT
from tests.support.teeworlds import datagrams, game_of, messages, renumbered
from twdissect.capture.records import CaptureCounters, Datagram, IcmpError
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


def info_requests(count):
    """10,000 a second, each from another address."""
    request = Datagram(0, 0.0, "", 4000, "10.0.0.1", 8303, b"\xff" * 10 + b"gie3\x01", 15)
    return [replace(each, time=1 + at / 10_000) for at, each in enumerate(forged(request, range(count)))]


def test_a_flood_of_requests_pushes_out_no_join():
    game = game_of("full_ddnet")
    flood = [replace(each, time=game[0].time + each.time - 1) for each in info_requests(15_000)]
    found, warnings, _ = run_table(renumbered([game[0], *flood, *game[1:]]))
    assert sum(packet.connection == 1 for packet in found) == len(game)
    assert warnings == ["the connections' state is nearly full; a flood's connections are forgotten"]


def test_the_senders_of_a_flood_keep_their_connections_while_there_is_room():
    found, warnings, _ = run_table(renumbered(2 * info_requests(5000)))
    assert (len({packet.connection for packet in found}), warnings) == (5000, [])


def test_a_request_in_a_flood_still_gets_its_icmp_error():
    flood = info_requests(10_000)
    asked = flood[9000]
    ends = asked.src, asked.sport, asked.dst, asked.dport
    error = IcmpError(0, asked.time, *ends, "UDP", 43, asked.dst, (3, 3), "port unreachable", None)
    found, _, _ = run_table(renumbered([*flood[:9100], error, *flood[9100:]]))
    assert [each.frame for each in found if "unreachable" in {note.code for note in each.notes}] == [9001]


def test_a_request_after_a_flood_waits_for_its_answer_again():
    *flood, late = info_requests(10_001)
    game = game_of("full_ddnet")
    game = [replace(each, time=3 + (each.time - game[0].time) / 2) for each in game]
    found, _, _ = run_table(renumbered([*flood, replace(late, time=3.0), *game]))
    assert "the request for the server's info has no answer" in {it.finding for it in found[10_000].notes}
