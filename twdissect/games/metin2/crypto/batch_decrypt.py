"""Decrypts the segments that have been read ahead in one go, since uncompiled XTEA costs most per call."""

from collections.abc import Sequence
from typing import Any

from twdissect.capture.net.tcp import SEQUENCE_MASK
from twdissect.capture.records import Datagram, Idle, Segment
from twdissect.common.compiled import Serializable
from twdissect.games.metin2.crypto import xtea
from twdissect.model.settings import Settings


class SegmentIndex:
    """The segments of the batch that is being dissected, by their addresses. A run's flows share one."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._batch: object = None
        self._by_addresses: dict[object, list[Segment]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return SegmentIndex, ()  # it is only a cache

    def from_segment(self, batch: Sequence[Datagram | Idle], first: Datagram) -> list[Segment]:
        """`first`, and the later segments that go the same way."""
        if batch is not self._batch:
            self._batch, self._by_addresses = batch, {}
            for each in batch:
                if isinstance(each, Segment) and each.payload:
                    addresses = each.src, each.sport, each.dst, each.dport
                    self._by_addresses.setdefault(addresses, []).append(each)
        same_way = self._by_addresses.get((first.src, first.sport, first.dst, first.dport), [])
        return [each for each in same_way if each.frame >= first.frame]


class BatchDecryptor(Serializable):
    """Holds one direction's expected ciphertext with its plain text. Other bytes only cost more time."""

    def __init__(self) -> None:
        self._key: bytes = b""
        self._ciphertext: bytes = b""
        self._plain: bytes = b""
        self._position: int = 0
        self.last_frame: int = 0  # that has been decrypted ahead

    def held_bytes(self) -> int:
        return len(self._ciphertext) + len(self._plain)

    def clear(self) -> None:
        self._ciphertext = self._plain = b""

    def prepare(self, waiting: bytes, coming: list[Segment], key: bytes) -> None:
        payloads, due = [waiting], coming[0].sequence if coming else 0
        for each in coming:
            if each.sequence == due:  # a resend would shift all later blocks
                payloads.append(each.payload)
                due = (due + len(each.payload)) & SEQUENCE_MASK
        data = b"".join(payloads)
        self._key, self._ciphertext = key, data[: len(data) - len(data) % xtea.BLOCK]
        self._plain, self._position = xtea.decrypt(self._ciphertext, key), 0
        if coming:
            self.last_frame = coming[-1].frame

    def decrypt(self, blocks: bytes, key: bytes) -> bytes:
        start = self._position
        if key != self._key or self._ciphertext[start : start + len(blocks)] != blocks:
            return xtea.decrypt(blocks, key)
        self._position += len(blocks)
        plain = self._plain[start : self._position]
        if self._position == len(self._plain):
            self.clear()
        return plain
