"""The benchmarks' captures, built from the samples when they are first needed."""

import random
import struct
from collections.abc import Callable, Iterator
from itertools import count, cycle, islice
from pathlib import Path

import twdissect
from benchmarks.records import Record, rounds, write, write_pcapng
from twdissect.games.metin2.crypto import xtea
from twdissect.games.metin2.crypto.keys import STATIC_KEYS
from twdissect.games.metin2.layers.kinds import Padding, SequenceByte

SAMPLES = Path(__file__).parents[1] / "captures"
METIN2_SAMPLE = SAMPLES / "metin2_xtea_session.pcap"
DDNET_SAMPLE = SAMPLES / "full_ddnet.pcap"
PACKETS = 120_000
BUSY = {"16 players": "busy_075.pcap", "64 players": "busy_ddnet.pcap"}
UDP, TCP = 17, 6
START = 1_700_000_000


class Inputs:
    def __init__(self, folder: Path, busy_folder: Path) -> None:
        self.folder, self.busy_folder = folder, busy_folder

    def get(self, name: str, packets: int = PACKETS) -> Path | None:
        """None for a busy capture that is not there: they are too large to ship."""
        if name in BUSY:
            return path if (path := self.busy_folder / BUSY[name]).exists() else None
        if name == "ten packets":
            name, packets = "0.7", 10
        target = self.folder / f"{name} {packets}.pcap"
        if not target.exists():
            (write_pcapng if name == "pcapng" else write)(target, islice(MADE[name](), packets))
        return target


def _with_gaps() -> Iterator[Record]:
    chance = random.Random(1).random
    return (record for record in rounds(DDNET_SAMPLE) if chance() >= 0.1)


def _among_others() -> Iterator[Record]:
    """One frame in twenty is DDNet's. The rest look like TLS and QUIC on 200 flows, and like DNS."""
    rng, sent = random.Random(2), [1] * 100
    server = bytes([10, 0, 0, 1])
    for seconds, microseconds, frame in rounds(DDNET_SAMPLE):
        yield seconds, microseconds, frame
        for _ in range(19):
            flow, kind = rng.randrange(100), rng.random()
            client, body = bytes([10, 1, 0, flow]), rng.randbytes(rng.randrange(40, 1200))
            if kind < 0.5:
                record = b"\x17\x03\x03" + len(body).to_bytes(2) + body
                other = _ip_frame(TCP, server, client, _tcp(443, 40000 + flow, sent[flow], 1, record))
                sent[flow] = (sent[flow] + len(record)) % 2**32
            elif kind < 0.9:
                other = _ip_frame(
                    UDP, server, client, _udp(443, 50000 + flow, bytes([0x40 | body[0] & 0x3F]) + body)
                )
            else:
                query = body[:2] + b"\1\0\0\1\0\0\0\0\0\0\7example\3org\0\0\1\0\1"
                other = _ip_frame(UDP, client, server, _udp(rng.randrange(1024, 65536), 53, query))
            yield seconds, microseconds, other


def _flood() -> Iterator[Record]:
    """Unanswered requests for a server's info from random addresses, 10,000 a second."""
    rng = random.Random(3)
    for number in count():
        request = _udp(rng.randrange(1024, 65536), 8303, b"\xff" * 10 + b"gie3" + rng.randbytes(1))
        sender = bytes([rng.randrange(11, 100)]) + rng.randbytes(3)
        yield (
            START + number // 10_000,
            number % 10_000 * 100,
            _ip_frame(UDP, sender, bytes([10, 0, 0, 1]), request),
        )


def _metin2_stream(is_encrypted: bool) -> Iterator[Record]:
    """One connection that plays the sample's game phase for ever, in the sample's segments.

    Sequence bytes are left out: repeated, they would be the wrong ones.
    """
    segments = []
    for packet in twdissect.read(METIN2_SAMPLE):
        if packet.connection == 2:
            is_to_server = packet.direction == "to_server"
            parts = (part for message in packet.messages for part in message.parts)
            payload = b"".join(part.data for part in parts if part.layer not in (Padding, SequenceByte))
            if is_encrypted and packet.plain:
                payload = xtea.encrypt(payload + bytes(-len(payload) % xtea.BLOCK), STATIC_KEYS[0].value)
            segments.append((is_to_server, packet.header["phase"] == "game", payload))
    opening = [segment for segment in segments if not segment[1]]
    playing = cycle(segment for segment in segments if segment[1])
    sent = [1, 1]
    for number, (is_to_server, _, payload) in enumerate(each for part in (opening, playing) for each in part):
        yield START + number // 100, number % 100 * 10_000, _tcp_frame(is_to_server, sent, payload)
        sent[is_to_server] = (sent[is_to_server] + len(payload)) % 2**32


def _tcp_frame(is_to_server: bool, sent: list[int], payload: bytes) -> bytes:
    hosts, ports = (bytes([10, 0, 0, 1]), bytes([10, 0, 0, 2])), (13001, 50000)
    sender, receiver = is_to_server, not is_to_server
    segment = _tcp(ports[sender], ports[receiver], sent[sender], sent[receiver], payload)
    return _ip_frame(TCP, hosts[sender], hosts[receiver], segment)


def _tcp(sport: int, dport: int, sequence: int, acknowledgement: int, payload: bytes) -> bytes:
    return struct.pack("!HHIIBBH4x", sport, dport, sequence, acknowledgement, 0x50, 0x18, 65535) + payload


def _udp(sport: int, dport: int, payload: bytes) -> bytes:
    return struct.pack("!HHH2x", sport, dport, 8 + len(payload)) + payload


def _ip_frame(protocol: int, src: bytes, dst: bytes, payload: bytes) -> bytes:
    ip = struct.pack("!BxH4xBB2x4s4s", 0x45, 20 + len(payload), 64, protocol, src, dst)
    return bytes(12) + b"\x08\x00" + ip + payload


MADE: dict[str, Callable[[], Iterator[Record]]] = {
    "0.7": lambda: rounds(SAMPLES / "full_075.pcap"),
    "ddnet": lambda: rounds(DDNET_SAMPLE),
    "pcapng": lambda: rounds(DDNET_SAMPLE),
    "metin2": lambda: rounds(METIN2_SAMPLE),
    "gaps": _with_gaps,
    "others": _among_others,
    "flood": _flood,
    # These two are kept aside: time them, but never profile them.
    "0.6.5": lambda: rounds(SAMPLES.parent / "tests/data/teeworlds/full_065.pcap"),
    "lossy ddnet": lambda: rounds(SAMPLES / "loss_ddnet.pcap"),
    "Metin2 stream": lambda: _metin2_stream(is_encrypted=False),
    "Metin2 XTEA stream": lambda: _metin2_stream(is_encrypted=True),
}
