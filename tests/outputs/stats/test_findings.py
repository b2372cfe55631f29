"""What `stats` and `export` make of the dissector's findings: duplicates, unread bytes and layouts."""

import pytest

from tests.support import CAPTURES, ROOT, run
from tests.support.scripted_games import stats

ONCE, TWICE = CAPTURES / "full_ddnet.pcap", ROOT / "tests" / "data" / "capture" / "frames_twice.pcap.zst"


def test_duplicates_count_in_no_figure():
    once, twice = stats(ONCE), stats(TWICE)
    assert twice["duplicates"] == once["packets"]
    for key in ("packets", "bytes", "messages", "items", "sources"):
        assert twice[key] == once[key]
    for key in ("packets", "resends", "lost", "stalls", "missed_snapshots"):
        assert twice["connections"][0][key] == once["connections"][0][key]


@pytest.mark.parametrize("kind", ["chat", "positions"])
def test_duplicates_double_no_row(kind):
    once, twice = (
        [row.partition(",")[2] for row in run("export", kind, file).stdout.splitlines()]
        for file in (ONCE, TWICE)
    )
    assert len(once) > 3 and twice == once


def test_a_connection_that_cannot_be_opened_has_its_true_size_and_duration():
    report = stats(ROOT / "tests" / "data" / "metin2" / "xtea_without_login.pcap.gz")
    connection = report["connections"][1]
    assert connection["duration"] == pytest.approx(2.73, abs=0.005)
    assert connection["bytes"] == 6149 - 13  # its TCP payloads by tshark, less one retransmission
    assert connection["to_client"]["unread_bytes"] > 0
    assert report["bytes"] == sum(each["bytes"] for each in report["connections"])


def test_a_changed_layout_is_the_verdict():
    file = CAPTURES / "metin2_fork.pcap"
    [layout] = stats(file)["layouts"]
    assert (layout["kind"], layout["name"], layout["observed"] - layout["expected"]) == (
        "GC",
        "character_add",
        8,
    )
    verdict = " ".join(run("stats", file).stdout.split())
    assert verdict.startswith("This server is not classic: character_add seems 8 bytes longer; try --headers")
