"""Which side is the client, where the capture lacks a connection's start."""

import pytest

from tests.support.metin2 import MOVED, MOVES, C, S, conversation, dissected, marked, names, segments
from tests.support.pipeline import dissect
from twdissect.capture.records import IDLE, CaptureCounters
from twdissect.model.settings import Settings


@pytest.mark.parametrize("ports", [(2000, 53001), (13001, 50000), (50000, 13001)])
@pytest.mark.parametrize(
    "turns", [[(C, marked(MOVES, 500)), (S, MOVED)], [(S, MOVED)], [(C, b"".join(MOVES))]]
)
def test_the_sides_of_a_connection_without_its_start_go_by_the_bytes(ports, turns):
    source = segments(turns, opens=False, ports=ports)
    packets = dissected(source, dialect="metin2")
    assert names(packets) == [name for side, _ in turns for name in ["player_move" if side else "move"] * 8]
    assert "how they parse" in conversation(source, dialect="metin2").evidence


def test_a_live_view_does_not_wait_long_to_tell_the_sides(monkeypatch):
    monkeypatch.setattr("twdissect.engine.order.LONGEST_HOLD_SECONDS", -1)
    source = segments([(S, MOVED)], opens=False, closes=0, ports=(2000, 53001))
    shown = dissect([*source, IDLE, IDLE], Settings(dialect="metin2"), CaptureCounters())
    list(iter(shown.__next__, IDLE))  # the hold starts when the source is first idle
    assert names(list(iter(shown.__next__, IDLE))) == ["move"] * 8
