"""The benchmarks' captures, built from the samples when they are first needed."""

import struct
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import twdissect
from benchmarks.records import Record, rounds, write
from twdissect.games.metin2.crypto import xtea
from twdissect.games.metin2.crypto.keys import STATIC_KEYS
from twdissect.games.metin2.layers.kinds import Padding, SequenceByte

SAMPLES = Path(__file__).parents[1] / "captures"
METIN2_SAMPLE = SAMPLES / "metin2_xtea_session.pcap"
PACKETS = 200_000
REPEATED = {"quiet": "full_075.pcap", "full_ddnet": "full_ddnet.pcap", "Metin2 sessions": METIN2_SAMPLE.name}
BUSY = {"busy": "busy_075.pcap", "busy_ddnet": "busy_ddnet.pcap"}


class Inputs:
    def __init__(self, folder: Path, busy_folder: Path) -> None:
        self.folder, self.busy_folder = folder, busy_folder

    def get(self, name: str, packets: int = PACKETS) -> Path | None:
        """None for a busy capture that is not there: they are too large to ship."""
        if name in BUSY:
            return path if (path := self.busy_folder / BUSY[name]).exists() else None
        if name == "one packet":
            name, packets = "quiet", 1
        target, sample = (
            self.folder / f"{name} {packets}.pcap",
            SAMPLES / REPEATED.get(name, METIN2_SAMPLE.name),
        )
        if not target.exists():
            frames = rounds(sample) if name in REPEATED else _metin2_stream(is_encrypted="XTEA" in name)
            write(target, sample, islice(frames, packets))
        return target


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
        yield 1_700_000_000 + number // 100, number % 100 * 10_000, _tcp_frame(is_to_server, sent, payload)
        sent[is_to_server] = (sent[is_to_server] + len(payload)) % 2**32


def _tcp_frame(is_to_server: bool, sent: list[int], payload: bytes) -> bytes:
    hosts, ports = (bytes([10, 0, 0, 1]), bytes([10, 0, 0, 2])), (13001, 50000)
    sender, receiver = is_to_server, not is_to_server
    ip = struct.pack("!BxH5xB2x4s4s", 0x45, 40 + len(payload), 6, hosts[sender], hosts[receiver])
    tcp = struct.pack(
        "!HHIIBBH4x", ports[sender], ports[receiver], sent[sender], sent[receiver], 0x50, 0x18, 65535
    )
    return bytes(12) + b"\x08\x00" + ip + tcp + payload
