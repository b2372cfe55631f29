"""The stream layers, under Scapy's own TCP reassembly."""

import random

import pytest
from scapy.layers.inet import IP, TCP
from scapy.sendrecv import sniff
from scapy.sessions import TCPSession
from scapy.utils import wrpcap

from tests.support import needs_shared
from tests.support.metin2 import (
    LOGIN2,
    RECORDINGS,
    C,
    S,
    frames,
    in_game,
    marked,
    move,
    moved,
    recut,
)
from twdissect.games.metin2.crypto.series import series
from twdissect.games.metin2.layers import cg
from twdissect.games.metin2.layers.kinds import GamePacket, SequenceByte
from twdissect.games.metin2.scapy_binding import CGStream, GCStream


def reassembled(path, stream):
    packets = sniff(offline=str(path), session=TCPSession)
    return [layer for packet in packets if stream in packet for layer in packet[stream].packets]


@pytest.mark.parametrize("is_marked", [True, False])
def test_scapys_tcp_session(tmp_path, is_marked):
    sent = [move(), bytes(cg.Chat(message="hello")), bytes(cg.EnterGame()), move(1), move(2)]
    turns = [*in_game(b"\xaf" * is_marked), (C, marked(sent) if is_marked else b"".join(sent)), (S, moved())]
    wrpcap(str(tmp_path / "cut.pcap"), frames(recut(turns, random.Random(2), 9)))
    found = reassembled(tmp_path / "cut.pcap", CGStream)
    assert [bytes(each) for each in found if isinstance(each, GamePacket)][1:] == [LOGIN2, *sent]
    assert (
        bytes(each.sequence for each in found if isinstance(each, SequenceByte)) == series()[: 6 * is_marked]
    )
    assert reassembled(tmp_path / "cut.pcap", GCStream)[-1].x == 469200


@needs_shared
def test_scapys_tcp_session_on_a_recording():
    found = reassembled(RECORDINGS / "openmt2_login_failure.pcap", CGStream)
    assert [type(each) for each in found] == [cg.Handshake, cg.Login3, SequenceByte]
    assert found[1].password == b"not-Tempo"


def test_a_stream_is_built_and_dissected():
    stream = CGStream(packets=[cg.Chat(message="hi"), SequenceByte(sequence=0xAF), cg.Pong()])
    packet = IP(bytes(IP(src="10.0.0.1", dst="10.0.0.2") / TCP(sport=50000) / stream))
    assert (packet.dport, packet[cg.Chat].message) == (13001, b"hi\0")
    assert cg.Pong in packet
    assert 'chat "hi"' in packet.summary()
