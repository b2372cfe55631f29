import pytest
from rich.cells import cell_len

from tests.support import run
from tests.support.scripted_games import LAGGY_GAME


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_the_text_says_who_lagged_when_and_which_side_went_quiet(columns):
    text = run("stats", LAGGY_GAME, columns=columns).stdout
    assert "Connection 1" not in text
    for phrase in ("from 9.3 to 19.0 s", "the client was silent for 3.0 s, from 22.0 s"):
        assert phrase in " ".join(text.partition("Connection 2, Laggy")[2].split())
    assert all(cell_len(line) <= columns and line == line.rstrip() for line in text.splitlines())


def test_a_filter_leaves_the_times_as_read_shows_them():
    assert "silent for 3.0 s, from 22.0 s" in run("stats", LAGGY_GAME, "-Y", "frame > 1000").stdout
