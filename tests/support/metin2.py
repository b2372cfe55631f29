"""Made-up TCP connections, and the streams of real ones cut anew."""

import json
import random
from itertools import groupby

from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from tests.support import CAPTURES, ROOT, SHARED
from tests.support.pipeline import dissect
from twdissect.capture.files import read_files
from twdissect.capture.net.tcp import ACK, FIN, SYN, TcpStream
from twdissect.capture.records import CaptureCounters, Segment
from twdissect.common.compiled import replace
from twdissect.games.metin2.crypto import xtea
from twdissect.games.metin2.crypto.series import series
from twdissect.games.metin2.layers import cg, gc
from twdissect.model.settings import Settings

SAMPLE = CAPTURES / "metin2_xtea_session.pcap"
RECORDINGS = SHARED / "captures" / "metin2"
NAMES = [
    "handmade_keyagreement",
    "handmade_rest",
    "noseq_session",
    "openmt2_login_failure",
    "openmt2_session",
    "qcx_session",
    "xtea_aioplace",
    "xtea_session",
]
C, S = True, False  # who sends: the client or the server

GREETING = bytes(gc.Phase(phase="handshake")) + bytes(gc.Handshake(token=0xC196C5C2, time_=412631))
HANDSHAKE = [(S, GREETING), (C, bytes(cg.Handshake(token=0xC196C5C2, time_=412631)))]
CLIENT_KEY = bytes(range(101, 117))
LOGIN2 = bytes(cg.Login2(login="aldertest", login_key=0x3F134BDE, client_key=CLIENT_KEY))
LOGIN3 = bytes(cg.Login3(login="aldertest", password="Maple-4821", client_key=CLIENT_KEY))


def phase(name):
    return bytes(gc.Phase(phase=name))


def in_game(mark=b"\xaf"):
    return [*HANDSHAKE, (S, phase("login")), (C, LOGIN2 + mark), (S, phase("game"))]


def move(step=0):
    return bytes(cg.PlayerMove(func="move", rot=50, x=469200 + step, y=951900, time_=3299153))


def moved(step=0):
    return bytes(gc.Move(func="move", vid=74307, x=469200 + step, y=951900, time_=3299153, duration=359))


MOVES = [move(step) for step in range(8)]
MOVED = b"".join(moved(step) for step in range(8))
PONG = bytes(cg.Pong())


def marked(packets, start=1):
    return b"".join(
        bytes(each) + bytes([series()[index % 32768]]) for index, each in enumerate(packets, start)
    )


def encrypted(key, *writes):
    return b"".join(xtea.encrypt(bytes(each) + bytes(-len(bytes(each)) % 8), key) for each in writes)


def segments(turns, opens=True, closes=FIN, ports=(50000, 13001), start=1000, server_start=2**32 - 20):
    """A turn is who sends and what: bytes, or a number of bytes that the capture lacks."""
    ends = {C: ("10.0.0.1", ports[0]), S: ("10.0.0.2", ports[1])}
    positions = {C: start, S: server_start}
    made = []

    def send(side, data, flags):
        numbers = positions[side] % 2**32, positions[not side] % 2**32, flags
        made.append(Segment(len(made) + 1, 1.0, *ends[side], *ends[not side], data, len(data), *numbers))
        positions[side] += len(data) + bool(flags & (SYN | FIN))

    if opens:
        send(C, b"", SYN)
        send(S, b"", SYN | ACK)
    for side, data in turns:
        if isinstance(data, int):
            positions[side] += data
        else:
            send(side, bytes(data), ACK)
    if closes:
        send(C, b"", closes | ACK)
        send(S, b"", closes | ACK)
    return made


def frames(turns):
    return [
        Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
        / IP(src=each.src, dst=each.dst)
        / TCP(
            sport=each.sport, dport=each.dport, seq=each.sequence, ack=each.acknowledgement, flags=each.flags
        )
        / each.payload
        for each in segments(turns, server_start=5000)
    ]


def dissected(source, counters=None, **settings):
    return list(dissect(source, Settings(**settings), counters or CaptureCounters()))


def talk(turns, opens=True, closes=FIN, **settings):
    return dissected(segments(turns, opens, closes), **settings)


def conversation(source, index=0, **settings):
    """What is known of a connection once all of `source` has been dissected."""
    found = []
    list(dissect(source, Settings(**settings), CaptureCounters(), found.append))
    return found[index]


def messages(packets, kind=None):
    return [each for packet in packets for each in packet.messages if kind in (None, each.kind)]


def names(packets, kind=None):
    return [each.name for each in messages(packets, kind)]


def notes(packets):
    return [each for packet in packets for each in packet.notes]


def codes(packets):
    return [each.code for each in notes(packets)]


def made_up(name):
    return ROOT / "tests" / "data" / "metin2" / f"{name}.pcap.gz"


def segments_of(path):
    return list(read_files([str(path)], CaptureCounters()))


def truth(name):
    return json.loads((RECORDINGS / f"{name}.truth.json").read_text(encoding="utf-8"))


def recorded_turns(path):
    """The turns of each connection in a capture."""
    found = {}
    for each in read_files([str(path)], CaptureCounters()):
        if each.flags == SYN:
            found[each.sport] = TcpStream(), []
        is_client = each.sport in found
        stream, turns = found[each.sport if is_client else each.dport]
        turns += ((piece.forward, piece.data) for piece in stream.feed(each, is_client))
    return [turns for _, turns in found.values()]


def recut(turns, chance, longest):
    """The same bytes in the same order, merged and split anew."""
    cut = []
    for (side, is_gap), group in groupby(turns, lambda turn: (turn[0], isinstance(turn[1], int))):
        if is_gap:
            cut += group
            continue
        data = b"".join(bytes(each) for _, each in group)
        while data:
            size = chance.randint(1, longest)
            cut.append((side, data[:size]))
            data = data[size:]
    return cut


def essence(packets):
    """What may not depend on the cutting."""
    return [
        (
            [(m.id, m.name, m.size, m.sequence, m.fields) for m in messages(own)],
            sorted((each.code, each.text) for each in notes(own)),
        )
        for way in ("to_server", "to_client")
        for own in [[packet for packet in packets if packet.direction == way]]
    ]


def any_cut(turns, **details):
    """The packets of a connection, which has been seen to read the same however it is cut."""
    packets = talk(turns, **details)
    for seed, longest in enumerate([1, 4, 30, 100_000]):
        assert essence(talk(recut(turns, random.Random(seed), longest), **details)) == essence(packets)
    return packets


def snapped(turns, kept, **details):
    """The segments as a capture with a short snap length has them."""
    return [replace(each, payload=each.payload[:kept]) for each in segments(turns, **details)]


def whole(packets, kind=None):
    return [each.name for each in messages(packets, kind) if not each.ignored]


def assert_in_order(packets):
    frames = [packet.frame for packet in packets]
    assert frames == sorted(set(frames))
