"""Secrets, text from the wire, the world, the connections and `explain`."""

import re

import pytest
from rich.console import Console

from tests.support import CAPTURES, run_json
from tests.support.browser import asynchronous, browsing, key_event, loaded
from tests.support.teeworlds import Game, datagrams, dissected, game_of
from tests.support.truth import DATA
from twdissect.browser.details import Details
from twdissect.browser.panes.outline import Outline
from twdissect.browser.panes.viewport import fit
from twdissect.browser.store.replay import Replay
from twdissect.common.compiled import replace

HOSTILE = "[/oops] [bold red]x[/] :100: \x1b[2J \u202e"


def visible_bytes(session, index):
    details = Details(session.replay.packet(index), session.display)
    return {
        buffer.name: bytes(byte for at, byte in enumerate(buffer.data) if at not in details.hidden(buffer))
        for buffer in details.buffers
    }


@asynchronous
async def test_a_secret_is_masked_in_every_pane_and_copy_until_it_is_asked_for():
    async with browsing("full_075.pcap", size=(150, 45)) as user:
        await user.answer(":", "231")
        await user.click(user.window.fields, "password")
        await user.press("x")
        assert set(user.app.clipboard) == {"*"}
        await user.press("y")
        assert user.app.clipboard == "***"
        assert not any(leak in user.screen for leak in ("admin", "74 65 65", f"{ord('t'):08b}"))
        await user.press("S", "y")
        assert user.app.clipboard == "tee-admin-42"
        assert all(shown in user.screen for shown in ("74 65 65", f"{ord('t'):08b}"))


def test_encrypted_bytes_are_hidden_only_with_a_secret_inside():
    session = loaded("metin2_xtea_session.pcap")
    login, chat = (visible_bytes(session, session.rows.index_of(frame)) for frame in (14, 68))
    assert (login["wire"], b"Maple" in login["decrypted"], b"aldertest" in login["decrypted"]) == (
        b"",
        False,
        True,
    )
    assert chat["wire"] == session.replay.packet(session.rows.index_of(68)).wire


def test_a_secret_in_a_line_of_chat_is_hidden_in_the_bytes():
    session = loaded(Game("0.7").chat("/login hunter2").sent)
    assert b"hunter2" not in visible_bytes(session, 4)["wire"]


def test_the_start_of_a_message_that_a_later_segment_completes_is_hidden():
    (whole, *_) = (each for each in datagrams(CAPTURES / "metin2_xtea_session.pcap") if each.frame == 4)
    start = b"\xfftop secret"
    longer = replace(whole, payload=whole.payload + start, length=whole.length + len(start))
    later = replace(whole, frame=5, sequence=whole.sequence + longer.length, payload=b"!!", length=2)
    assert visible_bytes(loaded([longer, later]), 0)["wire"] == whole.payload


def test_only_what_a_player_simply_says_shows_of_the_secrets_log():
    session = loaded(DATA / "secrets" / "secrets.log.zst")
    shown = set()
    for index in range(len(session.rows)):
        details = Details(session.replay.packet(index), session.display)
        texts = [line.text.plain for line in Outline(details, bool, 500, Console()).lines(details.tree)]
        texts += [session.rows[index].summary, *map(repr, visible_bytes(session, index).values())]
        shown.update(re.findall(r"HUNTER\D?(\d+)", " ".join(texts)))
    assert shown == {"25", "29", "69"}


def test_a_packet_with_too_many_messages_says_how_many_are_left_out(monkeypatch):
    monkeypatch.setattr("twdissect.browser.details.MOST_MESSAGES", 1)
    session = loaded("full_075.pcap", most=211)
    labels = [branch.label for branch in Details(session.replay.packet(210), session.display).tree]
    assert (labels[1], labels[-1]) == ("sv_chat", "2 more messages, which `read` shows")


@asynchronous
async def test_text_from_the_wire_stays_text_on_every_screen():
    game = Game("0.7")
    game.client(game.layers.ClStartInfo(name_="[/oops]\x1b[2J")).chat(HOSTILE)
    async with browsing(game.sent, size=(150, 45)) as user:
        await user.answer("s", "[bold red]")
        assert user.screen.count(r"[/oops] [bold red]x[/] :100: \x1b[2J \u202e") == 2
        for keys in ("Y", "f", "/", ["escape", "c"]):
            await user.press(*keys)
            assert "[/oops]" in user.screen
            assert user.screen.replace("\n", "").isprintable()


