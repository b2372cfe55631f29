"""The short way, which nearly all packets of a game take, finds all that the careful way finds."""

import pytest

from tests.support import CAPTURES, SHARED, run
from tests.support.teeworlds import DATA, Game
from twdissect.games.teeworlds.session.connection import TeeworldsConnection
from twdissect.games.teeworlds.session.game import GameTracker
from twdissect.layers import Control, v07

LARGEST = 300_000  # bytes
FOLDERS = CAPTURES, DATA, DATA / "faults", SHARED / "captures" / "teeworlds"
GAMES = [
    path
    for folder in FOLDERS
    for path in sorted(folder.glob("*.pcap*"))
    if "metin2" not in path.name and path.stat().st_size < LARGEST
]


def findings(capture):
    return [run(command, capture, "--json").stdout.splitlines() for command in ("read", "stats")]


@pytest.mark.parametrize("capture", GAMES, ids=lambda path: path.name)
def test_the_careful_way_gives_the_same_packets_and_stats(capture, monkeypatch):
    usual = findings(capture)
    monkeypatch.setattr(TeeworldsConnection, "add_ordinary", lambda *_: None)
    monkeypatch.setattr(GameTracker, "add", lambda game, packet, _: game.add_carefully(packet))
    assert findings(capture) == usual


def test_an_ack_counts_that_comes_with_nothing_but_an_input():
    game = Game("0.7").enter()
    game.client(game.chunk(v07.Input(ack_snapshot=100))).server(v07.SvMotd()).server(v07.SvMotd())
    game.client(game.chunk(v07.Input(ack_snapshot=100)), ack=4)
    game.server(Control() / v07.Close(reason="Too weak connection (not acked for 10 seconds)"))
    assert game.conversation().ending.endswith("ack stayed at 4, and the vital chunks had reached 5.")
