import pytest

from tests.support import CAPTURES, run

FILE = CAPTURES / "full_075.pcap"


@pytest.mark.parametrize("words", [[FILE], ["-"], ["map", FILE]])
def test_without_a_kind_the_three_are_named(words):
    assert "maps|chat|positions" in run("export", *words, exit_code=2).stderr


@pytest.mark.parametrize("kind", ["maps", "chat", "positions"])
def test_no_option_is_offered_that_would_do_nothing(kind):
    text = run("export", kind, "--help").stdout
    assert "--color" not in text
    assert ("--no-pager" in text) == (kind != "maps")
