"""What a demo lacks is not made up."""

import json

import pytest

from tests.support import CAPTURES, run
from tests.support.snapshots import DATA

DEMO = DATA / "demo_ddnet.demo"


@pytest.mark.parametrize("command", [("read", "-b", "-c9"), ("read", "--flow"), ("stats", "--all")])
def test_clock_times_count_from_the_first_tick(command):
    assert "1970-" not in run(*command, DEMO, "-t", "ud").stdout


def test_a_frame_has_no_date():
    columns = ("-e", "frame.number", "-e", "frame.time", "-e", "frame.time_epoch")
    assert run("read", DEMO, "-c1", "-T", "fields", *columns).stdout == "1\t\t\n"


def test_stats_counts_no_resends():
    (connection,) = json.loads(run("stats", "--json", DEMO).stdout)["connections"]
    assert (connection["reliable"], connection["resends"]) == (None, None)


def test_stats_counts_nothing_to_the_server():
    (connection,) = json.loads(run("stats", "--json", DEMO).stdout)["connections"]
    assert set(connection["to_server"].values()) == {None} and connection["to_client"]["packets"] > 0


def test_the_timeline_has_nothing_to_the_server():
    timeline = json.loads(run("stats", "--json", DEMO).stdout)["timeline"]
    assert timeline["to_server"] is None and sum(timeline["to_client"]["packets"]) > 0


def test_the_roster_has_no_rate(tmp_path):
    run("stats", DEMO, "--html", tmp_path / "page.html")
    for text in (run("stats", DEMO).stdout, (tmp_path / "page.html").read_text("utf-8")):
        assert "Roster" in text and "both ways" not in text


def test_beside_a_capture_a_demo_counts_in_no_time():
    capture = CAPTURES / "full_075.pcap"
    alone, both = (
        json.loads(run("stats", "--json", *files).stdout) for files in ([capture], [capture, DEMO])
    )
    for key in ("origin", "start", "duration", "timeline"):
        assert both[key] == alone[key]
    demo = both["connections"][0]
    assert demo["start"] is None and demo["duration"] > 0
    assert both["packets"] == alone["packets"] + demo["packets"]
    assert "The times leave out 1 demo" in " ".join(run("stats", capture, DEMO).stdout.split())
