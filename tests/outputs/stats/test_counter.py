import re
import struct
from collections import Counter

import pytest

import twdissect
from tests.support import CAPTURES, run, run_json
from tests.support.scripted_games import (
    LAGGY_GAME,
    STATS_SCHEMA,
    Capture,
    Client,
    ask_about,
    game,
    recordings,
    stats,
    system,
)
from twdissect.capture.records import CaptureCounters
from twdissect.common.compiled import replace
from twdissect.outputs.stats import content_counter, counter


def games(report):
    return [each for each in report["connections"] if not each["browsing"]]


def test_the_schema_is_one():
    STATS_SCHEMA.check_schema(STATS_SCHEMA.schema)


@recordings("full_065", "loss_075", "mixed_075", "ipv6_ddnet")
def test_connections_match_their_truth(capture, truth):
    report = stats(capture)
    assert (report["frames"], report["packets"]) == (truth["packets"], truth["udp_packets"])
    for found, real in zip(games(report), truth["connections"], strict=True):
        assert (
            found["client"].replace("[", "").replace("]", "") == f"{truth['client_ip']}:{real['client_port']}"
        )
        assert (found["dialect"], found["player"]) == (real["protocol"], real["player_name"])
        assert found["map"] == truth["map"]["name"]
        assert found["to_server"]["packets"] == real["packets_to_server"]
        assert found["to_client"]["packets"] == real["packets_to_client"]
        assert (found["resends"] > 0) == (found["lost"] > 0) == capture.name.startswith("loss_")


@recordings("fail_", "wrongpw_", "kick_")
def test_one_sentence_says_what_happened(capture, truth):
    found = games(stats(capture))
    (ending,) = [each["ending"] for each in found if each["player"] == truth.get("kicked_player")]
    if capture.name.startswith(("wrongpw_", "kick_")):
        assert ending.startswith("The server closed")
        assert f'"{truth["disconnect_reason"]}"' in ending
    elif truth["connections"][0]["packets_to_client"]:
        assert "malformed" in ending and "client closed" in ending and truth["disconnect_reason"] in ending
    else:  # silence does not show why
        assert "no answer" in ending and "version" not in ending
    assert ending in " ".join(run("stats", capture, columns=80).stdout.split())


@recordings("xtea_session", "openmt2_session", game="metin2")
def test_metin2(capture, truth):
    report = stats(capture)
    assert sum(each["count"] for each in report["messages"]) == len(truth["packets"])
    assert "Aldric" in [each["player"] for each in report["connections"]]
    assert "Aldric" in run("stats", capture).stdout


def test_totals_agree_with_read():
    file = CAPTURES / "loss_ddnet.pcap"
    report, packets = stats(file), run_json("read", file)
    assert report["bytes"] == sum(each["length"] for each in packets)
    for way in ("to_server", "to_client"):
        sizes = [each["length"] for each in packets if each["direction"] == way]
        assert sum(report["timeline"][way]["bytes"]) == sum(sizes)
        assert sum(report["timeline"][way]["packets"]) == len(sizes)
    sizes = [each["size"] for packet in packets for each in packet["messages"] if each["name"] == "map_data"]
    assert [report["messages"][0][key] for key in ("name", "count", "bytes")] == [
        "map_data",
        len(sizes),
        sum(sizes),
    ]
    frames = [packet["frame"] for packet in packets for note in packet["notes"] if note["code"] == "resend"]
    (resend,) = [each for each in report["notes"] if each["code"] == "resend"]
    assert (resend["count"], resend["frames"]) == (len(frames), sorted(set(frames))[:5])


def test_loss_and_round_trip_only_where_they_show():
    (unanswered,) = stats(CAPTURES / "fail_064_to_075.pcap")["connections"]
    assert (unanswered["lost"], unanswered["loss_ratio"], unanswered["round_trip"]) == (None, None, None)
    capture = Capture()
    client = Client(capture)
    client.hear(-1, "one")
    assert stats(capture)["connections"][0]["round_trip"] is None
    capture.now += 0.039
    client.datagram(True, b"\0\1\0your")  # acknowledges it
    resend = client.hear(-1, "two", is_lost=True)
    client.hear(-1, "three")
    client.hear(-1, "four")
    resend()
    (found,) = stats(capture)["connections"]
    assert (found["lost"], found["loss_ratio"], found["resends"]) == (1, 0.25, 1)
    assert found["round_trip"] == pytest.approx(0.041, abs=1e-5)


