"""What a demo lacks is not made up."""

import json

import pytest

from tests.support import run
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