@asynchronous
async def test_stepping_plays_the_game():
    path = CAPTURES / "full_075.pcap"
    tees = {
        packet["frame"]: item["fields"]
        for packet in run_json("read", path, "-Y", "character")
        for item in packet["messages"][-1]["snapshot"]["items"]
        if item["name"] == "character"
    }
    leftmost, rightmost = (choose(tees, key=lambda frame: tees[frame]["x"]) for choose in (min, max))
    async with browsing(path) as user:
        await user.press("p")
        assert "No usable snapshot" in user.screen
        columns = []
        for frame in (leftmost, rightmost, leftmost):
            await user.answer(":", str(frame))
            tee = tees[frame]
            expected = ["@", "cora_7", *(str(tee[key]) for key in ("x", "y", "health", "armor", "weapon"))]
            assert user.lines(user.window.actors)[1].split()[:7] == expected
            columns.append(max(line.find("@") for line in user.lines(user.window.plot)))
        assert 0 < columns[2] < columns[1]


def test_a_snapshot_that_was_overtaken_does_not_turn_the_world_back():
    game = game_of("full_075")[:200]
    first, second = [at for at, each in enumerate(dissected(game)) if each.messages[-1].snapshot][-2:]
    game[first], game[second] = (
        replace(game[at], payload=game[other].payload, length=game[other].length)
        for at, other in ((first, second), (second, first))
    )
    session = loaded(game)
    newer, older = (session.replay.packet(at).messages[-1].snapshot.tick for at in (first, second))
    assert older < newer
    assert session.replay.scene(second).caption == f"tick {newer}"


@asynchronous
async def test_keys_are_answered_during_a_long_replay(monkeypatch):
    async with browsing("full_075.pcap", count_drops=lambda: 1234) as user:
        assert "1,234 dropped" in user.screen
        with monkeypatch.context() as patch:
            patch.setattr(Replay, "prepare", lambda *arguments: False)
            for key in "Gkk":
                user.app.post_message(key_event(key))
            await user.until(lambda: "still being dissected" in user.screen)
            assert (user.frame, "frame 503" in user.screen) == (503, False)
        await user.until(lambda: "frame 503" in user.screen)


@asynchronous
async def test_the_heading_names_what_has_scrolled_out_of_sight():
    async with browsing("full_075.pcap") as user:
        await user.answer("s", "hook_tick")
        assert "snap_single: character 0" in user.lines(user.window.fields)[0]


def test_metin2_has_the_characters_in_view():
    session = loaded("metin2_xtea_session.pcap")
    before, after = (session.replay.scene(session.rows.index_of(frame)) for frame in (102, 103))
    by_name = {actor.name or actor.id: actor for actor in before.actors}
    own, other, monster = by_name["Aldric"], by_name["Brynja"], by_name[60387]
    assert (own.name, own.is_own, own.place, own.facts[2:]) == (
        "Aldric",
        True,
        (469300, 951820),
        ("57", "2500"),
    )
    assert (other.name, other.place) == ("Brynja", (469708, 952259))
    assert (monster.place, monster.facts[0], monster.facts[3]) == ((469928, 951965), "monster", "77%")
    assert {actor.id for actor in before.actors} - {actor.id for actor in after.actors} == {60387}


@pytest.mark.parametrize("size", [(1, 1), (2, 30), (40, 9)])
def test_every_place_lies_on_the_plot(size):
    viewport = None
    for places in ([(0, 0)], [(-(2**31), 5), (2**31, -900)], [(7, 7), (7, 90_000)], [(3, 3), (4, 4)]):
        viewport = fit(viewport, places, *size, 1600)
        cells = map(viewport.cell, places)
        assert all(0 <= x < size[0] and 0 <= y < size[1] for x, y in cells)


@asynchronous
async def test_the_connections_are_those_of_stats_and_enter_leads_to_their_packets():
    (report,) = run_json("stats", CAPTURES / "metin2_xtea_session.pcap")
    second = report["connections"][1]
    async with browsing("metin2_xtea_session.pcap") as user:
        await user.press("c")
        await user.press("j")
        assert f"{second['client']} → {second['server']}" in user.screen
        assert second["ending"][:40] in user.screen
        await user.press("tab", "down", "tab", "enter")
        assert (len(user.frames), user.frames[0]) == (second["packets"], second["first_frame"])


@asynchronous
async def test_explain_opens_the_page_of_what_is_selected():
    async with browsing("full_075.pcap") as user:
        await user.answer(":", "19")
        pages = {"header/ack": "header", "sv_game_info/framing/vital": "chunk_header"}
        pages |= {"sv_game_info/framing/id": "message_id", "sv_client_info/name": "sv_client_info"}
        pages |= {"snap_single/data/player_info 0/score": "player_info"}
        paths = {"/".join(node.label for node in path): path for path in user.window.details().paths()}
        for labels, page in pages.items():
            user.window.fields.select(paths[labels])
            await user.press("e")
            assert f"explain {page} " in user.screen
            await user.press("q")