def test_a_short_snap_length_does_not_pass_for_loss():
    capture = Capture()
    client = Client(capture)
    client.say("x" * 100)
    capture.frames[-1] = capture.now, capture.frames[-1][1][:36]
    client.say("next")
    data = bytearray(capture.pcap())
    struct.pack_into("<I", data, data.index(struct.pack("<II", 36, 36)) + 4, 142)
    assert stats("-", input=bytes(data))["connections"][0]["lost"] is None
    assert re.search("see Notes +truncated", run("stats", "--all", "-", input=bytes(data)).stdout)


def test_endings_without_a_close():
    capture = Capture()
    Client(capture, 50000).chunk(False, system(7, 100, 101))
    ask_about(capture, 40000)
    capture.now += 30
    Client(capture, 50001).chunk(False, system(7, 100, 101))
    assert [each["ending"] for each in stats(capture)["connections"]] == [
        "No close was captured. Nothing came after frame 5, for the last 30.0 s of the capture.",
        "The request_info in frame 6 has no answer in the capture.",
        "Still open at the end of the capture.",
    ]


@pytest.mark.parametrize(("seconds", "is_named"), [(180, False), (310, True)])
def test_metin2_may_be_silent_until_its_next_ping(seconds, is_named):
    *_, last = twdissect.read(CAPTURES / "metin2_xtea_session.pcap")
    counts = counter.StatsCounter()
    for number, delay in ((1, 0), (2, seconds)):
        counts.add(replace(last, connection=number, time=last.time + delay))
    assert ("No close was captured" in counts.report(CaptureCounters()).connections[0].ending) == is_named


@pytest.mark.parametrize("name", ["loss_ddnet", "token_padding_075"])
def test_the_peak_is_the_busiest_second(name):
    file = CAPTURES / f"{name}.pcap"
    packets, timeline = run_json("read", file), stats(file)["timeline"]
    for way in ("to_server", "to_client"):
        seconds = Counter()
        for each in packets:
            seconds[int(each["time"] - packets[0]["time"])] += each["length"] * (each["direction"] == way)
        assert timeline[way]["peak_bytes_per_second"] == max(seconds.values())


def test_unmapped_items_count_as_not_decoded():
    file = CAPTURES / "loss_ddnet.pcap"
    report = stats(file)
    (listed,) = [each for each in report["items"] if each["name"] == "unmapped"]
    (left,) = report["undecoded"]["unmapped_items"]
    assert (left["count"], left["bytes"]) == (listed["count"], listed["bytes"])
    assert "unmapped" in run("stats", "--all", file).stdout.partition("Not decoded")[2]
    assert run("stats", "--all", CAPTURES / "full_075.pcap").stdout.endswith("\nEverything was decoded.\n")


def test_what_was_not_decoded(monkeypatch):
    monkeypatch.setattr(content_counter, "MAX_UNDECODED_KINDS", 2)
    capture = Capture()
    client = Client(capture)
    for number in (900, 901, 900, 902, 903):
        client.chunk(True, game(number, b"abc"))
    client.chunk(True, game(24, 1, -1, "hi", b"tail"))
    capture.add(("10.0.0.2", 40000), ("10.0.0.3", 53), b"\xab" * 40)
    undecoded = stats(capture)["undecoded"]
    assert undecoded["other_frames"] == [{"what": "UDP port 53 (DNS)", "count": 1}]
    unknown = {each["what"]: each["count"] for each in undecoded["unknown_messages"]}
    assert unknown == {"0.7 game 900": 2, "0.7 game 901": 1, "others": 2}
    assert undecoded["extra_bytes"] == [{"what": "after cl_say", "first_frame": 10, "count": 1, "bytes": 4}]


def test_a_flood_of_browsing_neither_buries_nor_evicts_the_game(monkeypatch):
    monkeypatch.setattr(counter, "MAX_CONNECTIONS", 40)
    capture = Capture()
    Client(capture).meet(0, ["ann"])
    for port in range(40000, 40300):
        ask_about(capture, port)
    report = stats(capture)
    assert [each["player"] for each in games(report)] == ["ann"]
    assert len(report["connections"]) <= 40
    assert len(report["connections"]) + report["unlisted"]["connections"] == 301
    assert report["packets"] == 305
    assert len(capture.run("stats").stdout.splitlines()) < 45


