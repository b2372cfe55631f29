"""The filter line: completion, mistakes, the history, filters from fields, and stopping."""

import threading
from itertools import count

import pytest

from tests.support.browser import PATIENCE, asynchronous, browsing, loaded
from twdissect.browser.details import Details
from twdissect.browser.filtering.completion import Completer
from twdissect.browser.filtering.from_field import filter_for
from twdissect.browser.store import loader, passes
from twdissect.fields.registry import DEFAULT

COMPLETER = Completer(DEFAULT)


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("sv_mot", "sv_motd"),
        ("frame > 3 && !sv_chat.mess", "sv_chat.message"),
        ("input.input.ju", "input.input.jump"),
        ("direction == ", "to_server"),
        ("note in {resend, sequence-", "sequence-gap"),
        ('cl_say.message == "a" or character.weapon == sho', "shotgun"),
        ("l_emotico", "cl_emoticon"),
        ('cl_say.message == "sv_cha', None),
        ("frame an", None),
        ("nothing == ", None),
    ],
)
def test_completion_offers_names_and_values(typed, first):
    assert next(iter(COMPLETER.complete(typed)[1]), None) == first


@pytest.mark.parametrize(
    ("frame", "labels", "expression"),
    [
        (152, "cl_say", "cl_say"),
        (152, "cl_say/message", 'cl_say.message == "brb, coffee"'),
        (152, "cl_say/mode", 'cl_say.mode == "all"'),
        (152, "cl_say/framing/sequence", "cl_say.sequence == 7"),
        (152, "input/input/target_y", "input.input.target_y == -43"),
        (152, "header/ack", "header.ack == 16"),
        (152, "header/token", "header.token == 91dd2e22"),
        (152, "header/flags/resend", "header.flags != resend"),
        (19, "snap_single/data/player_info 0", "player_info.id == 0"),
        (19, "snap_single/data/player_info 0/score", "player_info.score == 0"),
        (231, "rcon_auth/password", "rcon_auth.password"),
    ],
)
def test_a_field_becomes_a_filter(frame, labels, expression):
    session = loaded("full_075.pcap", most=frame)
    details = Details(session.replay.packet(frame - 1), session.display)
    path = next(path for path in details.paths() if "/".join(node.label for node in path) == labels)
    assert filter_for(path, details, session.compile) == expression


@asynchronous
async def test_the_line_completes_and_shows_a_mistake_in_its_place():
    async with browsing("full_075.pcap") as user:
        await user.press("/", *"sv_chat.mes")
        assert ".message" in user.screen.splitlines()[1]
        await user.press("tab", *' contains "coffee" && frme > 1')
        await user.until(lambda: "^" in user.screen.splitlines()[1])
        await user.press("enter")
        line, pointer, *_ = user.screen.splitlines()
        assert pointer.index("^") == line.index("frme")
        assert (len(user.frames), "frame" in user.window.prompt.hint.content.plain) == (505, True)
        await user.press(*["left"] * 6, "a", "enter")
        assert user.frames == [153]
        assert "1 of 505 packets" in user.screen
        await user.press("escape")
        assert (len(user.frames), user.frame) == (505, 153)


@asynchronous
async def test_the_history_outlives_the_run_but_keeps_no_password(tmp_path):
    file = tmp_path / "new" / "history"
    async with browsing("wrongpw_065.pcap", history_file=file) as user:
        for expression in ("info", 'cl_say.message == "/login hunter2"', 'frame contains "letmein"', "close"):
            await user.answer("/", expression)
            assert "hunter2" not in user.screen
    assert (file.read_text(), file.stat().st_mode & 0o077) == ("info\nclose\n", 0)
    async with browsing("wrongpw_065.pcap", history_file=file) as user:
        await user.press("/", "up", "up", "up", "down", "up", "enter")
        assert user.app.session.expression == "info"


@pytest.mark.parametrize(
    ("expression", "is_kept"),
    [
        ("sv_chat && frame > 3 || !(length in {1..9})", True),
        ("note.severity >= warning && direction == to_server && port == 8303", True),
        ('cl_say.mode == "all" || note == resend || name == input', True),
        ('info.password in {"a", "hunter2"}', False),
        ("rcon_cmd.command == 1234", False),
        ('frame > 1 && !(cl_say.message contains "hunter2")', False),
        ("frame contains 68:75:6e", False),
    ],
)
def test_only_a_filter_without_free_text_is_kept(expression, is_kept):
    assert COMPLETER.has_free_text(expression) != is_kept


@asynchronous
async def test_one_key_filters_on_a_field_hides_it_or_follows_the_connection():
    async with browsing("full_075.pcap") as user:
        await user.answer("s", "coffee")
        await user.press("f")
        assert user.frames == [152]
        await user.press("F")
        assert (user.app.session.expression, user.frame) == ("connection == 1", 152)
        before = user.frames
        await user.press("!")
        assert set(before) - set(user.frames) == {152}


@asynchronous
async def test_a_field_without_a_name_filters_on_what_holds_it():
    async with browsing("metin2_xtea_session.pcap") as user:
        await user.answer(":", "98")
        await user.click(user.window.fields, "opcode")
        await user.press("f")
        assert user.app.session.expression == "pong"
        assert "no name for opcode" in user.screen


@asynchronous
async def test_matches_show_as_they_come_and_escape_stops_the_filter(monkeypatch):
    may_go_on, play, numbers = threading.Event(), passes.play, count()

    def slow_play(step, table):
        if next(numbers) == 2:
            may_go_on.wait(PATIENCE)
        return play(step, table)

    monkeypatch.setattr(loader, "STEP", 128)
    monkeypatch.setattr(passes, "play", slow_play)
    async with browsing("full_075.pcap") as user:
        await user.pilot.press("/", *"input", "enter")
        await user.until(
            lambda: "Esc stops" in user.screen and "  input" in user.lines(user.window.packets)[1]
        )
        await user.pilot.press("escape")
        may_go_on.set()
        await user.settle()
        assert "filter stopped at" in user.screen
        assert 0 < user.frames[-1] <= 3 * 128


@asynchronous
async def test_the_other_games_name_gets_its_hint():
    async with browsing("wrongpw_065.pcap") as user:
        await user.press("/", *"chat", "enter")
        await user.until(lambda: "did you mean sv_chat?" in " ".join(user.screen.split()))
