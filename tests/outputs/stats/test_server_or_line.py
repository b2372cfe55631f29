"""Hitches, loss each way, versions and floods, against recordings and simulations whose truth is known."""

import gzip
import random
import struct

import pytest

from tests.support import CAPTURES, ROOT, run
from tests.support.scripted_games import Capture, Client, ask_about, recordings, stats, system
from tests.support.simulated_path import SimulatedGame

DATA = ROOT / "tests" / "data" / "teeworlds"
HITCHES, ONE_WAY, FLOOD = (
    DATA / "lag" / f"{name}.pcap.gz" for name in ("server_hitch_300ms", "one_way_lag", "info_flood")
)
SERVER = ("10.0.0.1", 8303)
PORTS = slice(34, 38)  # in an Ethernet frame with IPv4


def frames_of(file):
    return frames_in(gzip.decompress(file.read_bytes()))


def frames_in(data):
    """The file's header, and each frame with its time."""
    at, frames = 24, []
    while at < len(data):
        seconds, micros, length, _ = struct.unpack_from("<4I", data, at)
        frames.append((seconds + micros / 1e6, data[at + 16 : at + 16 + length]))
        at += 16 + length
    return data[:24], frames


def stats_of(header, frames):
    records = (
        struct.pack("<4I", *divmod(round(time * 1e6), 10**6), len(frame), len(frame)) + frame
        for time, frame in frames
    )
    return stats("-", input=header + b"".join(records))


def ports(frame):
    return struct.unpack(">2H", frame[PORTS])


def players(report):
    return {each["player"]: each for each in report["connections"] if each["player"]}


def test_a_servers_pauses_are_charged_to_it():
    report = stats(HITCHES)
    everyone = players(report).values()
    assert [each["seconds"] for each in report["hitches"]] == pytest.approx([0.3] * 4, abs=0.04)
    assert {tuple(each["connections"]) for each in report["hitches"]} == {(1, 3, 4, 5, 6)}
    assert not any(each["troubled"] for each in everyone)
    assert max(each["ping"]["max"] for each in everyone) < 0.05
    assert max(share for each in everyone for share in each["loss"].values()) < 0.01
    assert players(report)["Reala"]["client_version"] == "DDNet 16.4"
    assert "paused 4 times" in run("stats", HITCHES).stdout


def test_pauses_of_any_length_from_150_ms_while_players_come_and_go():
    report = stats(DATA / "lag" / "pauses.pcap.gz")
    hitches, stayers = report["hitches"], report["connections"][:2]
    assert [each["seconds"] for each in hitches] == pytest.approx(
        [0.15, 0.15, 0.16, 0.2, 0.6, 1.5, 4], abs=0.045
    )
    assert [each["connections"] for each in hitches] == [[1, 2, 3]] * 3 + [[1, 2]] + [[1, 2, 4]] * 3
    assert [(len(each["stalls"]), each["troubled"]) for each in stayers] == [(2, False)] * 2
    assert [each["client_version"] for each in report["connections"][1:3]] == ["0.6", "0.7.5"]


@pytest.mark.parametrize("sides", [["server"], ["server", "client"]])
def test_an_outage_of_a_line_that_two_clients_share_is_no_hitch(sides):
    game = SimulatedGame(lambda time: 0.05, 1, frozen=[(side, 5, 5.5) for side in sides])
    header, frames = frames_in(game.capture.pcap())
    own, other = struct.pack(">H", 50000), struct.pack(">H", 50001)
    second = [(time + 0.001, frame.replace(own, other, 1)) for time, frame in frames]
    report = stats_of(header, sorted(frames + second, key=lambda each: each[0]))
    assert [bool(each["ping"]) for each in report["connections"]] == [True, True]
    assert report["hitches"] == []


def test_one_player_alone_shows_no_hitch():
    header, frames = frames_of(HITCHES)
    port = int(players(stats(HITCHES))["Reala"]["client"].rpartition(":")[2])
    assert stats_of(header, [each for each in frames if port in ports(each[1])])["hitches"] == []


def test_each_server_has_its_own_hitches():
    header, frames = frames_of(HITCHES)
    other = [
        (time + 1, frame[:34] + struct.pack(">2H", *(port + 100 for port in ports(frame))) + frame[38:])
        for time, frame in frames
    ]
    hitches = stats_of(header, sorted(frames + other, key=lambda each: each[0]))["hitches"]
    assert [each["server"][-4:] for each in hitches] == ["8303", "8403"] * 4


