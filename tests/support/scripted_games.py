"""Small games, written byte by byte without the layers, and the recorded ones with their truth."""

import csv
import hashlib
import io
import json
import socket
import struct
import zlib

import pytest
from jsonschema import Draft202012Validator

from tests.support import CAPTURES, ROOT, SHARED, needs_shared, run

LAGGY_GAME = CAPTURES / "lag_ddnet.pcap.zst"
EPOCH = 1_700_000_000
ALL, TEAM, WHISPER = 1, 2, 3
STATS_SCHEMA = Draft202012Validator(json.loads((ROOT / "docs" / "stats.schema.json").read_text()))


def recordings(*prefixes, game="teeworlds"):
    """Parametrizes a test with `capture` and `truth`."""
    cases = []
    for file in sorted((SHARED / "captures" / game).glob("*.truth.json")):
        name = file.name.removesuffix(".truth.json")
        if name.startswith(prefixes):
            truth = json.loads(file.read_text(encoding="utf-8"))
            cases.append(pytest.param(next(file.parent.glob(f"{name}.pcap*")), truth, id=name))
    return lambda test: needs_shared(pytest.mark.parametrize(("capture", "truth"), cases)(test))


def stats(source, *options, **details):
    """The JSON, once it has passed the schema."""
    is_made = isinstance(source, Capture)
    result = (
        source.run("stats", "--json", *options)
        if is_made
        else run("stats", source, "--json", *options, **details)
    )
    report = json.loads(result.stdout)
    STATS_SCHEMA.validate(report)
    return report


def ask_about(capture, port):
    capture.add(("10.0.0.2", port), ("10.0.0.1", 8303), b"\xff" * 10 + b"gie3\1")


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def packed(*values):
    data = bytearray()
    for value in values:
        if isinstance(value, int):
            sign, value = (0x40, ~value) if value < 0 else (0, value)
            data.append(sign | value & 0x3F)
            value >>= 6
            while value:
                data[-1] |= 0x80
                data.append(value & 0x7F)
                value >>= 7
        else:
            data += value.encode() + b"\0" if isinstance(value, str) else value
    return bytes(data)


def signed(number):
    return (number + 2**31) % 2**32 - 2**31


def game(number, *values):
    return packed(number << 1, *values)


def system(number, *values):
    return packed(number << 1 | 1, *values)


class Capture:
    def __init__(self):
        self.frames, self.now = [], 0.0

    def add(self, source, destination, payload):
        self.now += 0.001
        udp = struct.pack("!HHHH", source[1], destination[1], 8 + len(payload), 0) + payload
        if ":" in source[0]:
            head, family = struct.pack("!IHBB", 6 << 28, len(udp), 17, 64), socket.AF_INET6
        else:
            head, family = struct.pack("!BxHHHBBH", 0x45, 20 + len(udp), 1, 0, 64, 17, 0), socket.AF_INET
        addresses = socket.inet_pton(family, source[0]) + socket.inet_pton(family, destination[0])
        self.frames.append((self.now, head + addresses + udp))

    def pcap(self):
        return struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 101) + b"".join(
            struct.pack("<IIII", *divmod(round((EPOCH + time) * 1e6), 10**6), len(data), len(data)) + data
            for time, data in self.frames
        )

    def run(self, *arguments, **details):
        return run(*arguments, "-", input=self.pcap(), **details)


class Client:
    """A 0.7 connection, from its handshake on."""

    def __init__(self, capture, port=50000, server=("10.0.0.1", 8303)):
        self.capture, self.server = capture, server
        self.address = ("2001:db8::2" if ":" in server[0] else "10.0.0.2", port)
        self.sequences = {True: 0, False: 0}
        self.shake_hands()

    def shake_hands(self):
        self.datagram(True, b"\4\0\0\xff\xff\xff\xff\5mine" + bytes(508))
        self.datagram(False, b"\4\0\0mine\5your")
        self.datagram(True, b"\4\0\0your\1mine" + bytes(508))
        self.datagram(False, b"\4\0\0mine\2")

    def datagram(self, is_sent, payload):
        self.capture.add(*(self.address, self.server)[:: 1 if is_sent else -1], payload)

    def framed(self, is_sent, flags, sequence, data):
        chunk = [flags << 6 | len(data) >> 6, sequence >> 2 & 0xC0 | len(data) & 0x3F, sequence & 0xFF]
        return b"\0\0\1" + (b"your" if is_sent else b"mine") + bytes(chunk) + data

    def chunk(self, is_sent, data, is_lost=False):
        """Returns what sends it again."""
        sequence = self.sequences[is_sent] = (self.sequences[is_sent] + 1) % 1024
        if not is_lost:
            self.datagram(is_sent, self.framed(is_sent, 1, sequence, data))
        return lambda: self.datagram(is_sent, self.framed(is_sent, 3, sequence, data))

    def meet(self, own_id, names):
        for number, name in enumerate(names):
            self.chunk(False, game(18, number, number == own_id, 0, name, "", 0, *[""] * 6, *[0] * 13))
        return self

    def say(self, text, mode=ALL, target=-1):
        return self.chunk(True, game(24, mode, target, text))

    def hear(self, speaker, text, mode=ALL, target=-1, is_lost=False):
        return self.chunk(False, game(3, mode, speaker, target, text), is_lost)

    def offer(self, name, data, size=None, sha256=None, is_lost=False):
        sha256 = sha256 or hashlib.sha256(data).digest()
        message = system(2, name, signed(zlib.crc32(data)), size or len(data), 8, 100, sha256)
        return self.chunk(False, message, is_lost)

    def pieces(self, data, lost=()):
        starts = enumerate(range(0, len(data), 100))
        return [self.chunk(False, system(3, data[at : at + 100]), index in lost) for index, at in starts]

    def download(self, name, data):
        self.offer(name, data)
        self.pieces(data)


class DDNetClient(Client):
    def shake_hands(self):
        self.datagram(True, b"\x10\0\0\1TKEN\xff\xff\xff\xff")
        self.datagram(False, b"\x10\0\0\2TKENours")

    def framed(self, is_sent, flags, sequence, data):
        chunk = [flags << 6 | len(data) >> 4, sequence >> 2 & 0xF0 | len(data) & 0xF, sequence & 0xFF]
        return b"\0\0\1" + bytes(chunk) + data + b"ours"

    def snapshot(self, tick, items, crc_error=0, base=-1):
        """Items are (type, id, values)."""
        data = packed(0, len(items), 0, *(n for kind, key, values in items for n in (kind, key, *values)))
        crc = signed(sum(sum(values) for _, _, values in items) + crc_error)
        self.chunk(False, system(7, tick, tick - base, crc, len(data), data))

    def meet(self, own_id, names):
        items = []
        for number, name in enumerate(names):
            words = struct.unpack(">4i", bytes(byte ^ 128 for byte in name.encode().ljust(15, b"\0")) + b"\0")
            items += [(11, number, [*words, *[0] * 13]), (10, number, [number == own_id, number, 0, 0, 0])]
        self.snapshot(2, items)
        return self

    def say(self, text):
        return self.chunk(True, game(17, 0, text))

    def hear(self, speaker, text, team=0):
        return self.chunk(False, game(3, team, speaker, text))
