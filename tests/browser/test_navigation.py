"""The list, the tree and the bytes, by key and by mouse."""

import queue

import pytest
from textual import events

from tests.support import CAPTURES
from tests.support.browser import asynchronous, browsing, session_of
from tests.support.teeworlds import Game, game_of
from twdissect.browser.keys import SECTIONS
from twdissect.capture.records import IDLE


@asynchronous
async def test_arrows_and_vim_keys_move_alike():
    async with browsing("full_075.pcap") as user:
        for keys, frame in [
            ("jjjk", 3),
            (["down", "up", "down"], 4),
            ("G", 505),
            (["pageup"], 497),
            ("g", 1),
        ]:
            await user.press(*keys)
            assert user.frame == frame
            assert f"frame {frame} Teeworlds 0.7" in user.screen
        await user.press("tab", "J", "J", "K")
        assert user.frame == 2
        await user.answer(":", "#152")
        assert 'message  "brb, coffee"' in user.screen
        await user.answer(":", "abc")
        assert "Type a frame (152)" in user.screen
        await user.press("ctrl+u", *"9999", "enter")
        assert (user.frame, "past the last packet" in user.screen) == (505, True)


@asynchronous
async def test_a_field_lights_its_bytes_and_bits_and_a_byte_finds_its_field():
    async with browsing("full_075.pcap") as user:
        window = user.window
        await user.answer(":", "152")
        await user.click(window.fields, "brb")
        assert user.lit(window.bytes)[::2] == ["62 72 62 2c 20 63", "6f 66 66 65 65 00"]
        await user.click(window.bytes, "10 03")
        assert user.field == "header.ack"
        assert user.lit(window.bytes)[:2] == ["00", "10"]
        assert "".join(user.lit(window.bytes)[-10:]) == f"{16:010b}"
        await user.press("l")
        assert user.field == "header.num_chunks"
        await user.press("g", "enter", "enter")
        assert user.field.startswith("header.flags.")
        await user.press("j", "j")
        assert user.field == "cl_say.mode"


@asynchronous
async def test_a_compressed_packet_is_lit_in_its_decoded_bytes_and_its_field_stays_selected():
    async with browsing("full_075.pcap", expression="snap_single && header.flags == compression") as user:
        await user.answer("s", "delta_tick")
        node = user.window.fields.path[-1]
        assert (node.label, node.buffer.name) == ("delta_tick", "decompressed")
        assert user.lit(user.window.bytes)[0] == node.data.hex(" ")
        frame = user.frame
        await user.press("j")
        assert (user.frame > frame, user.field) == (True, "snap_single.delta_tick")


@asynchronous
async def test_folds_carry_over_to_the_next_packet():
    async with browsing("full_075.pcap") as user:
        assert "num_chunks  " not in user.screen
        await user.press("tab", "l", "J")
        assert "num_chunks  " in user.screen
        await user.press("j", "j", "j", "j", "j", "j", "j", "h", "h")
        assert (user.field, "num_chunks  " in user.screen) == ("header", False)


@asynchronous
async def test_search_finds_text_and_bytes_in_both_directions():
    async with browsing("full_075.pcap") as user:
        await user.answer("s", "COFFEE")
        assert (user.frame, user.field) == (152, "cl_say.message")
        for key, frame in [("n", 153), ("n", 152), ("N", 153)]:
            await user.press(key)
            assert user.frame == frame
        await user.answer("s", "4f c5 67 ea")
        assert user.field == "header.token"
        await user.answer("s", "tee-admin")
        assert "No packet in the list holds tee-admin" in user.screen


@asynchronous
async def test_warnings_colour_the_list_and_are_visited_with_their_fields():
    game = Game("0.7").chat().chat(token="0badf00d").chat().chat(token="0badf00d")
    async with browsing(game.sent) as user:
        await user.press("]")
        assert (user.frame, user.field, user.window.fields.note.code) == (6, "header.token", "token-mismatch")
        await user.press("]", "]", "[")
        assert user.frame == 8
        faulty, sound = (user.window.packets.render_line(y) for y in (6, 5))
        assert faulty.text[1] in "!×"
        assert len({segment.style.color for segment in faulty if segment.text.strip()}) == 1
        assert len({segment.style.color for segment in sound if segment.text.strip()}) > 1
        await user.press("e")
        assert "explain token-mismatch" in user.screen


