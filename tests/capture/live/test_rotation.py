import time

import pytest

from tests.support.frames import frame
from twdissect.capture.files import read_files
from twdissect.capture.live.rotation import RotatingWriter, Rotation
from twdissect.capture.records import Census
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
        path.name: [each.payload[0] for each in read_files([path], Census())] for path in folder.iterdir()
    }


@pytest.mark.parametrize(
    ("name", "rotation", "expected"),
    [
        ("a%S", Rotation(TWO_FRAMES), {"a%S": [0, 1], "a%S1": [2, 3], "a%S2": [4, 5]}),
        ("a", Rotation(TWO_FRAMES, files=2), {"a0": [4, 5], "a1": [2, 3]}),
        ("a", Rotation(TWO_FRAMES, files=11), {"a00": [0, 1], "a01": [2, 3], "a02": [4, 5]}),
        ("a", Rotation(TWO_FRAMES, files=1), {"a": [4, 5]}),
        ("a%S", Rotation(seconds=4), {"a00": [0, 1, 2, 3], "a04": [4, 5]}),
        ("a", Rotation(seconds=4), {"a": [0, 1, 2, 3], "a1": [4, 5]}),
        ("a%S", Rotation(seconds=2, files=2), {"a00": [0, 1], "a02": [2, 3, 4, 5]}),
        ("%S-", Rotation(TWO_FRAMES, 3), {"00-": [0, 1], "00-1": [2], "03-": [3, 4], "03-1": [5]}),
    ],
)
def test_files_are_named_as_by_tcpdump(tmp_path, name, rotation, expected):
    writer = RotatingWriter(tmp_path / name, 1, rotation)
    for second in range(6):
        writer.add(frame(bytes([second])), START + second)
    writer.close()
    assert contents(tmp_path) == expected


def test_a_period_ends_without_traffic(tmp_path, clock):
    writer = RotatingWriter(tmp_path / "%S", 1, Rotation(seconds=10))
    writer.add(frame(b"\1"), START)
    clock[0] += 25
    writer.flush()
    assert contents(tmp_path) == {"00": [1], "20": []}
    writer.close()


def test_a_file_that_cannot_be_opened_leaves_the_earlier_ones_whole(tmp_path):
    (tmp_path / "a1").mkdir()
    writer = RotatingWriter(tmp_path / "a", 1, Rotation(TWO_FRAMES))
    with pytest.raises(CaptureError, match="a1: "):
        for count in range(3):
            writer.add(frame(bytes([count])), START)
    writer.close()
    assert len(list(read_files([tmp_path / "a"], Census()))) == 2
