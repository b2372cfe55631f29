"""Each way in, as a function of bytes that may raise nothing, with seeds from the sample captures."""

import gzip
import io
import json
import struct
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from rich.console import Console
from rich.theme import Theme

import twdissect
from tests.support import CAPTURES, ROOT, frames
from twdissect.capture.files import read_files
from twdissect.capture.link import LINKS
from twdissect.capture.pasted import read_pasted
from twdissect.capture.records import IDLE, Census, Datagram, Segment
from twdissect.dissector.table import dissect
from twdissect.filter import FilterError, compile_filter
from twdissect.settings import Settings
from twdissect.teeworlds.codec import huffman
from twdissect.views.breakdown import Breakdown
from twdissect.views.brief import Brief
from twdissect.views.export.chat import chat_rows
from twdissect.views.export.maps import write_maps
from twdissect.views.export.positions import position_rows
from twdissect.views.json import JsonLines
from twdissect.views.look import Look
from twdissect.views.stats.counter import CaptureCounter
from twdissect.views.stats.report_text import print_report
from twdissect.views.theme import STYLES

RECORD = struct.Struct("<BH")  # what to do with the bytes that follow, and their number
TO_SERVER, COMPRESS_SHORT, COMPRESS_LONG, CUT, LOSE, REPEAT = 1, 2, 4, 8, 16, 32
CLIENT, SERVER = ("10.0.0.1", 50000), ("10.0.0.2", 8303)
TEEWORLDS_DIALECTS = [None, None, None, None, "0.6.4", "0.6.5", "0.7", "ddnet"]
METIN2_DIALECTS = [None, None, None, None, None, "metin2", "metin2-gg", "metin2-db"]
FILTERS = [
    'character.x > 5 or cl_say.message contains "a" or note == malformed or header.ack in {1 2}',
    'chat.message matches "^h" xor not (player_move.x >= 0 && port == 8303)',
    "client_info.name == x || snapshot.crc_ok == false || addr == 10.0.0.0/8",
]


def file(data):
    census = Census()
    through_every_view(read_files([io.BytesIO(data)], census), census)


def link(data):
    links = sorted(LINKS)
    chosen = links[data[0] % len(links)] if data else 1
    file(frames.pcap([payload for _, payload in records(data[1:])], link=chosen))


def pasted(data):
    census = Census()
    through_every_view(read_pasted(data, census), census)


def teeworlds(data):
    """The payload is compressed here on request, so that the fuzzer's changes reach the messages."""
    datagrams = []
    for frame, (flags, payload) in enumerate(records(data[1:]), 1):
        if flags & (COMPRESS_SHORT | COMPRESS_LONG):
            header = 3 if flags & COMPRESS_SHORT else 7
            payload = payload[:header] + huffman.compress(payload[header:])
        datagrams.append(Datagram(frame, frame / 2, *ends(flags), payload, len(payload) + (flags & CUT)))
    through_every_view(datagrams, Census(), settings(data, TEEWORLDS_DIALECTS))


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
    through_every_view(segments, Census(), settings(data, METIN2_DIALECTS))


def display_filter(data):
    with suppress(FilterError):
        compiled = compile_filter(data.decode(errors="surrogateescape"))
        for packet in some_packets():
            compiled.matches(packet)
            compiled.highlights(packet)


def through_every_view(source, census, chosen=Settings()):  # noqa: B008
    packets = []
    with suppress(twdissect.CaptureError):
        packets.extend(packet for packet in dissect(source, chosen, census) if packet is not IDLE)
    if not packets:
        return
    look = Look(80, False, chosen, 0, dumps_hex=True)
    choice = filters()[len(packets) % len(FILTERS)]
    views = Breakdown(look, True, choice.highlights).render, Brief(look).render
    counter, printed = CaptureCounter(), io.StringIO()
    for packet in packets:
        assert json.loads(JsonLines().lines([packet]))["frame"] == packet.frame
        choice.matches(packet)
        counter.add(packet)
        printed.writelines(render(packet) for render in views)
    report = counter.report(census)
    json.loads(report.json_line())
    if len(packets) % 8 == 1:  # rich's tables take longer than all the rest
        print_report(report, Console(file=printed, width=80, theme=Theme(STYLES)), True)
    with tempfile.TemporaryDirectory() as folder:
        printed.writelines(write_maps(packets, Path(folder), printed.write))
    assert printed.getvalue().replace("\n", "").isprintable()
    assert "\x1b" not in "".join([*chat_rows(packets), *position_rows(packets, printed.write)])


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


@cache
def filters():
    return [*map(compile_filter, FILTERS)]


@cache
def some_packets():
    return [
        packet for path in sorted(CAPTURES.glob("*.pcap")) for packet in list(twdissect.read(path))[:48:4]
    ]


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


def link_seeds():
    packets = [
        frames.ipv4(frames.udp()),
        frames.ipv6(frames.udp()),
        frames.ipv4(frames.tcp(b"\xfd\x01\xff" + bytes(12)), frames.TCP),
        frames.ipv4(frames.udp()[:8], fragment=0x2000),
        frames.ipv4(frames.udp()[8:], fragment=1),
    ]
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
        yield from (text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-16"))


TARGETS = {
    "file": (file, file_seeds),
    "link": (link, link_seeds),
    "pasted": (pasted, pasted_seeds),
    "teeworlds": (teeworlds, lambda: game_seeds("teeworlds")),
    "metin2": (metin2, metin2_seeds),
    "filter": (display_filter, lambda: map(str.encode, FILTERS)),
}
