import re

import pytest
from rich.cells import cell_len

from tests.support import CAPTURES, run, run_json
from tests.support.scripted_games import Capture, Client
from twdissect.outputs.stats.units import bar, duration_text, size, sparkline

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


@pytest.mark.parametrize("columns", [60, 80, 100])
@pytest.mark.parametrize(
    "name", ["loss_ddnet", "token_padding_075", "fail_064_to_075", "metin2_xtea_session"]
)
def test_sentences_wrap_between_words(name, columns):
    file = CAPTURES / f"{name}.pcap"
    shown, (report,) = run("stats", "-a", file, columns=columns).stdout, run_json("stats", file)
    assert max(map(cell_len, shown.splitlines())) <= columns and " \n" not in shown
    endings = [each["ending"] for each in report["connections"] if not each["browsing"]]
    for sentence in endings + [each["text"] for each in report["notes"]]:
        assert sentence in " ".join(shown.split())


def test_the_peak_does_not_follow_the_width():
    shown = [
        run("stats", "-a", CAPTURES / "loss_ddnet.pcap", columns=columns).stdout for columns in (60, 120)
    ]
    narrow, wide = (re.findall(r"  peak .+ in 1 s$", each, re.MULTILINE) for each in shown)
    assert narrow == wide and len(wide) == 2


def test_a_search_without_answers_takes_a_line():
    capture = Capture()
    for port in range(8304, 8308):
        capture.add(("10.0.0.2", 40000), ("10.0.0.255", port), b"\xff" * 10 + b"gie3\1")
    assert "did not join\n  no answer  from any of 4 addresses (--all)\n\n" in capture.run("stats").stdout
    Client(capture).meet(0, ["ann"])
    assert "5 connections, 4 of them only browsing" in " ".join(capture.run("stats").stdout.split())
    assert capture.run("stats", "--all").stdout.count("10.0.0.255:") == 4


def test_names_from_the_wire_stay_text():
    capture = crowd(3, HOSTILE)
    shown = capture.run("stats").stdout
    assert "[/x]:100:\\x1b[2J\\u202e" in shown
    assert shown.replace("\n", "").isprintable()
    assert capture.run("stats", "--json").stdout.strip().isprintable()


def test_all_has_every_connection_in_full():
    assert crowd(70).run("stats", "--all").stdout.count("\nConnection ") == 70


def test_the_server_that_answered_leads_the_browsing():
    lines = run("stats", CAPTURES / "serverinfo_ddnet.pcap").stdout.splitlines()
    heading = next(index for index, line in enumerate(lines) if line.startswith("Browsing"))
    assert lines[heading + 2].split()[0] == "10.77.0.1:8303"
    assert "other addresses" in lines[heading + 4]


def test_figures():
    assert [*map(size, (0, 999, 1000, 999_960, 5e9))] == ["0 B", "999 B", "1.0 kB", "1.0 MB", "5.0 GB"]
    spans = [*map(duration_text, (0.00016, 0.9996, 150, 7260, 90000))]
    assert spans == ["0.16 ms", "1.0 s", "2 min 30 s", "2 h 1 min", "1 d 1 h"]
    assert [bar(value, 1000, 2) for value in (0, 1, 750, 1000)] == ["", "▏", "█▌", "██"]
    assert sparkline([0, 1, 500, 1000]) == " ▁▄█"


@pytest.mark.parametrize("command", ["stats", "export", "export maps", "export chat", "export positions"])
def test_help_fits_a_screen_and_ends_with_an_example(command):
    lines = run(*command.split(), "--help").stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert lines[-1].startswith(f"  twdissect {command}")
