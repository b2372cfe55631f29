"""What release 0.1.0 offered to programs, and what its users stored, still works."""

import json
import tomllib
from functools import cache

import pytest

from tests.support import CAPTURES, ROOT, run, run_apart, run_json
from tests.support.surface import SAMPLES, surface
from twdissect.model.notes import NOTE_KINDS

RELEASE = ROOT / "tests" / "data" / "release_0_1_0"
PROMISED = json.loads((RELEASE / "surface.json").read_text("utf-8"))
RESULTS = tomllib.loads((RELEASE / "results.toml").read_text("utf-8"))
today = cache(surface)


@pytest.mark.parametrize("kind", ["options", "python", "packet keys", "stats keys"])
def test_nothing_is_gone(kind):
    assert len(PROMISED[kind]) > 50
    assert set(PROMISED[kind]) - set(today()[kind]) == set()


def test_new_columns_come_last():
    for export, header in PROMISED["columns"].items():
        assert f"{today()['columns'][export]},".startswith(f"{header},")


def test_every_layer_keeps_its_fields_in_their_order():
    for layer, fields in PROMISED["layers"].items():
        kept = [name for name in today()["layers"][layer].split() if name in fields.split()]
        assert kept == fields.split(), layer


def test_notes_keep_their_severity():
    assert {code: NOTE_KINDS[code].severity for code in RESULTS["notes"]} == RESULTS["notes"]


@pytest.mark.parametrize(("expression", "count"), RESULTS["filters"].items())
def test_a_filter_matches_what_it_did(expression, count):
    """Notes that have been added since are left out."""
    new_notes = ", ".join(set(NOTE_KINDS) - set(RESULTS["notes"]))
    # The changelog's upgrade steps for 0.3.0.
    expression = expression.replace("name not in", "any name not in").replace("_id != ", "_id !== ")
    if expression.startswith("note"):
        expression = f"({expression}) && !(note in {{{new_notes}}})"
    shown = run("read", "-b", "-Y", expression, *(CAPTURES / f"{name}.pcap" for name in SAMPLES))
    assert shown.stdout.count("\n") == count


@pytest.mark.parametrize(
    ("file", "dialect", "packet", "name"),
    [
        ("metin2_server.py", "metin2", "dc 08 00 02 6c 61 67 00", "bug_report"),
        ("teeworlds_mod.py", "0.7", "000001 00000001 400401 b801 03 05", "sv_bounty"),
    ],
)
def test_its_load_files_work(file, dialect, packet, name):
    done = run_apart("decode", "--load", RELEASE / file, "--as", dialect, "--json", packet)
    found = json.loads(done.stdout)
    assert ([message["name"] for message in found["messages"]], found["notes"]) == ([name], [])


def test_a_capture_that_it_saved_opens_whole():
    def contents(path):
        return [(packet["header"], packet["messages"]) for packet in run_json("read", path)]

    assert contents(RELEASE / "sniffed.pcap") == contents(CAPTURES / "wrongpw_065.pcap")


def test_exit_codes_stay():
    capture = CAPTURES / "token_padding_075.pcap"
    for code, words in enumerate(
        [[capture], [RELEASE / "README.md"], [capture, "-Y", "("], [capture, "--fail-on", "error"]]
    ):
        run("read", *words, exit_code=code)
