"""Marks, saving and copying."""

import gzip
import os
import threading

from tests.support import CAPTURES, run_json
from tests.support.browser import asynchronous, browsing

SAMPLE = CAPTURES / "full_075.pcap"


def wires(path, *options):
    return [packet["wire"] for packet in run_json("read", path, "-x", "--as", "0.7", *options)]


@asynchronous
async def test_the_marked_packets_are_saved_and_without_marks_those_that_are_shown(tmp_path):
    target = tmp_path / "taken.pcap"
    async with browsing(SAMPLE) as user:
        await user.press(*"mjjmjmmg'")
        assert (user.frame, "2 marked" in user.screen, user.screen.count("●")) == (3, True, 2)
        await user.answer("w", str(target))
        assert "saved 2 frames" in user.screen
        assert wires(target) == wires(SAMPLE, "-Y", "frame in {1, 3}")
        await user.answer("/", "sv_chat")
        await user.press("M")
        await user.answer("w", str(target))
        assert ("That file exists" in user.screen, len(wires(target))) == (True, 2)
        await user.press("enter")
        assert ("That file exists" in user.screen, len(wires(target))) == (True, 2)
        await user.press("2", "enter")
        assert wires(f"{target}2") == wires(SAMPLE, "-Y", "sv_chat")
        await user.answer("w", str(tmp_path / "no" / "folder"))
        assert "no such file" in " ".join(user.screen.split())


@asynchronous
async def test_packets_of_a_compressed_pipe_are_saved_after_it_has_closed(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(SAMPLE.read_bytes())], daemon=True).start()
    async with browsing(pipe, expression="cl_say") as user:
        await user.answer("w", str(tmp_path / "said.pcap"))
    assert wires(tmp_path / "said.pcap") == wires(SAMPLE, "-Y", "cl_say")


@asynchronous
async def test_one_key_copies_a_row_a_value_or_the_hex():
    async with browsing(SAMPLE) as user:
        await user.answer("s", "coffee")
        await user.press("y")
        assert user.app.clipboard.startswith("152  3.311  10.77.0.2:51142 → 10.77.0.1:8303  0.7  cl_emoticon")
        await user.press("x")
        assert [user.app.clipboard] == wires(SAMPLE, "-Y", "frame == 152")
        await user.press("tab", "y")
        assert user.app.clipboard == "brb, coffee"
        await user.press("x")
        assert bytes.fromhex(user.app.clipboard) == b"brb, coffee\0"
