"""The first flights and the steady traffic of other UDP protocols, laid out as their RFCs say."""

import struct

from twdissect.capture.records import Datagram


def dns(random, index):
    words = ["www", "api", "cdn", "example", "mail", "a", "static"]
    labels = [*random.sample(words, random.randint(1, 3)), "org"]
    question = b"".join(bytes([len(label)]) + label.encode() for label in labels)
    question += struct.pack(">BHH", 0, random.choice([1, 28, 65]), 1)
    if index % 2 == 0:
        return (
            random.randbytes(2) + struct.pack(">5H", random.choice([0x100, 0x120, 0]), 1, 0, 0, 0) + question
        )
    answer = struct.pack(">HHHIH", 0xC00C, 1, 1, random.randrange(3600), 4) + random.randbytes(4)
    return random.randbytes(2) + struct.pack(">5H", 0x8180, 1, 1, 0, 0) + question + answer


def quic(random, index):
    if index < 2:
        start = bytes([0xC0 | random.randrange(16), 0, 0, 0, 1, 8]) + random.randbytes(8) + b"\0\0\x44\x9e"
        return start + random.randbytes(1200 - len(start))
    return bytes([0x40 | random.randrange(64)]) + random.randbytes(random.choice([28, 33, 60, 300, 1251]))


def rtp(random, index):
    kind = random.choice([0, 8, 96, 111])
    header = struct.pack(">BBHI", random.choice([0x80, 0x90]), kind, random.randrange(65536), index * 160)
    sound = random.choice([b"\xff" * 160, b"\xd5" * 160, random.randbytes(random.randint(20, 1100))])
    return header + random.randbytes(4) + sound


def stun(random, index):
    attributes = struct.pack(">HHH", 0x20, 8, 1) + random.randbytes(6) if index % 2 else b""
    kind = 0x101 if index % 2 else 1
    return struct.pack(">HHI", kind, len(attributes), 0x2112A442) + random.randbytes(12) + attributes


def wireguard(random, index):
    if index < 2:
        return struct.pack("<I", index + 1) + random.randbytes((128, 72)[index]) + bytes(16)
    counter = struct.pack("<Q", index // 2 - 1)
    return struct.pack("<I", 4) + random.randbytes(4) + counter + random.randbytes(16 * random.randint(1, 80))


def dtls(random, index):
    body = random.randbytes(random.randint(30, 1100))
    kind, epoch = (22, 0) if index < 3 else (23, 1)
    return struct.pack(">BHHHIH", kind, 0xFEFD, epoch, 0, index, len(body)) + body


def random_bytes(random, index):
    return random.randbytes(random.choice([random.randint(0, 64), random.randint(0, 1400)]))


PROTOCOLS = {dns: 53, quic: 443, rtp: 5004, stun: 3478, wireguard: 51820, dtls: 4433, random_bytes: 9999}


def flows(protocol, random, count, length, port):
    """`count` flows to `port`, each of `length` datagrams that go to and fro."""
    for flow in range(count):
        ends = [(f"10.1.{flow >> 8 & 255}.{flow & 255}", random.randint(32768, 60999)), ("10.0.0.9", port)]
        for index in range(length):
            payload = protocol(random, index)
            yield Datagram(
                flow * length + index + 1, 1.0, *ends[index % 2], *ends[1 - index % 2], payload, len(payload)
            )


EDGES = [b"\0", b"\x7f", b"\x80", b"\xff", b"\xff\xff\xff\x7f", b"\xbf\xff\xff\xff\x0f", b"\x1b[2J"]


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 6)):
        at, patch = chance.randrange(len(data) + 1), chance.choice([chance.randbytes(1), *EDGES])
        data[at : at + chance.choice([len(patch)] * 6 + [0, 9])] = patch
    return bytes(data)
