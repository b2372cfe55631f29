"""What `stats` shows by default: the verdict, the timeline and the roster, in 60 lines."""

import re

import msgspec
import pytest
from rich.cells import cell_len

import twdissect
from tests.support import CAPTURES, ROOT, SHARED, run
from tests.support.scripted_games import LAGGY_GAME, Capture, Client
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.hitch_counter import MAX_HITCHES
from twdissect.outputs.stats.report import CaptureReport, Hitch
from twdissect.outputs.stats.report_text import ReportText
from twdissect.outputs.stats.summary import findings

DATA = ROOT / "tests" / "data"
LAG = DATA / "teeworlds" / "lag"
FOLDERS = (CAPTURES, DATA / "teeworlds", DATA / "metin2", SHARED / "cases" / "verdicts", SHARED / "captures")
AT_HAND = {
    file.name.partition(".")[0]: file
    for folder in reversed(FOLDERS)
    for file in sorted([*folder.rglob("*.pcap*"), *folder.glob("*.log*")])
    if "containers" not in file.parts
}


def shown(source, *options, columns=80):
    if isinstance(source, Capture):
        return source.run("stats", *options, columns=columns).stdout
    return run("stats", source, *options, columns=columns).stdout


def verdict(text):
    return " ".join(text.partition("\n\n")[0].split())


def rows(text):
    """The timeline's lines below its axis, by their names."""
    lines = text.partition("\nTimeline\n")[2].partition("\n  Key:")[0].splitlines()[1:]
    return {re.sub(r"^\d+ (?!alike|others)", "", line.strip()).partition("  ")[0]: line for line in lines}


def assert_fits(text):
    lines = text.splitlines()
    assert 0 < len(lines) <= 60 and max(map(cell_len, lines)) <= 80


def refuse(capture, port, reason, server=("10.0.0.1", 8303)):
    Client(capture, port, server).datagram(False, b"\4\0\0mine\4" + reason.encode() + b"\0")


@pytest.mark.parametrize("name", AT_HAND)
def test_every_capture_fits_a_screen(name):
    assert_fits(shown(AT_HAND[name]))


def test_a_crowd_with_long_names_and_many_troubles_fits_too():
    capture = Capture()
    for number in range(100):
        server = (f"2001:db8:aaaa:bbbb:cccc:dddd:eeee:{number + 1:x}", 8303)
        Client(capture, 50000 + number, server).meet(0, ["漢\x1b" * 100]).offer("m" * 300, b"")
        refuse(capture, 40000 + number, f"{chr(0x4E00 + number)}\x07" * 30, server)
    text = shown(capture)
    assert_fits(text)
    assert verdict(text) == "100 of 200 connections failed: refused by the server."


def test_many_refused_joins_are_one_row_with_their_count_and_reason():
    capture = Capture()
    Client(capture).meet(0, ["ann"])
    for port in range(500):
        refuse(capture, 10000 + port, "This server is full")
    text = shown(capture)
    assert verdict(text).endswith(
        '500 of 501 connections failed: refused by the server with "This server is full".'
    )
    assert [*rows(text)] == ["flood", "ann", "500 alike"]
    assert rows(text)["500 alike"].endswith("X  refused")
    assert "\n500 connections alike" in text and "\nConnection " not in text


def test_players_without_room_are_summed_in_one_row():
    capture = Capture()
    for number in range(64):
        client = Client(capture, 50000 + number)
        del capture.frames[-4:]  # the capture starts after the join
        client.say("hi")
        client.hear(0, "hi")
    lines = shown(capture, "--as", "0.7").partition("Key:")[0].splitlines()
    named, rest = [line for line in lines if "(no name)" in line], lines[-2]
    assert len(named) >= 16 and f" {64 - len(named)} others " in rest


def test_a_crowd_that_is_kicked_at_once_shares_a_row():
    capture = Capture()
    for number in range(30):
        client = Client(capture, 50000 + number)
        del capture.frames[-4:]
        client.say("hi")
        client.datagram(False, b"\4\0\0mine\4Kicked\0")
    assert [*rows(shown(capture, "--as", "0.7"))] == ["30 alike"]


def test_a_healthy_game_gets_no_block_and_no_mark():
    text = shown(CAPTURES / "full_075.pcap")
    assert verdict(text) == "No connection failed, and nobody lagged."
    assert re.search(r"\[▁+\]  ping 9 ms$", rows(text)["cora_7"]) and "\nConnection " not in text


def test_bytes_are_also_given_with_their_headers():
    capture = Capture()
    Client(capture).meet(0, ["ann"])
    Client(capture, 50001, ("2001:db8::1", 8303)).meet(0, ["bob"])
    on_the_wire = sum(len(data) for _, data in capture.frames)
    assert f"{on_the_wire / 1000:.1f} kB with IP and UDP headers" in " ".join(shown(capture).split())


