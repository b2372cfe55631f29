"""Each way in, as a function from any bytes to datagrams, their counters and settings; and seeds for each."""

import gzip
import io
import struct
from pathlib import Path

import twdissect
from tests.support import CAPTURES, ROOT, frames, tunnels
from twdissect.capture.files import read_files
from twdissect.capture.net.link import LINKS
from twdissect.capture.pasted import read_pasted
from twdissect.capture.records import CaptureCounters, Datagram, Segment
from twdissect.games.teeworlds.codec import huffman
from twdissect.model.settings import Settings

RECORD = struct.Struct("<BH")  # what to do with the bytes that follow, and their number
TO_SERVER, COMPRESS_SHORT, COMPRESS_LONG, CUT, LOSE, REPEAT = 1, 2, 4, 8, 16, 32
CLIENT, SERVER = ("10.0.0.1", 50000), ("10.0.0.2", 8303)
TEEWORLDS_DIALECTS = [None, None, None, None, "0.6.4", "0.6.5", "0.7", "ddnet"]
METIN2_DIALECTS = [None, None, None, None, None, "metin2", "metin2-gg", "metin2-db"]
LOG_LINES = [
    b"1798211715.383505 tcp 192.0.2.1:13001 > 192.0.2.7:50001 fd01ff000000000000000000000000\n",
    b"# a comment\n\n",
    b"1798211715.4 udp [2001:db8::1]:8303 > [2001:db8::7]:40000 04 0a 00 cf 2e de 1d 04\n",
    b"1798211716 tcp 192.0.2.7:50001 > 192.0.2.1:13001 close\n",
]


def file(data):
    counters = CaptureCounters()
    return read_files([io.BytesIO(data)], counters), counters, Settings()


def link(data):
    links = sorted(LINKS)
    chosen = links[data[0] % len(links)] if data else 1
    return file(frames.pcap([payload for _, payload in records(data[1:])], link=chosen))


def pasted(data):
    counters = CaptureCounters()
    byte = data[0] if data else 0
    start = [None, None, "chunk", "message"][byte >> 4 & 3]
    chosen = Settings([None, "0.7", "ddnet", "metin2"][byte & 3])
    return (
        read_pasted(data[1:], counters, "to_client" if byte & 8 else None, byte & 4 > 0, start),
        counters,
        chosen,
    )


def teeworlds(data):
    """The payload is compressed here on request, so that the fuzzer's changes reach the messages."""
    datagrams = []
    for frame, (flags, payload) in enumerate(records(data[1:]), 1):
        if flags & (COMPRESS_SHORT | COMPRESS_LONG):
            header = 3 if flags & COMPRESS_SHORT else 7
            payload = payload[:header] + huffman.compress(payload[header:])
        datagrams.append(Datagram(frame, frame / 2, *ends(flags), payload, len(payload) + (flags & CUT)))
    return datagrams, CaptureCounters(), settings(data, TEEWORLDS_DIALECTS)


def metin2(data):
    segments, sent = [], [0, 0]
    for frame, (flags, payload) in enumerate(records(data[1:]), 1):
        side = flags & TO_SERVER
        sent[side] += flags & LOSE
        length, control = len(payload) + (flags & CUT), 0x10 | flags >> 6
        segments.append(
            Segment(frame, frame / 2, *ends(flags), payload, length, sent[side], sent[not side], control)
        )
        sent[side] += 0 if flags & REPEAT else length
    return segments, CaptureCounters(), settings(data, METIN2_DIALECTS)


def log(data):
    """Its first line tells the reader that this is a traffic log."""
    return file(LOG_LINES[0] + data)


def records(data):
    while len(data) >= RECORD.size:
        flags, size = RECORD.unpack_from(data)
        yield flags, data[RECORD.size : RECORD.size + size]
        data = data[RECORD.size + size :]


def ends(flags):
    return (*CLIENT, *SERVER) if flags & TO_SERVER else (*SERVER, *CLIENT)


def settings(data, dialects):
    byte = data[0] if data else 0
    encoding = ["cp1252", "utf-8", "cp949", "cp1256"][byte >> 6]
    return Settings(
        dialects[byte & 7], encoding=encoding, show_secrets=byte & 8 > 0, full_snapshots=byte & 16 > 0
    )


def samples():
    return sorted([*CAPTURES.glob("*.pcap"), *(ROOT / "tests" / "data").rglob("*.pcap*")])


def record(flags, payload):
    return RECORD.pack(flags, len(payload)) + payload


