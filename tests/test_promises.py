"""What release 0.2.0 offered to programs, and what users stored with any release, still works."""

import csv
import gzip
import json
import tomllib
from functools import cache

import pytest

from tests.support import CAPTURES, ROOT, run, run_apart
from tests.support.demos import played
from tests.support.surface import SAMPLES, surface
from twdissect.engine.game import note_codes

VERSION_1, VERSION_2 = (ROOT / "tests" / "data" / f"release_{each}" for each in ("0_1_0", "0_2_0"))
PROMISED = json.loads((VERSION_2 / "surface.json").read_text("utf-8"))
RESULTS = tomllib.loads((VERSION_2 / "results.toml").read_text("utf-8"))
READINGS = {
    command: (folder, packets)
    for folder in (VERSION_1, VERSION_2)
    for command, packets in json.loads(gzip.decompress((folder / "readings.json.gz").read_bytes())).items()
}
today = cache(surface)

# The changelog's breaks, as far as they reach what is recorded.
REMOVED = {
    "packet keys": {".messages(rcon_auth).fields._unused: str"},
    "layers": {"v06.RconAuth _unused", "ddnet.RconAuth _unused"},
}
UPGRADED_FILTERS = {
    "name not in {input, input_timing, snap_empty}": "any name not in {input, input_timing, snap_empty}",
    "sv_chat.mode == all and sv_chat.client_id != -1": "sv_chat.mode == all and sv_chat.client_id !== -1",
    "sv_chat.team == 0 and sv_chat.client_id != -1": "sv_chat.team == 0 and sv_chat.client_id !== -1",
}


def members(listing):
    """Of a list, its entries; of a table, each word of each row."""
    if isinstance(listing, list):
        return set(listing)
    return {f"{name} {word}" for name, words in listing.items() for word in words.split()}


@pytest.mark.parametrize("kind", ["options", "python", "packet keys", "stats keys", "layers", "values"])
def test_only_what_the_changelog_names_is_gone(kind):
    assert len(members(PROMISED[kind])) > 50
    assert members(PROMISED[kind]) - members(today()[kind]) == REMOVED.get(kind, set())


def test_new_columns_come_last():
    for export, header in PROMISED["columns"].items():
        assert f"{today()['columns'][export]},".startswith(f"{header},")


def test_every_layer_keeps_the_order_of_its_fields():
    for layer, fields in PROMISED["layers"].items():
        old, new = fields.split(), today()["layers"][layer].split()
        assert [name for name in new if name in old] == [name for name in old if name in new], layer


def test_notes_keep_their_severity():
    assert {code: note_codes()[code].severity for code in RESULTS["notes"]} == RESULTS["notes"]


@pytest.mark.parametrize(("expression", "count"), RESULTS["filters"].items())
def test_a_filter_matches_what_it_did(expression, count):
    """Notes that have been added since are left out."""
    expression = UPGRADED_FILTERS.get(expression, expression)
    if expression.startswith("note") and (new_notes := set(note_codes()) - set(RESULTS["notes"])):
        expression = f"({expression}) && !(note in {{{', '.join(new_notes)}}})"
    shown = run("read", "-b", "-Y", expression, *(CAPTURES / f"{name}.pcap" for name in SAMPLES))
    assert shown.stdout.count("\n") == count


def test_exit_codes_stay():
    capture = CAPTURES / "token_padding_075.pcap"
    for code, words in enumerate(
        [[capture], [VERSION_1 / "README.md"], [capture, "-Y", "("], [capture, "--fail-on", "error"]]
    ):
        run("read", *words, exit_code=code)


def without_additions(new, old):
    """`new` without the keys that `old` lacks."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_additions(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [*map(without_additions, new, old)]
    return new


@pytest.mark.parametrize("command", READINGS)
def test_a_stored_file_gives_what_its_release_read_from_it(command):
    folder, expected = READINGS[command]
    done = run_apart(*command.split(), "--json", cwd=folder)
    assert done.returncode == 0, done.stderr
    packets = [json.loads(line) for line in done.stdout.splitlines()]
    # Notes may be added and reworded.
    for packet, old in zip(packets, expected, strict=True):
        codes = [note["code"] for note in old["notes"]]
        assert set(codes) <= {note["code"] for note in packet["notes"]}
        assert not [note for note in packet["notes"] if note["severity"] == "error"]
        assert without_additions(packet, old) | {"notes": []} == old | {"notes": []}


@pytest.mark.parametrize(
    ("export", "file", "opener"), [("chat", "chat.csv", open), ("positions", "positions.csv.gz", gzip.open)]
)
def test_a_stored_csv_has_the_rows_of_a_new_one(export, file, opener):
    with opener(VERSION_1 / file, "rt", encoding="utf-8", newline="") as text:
        stored = list(csv.reader(text))
    rows = csv.reader(run("export", export, CAPTURES / "full_075.pcap").stdout.splitlines())
    assert [row[: len(stored[0])] for row in rows] == stored


def test_a_stored_demo_plays_as_a_new_one(tmp_path):
    stored = tmp_path / "stored.demo"
    stored.write_bytes(gzip.decompress((VERSION_2 / "game.demo.gz").read_bytes()))
    written = run("export", "demo", CAPTURES / "full_075.pcap", "-Y", "frame < 160", "-o", tmp_path)
    assert played(stored).ticks
    assert played(stored) == played(written.stdout.strip())
