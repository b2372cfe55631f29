import hashlib
import random
import tracemalloc
import zlib

import pytest

from tests.support import CAPTURES, run
from tests.support.scripted_games import Capture, Client, DDNetClient, recordings, signed, system
from twdissect.engine.world import MapOffer, MapPiece
from twdissect.outputs.export import downloads

ONE, TWO = (random.Random(seed).randbytes(950) for seed in (1, 2))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def export(capture, folder):
    return capture.run("export", "maps", "-o", folder).stderr


@recordings("loss_", "mapchange_", "mixed_075", "mixed_064", "kick_075")
def test_each_recorded_map_is_written_once(capture, truth, tmp_path):
    maps = [truth["map"], *truth.get("maps", []), *truth.get("maps_by_protocol", {}).values()]
    result = run("export", "maps", capture, "-o", tmp_path)
    written = [hashlib.sha256(data).hexdigest() for data in files_in(tmp_path).values()]
    assert sorted(written) == sorted({each["sha256"] for each in maps if each["downloaded"]})
    assert len(result.stdout.splitlines()) == len(written)
    assert "not written" not in result.stderr


@pytest.mark.parametrize("seed", range(8))
def test_two_maps_in_any_order_of_arrival(seed, tmp_path):
    capture = Capture()
    client = Client(capture)
    sends = []
    for name, data in (("one", ONE), ("two", TWO)):
        sends += [client.offer(name, data, is_lost=True), *client.pieces(data, lost=range(10))]
    for send in random.Random(seed).sample(sends * 2, 2 * len(sends)):
        send()
    assert export(capture, tmp_path) == ""
    assert files_in(tmp_path) == {"one.map": ONE, "two.map": TWO}


def test_sequence_numbers_may_wrap(tmp_path):
    capture, data = Capture(), random.Random(3).randbytes(110_000)
    Client(capture).download("long", data)
    export(capture, tmp_path)
    assert files_in(tmp_path) == {"long.map": data}


def test_numbered_pieces_may_come_twice_and_backwards(tmp_path):
    capture, crc = Capture(), signed(zlib.crc32(ONE))
    client = DDNetClient(capture)
    client.chunk(False, system(2, "one", crc, len(ONE)))
    for index in (1, 1, 0, 0):
        piece = ONE[500 * index :][:500]
        client.chunk(False, system(3, index, crc, index, len(piece), piece))
    assert export(capture, tmp_path) == ""
    assert files_in(tmp_path) == {"one.map": ONE}


@pytest.mark.parametrize(
    ("offer", "data", "lost", "complaint"),
    [
        ({}, ONE, [4], "is incomplete, with 850 of 950 bytes"),
        ({}, TWO, [], f"has CRC {zlib.crc32(TWO):08x}, and the server said {zlib.crc32(ONE):08x}"),
        ({"sha256": bytes(32)}, ONE, [], "has SHA-256"),
        ({"size": 250}, ONE, [], "has 950 bytes, and the server said 250"),
        ({"size": 2**31 - 1}, ONE, [], "claims 2,147,483,647 bytes"),
        ({"size": -1}, ONE, [], "claims -1 bytes"),
        ({"is_lost": True}, ONE, [], "not the message that names it"),
    ],
)
def test_a_bad_map_is_reported_and_spoils_no_other(offer, data, lost, complaint, tmp_path):
    capture = Capture()
    client = Client(capture)
    client.download("before", TWO)
    client.offer("bad", ONE, **offer)
    client.pieces(data, lost)
    client.download("after", TWO)
    (line,) = export(capture, tmp_path).splitlines()
    assert complaint in line
    assert files_in(tmp_path) == {"before.map": TWO, "after.map": TWO}


def test_a_map_that_the_client_had_is_mentioned(tmp_path):
    capture = Capture()
    Client(capture).offer("dm1", ONE)
    assert '"dm1"' in export(capture, tmp_path)
    assert not files_in(tmp_path)


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("../../up", "_.._up"),
        ("/root", "_root"),
        ("C:\\x\\..\\y", "C__x_.._y"),
        (".hidden", "hidden"),
        ("-rf", "rf"),
        ("..", "unnamed"),
        ("", "unnamed"),
        ("NUL", "_NUL"),
        ("com1 .x", "_com1 .x"),
        ("a\x1b[2J\n\u202e", "a__2J__"),
        ("é" * 300, "é" * 64),
        ("Sunny Side Up 2.1", "Sunny Side Up 2.1"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_name_from_the_wire_stays_in_the_folder(name, stem, tmp_path):
    capture, folder = Capture(), tmp_path / "a" / "b"
    Client(capture).download(name, ONE)
    export(capture, folder)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [folder / f"{stem}.map"]


def test_nothing_is_overwritten_and_no_link_followed(tmp_path):
    capture, folder, crc = Capture(), tmp_path / "maps", f"{zlib.crc32(ONE):08x}"
    Client(capture).download("x", ONE)
    folder.mkdir()
    (folder / "x.map").write_bytes(TWO)
    (folder / f"x_{crc}.map").symlink_to(tmp_path / "outside")
    (folder / f"x_{crc}_2.map").mkdir()
    export(capture, folder)
    assert "already there" in capture.run("export", "maps", "-o", folder).stdout
    assert (folder / "x.map").read_bytes() == TWO
    assert (folder / f"x_{crc}_3.map").read_bytes() == ONE
    assert len(list(tmp_path.rglob("*"))) == 5


def test_unfinished_downloads_share_a_limit(monkeypatch, tmp_path):
    monkeypatch.setattr(downloads, "MAX_HELD_BYTES", 4000)
    capture = Capture()
    idle = Client(capture, 50001)
    idle.offer("stalled", TWO)
    idle.pieces(TWO, lost=[9])
    Client(capture).download("one", ONE)
    assert "too many were under way" in export(capture, tmp_path)
    assert files_in(tmp_path) == {"one.map": ONE}


def test_a_cut_file_reports_its_unfinished_map(tmp_path):
    data = (CAPTURES / "loss_ddnet.pcap").read_bytes()[:30_000]
    result = run("export", "maps", "-", "-o", tmp_path, input=data, exit_code=1)
    assert '"bigvalley" on connection 1 is incomplete' in result.stderr
    assert not files_in(tmp_path)


def test_a_folder_that_cannot_be_made_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    result = run("export", "maps", CAPTURES / "full_075.pcap", "-o", tmp_path / "file" / "maps", exit_code=1)
    assert result.stderr.endswith("maps: not a directory\n")


def test_a_download_is_held_on_disk():
    data = random.Random(0).randbytes(2_000_000)
    found = downloads.Downloads(warn=print)
    tracemalloc.start()
    files = [*found.add(1, MapOffer(0, "large", len(data), zlib.crc32(data), None))]
    for index in range(2000):
        files += found.add(1, MapPiece(index + 1, index, data[index * 1000 : (index + 1) * 1000]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [b"".join(file.content()) for file in files] == [data]
    assert peak < len(data) / 10
