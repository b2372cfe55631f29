"""Frames that only the capture lacks are reported as that, and pass for no loss, lag or stall."""

import json
from random import Random

import pytest

from tests.support import CAPTURES, run
from tests.support.saving import frames_of, save
from twdissect.capture.formats.writing import as_pcap
from twdissect.outputs.stats import counter

GAMES = [CAPTURES / "full_ddnet.pcap", CAPTURES / "full_075.pcap"]
LAGGY, LOSSY = CAPTURES / "lag_ddnet.pcap.zst", CAPTURES / "loss_ddnet.pcap"
XTEA = CAPTURES / "metin2_xtea_session.pcap"


def written(frames):
    rows = [(each.link, each.nanoseconds, each.data, each.wire_length) for each in frames]
    return b"".join(as_pcap([list(rows)], frames[0].link, False))


def report_of(data):
    return json.loads(run("stats", "-", "--json", input=data).stdout)


def game_of(report):
    return max(report["connections"], key=lambda each: each["packets"])


def seconds(frame, frames):
    return (frame.nanoseconds - frames[0].nanoseconds) / 1e9


def without_a_tenth(frames):
    random = Random(1)
    return [each for each in frames if random.random() > 0.1]


def without_seconds(start, end):
    return lambda frames: [each for each in frames if not start < seconds(each, frames) < end]


def only_from_server(frames):
    return [each for each in frames if each.datagram and each.datagram.sport == 8303]


def only_to_server(frames):
    return [each for each in frames if each.datagram and each.datagram.dport == 8303]


def assert_claims_nothing(report):
    game = game_of(report)
    assert game["capture_gaps"]
    assert (game["lost"], game["loss_ratio"], game["missed_snapshots"]) == (None, None, None)
    assert (game["stalls"], game["troubled"]) == ([], False)
    assert "silent" not in game["ending"]
    assert "stalled" not in game["ending"]
    assert not game["ping"] or game["ping"]["max"] < 0.06
    assert {"stall", "join-stalled", "bad-ack"}.isdisjoint(note["code"] for note in report["notes"])


@pytest.mark.parametrize("path", GAMES, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "expression",
    ["sv_chat || cl_say", "sv_chat", "input", "vital", "kind == control || sv_chat", "!input || cl_say"],
)
def test_a_cut_claims_no_loss_and_no_stall(path, expression):
    data, _ = save(path, "-Y", expression)
    assert_claims_nothing(report_of(data))
    assert "\nThe capture lacks frames of 1 connection" in run("stats", "-", input=data).stdout


@pytest.mark.parametrize("path", GAMES, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "thin",
    [without_a_tenth, without_seconds(4, 7), without_seconds(5, 5.8), only_from_server, only_to_server],
)
def test_frames_that_the_capture_dropped_are_no_loss(path, thin):
    assert_claims_nothing(report_of(written(thin(frames_of(path)))))


@pytest.mark.parametrize("path", [*GAMES, LAGGY, LOSSY, XTEA], ids=lambda path: path.stem)
def test_a_whole_capture_has_no_gaps(path):
    assert not any(each["capture_gaps"] for each in report_of(path.read_bytes())["connections"])


@pytest.mark.parametrize("path", [*GAMES, LOSSY], ids=lambda path: path.stem)
def test_a_start_in_mid_game_is_no_gap(path):
    frames = frames_of(path)
    for start in range(150, 400, 41):
        assert game_of(report_of(written(frames[start:])))["capture_gaps"] is None


@pytest.mark.parametrize("thin", [without_a_tenth, without_seconds(3, 6)])
def test_a_true_stall_is_found_beside_a_gap(thin):
    report = report_of(written(thin(frames_of(LAGGY))))
    (laggy,) = (each for each in report["connections"] if each["stalls"])
    assert laggy["capture_gaps"]
    assert [(each["side"], round(each["seconds"])) for each in laggy["stalls"]] == [
        ("client", 8),
        ("client", 3),
    ]


def test_connections_are_unlisted_when_their_stalls_are_too_many(monkeypatch):
    whole = json.loads(run("stats", "--json", LAGGY, XTEA).stdout)
    monkeypatch.setattr(counter, "MAX_STALLS", 0)
    monkeypatch.setattr(counter, "STALLS_COUNTED_EVERY", 1)
    report = json.loads(run("stats", "--json", "-", XTEA, input=LAGGY.read_bytes()).stdout)
    assert report["unlisted"]["connections"] > whole["unlisted"]["connections"]
    assert report["packets"] == whole["packets"]


def test_a_resent_chunk_proves_loss_beside_a_gap():
    frames = frames_of(LOSSY)
    whole, thinned = (game_of(report_of(written(each))) for each in (frames, without_seconds(12, 14)(frames)))
    assert thinned["capture_gaps"]
    assert 0 < thinned["lost"] <= whole["lost"]


def test_a_frame_with_an_early_time_is_no_stall():
    frames = frames_of(GAMES[0])
    frames[300].nanoseconds -= 3 * 10**9
    assert game_of(report_of(written(frames)))["stalls"] == []


def test_tcp_counts_the_bytes_that_are_missing():
    frames = frames_of(XTEA)
    lost = [each for each in frames if each.datagram and each.datagram.length][-20]
    gaps = game_of(report_of(written([each for each in frames if each is not lost])))["capture_gaps"]
    assert (gaps["unit"], gaps["to_server"] + gaps["to_client"]) == ("bytes", lost.datagram.length)


def test_tcp_acks_show_the_direction_that_is_missing():
    frames = frames_of(XTEA)
    port = next(each.datagram.dport for each in frames if each.datagram)
    report = report_of(written([each for each in frames if each.datagram and each.datagram.sport == port]))
    gaps = game_of(report)["capture_gaps"]
    assert gaps["one_way"]
    assert gaps["to_server"] > 0 == gaps["to_client"]