@pytest.mark.parametrize("jump", [0, 1, 86400 * 365, -86400])
def test_the_timeline_is_bounded_for_any_duration(jump):
    capture = Capture()
    client = Client(capture)
    capture.now += jump
    client.say("late")
    timeline = stats(capture)["timeline"]
    counts = timeline["to_server"]["packets"]
    assert sum(counts) == 3 and counts[0] and counts[-1]
    assert abs(jump) <= timeline["step"] * len(counts) <= abs(jump) * 1.02 + 0.01


def test_a_capture_without_times_counts_in_frames():
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    capture = Capture()
    Client(capture).hear(-1, "hi")
    data = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)) + block(
        1, struct.pack("<II", 101, 0)
    )
    data += b"".join(block(3, struct.pack("<I", len(frame)) + frame) for _, frame in capture.frames)
    report = stats("-", input=data)
    assert (report["duration"], report["timeline"]["unit"]) == (None, "frames")
    assert report["timeline"]["to_client"]["packets"] == [0, 1, 0, 1, 1]
    assert report["timeline"]["to_client"]["peak_bytes_per_second"] is None
    assert "bytes per 1 frame" in run("stats", "--all", "-", input=data).stdout
    assert run("export", "chat", "-", input=data).stdout.endswith("\n,,server,hi\n")


def test_a_cut_file_gives_its_stats_and_then_the_error():
    data = (CAPTURES / "full_075.pcap").read_bytes()[:20_001]
    result = run("stats", "-", input=data, exit_code=1)
    assert "cora_7" in result.stdout and len(result.stderr.splitlines()) == 1
    assert stats("-", input=data, exit_code=1)["packets"] > 0


def test_no_game_and_no_file(tmp_path):
    capture = Capture()
    capture.add(("10.0.0.2", 40000), ("10.0.0.3", 53), b"\xab" * 40)
    assert stats(capture)["connections"] == []
    assert "--as" in capture.run("stats").stderr
    assert run("stats", tmp_path / "absent", "--json", exit_code=1).stdout == ""


def test_a_filter_chooses_what_is_counted_and_not_what_is_known():
    chosen = "connection == 2 && time_relative > 10 && time_relative < 19"
    report, packets = stats(LAGGY_GAME, "-Y", chosen), run_json("read", LAGGY_GAME, "-Y", chosen)
    [connection] = report["connections"]
    assert (report["packets"], report["bytes"]) == (len(packets), sum(each["length"] for each in packets))
    assert sum(each["count"] for each in report["messages"]) == sum(len(each["messages"]) for each in packets)
    assert (connection["player"], connection["map"], round(connection["duration"])) == ("Laggy", "ctf1", 9)
    assert connection["ping"]["median"] > 0.18
    assert connection["ending"] == stats(LAGGY_GAME)["connections"][1]["ending"]


def test_a_filter_that_matches_nothing_says_so():
    result = run("stats", CAPTURES / "full_075.pcap", "-Y", "frame == 0")
    assert result.stdout == "" and "-Y matched none" in result.stderr
    assert stats(CAPTURES / "full_075.pcap", "-Y", "frame == 0")["connections"] == []


def test_a_report_changes_nothing_and_is_not_changed_later():
    packets = list(twdissect.read(CAPTURES / "loss_ddnet.pcap"))
    asked, unasked = counter.StatsCounter(), counter.StatsCounter()
    reports = []
    for index, packet in enumerate(packets):
        if index % 200 == 0:
            reports.append((report := asked.report(CaptureCounters()), [*report.json_pieces()]))
        asked.add(packet)
        unasked.add(packet)
    assert asked.report(CaptureCounters()) == unasked.report(CaptureCounters())
    assert all([*report.json_pieces()] == then for report, then in reports)


def test_uncertain_messages_are_counted_as_such():
    *_, last = twdissect.read(CAPTURES / "metin2_xtea_session.pcap")
    message = replace(last.messages[0], uncertain=True)
    counts = counter.StatsCounter()
    counts.add(replace(last, messages=[message, last.messages[0]]))
    report = counts.report(CaptureCounters())
    assert [(each.count, each.uncertain) for each in report.messages] == [(2, 1)]
    assert [each.bytes for each in report.undecoded.uncertain_messages] == [message.size]