@pytest.mark.parametrize("keeps_inputs", [False, True])
def test_a_hole_in_the_capture_is_no_hitch_and_no_loss(keeps_inputs):
    header, frames = frames_of(ONE_WAY)
    start = frames[0][0] + 5.8  # just when one player's inputs begin to come late
    kept = [
        (time, frame)
        for time, frame in frames
        if not start < time < start + 0.3 or (keeps_inputs and ports(frame)[1] == 8303)
    ]
    report = stats_of(header, kept)
    assert report["hitches"] == []
    assert players(report)["Ann"]["loss"] == {"to_server": None, "to_client": None}


def test_loss_has_its_direction_and_its_time_and_delay_is_none():
    report = stats(ONE_WAY)
    truth = {"UpLoss": (82 / 379, 0), "DownLoss": (0, 77 / 422)}
    assert len(players(report)) == 5 and report["hitches"] == []
    for name, each in players(report).items():
        assert tuple(each["loss"].values()) == pytest.approx(truth.get(name, (0, 0)), abs=0.02)
        assert each["troubled"] == (name != "Ann") and each["ping_timeline"]
    periods = players(report)["UpLoss"]["loss_timeline"]
    lossy = [each["time"] - report["origin"] for each in periods if each["loss"]["to_server"]]
    assert 4 < lossy[0] < 7 and 15 < lossy[-1] < 18


@recordings("loss_", "full_")
def test_the_loss_of_real_clients(capture, truth):
    [player], [real] = players(stats(capture)).values(), truth["connections"]
    up, down = truth.get("dropped_by_nftables", {"to_server": 0, "to_client": 0}).values()
    shares = up / real["packets_to_server"], down / (down + real["packets_to_client"])
    assert tuple(player["loss"].values()) == pytest.approx(shares, abs=0.04)


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize(("loss", "error"), [(0, 0.005), (0.2, 0.06)])
def test_loss_is_the_same_at_either_end_of_a_slow_and_jittery_path(position, loss, error):
    chance = random.Random(2)
    game = SimulatedGame(lambda time: 0.3 + chance.random() / 25, position, loss=loss, seconds=30)
    [connection] = stats(game.capture)["connections"]
    assert tuple(connection["loss"].values()) == pytest.approx((loss, loss), abs=error)


def shares_of(connection):
    losses = [connection["loss"], *(each["loss"] for each in connection["loss_timeline"])]
    return {share for loss in losses for share in loss.values()}


@pytest.mark.parametrize("file", [HITCHES, DATA / "full_065.pcap", DATA / "lag" / "pauses.pcap.gz"])
def test_a_slow_frame_of_a_real_client_is_no_loss(file):
    for each in players(stats(file)).values():
        assert shares_of(each) - {None} == {0} and each["missed_snapshots"] == 0


def test_jitter_is_no_loss():
    chance = random.Random(2)
    game = SimulatedGame(lambda time: 0.08 + chance.random() / 25, 0, seconds=40)
    assert shares_of(stats(game.capture)["connections"][0]) - {None} == {0}


class FreezingGame(SimulatedGame):
    """The server stands still from 5 to 5.5 s. Its socket holds two inputs, and overflows."""

    def send_snapshot(self, tick):
        if not 5 < self.now < 5.5:
            super().send_snapshot(tick)

    def receive_input(self, *message):
        if not 5 < self.now < 5.5:
            super().receive_input(*message)
        elif self.now < 5.1:
            self.at(5.5, self.receive_input, *message)


@pytest.mark.parametrize("position", [0, 1])
def test_a_freeze_of_the_server_is_no_loss(position):
    [connection] = stats(FreezingGame(lambda time: 0.02, position).capture)["connections"]
    assert shares_of(connection) == {0, None}
    assert (*connection["loss"].values(), connection["missed_snapshots"]) == (0, 0, 0)


@pytest.mark.parametrize("start", [4.3, 4.7, 5.1, 5.5, 5.9])
@pytest.mark.parametrize("delays", [(0.0, 0.04), (0.04, 0.0)])
def test_a_client_that_begins_to_read_a_frame_later_or_sooner_has_no_loss(start, delays):
    class LateGame(SimulatedGame):
        def receive_snapshot(self, tick):
            self.at(self.now + delays[self.now > start], super().receive_snapshot, tick)

    [connection] = stats(LateGame(lambda time: 0.018, 0, input_gaps=(0.0535,)).capture)["connections"]
    assert not connection["loss"]["to_client"] and not connection["missed_snapshots"]


class BlockedGame(SimulatedGame):
    def receive_snapshot(self, tick):
        if not 5 < self.now < 10:
            super().receive_snapshot(tick)