@asynchronous
async def test_a_resend_leads_to_its_original_past_the_filter_and_back():
    game = Game("0.7").chat("once").chat("other")
    game.client(game.chunk(game.layers.ClSay(message="once"), sequence=1, resend=1))
    async with browsing(game.sent, expression="note == resend") as user:
        await user.press("o")
        assert (user.frame, len(user.frames)) == (5, 7)
        await user.press("backspace")
        assert user.frames == [user.frame] == [7]


@asynchronous
async def test_a_delta_leads_to_its_base():
    async with browsing("full_075.pcap") as user:
        await user.answer(":", "149")
        fields = user.window.details().packet.messages[-1].fields
        await user.press("o")
        assert (
            user.window.details().packet.messages[-1].fields["tick"] == fields["tick"] - fields["delta_tick"]
        )


@asynchronous
async def test_the_mouse_selects_scrolls_and_presses_keys():
    async with browsing("full_075.pcap") as user:
        packets = user.window.packets
        await user.click(packets, "map_change")
        assert user.frame == 6
        packets.post_message(events.MouseScrollDown(packets, 5, 3, 0, 0, 0, False, False, False))
        await user.settle()
        assert (packets.top, user.frame) == (2, 6)
        await user.pilot.click(offset=(79, packets.region.bottom - 1))
        await user.until(lambda: packets.top > packets.room)
        await user.pilot.click(offset=(user.screen.splitlines()[-1].index("? keys"), 23))
        await user.settle()
        assert all(entry.job in user.screen for entries in SECTIONS.values() for entry in entries)


@asynchronous
async def test_a_live_source_is_followed_until_the_user_moves_and_again_after_end():
    arrivals, coming = queue.SimpleQueue(), iter(game_of("full_075"))

    def source():
        while True:
            try:
                yield arrivals.get(timeout=0.02)
            except queue.Empty:
                yield IDLE

    async def send(count):
        total = len(session.rows) + count
        for _ in range(count):
            arrivals.put(next(coming))
        await user.until(lambda: len(session.rows) == total)
        await user.settle()

    session = session_of(source(), size=None)
    session.loader.start()
    async with browsing(session) as user:
        assert "Waiting for game traffic" in user.screen
        await send(30)
        assert (user.frame, "live, following" in user.screen) == (30, True)
        await user.press("k")
        await send(10)
        assert (user.frame, "End follows" in user.screen) == (29, True)
        await user.press("end")
        await send(10)
        assert user.window.selected == 49


@asynchronous
async def test_a_cut_file_says_why_for_as_long_as_it_is_open(tmp_path):
    (tmp_path / "cut.pcap").write_bytes((CAPTURES / "full_075.pcap").read_bytes()[:3000])
    async with browsing(tmp_path / "cut.pcap") as user:
        await user.press("j")
        assert "map_change" in user.screen
        assert "cut short at byte 3,000" in " ".join(user.screen.split())


@pytest.mark.parametrize(("time_format", "shown"), [("r", "3.852"), ("dd", "0.52"), ("u", "04:12:")])
@asynchronous
async def test_the_time_has_the_format_that_was_asked_for(time_format, shown):
    async with browsing("full_075.pcap", expression="sv_chat", time_format=time_format) as user:
        assert user.lines(user.window.packets)[2].split()[1].startswith(shown)


@pytest.mark.parametrize("source", ["metin2_xtea_session.pcap", []], ids=["packets", "none"])
@asynchronous
async def test_every_key_survives_every_size(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # one key saves a file
    keys = [
        key.partition(",")[0]
        for entries in SECTIONS.values()
        for entry in entries
        for key in entry.commands
        if key != "q"
    ]
    async with browsing(source) as user:
        await user.press("G")
        for size in [(1, 1), (30, 8), (150, 45)]:
            await user.pilot.resize_terminal(*size)
            await user.press(*(each for key in keys for each in (key, "j", "l", "enter", "escape", "escape")))
        assert "q quit" in user.screen
