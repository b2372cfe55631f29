"""Fills TCP segments with the scrubbed bytes of their stream.

The games give scrubbed plain text by its sequence number. A segment takes whatever lies in its range, so the
stream is cut, repeated and reordered just as it was captured. Whole blocks are encrypted, many segments' at
once, and bytes that no game explained become noise, as ciphertext would be.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from twdissect.capture.net.tcp import SEQUENCE_MASK
from twdissect.common.spill import TemporaryDatabase
from twdissect.redact.scrubber import ScrubbedStretch, Scrubber

LONGEST_PIECE = 1024  # a stretch is stored in pieces, which bounds the search for those that reach a segment
LONGEST_BLOCK = 16
SEQUENCE_SPACE = SEQUENCE_MASK + 1

# It has no zeros and no text, by which plain bytes are told.
_NOISE = bytes(byte | 0x80 for byte in hashlib.shake_128().digest(4093))

SegmentPlace = tuple[int, int, int, int]  # frame, way, sequence, and the bytes that were captured
_Cipher = tuple[str, bytes]  # the game, and the key


class StreamFiller:
    def __init__(self, database: TemporaryDatabase, scrubbers: Mapping[str, Scrubber | None]) -> None:
        self._database, self._scrubbers = database, scrubbers
        self.noise_bytes = 0
        database.query("CREATE TABLE stretches (way, sequence, end, frame, game, key, block_offset, data)")
        database.query("CREATE INDEX stretches_by_place ON stretches (way, sequence, end)")

    def add(self, stretch: ScrubbedStretch, way: int) -> None:
        """A `way` stands for one direction between two endpoints."""
        frame, game = stretch.packet.frame, stretch.packet.game
        for at in range(0, len(stretch.data), LONGEST_PIECE):
            data, start = stretch.data[at : at + LONGEST_PIECE], stretch.sequence + at & SEQUENCE_MASK
            self._database.query(
                "INSERT INTO stretches VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                way, start, start + len(data), frame, game, stretch.key, stretch.block_offset, data,
            )  # fmt: skip

    def payloads(self, segments: Sequence[SegmentPlace]) -> list[bytearray]:
        payloads = []
        to_encrypt: dict[_Cipher, list[tuple[bytearray, int, bytearray]]] = defaultdict(list)
        for frame, way, sequence, size in segments:
            payload = _noise(sequence, size)
            unexplained = bytearray(b"\1") * size
            for (game, key), start, plain in self._runs(frame, way, sequence, size):
                _overlay(unexplained, start, bytes(len(plain)))
                if key:
                    to_encrypt[game, key].append((payload, start, plain))
                else:
                    _overlay(payload, start, plain)
            self.noise_bytes += unexplained.count(1)
            payloads.append(payload)
        for (game, key), runs in to_encrypt.items():
            scrubber = self._scrubbers[game]
            assert scrubber is not None
            blocks, position = scrubber.encrypt(b"".join(plain for _, _, plain in runs), key), 0
            for payload, start, plain in runs:
                _overlay(payload, start, blocks[position : position + len(plain)])
                position += len(plain)
        return payloads

    def _runs(self, frame: int, way: int, sequence: int, size: int) -> list[tuple[_Cipher, int, bytearray]]:
        """Plain text around a segment, with its offset there. Under a key, a run is whole blocks."""
        runs: list[tuple[_Cipher, int, bytearray]] = []
        for start, game, key, block_offset, data in self._pieces(frame, way, sequence, size) if size else ():
            scrubber = self._scrubbers[game]
            block = scrubber.block_size if key and scrubber else 1
            first = start - block_offset % block
            low, high = first % block - block if first % block else 0, size + (first - size) % block
            if start < low:  # only the blocks that reach into the segment are wanted
                data, start, first = data[low - start :], low, low
            if not (data := data[: max(0, high - start)]):
                continue
            cipher, run_start, plain = runs[-1] if runs else (None, 0, bytearray())
            if (
                cipher != (game, key)
                or (first - run_start) % block
                or not 0 <= first - run_start <= len(plain)
            ):
                run_start, plain = first, bytearray()
                runs.append(((game, key), run_start, plain))
            end = start + len(data) - run_start
            plain += bytes(max(0, end + -end % block - len(plain)))
            plain[start - run_start : end] = data
        return runs

    def _pieces(self, frame: int, way: int, sequence: int, size: int) -> Iterator[tuple[Any, ...]]:
        """In the order of the stream. Where sequence numbers were used twice, those of the nearest frame."""
        low, high = sequence - LONGEST_BLOCK, sequence + size + LONGEST_BLOCK
        for wrap in (-SEQUENCE_SPACE, 0, SEQUENCE_SPACE):
            if high > wrap and low - LONGEST_PIECE < wrap + SEQUENCE_SPACE:
                yield from self._database.query(
                    "SELECT sequence - ?1, game, key, block_offset, data FROM stretches "
                    "WHERE way = ?2 AND sequence BETWEEN ?3 AND ?4 AND end > ?5 "
                    "ORDER BY sequence, abs(frame - ?6) DESC",
                    sequence - wrap, way, low - LONGEST_PIECE - wrap, high - wrap, low - wrap, frame,
                )  # fmt: skip


def _noise(sequence: int, size: int) -> bytearray:
    """The same for the same place in a stream, so that a retransmission repeats its bytes."""
    start = sequence % len(_NOISE)
    noise = bytearray(_NOISE[start : start + size])
    while len(noise) < size:
        noise += _NOISE[: size - len(noise)]
    return noise


def _overlay(payload: bytearray, start: int, data: bytes | bytearray) -> None:
    first, end = max(0, start), min(len(payload), start + len(data))
    if first < end:
        payload[first:end] = data[first - start : end - start]
