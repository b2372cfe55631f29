"""A game that is added from outside the package is detected beside ours, and appears in every view."""

import csv
import json
import struct
import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.support.scripted_games import Capture, Client

RUNNER, FIELD = ("10.0.0.7", 40000), ("10.0.0.1", 7777)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    recorded = Capture()
    recorded.add(RUNNER, FIELD, b"TAG\1Ann\0catch me\0")
    client = Client(recorded).meet(0, ["Bob"])
    recorded.add(FIELD, RUNNER, b"TAG\2Ann\0" + struct.pack("<hh", 12, -34))
    recorded.add(("10.0.0.7", 40001), ("10.0.0.9", 9999), b"no game at all")
    client.say("hello")
    path = tmp_path_factory.mktemp("toy") / "both.pcap"
    path.write_bytes(recorded.pcap())
    return path


RUN_TOY_GAME = """
import runpy, sys
sys.path.append(".")
runpy.run_module("tests.support.toy_game", run_name="__main__")
"""


def run(*arguments):
    """In a process of its own, since a game that was added stays."""
    command = [sys.executable, "-c", RUN_TOY_GAME, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", timeout=60)
    assert done.returncode == 0, done.stderr
    return done


def test_json_has_both_games_and_counts_the_rest_once(capture):
    done = run("read", capture, "--json")
    packets = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["game"] for each in packets] == ["tag", *["teeworlds"] * 5, "tag", "teeworlds"]
    assert [each["connection"] for each in packets] == [1, 2, 2, 2, 2, 2, 1, 2]
    assert packets[6]["messages"][0]["fields"] == {"runner": "Ann", "east": 12, "north": -34}
    assert "1 of 9 frames were not game traffic" in done.stderr


def test_the_breakdown_has_a_row_for_each_field(capture):
    printed = run("read", capture).stdout
    assert "Tag" in printed
    assert "Teeworlds 0.7" in printed
    assert any("north" in line and "-34" in line for line in printed.splitlines())


def test_a_filter_knows_its_fields_and_brief_shows_its_gist(capture):
    lines = run(
        "read", capture, "--brief", "-Y", 'game == tag && (taunt.words contains "catch" || dash.east > 99)'
    )
    (line,) = lines.stdout.splitlines()
    assert 'taunt "catch me"' in line


def test_stats_lists_its_connection(capture):
    connections = json.loads(run("stats", capture, "--json").stdout)["connections"]
    assert [each["dialect"] for each in connections] == ["tag", "0.7"]
    assert "taunt" in run("stats", "--all", capture).stdout


def test_export_has_its_chat_and_positions(capture):
    chat, positions = (
        list(csv.reader(run("export", what, capture).stdout.splitlines())) for what in ("chat", "positions")
    )
    assert [row[-1] for row in chat[1:]] == ["catch me", "hello"]
    assert [row[-3:] for row in positions[1:]] == [["Ann", "12", "-34"]]


def test_explain_describes_its_messages():
    page = run("explain", "dash").stdout
    assert "A player runs to a place." in page
    assert "north" in page
    assert "taunt" in run("explain", "--as", "tag").stdout
