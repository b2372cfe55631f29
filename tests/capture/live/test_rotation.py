import time

import pytest

from tests.support.frames import frame
from twdissect.capture.files import read_files
from twdissect.capture.live.rotation import RotatingWriter, Rotation
from twdissect.capture.records import CaptureCounters
from twdissect.common.errors import CaptureError

START = 1_700_000_040  # on a full minute
TWO_FRAMES = 100 / 1e6


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now = [START]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def contents(folder):
    return {
        path.name: [each.payload[0] for each in read_files([path], CaptureCounters())]
        for path in folder.iterdir()
    }


@pytest.mark.parametrize(
    ("name", "rotation", "expected"),
    [
        ("a%S", Rotation(None, TWO_FRAMES), {"a%S": [0, 1], "a%S1": [2, 3], "a%S2": [4, 5]}),
        ("a", Rotation(None, TWO_FRAMES, files=2), {"a0": [4, 5], "a1": [2, 3]}),
        ("a", Rotation(None, TWO_FRAMES, files=11), {"a00": [0, 1], "a01": [2, 3], "a02": [4, 5]}),
        ("a", Rotation(None, TWO_FRAMES, files=1), {"a": [4, 5]}),
        ("a%S", Rotation(None, seconds=4), {"a00": [0, 1, 2, 3], "a04": [4, 5]}),
        ("a", Rotation(None, seconds=4), {"a": [0, 1, 2, 3], "a1": [4, 5]}),
        ("a%S", Rotation(None, seconds=2, files=2), {"a00": [0, 1], "a02": [2, 3, 4, 5]}),
        ("%S-", Rotation(None, TWO_FRAMES, 3), {"00-": [0, 1], "00-1": [2], "03-": [3, 4], "03-1": [5]}),
    ],
)
def test_files_are_named_as_by_tcpdump(tmp_path, name, rotation, expected):
    writer = RotatingWriter(rotation._replace(pattern=tmp_path / name), 1)
    for second in range(6):
        writer.add(frame(bytes([second])), START + second)
    writer.close()
    assert contents(tmp_path) == expected


def test_a_period_ends_without_traffic(tmp_path, clock):
    writer = RotatingWriter(Rotation(tmp_path / "%S", seconds=10), 1)
    writer.add(frame(b"\1"), START)
    clock[0] += 25
    writer.flush()
    assert contents(tmp_path) == {"00": [1], "20": []}
    writer.close()


def test_a_file_that_cannot_be_opened_leaves_the_earlier_ones_whole(tmp_path):
    (tmp_path / "00").mkdir()
    writer = RotatingWriter(Rotation(tmp_path / "%S" / "a", seconds=2), 1)
    with pytest.raises(CaptureError, match="02/a: no such file"):
        for count in range(3):
            writer.add(frame(bytes([count])), START + count)
    writer.close()
    assert contents(tmp_path / "00") == {"a": [0, 1]}


def write(rotation, numbers):
    writer = RotatingWriter(rotation, 1)
    for number in numbers:
        writer.add(frame(bytes([number])), START)
    writer.close()


@pytest.mark.parametrize(
    ("rotation", "expected"),
    [
        (Rotation("%S", seconds=3600), {"00": [0, 1, 2], "001": [3, 4, 5, 6, 7]}),
        (Rotation("a", TWO_FRAMES), {"a": [0, 1], "a1": [2], "a2": [3, 4], "a3": [5, 6], "a4": [7]}),
        (Rotation("a", TWO_FRAMES, files=2), {"a0": [0, 1], "a1": [2], "a2": [7], "a3": [5, 6]}),
        (Rotation("a", TWO_FRAMES, files=2, replaces=True), {"a0": [7], "a1": [5, 6]}),
    ],
)
def test_a_second_run_keeps_the_files_of_the_first_unless_forced(tmp_path, rotation, expected):
    rotation = rotation._replace(pattern=tmp_path / rotation.pattern)
    write(rotation, range(3))
    write(rotation, range(3, 8))
    assert contents(tmp_path) == expected
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize("replaces", [False, True])
def test_no_link_is_followed(tmp_path, replaces):
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "a").symlink_to("precious")
    (tmp_path / "a1").symlink_to("absent")
    write(Rotation(tmp_path / "a", TWO_FRAMES, replaces=replaces), range(2))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "a1", "a2", "precious"]
    assert (tmp_path / "precious").read_text() == "kept"


def test_a_ring_passes_over_a_file_that_has_taken_the_name_of_its_own(tmp_path):
    writer = RotatingWriter(Rotation(tmp_path / "a", TWO_FRAMES, files=2), 1)
    for number in range(6):
        if number == 3:
            (tmp_path / "a0").write_text("another's")
        writer.add(frame(bytes([number])), START)
    writer.close()
    assert (tmp_path / "a0").read_text() == "another's"
    (tmp_path / "a0").unlink()
    assert contents(tmp_path) == {"a1": [2, 3], "a2": [4, 5]}
