"""The templates against the field tree, from which the painter draws every row by itself."""

import pytest

import twdissect
from tests.support import CAPTURES, ROOT, SHARED, needs_shared
from twdissect.model.settings import Settings
from twdissect.outputs.breakdown import Breakdown
from twdissect.outputs.breakdown.plain_packets import PlainPackets
from twdissect.outputs.breakdown.rows import Rows
from twdissect.outputs.look import Look

SAMPLES = [*sorted(CAPTURES.glob("*.pcap")), *(ROOT / "tests" / "data").rglob("odd_deltas_075.pcap*")]


def check(packets, width, has_color, monkeypatch):
    by_tree, by_template = (
        Breakdown(Look(width, has_color, Settings(), 0, False), True, None) for _ in range(2)
    )
    plain = [packet for packet in packets if not (packet.notes or packet.extra)]
    drawn = [*map(by_template.render, plain)]
    monkeypatch.setattr(Rows, "plain", lambda rows, nodes: "\n".join(rows.annotated(nodes, ())))
    by_tree.highlights = lambda packet: {("no such message", "")}  # a filter's match is drawn from the tree
    monkeypatch.delattr(PlainPackets, "draw")
    assert len(plain) > 300
    for packet, text in zip(plain, drawn, strict=True):
        assert text == by_tree.render(packet)


@pytest.mark.parametrize(("width", "has_color"), [(50, False), (80, True), (120, False)])
def test_templates_draw_what_the_tree_gives(width, has_color, monkeypatch):
    packets = [packet for path in SAMPLES for packet in list(twdissect.read(path))[:300]]
    check(packets, width, has_color, monkeypatch)


@needs_shared
def test_templates_draw_a_crowded_server_as_the_tree_does(monkeypatch):
    packets = twdissect.read(SHARED / "captures" / "teeworlds" / "busy_075.pcap")
    check([packet for packet, _ in zip(packets, range(1000), strict=False)], 100, False, monkeypatch)
