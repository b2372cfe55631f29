"""The map's walls, the timeline, the diagram, and finding one's way by player, time and stall."""

import re
from datetime import UTC, datetime

from tests.support import CAPTURES, ROOT, run
from tests.support.browser import asynchronous, browsing, loaded
from tests.support.maps import map_file
from tests.support.teeworlds import game_of
from twdissect.browser.panes.viewport import Viewport, wall_lines
from twdissect.engine.recorder import DemoMap
from twdissect.engine.world import AIR, HAZARD, WALL, Terrain

DATA = ROOT / "tests" / "data"


def terrain_at_the_end(session):
    scene = session.replay.scene(len(session.rows) - 1)
    return session.loader.worlds.terrain(session.rows[0].dialect, scene.map)


@asynchronous
async def test_named_players_stand_between_the_walls_and_a_flag_is_no_letter():
    async with browsing("full_075.pcap", size=(120, 45)) as user:
        await user.answer(":", "234")
        *plot, key = user.lines(user.window.plot)[1:]
        assert key.split() == ["█", "wall", "·", "pickup", "▲", "flag"]
        text = "\n".join(plot)
        assert re.search("@ cora_7|cora_7 @", text) and "▲" in text and text.count("█") > 50
        assert not re.search(r"\w", text.replace("cora_7", ""))


def test_a_character_shows_two_squares_and_nothing_outside_the_map():
    terrain = Terrain(5, 2, 32, bytes([WALL, WALL, AIR, AIR, HAZARD, WALL, AIR, WALL, AIR, AIR]))
    assert wall_lines(terrain, Viewport(-32, 0, 32), 7, 2) == [" █▀▄ ░ ", "       "]


def test_the_map_comes_from_the_demo_or_is_given_with_the_right_crc():
    assert terrain_at_the_end(loaded(DATA / "snapshots" / "server_ddnet.demo")).width == 60
    crc = int(terrain_at_the_end(loaded("lag_ddnet.pcap.zst", most=40)).split()[-1], 16)
    given = [
        DemoMap("other", 1, 4, lambda: [b"DATA"]),
        DemoMap("x", crc, 1, lambda: [map_file(1, 1, bytes(4))]),
    ]
    assert terrain_at_the_end(loaded("lag_ddnet.pcap.zst", most=40, maps=given)).width == 1
    assert "Walls need --map" in terrain_at_the_end(loaded("lag_ddnet.pcap.zst", most=40, maps=given[:1]))


def test_a_game_that_does_not_name_its_map_takes_the_only_one_given():
    game = game_of("full_075")
    session = loaded(game[:4] + game[12:40], maps=[DemoMap("broken", 1, 4, lambda: [b"DATA"])])
    assert terrain_at_the_end(session) == 'The map "broken" is damaged.'


@asynchronous
async def test_the_diagram_is_that_of_the_command_line_and_enter_leads_to_the_packet():
    arguments = "read", CAPTURES / "join_bugs_075.pcap", "--flow", "-Y", "connection == 5"
    printed = run(*arguments, columns=98).stdout.splitlines()
    async with browsing("join_bugs_075.pcap", size=(100, 40)) as user:
        await user.answer(":", "113")
        await user.press("d")
        await user.until(lambda: all(line in user.screen for line in printed))
        await user.press("j", "j", "enter")
        assert user.app.screen is user.window and user.frame == 99


@asynchronous
async def test_the_diagram_follows_a_redirect():
    async with browsing(DATA / "teeworlds" / "verdicts" / "redirect.pcap") as user:
        await user.press("d")
        await user.until(lambda: "connection 2, Ada" in user.screen)


@asynchronous
async def test_the_diagram_follows_a_metin2_player_from_the_auth_server():
    async with browsing("metin2_xtea_session.pcap") as user:
        await user.press("d")
        await user.until(lambda: "connection 2, Aldric" in user.screen)


@asynchronous
async def test_the_timeline_and_the_connections_tell_good_from_bad():
    async with browsing("join_bugs_075.pcap") as user:
        await user.press("t")
        assert "4 of 6 connections failed" in user.screen
        assert re.search(r"seq0 +\[▁+X +join-stalled", user.screen)
        await user.press("c")
        assert re.search(r"1 +ok +ok ", user.screen) and re.search(r"badack +! protocol-error", user.screen)


@asynchronous
async def test_the_faulty_field_stays_in_sight_above_a_long_note():
    async with browsing("join_bugs_075.pcap") as user:
        await user.press("]")
        field, note, *_ = user.lines(user.window.fields)[1:]
        assert field.split() == ["sequence", "0"] and "warning ignored-by-peer" in note


@asynchronous
async def test_the_next_trouble_may_be_a_stall_and_rows_name_their_player():
    async with browsing("lag_ddnet.pcap.zst") as user:
        assert re.search(r" 1 +0.000 +1 → +Smooth +connect", user.screen)
        await user.press("]")
        assert (user.frame, user.window.fields.note.code) == (2088, "stall")


@asynchronous
async def test_the_messages_stand_under_their_title_beside_a_long_name():
    async with browsing("join_bugs_075.pcap") as user:
        await user.press("G")
        heading, *_, last = user.lines(user.window.packets)
        assert "nosnapack" in last and heading.index("messages") == last.index("close")


@asynchronous
async def test_the_diagram_is_that_of_the_connection_under_the_cursor():
    async with browsing("join_bugs_075.pcap") as user:
        await user.press("c")
        await user.press("j", "j", "d")
        await user.until(lambda: "connection 3, badack" in user.screen)


@asynchronous
async def test_going_to_a_time():
    async with browsing("full_075.pcap", time_format="u") as user:
        clock = datetime.fromtimestamp(user.app.session.rows[210].time, UTC).strftime("%H:%M:%S.%f")
        for text, frame in {"3.311": 152, "5s": 234, clock: 211, "900s": 505}.items():
            await user.answer(":", text)
            assert user.frame == frame
        await user.answer(":", "25:00")
        assert user.window.prompt.question and user.frame == 505