def game_seeds(game):
    """Each connection's start, and stretches of it, with Teeworlds' packets decompressed."""
    for path in samples():
        connections = {}
        for packet in twdissect.read(path):
            flags, payload = int(packet.direction == "to_server"), packet.wire
            if packet.plain and packet.head:
                header = packet.head[0].data
                flags, payload = (
                    flags | (COMPRESS_SHORT if len(header) == 3 else COMPRESS_LONG),
                    header + packet.plain,
                )
            if packet.game == game:
                connections.setdefault(packet.connection, []).append(record(flags, payload))
        for kept in list(connections.values())[:3]:
            yield b"\0" + b"".join(kept[:30])
            yield from (b"\0" + b"".join(kept[start : start + 10]) for start in range(14, len(kept), 97))


def metin2_seeds():
    yield from game_seeds("metin2")
    packets = twdissect.read(CAPTURES / "metin2_xtea_session.pcap")
    plain = [
        (packet.direction == "to_server", message.parts) for packet in packets for message in packet.messages
    ]
    for start in range(0, len(plain), 12):
        stretch = b"".join(
            record(way, b"".join(part.data for part in parts)) for way, parts in plain[start : start + 12]
        )
        yield from (bytes([dialect]) + stretch for dialect in (0, 5, 6, 7))


def file_seeds():
    yield from (path.read_bytes()[:3000] for path in samples())
    yield gzip.compress(frames.pcapng([frames.frame()]), mtime=0)


def demo_seeds():
    """Without their maps, so that the fuzzer's changes reach the chunks."""
    for path in sorted((ROOT / "tests" / "data").rglob("*.demo")):
        data = path.read_bytes()
        start = 484 if data[7] == 6 else 436
        chunks = data[start + int.from_bytes(data[136:140]) :]
        yield from (data[:136] + bytes(4) + data[140:start] + chunks[:size] for size in (1000, 6000))


def link_seeds():
    packets = [
        frames.ipv4(frames.udp()),
        frames.ipv6(frames.udp()),
        frames.ipv4(frames.tcp(b"\xfd\x01\xff" + bytes(12)), frames.TCP),
        frames.ipv4(frames.udp()[:8], fragment=0x2000),
        frames.ipv4(frames.udp()[8:], fragment=1),
        frames.ipv4(b"\3\4" + bytes(6) + frames.ipv4(frames.udp()), 1),
        frames.ipv6(b"\2\0" + bytes(6) + frames.ipv6(frames.udp()), 58),
        frames.ipv4(frames.udp(tunnels.proxy_v2() + frames.CLOSE)),
        frames.ipv4(frames.tcp(b"PROXY TCP6 ::7 ::1 4000 13000\r\n"), frames.TCP),
    ]
    wrapped = [tunnels.wrapped(tunnel, packets[0]) for tunnel in tunnels.TUNNELS.values()]
    for link, prefix in (1, b""), (258, tunnels.pktap(1, b"")):
        yield bytes([sorted(LINKS).index(link)]) + b"".join(record(0, prefix + each) for each in wrapped)
    for index in range(len(LINKS)):
        for prefix in (b"", b"\2\0\0\0", frames.ethernet(b""), bytes(14) + b"\x08\0", b"\x08\0" + bytes(18)):
            yield bytes([index]) + b"".join(record(0, prefix + packet) for packet in packets)


def pasted_seeds():
    for data in (frames.CLOSE, frames.frame(), b"\xfd\x01\xff" + bytes(12)):
        rows = [(offset, data[offset : offset + 16]) for offset in range(0, len(data), 16)]
        texts = [
            data.hex(" "),
            repr(data),
            f"char packet[] = {{{', '.join(map(hex, data))}}}; /* one */",
            "".join(f"\t0x{offset:04x}:  {row.hex(' ', -2)}\n" for offset, row in rows),
            "".join(f"{offset:08x}  {row.hex(' '):48} |....|\n*\n" for offset, row in rows),
        ]
        yield from (b"\0" + text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-16"))
    texts = [
        b"".join(LOG_LINES),
        *map(Path.read_bytes, sorted((ROOT / "tests" / "data" / "capture").glob("*.txt"))),
    ]
    yield from (bytes([options]) + text for text in texts for options in (0, 13, 49))


def log_seeds():
    yield from (b"".join(LOG_LINES), b"".join(LOG_LINES).replace(b"\n", b"\r\n").upper())


WAYS_IN = {
    "file": (file, file_seeds),
    "demo": (file, demo_seeds),
    "link": (link, link_seeds),
    "pasted": (pasted, pasted_seeds),
    "log": (log, log_seeds),
    "teeworlds": (teeworlds, lambda: game_seeds("teeworlds")),
    "metin2": (metin2, metin2_seeds),
}
