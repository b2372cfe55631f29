"""Ping and missed snapshots, against simulated paths and a recording whose delays are known."""

from statistics import mean, median

import pytest

import twdissect
from tests.support import CAPTURES, run
from tests.support.scripted_games import LAGGY_GAME, Capture, Client, stats
from tests.support.simulated_path import SimulatedGame
from twdissect.common.compiled import replace
from twdissect.games.teeworlds.session.lag import TeeworldsLagMeter

AT_SERVER, IN_BETWEEN, AT_CLIENT = 0, 0.3, 1


def connection_of(game):
    [connection] = stats(game.capture)["connections"]
    return connection


def pings(packets):
    meter = TeeworldsLagMeter()
    return [(each.time - packets[0].time, ping) for each in packets if (ping := meter.add(each)) is not None]


@pytest.fixture(scope="module")
def laggy():
    return [packet for packet in twdissect.read(LAGGY_GAME) if packet.connection == 2]


@pytest.mark.parametrize("position", [AT_SERVER, IN_BETWEEN, AT_CLIENT])
@pytest.mark.parametrize(("is_07", "error"), [(True, 0.002), (False, 0.025)])
def test_the_ping_is_the_same_wherever_the_capture_was_made(position, is_07, error):
    game = SimulatedGame(lambda time: 0.3 if 5 < time < 7 else 0.08, position, is_07=is_07)
    connection = connection_of(game)
    assert connection["ping"]["median"] == pytest.approx(0.08, abs=error)
    assert connection["ping"]["p95"] == pytest.approx(0.3, abs=2 * error)
    assert connection["ping"]["max"] == pytest.approx(0.3, abs=2 * error)
    assert connection["troubled"]


@pytest.mark.parametrize("position", [AT_SERVER, AT_CLIENT])
@pytest.mark.parametrize("loss", [0, 0.2])
def test_loss_shows_as_missed_snapshots_and_not_as_ping(position, loss):
    connection = connection_of(SimulatedGame(lambda time: 0.1, position, loss=loss, seconds=20))
    assert connection["missed_snapshots"] == pytest.approx(loss, rel=0.4)
    assert connection["ping"]["median"] == pytest.approx(0.1, abs=0.025)


def test_a_client_in_its_menu_has_a_ping_but_shows_no_loss():
    connection = connection_of(SimulatedGame(lambda time: 0.1, AT_SERVER, input_gaps=[1.01]))
    assert connection["ping"]["median"] == pytest.approx(0.1, abs=0.025)
    assert (connection["missed_snapshots"], connection["stalls"]) == (None, [])


@pytest.mark.parametrize("side", ["client", "server"])
def test_a_freeze_is_no_ping(side):
    connection = connection_of(SimulatedGame(lambda time: 0.05, IN_BETWEEN, frozen=[(side, 4, 7)]))
    assert connection["ping"]["max"] < 0.1


def test_there_is_no_ping_without_acks():
    capture = Capture()
    Client(capture).meet(0, ["ann"]).say("hello")
    assert stats(capture)["connections"][0]["ping"] is None


def test_the_recorded_delays_are_found(laggy):
    found = pings(laggy)
    assert all(0.02 <= ping < 0.04 for time, ping in found if not 9 < time < 20)
    assert all(0.18 <= ping <= 0.42 for time, ping in found if 10 < time < 19)


def test_the_recording_moved_to_the_client_gives_the_same_ping(laggy):
    steady = [packet for packet in laggy if packet.time < laggy[0].time + 9]
    moved = [
        replace(each, time=each.time + (0.01 if each.direction == "to_client" else -0.01)) for each in steady
    ]
    at_server, at_client = (
        median(ping for _, ping in pings(sorted(packets, key=lambda each: each.time)))
        for packets in (steady, moved)
    )
    assert at_client == pytest.approx(at_server, abs=0.003)


def test_recorded_loss_is_found_under_jitter():
    """A quarter of the packets was dropped each way from 9 to 19 s, and the delay was 90 to 210 ms."""
    connection = stats(LAGGY_GAME)["connections"][1]
    periods = [each for each in connection["loss_timeline"] if 9 < each["time"] - connection["start"] < 17]
    assert mean(each["loss"]["to_server"] for each in periods) == pytest.approx(0.25, abs=0.04)
    assert connection["loss"]["to_client"] is None
    assert "up to 27% to the server, at 16.1 s" in run("stats", LAGGY_GAME).stdout


@pytest.mark.parametrize(("name", "share"), [("loss_ddnet", 0.1), ("full_075", 0)])
def test_recorded_loss_is_found(name, share):
    """One machine made both, and dropped a tenth of the first one's packets before the capture."""
    connection = stats(CAPTURES / f"{name}.pcap")["connections"][0]
    assert connection["missed_snapshots"] == pytest.approx(share, abs=0.02)
    assert connection["ping"]["median"] < 0.015
