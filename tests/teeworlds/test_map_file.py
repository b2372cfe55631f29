import csv
import tracemalloc

import pytest

from tests.support import CAPTURES, run
from tests.support.maps import map_file
from twdissect.engine.world import AIR, HAZARD, WALL, BadMap
from twdissect.games.teeworlds.map_file import read_terrain


def read(data):
    return read_terrain(memoryview(data))


@pytest.mark.parametrize("capture", ["full_075.pcap", "full_ddnet.pcap"])
def test_real_tees_are_never_inside_a_wall_and_often_stand_on_one(capture, tmp_path):
    run("export", "maps", CAPTURES / capture, "-o", tmp_path)
    (path,) = tmp_path.iterdir()
    terrain = read(path.read_bytes())
    rows = csv.DictReader(run("export", "positions", CAPTURES / capture).stdout.splitlines())
    places = [(int(row["x"]), int(row["y"])) for row in rows]

    def kinds(below):
        return [terrain.tiles[(y + below) // 32 * terrain.width + x // 32] for x, y in places]

    assert WALL not in kinds(0) and kinds(19).count(WALL) > len(places) / 4  # a tee's radius is 14


@pytest.mark.parametrize("version", [3, 4])
def test_tiles_repeat_only_in_a_layer_of_version_4(version):
    tiles = bytes([1, 0, 1, 0, 2, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0])
    assert read(map_file(2, 2, tiles, version)).tiles == bytes([WALL, HAZARD, AIR, WALL])
    assert read(map_file(2, 2, tiles, version, 4)).tiles == bytes([WALL, WALL, HAZARD, AIR])


def test_a_layer_may_take_many_blocks():
    tiles = b"".join(bytes([index % 7 == 0, index % 251, 0, 0]) for index in range(200_000))
    assert read(map_file(500, 400, tiles)).tiles == tiles[::4]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"DATA", "is damaged"),
        (bytes(100), "is no datafile"),
        (map_file(1, 1, bytes(4), flags=0), "has no game layer"),
        (map_file(2, 2, bytes(12)), "lacks some"),
        (map_file(65536, 65536, bytes(4)), "the limit is 16,777,216"),
        (map_file(-1, -1, bytes(4)), "the limit is"),
    ],
)
def test_a_bad_map_is_refused_with_its_reason(data, reason):
    with pytest.raises(BadMap, match=reason):
        read(data)


def test_no_more_is_unpacked_than_the_layer_needs():
    bomb = map_file(10, 10, bytes(32 << 20))
    tracemalloc.start()
    read(bomb)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 << 20
