"""Whatever the store gives back is what one pass over the capture gives."""

import random
import time

import pytest

from tests.support import CAPTURES
from tests.support.browser import PATIENCE, finished, loaded, session_of
from tests.support.frames import DATA
from tests.support.teeworlds import datagrams, dissected, game_of
from twdissect.browser.store import loader, passes, replay
from twdissect.browser.store.journal import Journal, play
from twdissect.browser.store.passes import ConnectionsPass
from twdissect.capture.records import IDLE, BarePayload, IcmpError, Segment
from twdissect.common import spill
from twdissect.common.compiled import replace
from twdissect.engine import checkpoints, limits, order
from twdissect.outputs.json import JsonLines


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(loader, "STEP", 7)
    monkeypatch.setattr(replay, "BYTES_KEPT", 500)
    monkeypatch.setattr(loader, "BLOCK_SECONDS", 0)
    monkeypatch.setattr(loader, "WORK_PER_CHECKPOINT", 0)


def as_json(packets):
    return JsonLines(adds_hex=True).lines(packets)


@pytest.mark.parametrize(
    ("name", "skipped"),
    [("full_075", 0), ("loss_ddnet", 30), ("metin2_xtea_session", 0), ("metin2_xtea_session", 20)],
)
def test_any_packet_is_replayed_as_it_was_first_dissected(name, skipped):
    """A capture that starts in mid-game makes its flows hold packets back."""
    source = datagrams(CAPTURES / f"{name}.pcap")[skipped:]
    expected, session = dissected(source), loaded(source)
    assert list(session.rows.frames) == [packet.frame for packet in expected]
    assert session.loader.journal.block_of(len(expected) - 1) > 0
    for index in random.Random(1).sample(range(len(expected)), min(60, len(expected))):
        assert as_json([session.replay.packet(index)]) == as_json([expected[index]])


@pytest.mark.parametrize("room", [checkpoints.IDLE_BYTES_IN_MEMORY, 0])
@pytest.mark.parametrize("budget", [limits.MAX_STATE_BYTES, 60_000])
def test_a_flow_that_rested_is_parked_and_goes_on_alike(monkeypatch, budget, room):
    """With the small budget, parked flows are also told to forget."""
    monkeypatch.setattr(checkpoints, "IDLE_BYTES_IN_MEMORY", room)
    monkeypatch.setattr(limits, "MAX_STATE_BYTES", budget)
    games = [
        datagrams(CAPTURES / f"{name}.pcap")[:150]
        for name in ("full_075", "metin2_xtea_session", "loss_ddnet")
    ]
    in_turns = [each for start in (0, 50, 100) for game in games for each in game[start : start + 50]]
    source = [replace(each, frame=at, time=at / 100) for at, each in enumerate(in_turns, 1)]
    expected, session = dissected(source), loaded(source)
    journal = session.loader.journal
    last_table = journal.table(journal.block_of(len(expected) - 1))
    assert sum(entry.flow.loaded is None for entry in last_table.entries()) >= 2
    assert as_json([*map(session.replay.packet, range(len(expected)))]) == as_json(expected)


def test_a_flow_that_is_never_fed_again_is_never_written(monkeypatch):
    """That would take a fifth of the time to load many short sessions."""
    monkeypatch.setattr(loader, "STEP", 50)
    game, written = game_of("full_075")[:50], []
    ports = [
        {"sport" if each.sport == game[0].sport else "dport": port} for port in (1, 2, 3) for each in game
    ]
    source = [replace(game[at % 50], frame=at + 1, **port) for at, port in enumerate(ports)]
    monkeypatch.setattr(checkpoints.FlowCache, "store", lambda *arguments: written.append(arguments))
    session = loaded(source)
    assert not written and len(session.loader.journal.first_packets) == 4
    assert as_json([*map(session.replay.packet, range(150))]) == as_json(dissected(source))


def test_the_journal_gives_back_every_kind_of_datagram():
    names = "icmp_error.pcap", "frames_twice.pcap.zst", "websocket.pcap"
    batch = [*(each for name in names for each in datagrams(DATA / name)), IDLE, BarePayload(b"1")]
    journal = Journal()
    journal.add_step((batch, 1.5))
    assert journal.step(0) == (batch, 1.5)
    assert {IcmpError, Segment} <= {*map(type, batch)} and any(each.duplicate_of for each in batch[:-2])


