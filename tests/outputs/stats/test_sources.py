import json

import pytest

from tests.support.scripted_games import Capture, Client, stats
from twdissect.outputs.stats import counter, sources

SERVER = ("10.0.0.1", 8303)
INFO_REQUEST = b"\xff" * 10 + b"gie3\1"
CONNECT = b"\x10\0\0\1TKEN\xff\xff\xff\xff"
JUNK = b"\xab" * 40


@pytest.fixture(scope="module")
def flood():
    capture = Capture()
    capture.add(("10.7.7.7", 999), SERVER, JUNK)  # before anything shows that the port is a game's
    Client(capture).meet(0, ["ann"])
    for number in range(200):
        capture.add(("10.6.6.6", 2000 + number), SERVER, INFO_REQUEST)
        capture.add(("10.6.6.6", 3000 + number), SERVER, INFO_REQUEST)
        capture.add((f"11.{number}.0.1", 4000), SERVER, CONNECT)
        capture.add(("10.7.7.7", 5000 + number), SERVER, JUNK)
        capture.add((f"10.8.8.{number % 40}", 6000 + number), SERVER, INFO_REQUEST)
        capture.add(("10.9.9.9", 7000), ("10.0.0.1", 53), JUNK)
    return capture


def counts(source):
    return [source[key] for key in ("address", "packets", "connections", "half_open", "junk")]


def test_the_largest_senders_are_named(flood):
    report = stats(flood)
    assert [counts(each) for each in report["sources"][:2]] == [
        ["10.6.6.6", 400, 400, 0, 0],
        ["10.7.7.7", 201, 0, 0, 201],
    ]
    assert report["sources"][1]["bytes"] == 201 * len(JUNK)
    assert [counts(each) for each in report["source_networks"]] == [["10.8.8.0/24", 200, 200, 0, 0]]
    assert report["other_sources"]["half_open"] == 200
    assert "10.9.9.9" not in str(report["sources"])


def test_full_tables_keep_the_largest_and_the_totals(flood, monkeypatch):
    monkeypatch.setattr(sources, "MAX_COUNTED", 16)
    monkeypatch.setattr(counter, "MAX_CONNECTIONS", 40)
    report = stats(flood)
    assert [each["address"] for each in report["sources"][:2]] == ["10.6.6.6", "10.7.7.7"]
    everyone = [*report["sources"], report["other_sources"]]
    assert sum(each["packets"] for each in everyone) == 1001 + 2  # and ann's handshake
    assert sum(each["half_open"] for each in everyone) == 200


def test_the_text_folds_a_flood_into_its_sources(flood):
    text = " ".join(flood.run("stats", columns=80).stdout.split())
    assert "200 alike" in text and "Connection " not in text
    assert "10.6.6.6 400 39.9%" in text and "10.8.8.0/24 200" in text and "all others 202" in text


def test_an_ordinary_capture_has_no_such_table():
    capture = Capture()
    Client(capture).meet(0, ["ann"])
    assert "Sources" not in capture.run("stats").stdout
    assert "Sources" in capture.run("stats", "--all").stdout


def test_a_flood_that_fills_the_state_keeps_its_totals():
    capture = Capture()
    for number in range(12_000):
        capture.now = number / 10_000
        capture.add((f"11.0.{number >> 8}.{number & 255}", 4000), SERVER, INFO_REQUEST)
    report = json.loads(capture.run("stats", "--json").stdout)
    assert report["unlisted"]["connections"] > 3000
    assert len(report["connections"]) + report["unlisted"]["connections"] == report["packets"] == 12_000
    assert sum(each["connections"] for each in [*report["sources"], report["other_sources"]]) == 12_000
