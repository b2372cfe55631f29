"""What every export shares: -Y, and the messages that stay out."""

import random

import pytest

import twdissect
from tests.support import CAPTURES, run
from tests.support.pipeline import exported
from tests.support.scripted_games import Capture, Client, rows_of
from twdissect.outputs.export.chat import ChatExport
from twdissect.outputs.export.positions import PositionExport

ONE, TWO = (random.Random(seed).randbytes(350) for seed in (1, 2))


@pytest.mark.parametrize("kind", [ChatExport, PositionExport])
def test_uncertain_messages_stay_out_and_are_counted(kind):
    packets, warnings = list(twdissect.read(CAPTURES / "metin2_xtea_session.pcap")), []
    assert exported(kind, packets, warnings.append) != kind.header and not warnings
    messages = [message for packet in packets for message in packet.messages]
    for message in messages:
        message.uncertain = True
    assert exported(kind, packets, warnings.append) == kind.header
    assert f"left out {len(messages)} uncertain messages" in warnings[0]


def test_positions_of_a_period_keep_their_bases_and_names():
    file = CAPTURES / "full_ddnet.pcap"
    every, chosen = (rows_of(run("export", "positions", file, *more)) for more in ([], ["-Y", "frame > 400"]))
    assert 0 < len(chosen) < len(every) and chosen == every[-len(chosen) :]


def test_chat_of_one_connection_is_whole():
    capture = Capture()
    ann, bob = (Client(capture, 50000 + own).meet(own, ["ann", "bob"]) for own in (0, 1))
    ann.hear(0, "for both")
    bob.hear(0, "for both")
    ann.hear(1, "only for ann")
    rows = rows_of(capture.run("export", "chat", "-Y", "connection == 2 && sv_chat"))
    assert [(row["player"], row["message"]) for row in rows] == [("ann", "for both")]


@pytest.mark.parametrize(
    ("expression", "files"),
    [
        ("sv_chat", {"two.map": TWO}),
        ('map_change.name == "one"', {"one.map": ONE}),
        ("connection == 2", {"one.map": ONE}),  # which had it already, so that only the first downloaded it
        ("close", {}),
    ],
)
def test_maps_are_those_that_a_matching_packet_was_on(expression, files, tmp_path):
    capture = Capture()
    client = Client(capture)
    client.download("one", ONE)
    client.download("two", TWO)
    client.hear(0, "hello")
    Client(capture, 50001).offer("one", ONE)
    capture.run("export", "maps", "-o", tmp_path, "-Y", expression)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files