def test_a_block_beyond_the_capture_is_a_total_loss():
    [connection] = stats(BlockedGame(lambda time: 0.02, 0).capture)["connections"]
    assert 1 in shares_of(connection)
    assert connection["missed_snapshots"] == pytest.approx(5 / 12, abs=0.1)


def test_snapshots_that_the_real_client_dropped_are_missed_and_not_lost():
    [connection] = stats(DATA.parent / "snapshots" / "odd_deltas_075.pcap")["connections"]
    assert connection["missed_snapshots"] == pytest.approx(22 / 85, abs=0.001)
    assert connection["troubled"] and not connection["loss"]["to_client"]


class CrcBreakingGame(SimulatedGame):
    """Its client does not check the CRC."""

    def send_snapshot(self, tick):
        snapshot = system(7, tick, tick + 1, 12345, 3, 0, 0, 0)
        messages, self.timings = [*self.timings, snapshot], []
        self.send("server", messages, self.receive_snapshot, tick)


def test_faulty_snapshots_that_the_client_acknowledges_are_not_missed():
    report = stats(CrcBreakingGame(lambda time: 0.02, 0, seconds=3).capture)
    assert "snapshot-crc" in [note["code"] for note in report["notes"]]
    assert not report["connections"][0]["missed_snapshots"]


@recordings("busy_")
def test_an_overloaded_machine_loses_nothing_on_the_path(capture, truth):
    for each in players(stats(capture)).values():
        assert shares_of(each) <= {0, None} and not each["missed_snapshots"]


class OverloadedGame(SimulatedGame):
    def send_snapshot(self, tick):
        if self.chance.random() > 0.3:
            super().send_snapshot(tick)


def test_a_slow_client_of_an_overloaded_server_loses_nothing():
    game = OverloadedGame(lambda time: 0.01, 0, seconds=30, input_gaps=(0.04, 0.06) * 4 + (0.12,))
    [connection] = stats(game.capture)["connections"]
    assert connection["loss"] == {"to_server": None, "to_client": None}
    assert connection["missed_snapshots"] < 0.01


def test_a_client_in_its_menu_has_no_figure():
    [connection] = stats(SimulatedGame(lambda time: 0.05, 0, input_gaps=(1.0,)).capture)["connections"]
    assert connection["loss"] == {"to_server": None, "to_client": None}


def test_the_timeline_of_a_long_game_is_bounded():
    [connection] = stats(SimulatedGame(lambda time: 0.05, 0, seconds=130).capture)["connections"]
    periods = connection["loss_timeline"]
    assert len(periods) < 40 and sum(each["seconds"] for each in periods) > 120


@pytest.mark.parametrize(
    ("file", "version"), [(DATA / "full_065.pcap", "0.6"), (CAPTURES / "loss_ddnet.pcap", "DDNet 16.4")]
)
def test_the_clients_version(file, version):
    assert [each["client_version"] for each in players(stats(file)).values()] == [version]


def test_a_flood_has_its_rate_sources_and_amplification():
    report = stats(FLOOD)
    [flood], note = report["floods"], report["notes"][0]
    assert (flood["kind"], flood["packets"], flood["addresses"]) == ("info", 1046, 524)
    assert flood["message"] == "request_info"
    assert flood["sources"][0] == {"address": "127.0.0.66", "packets": 523}
    assert (flood["rate"], flood["amplification"]) == pytest.approx((1046 / 3, 101 / 15.7), rel=0.01)
    assert (note["code"], note["severity"]) == ("flood", "warning") and "349 a second" in note["text"]


def test_connects_and_junk_are_floods_of_their_own_but_not_on_other_ports():
    capture = Capture()
    Client(capture).meet(0, ["ann"])
    for number in range(2100):
        capture.add((f"11.{number >> 8}.{number & 255}.1", 4000), SERVER, b"\x10\0\0\1TKEN\xff\xff\xff\xff")
        capture.add(("10.7.7.7", 5000 + number), SERVER, b"\xab" * 40)
        capture.add(("10.9.9.9", 7000 + number), ("10.0.0.1", 53), b"\xab" * 40)
    floods = [(each["kind"], each["packets"] // 100, each["addresses"]) for each in stats(capture)["floods"]]
    assert floods == [("connect", 21, 2048), ("junk", 21, 1)]


def test_a_browsers_refresh_and_steady_browsing_are_no_flood():
    capture = Capture()
    for number in range(300):
        capture.add(
            ("10.0.0.2", 4000), (f"10.1.{number >> 8}.{number & 255}", 8303), b"\xff" * 10 + b"gie3\1"
        )
    for number in range(300):
        capture.now += 0.05
        ask_about(capture, 5000 + number)
    assert stats(capture)["floods"] == []
