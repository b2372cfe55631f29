"""Decrypts the segments that have been read ahead in one go, since XTEA's cost is mostly per call."""

from twdissect.capture.records import Datagram, Segment
from twdissect.dissector.flow import Context
from twdissect.metin2.crypto import xtea
from twdissect.settings import Settings


class BatchIndex:
    def __init__(self, settings: Settings) -> None:
        self.batch: object = None
        self.by_way: dict[object, list[Segment]] = {}


class Foresight:
    """A guess at one direction's coming ciphertext, with its plain text. A wrong guess only costs time."""

    def __init__(self) -> None:
        self.key = self.ciphertext = self.plain = b""
        self.position = 0
        self.until = 0  # the last frame that has been looked at

    def look(self, context: Context, segment: Datagram, key: bytes, waiting: bytes) -> None:
        coming = [each for each in _same_way(context, segment) if each.frame >= segment.frame]
        data = waiting + b"".join([each.payload for each in coming])
        self.key, self.ciphertext = key, data[: len(data) - len(data) % xtea.BLOCK]
        self.plain, self.position = xtea.decrypt(self.ciphertext, key), 0
        self.until = coming[-1].frame if coming else segment.frame

    def decrypt(self, blocks: bytes, key: bytes) -> bytes:
        start = self.position
        if key != self.key or not self.ciphertext.startswith(blocks, start):
            return xtea.decrypt(blocks, key)
        self.position += len(blocks)
        plain = self.plain[start : self.position]
        if self.position == len(self.plain):
            self.ciphertext = self.plain = b""
        return plain


def _same_way(context: Context, segment: Datagram) -> list[Segment]:
    index = context.shared(BatchIndex)
    batch, by_way = index.batch, index.by_way
    if batch is not context.batch:
        by_way = {}
        for each in context.batch:
            if isinstance(each, Segment) and each.payload:
                by_way.setdefault((each.src, each.sport, each.dst, each.dport), []).append(each)
        index.batch, index.by_way = context.batch, by_way
    found: list[Segment] = by_way.get((segment.src, segment.sport, segment.dst, segment.dport), [])
    return found
