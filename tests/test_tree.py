"""The field tree's leaves cover each buffer exactly once, also in damaged packets."""

from random import Random

import pytest

from tests.support import CAPTURES, ROOT
from tests.support.agreement import check_coverage
from tests.support.pipeline import dissect
from twdissect import decode
from twdissect.capture.files import read_files
from twdissect.capture.records import CaptureCounters
from twdissect.common.compiled import replace
from twdissect.fields.field import DisplayOptions
from twdissect.fields.node import Buffer
from twdissect.model.settings import Settings
from twdissect.model.tree import describe, field_tree

FILES = [
    *(CAPTURES / f"{name}.pcap" for name in ("full_075", "full_ddnet", "serverinfo_ddnet")),
    CAPTURES / "metin2_xtea_session.pcap",
    *ROOT.glob("tests/data/*/full_06?.pcap"),
]


def damaged(datagram, random):
    payload = bytearray(datagram.payload)
    kind = random.randrange(12) if payload else None
    if kind == 0:
        payload[random.randrange(len(payload))] ^= 1 << random.randrange(8)
    elif kind == 1:
        payload[random.randrange(len(payload))] = random.randrange(256)
    elif kind == 2:
        return replace(datagram, payload=bytes(payload[: random.randrange(len(payload))]))  # a snap length
    elif kind == 3:
        del payload[random.randrange(len(payload)) :]
    elif kind == 4:
        payload += random.randbytes(random.randrange(1, 9))
    return replace(datagram, payload=bytes(payload), length=len(payload))


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_leaves_cover_each_buffer_once(path, seed):
    source = list(read_files([path], CaptureCounters()))[:300]
    if seed:
        random = Random(seed)
        source = [*source[:6], *(damaged(each, random) for each in source[6:])]
    packets = list(dissect(source, Settings(), CaptureCounters()))
    assert len(packets) > 5
    for packet in packets:
        tree = field_tree(packet)
        check_coverage(tree, Buffer("wire", packet.wire))
        nodes = [node for branch in tree for node in branch.walk()]
        assert sum(len(node.notes) for node in nodes) == len(packet.notes)
        assert all(node.buffer.data.startswith(packet.plain) for node in tree[-1:] if packet.plain)
        for branch in tree:
            assert not branch.parts or branch.data == b"".join(part.data for part in branch.parts)
        for node in nodes:
            assert all(text.isprintable() for text in describe(node, DisplayOptions(errors="replace")))


def test_a_node_knows_its_buffer_its_bits_and_its_value():
    header, message = field_tree(decode(bytes.fromhex("040a00cf2ede1d04")))
    nodes = {node.label: node for node in header.walk()}
    ack, control = nodes["ack"], nodes["control"]
    assert (ack.buffer.name, ack.start, ack.end, ack.mask, ack.value) == ("wire", 0, 2, 0x03FF, 10)
    assert (control.start, control.end, control.mask, control.value) == (0, 1, 0x04, 1)
    assert (message.label, message.start, message.end) == ("close", 7, 8)


def test_a_note_sits_on_its_field():
    header, _ = field_tree(decode(bytes.fromhex("440a00cf2ede1d04"), dialect="0.7"))
    assert [(node.label, note.code) for node in header.walk() for note in node.notes] == [
        ("unused", "unused-bits")
    ]
