import io
import re

import pytest
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tests.export.play import Capture, Client
from tests.support import CAPTURES, run
from twdissect.views.stats.figures import bar, size, span, sparkline
from twdissect.views.stats.layout import Labelled

HOSTILE = "[/x]:100:\x1b[2J\u202e"


def crowd(count, name="player"):
    capture = Capture()
    for number in range(count):
        Client(capture, 50000 + number, ("2001:db8::1", 8303)).meet(0, [f"{name}{number}"]).offer(name, b"")
    return capture


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_tables_fit_and_are_plain_in_a_pipe(columns):
    shown = run("stats", CAPTURES / "loss_ddnet.pcap", "--all", columns=columns).stdout
    tables = shown[shown.index("Traffic") :].splitlines()
    assert columns - 2 <= max(map(cell_len, tables)) <= columns
    assert "\x1b" not in shown and " \n" not in shown and "…" not in "".join(tables)


def test_colour_changes_no_text():
    file = CAPTURES / "full_075.pcap"
    coloured = run("stats", file, "--color", "always").stdout
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == run("stats", file).stdout


def test_sentences_wrap_beside_their_label_on_a_terminal():
    class Screen(io.StringIO):
        def isatty(self):
            return True

    screen = Screen()
    Console(file=screen, width=20, color_system=None).print(Labelled(Text("end"), Text("one two three four")))
    assert screen.getvalue() == "  end  one two three\n       four\n"


def test_names_from_the_wire_stay_text():
    capture = crowd(3, HOSTILE)
    shown = capture.run("stats").stdout
    assert "[/x]:100:\\x1b[2J\\u202e" in shown
    assert shown.replace("\n", "").isprintable()
    assert capture.run("stats", "--json").stdout.strip().isprintable()


def test_many_connections_are_compared_and_only_some_get_a_card():
    capture = crowd(12)
    shown = capture.run("stats", columns=80).stdout
    assert all(f"player{number} " in shown for number in range(12))
    assert shown.count("\nConnection ") == 8 and "and 4 more connections (--all)" in shown
    assert capture.run("stats", "--all").stdout.count("\nConnection ") == 12


def test_the_server_that_answered_leads_the_browsing():
    lines = run("stats", CAPTURES / "serverinfo_ddnet.pcap").stdout.splitlines()
    heading = next(index for index, line in enumerate(lines) if line.startswith("Browsing"))
    assert lines[heading + 2].split()[0] == "10.77.0.1:8303"
    assert "other addresses" in lines[heading + 4]


def test_figures():
    assert [*map(size, (0, 999, 1000, 999_960, 5e9))] == ["0 B", "999 B", "1.0 kB", "1.0 MB", "5.0 GB"]
    spans = [*map(span, (0.00016, 0.9996, 150, 7260, 90000))]
    assert spans == ["0.16 ms", "1.0 s", "2 min 30 s", "2 h 1 min", "1 d 1 h"]
    assert [bar(value, 1000, 2) for value in (0, 1, 750, 1000)] == ["", "▏", "█▌", "██"]
    assert sparkline([0, 1, 500, 1000]) == " ▁▄█"


@pytest.mark.parametrize("command", ["stats", "export", "export maps", "export chat", "export positions"])
def test_help_fits_a_screen_and_ends_with_an_example(command):
    lines = run(*command.split(), "--help").stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert lines[-1].startswith(f"  twdissect {command}")
