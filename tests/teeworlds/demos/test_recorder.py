"""`export demo`, held against the demos that the real clients recorded during the same sessions."""

import zlib
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import CAPTURES, ROOT, pipeline, run
from tests.support.demos import played
from tests.support.snapshots import DATA, FLAG, delta, snap
from tests.support.teeworlds import FULL, PATHS, Game, dissected, game_of
from twdissect.cli.export import demo
from twdissect.common.errors import CaptureError
from twdissect.layers import ddnet, v07
from twdissect.outputs.export.demos import DemoExport

CLIENT_INFO = 13


def exported(*arguments):
    return CliRunner().invoke(demo, [*map(str, arguments)], catch_exceptions=False)


def written(datagrams, folder, **options):
    warnings = []
    paths = pipeline.exported(
        DemoExport, dissected(datagrams), warnings.append, folder, **options
    ).splitlines()
    return [*map(played, paths)], warnings


def on_map(dialect, name="dm1"):
    game = Game(dialect)
    return snap(game.server(game.layers.MapChange(name_=name, crc=7)), 10, -1, delta([FLAG, 0, 1, 2, 0]), 3)


@pytest.mark.parametrize(("game", "count"), [("ddnet", 318), ("teeworlds_075", 300)])
def test_a_demo_equals_the_clients_own(game, count, tmp_path):
    own = played(DATA / f"demo_{game}.demo")
    (tmp_path / "any name.map").write_bytes(own.map)
    result = exported(DATA / f"demo_{game}.pcap", "-o", tmp_path, "--map", tmp_path / "any name.map")
    (ours,) = map(played, result.stdout.splitlines())
    assert (ours.name, ours.crc, ours.map, len(own.ticks)) == (own.name, own.crc, own.map, count)
    assert {tick: ours.ticks[tick] for tick in own.ticks} == own.ticks
    assert set(own.messages) <= set(ours.messages)  # the client starts later, and repeats the tuning


@pytest.mark.parametrize("capture", FULL.values())
def test_a_map_that_was_downloaded_is_in_the_demo(capture, tmp_path):
    (ours,) = map(played, exported(PATHS[capture], "-o", tmp_path).stdout.splitlines())
    assert zlib.crc32(ours.map) == ours.crc


def test_each_map_has_a_demo_and_no_name_leaves_the_folder(tmp_path):
    game = on_map("ddnet", "../../x")
    snap(game.server(ddnet.MapChange(name_="next", crc=8)), 2, -1, delta([FLAG, 0, 4, 0, 0]), 4)
    demos, warnings = written(game.sent, tmp_path / "in")
    assert [(each.name, list(each.ticks)) for each in demos] == [(b".._.._x", [10]), (b"next", [2])]
    assert {path.parent for path in tmp_path.rglob("*.demo")} == {tmp_path / "in"}
    assert 'map "next" (CRC 00000008) is not in the capture' in " ".join(warnings)


def test_no_file_is_overwritten(tmp_path):
    first = Path(exported(CAPTURES / "full_075.pcap", "-o", tmp_path).stdout.strip())
    first.write_bytes(b"mine")
    second = Path(exported(CAPTURES / "full_075.pcap", "-o", tmp_path).stdout.strip())
    assert (first.read_bytes(), second.stem) == (b"mine", f"{first.stem}_2")


def test_a_capture_that_starts_mid_game_gets_the_reason(tmp_path):
    with pytest.raises(CaptureError, match=r"whose base is not in the capture\. Start the capture before"):
        written(game_of("full_075")[150:], tmp_path)
    assert not list(tmp_path.iterdir())


def test_bad_snapshots_are_left_out_and_long_steps_are_kept(tmp_path):
    game = snap(on_map("0.6.5"), 12, 10, delta([FLAG, 0, 1, 0, 0]), 99)
    snap(snap(game, 90, 10, delta([FLAG, 0, 2, 0, 0]), 5), 14, 10, delta(), 3)
    (ours,), warnings = written(game.sent, tmp_path)
    assert ours.ticks == {10: {FLAG << 16: [1, 2, 0]}, 90: {FLAG << 16: [3, 2, 0]}}
    assert "left out snapshots that fail their CRC: 1" in warnings


def test_07_gets_its_players_as_items_and_its_own_messages(tmp_path):
    game = on_map("0.7")
    game.server(
        v07.SvClientInfo(client_id=0, local=True, name_="me"), v07.SvClientInfo(client_id=1, name_="ü" * 9)
    )
    snap(game, 12, 10, delta(), 3).server(v07.SvClientDrop(client_id=1, reason="bye"))
    (ours,), _ = written(snap(game, 14, 10, delta(), 3).sent, tmp_path)
    players = [[key & 0xFFFF for key in items if key >> 16 == CLIENT_INFO] for items in ours.ticks.values()]
    assert (players, [each[0] >> 1 for each in ours.messages]) == ([[], [0, 1], [0]], [22, 23])


@pytest.mark.parametrize(
    ("name", "said"), [("secret_in_extra_bytes", b"brb, coffee"), ("secrets", b"/load ***")]
)
def test_a_demo_holds_no_secret_of_the_servers(name, said, tmp_path):
    run("export", "demo", ROOT / "tests" / "data" / "secrets" / f"{name}.log.zst", "-o", tmp_path)
    stored = b"".join(message for path in tmp_path.glob("*.demo") for message in played(path).messages)
    assert said in stored
    assert b"hunter" not in stored.replace(b"whispered HUNTER69", b"").lower()


def test_a_demo_holds_no_secret(tmp_path):
    game = on_map("ddnet").server(ddnet.SvSaveCode(code="SEKRET", team_members="us"))
    (ours,), _ = written(game.server(ddnet.SvChat(message="/login me SEKRET")).sent, tmp_path)
    assert [(b"SEKRET" in each, b"***" in each) for each in ours.messages] == [(False, True)] * 2