def test_packets_that_an_idle_source_released_are_replayed_alike(monkeypatch):
    monkeypatch.setattr(order, "LONGEST_HOLD_SECONDS", 0.01)
    counts = []

    def source():
        for datagram in game_of("full_ddnet")[200:206]:
            yield from (datagram, IDLE)
            time.sleep(0.02)
            yield IDLE
            counts.append(len(session.rows))

    session = session_of(source(), size=None)
    finished(session.loader)
    assert counts == [1, 2, 3, 4, 5, 6]
    table, journal = session.loader.journal.table(0), session.loader.journal
    released = [sum(map(len, play(journal.step(number), table))) for number in range(session.loader.steps)]
    assert [sum(released[at : at + 2]) for at in range(0, 12, 2)] == [1] * 6


def test_the_world_is_the_same_wherever_the_checkpoints_fall(monkeypatch):
    for name in ("full_075.pcap", "metin2_xtea_session.pcap"):
        in_blocks = loaded(name)
        with monkeypatch.context() as patch:
            patch.setattr(loader, "BLOCK_SECONDS", 10**6)
            whole = loaded(name)
        indexes = range(0, len(whole.rows), len(whole.rows) // 40)
        scenes = [whole.replay.scene(index) for index in indexes]
        assert [in_blocks.replay.scene(index) for index in indexes] == scenes
        assert any(actor.is_own for scene in scenes for actor in scene.actors)


def test_a_filter_finds_the_same_from_the_start_and_later():
    from_the_start, later = loaded("full_075.pcap", expression="sv_chat"), loaded("full_075.pcap")
    later.filter("sv_chat")
    later.filter_pass.join(PATIENCE)
    for session in (from_the_start, later):
        assert [session.rows[index].frame for index in session.shown] == [153, 189, 211, 301]
        assert session.is_complete


def test_a_count_ends_the_loading_at_that_match_for_every_later_pass():
    session = loaded("full_075.pcap", expression="sv_chat", most=2)
    assert (len(session.shown), len(session.rows)) == (2, 189)
    counting = finished(ConnectionsPass(session.loader))
    assert counting.report.packets == 189


def test_a_pass_that_evicts_its_idle_flows_reports_the_same(monkeypatch):
    session = loaded("metin2_xtea_session.pcap")
    monkeypatch.setattr(passes, "EVICTION_STEPS", 10**6)
    expected = finished(ConnectionsPass(session.loader)).report
    monkeypatch.setattr(passes, "EVICTION_STEPS", 1)
    assert finished(ConnectionsPass(session.loader)).report == expected


def test_a_cut_file_keeps_what_is_whole(tmp_path):
    (tmp_path / "cut.pcap").write_bytes((CAPTURES / "full_075.pcap").read_bytes()[:3000])
    session = loaded(tmp_path / "cut.pcap")
    assert "cut short at byte 3,000" in str(*session.background.errors)
    assert session.replay.packet(len(session.rows) - 1).frame == len(session.rows) > 5


def test_a_full_disk_ends_the_loading_with_its_reason(monkeypatch):
    append = spill.Spill.append

    def append_until_full(self, record):
        if len(self) == 10:
            self._database.query("PRAGMA max_page_count = 1")  # no more than it has
            record = random.Random(0).randbytes(100_000)
        append(self, record)

    monkeypatch.setattr(spill.Spill, "append", append_until_full)
    session = loaded("full_075.pcap")
    assert "temporary file: database or disk is full" in str(*session.background.errors)
    assert session.replay.packet(len(session.rows) - 1).frame == len(session.rows) > 20
    assert not session.is_complete


def test_a_frame_is_found_although_it_came_late():
    rows, packet = session_of([]).rows, dissected(game_of("full_075")[:4])[0]
    rows.extend([replace(packet, frame=frame) for frame in (1, 5, 5, 7, 2, 9)])
    assert [rows.index_of(frame) for frame in (5, 2, 9, 10)] == [1, 4, 5, 6]
