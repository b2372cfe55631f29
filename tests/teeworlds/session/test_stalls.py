import json
import re

import pytest

from tests.support import CAPTURES, run, run_json
from tests.support.scripted_games import EPOCH, LAGGY_GAME, stats
from tests.support.simulated_path import SimulatedGame
from twdissect.games.teeworlds.session import stalls


def frozen(*periods):
    return SimulatedGame(lambda time: 0.05, 0, frozen=periods).capture


def stall_notes(packets):
    return [note["text"] for packet in packets for note in packet["notes"] if note["code"] == "stall"]


@pytest.mark.parametrize("side", ["client", "server"])
def test_stalls_come_longest_first_with_their_side(side):
    capture = frozen((side, 1, 2.5), (side, 4, 4.9), (side, 6, 9))
    found = stats(capture)["connections"][0]["stalls"]
    assert [(round(each["time"] - EPOCH - 1), each["side"]) for each in found] == [(6, side), (1, side)]
    assert [each["seconds"] for each in found] == pytest.approx([3, 1.5], abs=0.1)
    notes = stall_notes(map(json.loads, capture.run("read", "--json").stdout.splitlines()))
    assert len(notes) == 2 and all(text.startswith(f"the {side} was silent for") for text in notes)


def test_only_the_longest_are_kept(monkeypatch):
    monkeypatch.setattr(stalls, "MAX_STALLS", 1)
    [found] = stats(frozen(("client", 1, 4), ("client", 6, 8)))["connections"][0]["stalls"]
    assert round(found["seconds"]) == 3


def test_a_pause_of_both_sides_is_blamed_on_neither():
    capture = frozen(("client", 3, 6), ("server", 3, 6))
    notes = stall_notes(map(json.loads, capture.run("read", "--json").stdout.splitlines()))
    assert len(notes) == 2 and all("so was the other side" in text for text in notes)


def test_a_silence_that_lasts_is_the_ending():
    ending = stats(frozen(("server", 8, 99)))["connections"][0]["ending"]
    assert re.match(r"The server was silent after frame \d+, while the client sent until 4.0 s later", ending)


def test_the_recorded_freezes_are_found():
    report = stats(LAGGY_GAME)
    smooth, laggy, _ = report["connections"]
    assert (smooth["stalls"], smooth["troubled"]) == ([], False)
    found = [
        (round(each["time"] - report["start"]), round(each["seconds"]), each["side"])
        for each in laggy["stalls"]
    ]
    assert found == [(28, 8, "client"), (22, 3, "client")]
    assert (laggy["cause"], laggy["at_fault"]) == ("silent", None)
    assert "while the server sent until 7.6 s later" in laggy["ending"]
    assert len(stall_notes(run_json("read", LAGGY_GAME, "-Y", "note == stall"))) == 2


@pytest.mark.parametrize("name", ["full_075", "full_ddnet", "loss_ddnet"])
def test_healthy_games_have_none(name):
    assert run("read", CAPTURES / f"{name}.pcap", "-Y", "note == stall").stdout == ""