def test_a_pause_of_the_server_is_one_column_through_all_rows():
    text = shown(LAG / "server_hitch_300ms.pcap.gz")
    assert re.fullmatch(
        r"The server \S+ paused 4 times for up to 3\d\d ms .*all 5 players at once.", verdict(text)
    )
    columns = [[each.start() for each in re.finditer("┃", line)] for line in rows(text).values()]
    assert len(columns) == 6 and len(columns[0]) == 4 and all(each == columns[0] for each in columns)
    assert "\nConnection " not in text


def pauses(text):
    return [line.split() for line in text.partition("\nPauses")[2].partition("\n\n")[0].splitlines()[2:]]


def test_each_pause_has_its_time_on_the_clock():
    found = pauses(shown(LAG / "server_hitch_300ms.pcap.gz", "-t", "u"))
    assert [each[0] for each in found] == ["15:15:17.636", "15:15:20.638", "15:15:23.639", "15:15:26.635"]
    assert found[0][1:] == ["325", "ms", "5", "127.0.0.1:8303"]


def test_of_many_pauses_the_longest_are_shown_in_order():
    report = msgspec.convert(twdissect.stats(LAG / "server_hitch_300ms.pcap.gz"), CaptureReport)
    report.hitches = [Hitch("a:1", report.start + at / 10, 0.2 + at % 10 / 100, [1, 3]) for at in range(120)]
    text = ReportText(report, Clock(report.origin), 80)
    short, whole = (
        "\n".join("".join(part for part, _ in line) for line in lines)
        for lines in (text.overview(), text.everything())
    )
    assert_fits(short)
    *listed, rest = pauses(short)
    assert [each[:3] for each in listed] == [[f"{at}.900", "s", "290"] for at in range(12)]
    assert (" ".join(rest), len(pauses(whole))) == ("and 108 more pauses (--all)", 120)


def test_pauses_beyond_the_limit_are_not_counted_as_all():
    report = msgspec.convert(twdissect.stats(LAG / "server_hitch_300ms.pcap.gz"), CaptureReport)
    report.hitches = report.hitches[:1] * MAX_HITCHES
    assert "paused at least 1,000 times" in findings(report, Clock(report.origin), False)[0]


def test_each_kind_of_lag_has_its_own_mark():
    text = shown(LAG / "one_way_lag.pcap.gz")
    assert verdict(text).startswith("4 of 5 players lagged: UpLoss (22% loss to the server), DownLoss (19%")
    marks = {name: set(re.search(r"\[(.*)\]", line)[1]) - {"▁"} for name, line in rows(text).items()}
    assert marks == {"Ann": set(), "UpLoss": {"%"}, "DownLoss": {"%"}, "UpDelay": {"▆"}, "DownDelay": {"▆"}}


def test_a_stall_lies_where_the_axis_says():
    text = shown(LAGGY_GAME)
    axis = text.partition("\nTimeline\n")[2].splitlines()[0]
    zero, twenty = axis.index("┌0 s"), axis.index("┌20 s")
    assert (rows(text)["Laggy"].index("·") - zero) / (twenty - zero) * 20 == pytest.approx(22, abs=1)


def test_a_flood_is_the_verdict_and_has_a_row():
    text = shown(LAG / "info_flood.pcap.gz")
    assert verdict(text).startswith("A flood of 1,046 info requests") and "!!!!" in rows(text)["flood"]


def test_clock_times_are_on_the_axis_in_the_roster_and_in_the_blocks():
    text = shown(LAGGY_GAME, "-t", "u")
    assert "┌15:15:15" in text or "┌15:15:10" in text
    assert re.search(r"Laggy +15:15:06 +15:15:4\d ", text) and "for 3.0 s, from 15:15:28." in text


def test_the_roster_cuts_names_and_ports_before_it_breaks_an_address():
    capture = Capture()
    client = Client(capture)
    client.address = ("203.100.113.200", 50000)
    capture.frames.clear()
    client.shake_hands()
    capture.now += 2
    client.meet(0, ["a very long name" * 2])
    assert re.search(
        r"a very long\S* .*203.100.113.200\b",
        shown(capture, "-t", "ud", columns=70).partition("Roster")[2],
    )


def test_the_marks_stay_apart_in_ascii():
    text = "▁▄▆█┃·┌".encode("ascii", "twdissect").decode()
    assert len(set(text + "[]X%?!")) == len(text) + 6


def test_headers_are_not_advised_once_they_were_given():
    text = shown(CAPTURES / "metin2_fork.pcap", "--headers", ROOT / "docs" / "examples" / "fork" / "client")
    assert "try --headers" not in " ".join(text.split())
