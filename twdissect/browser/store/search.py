"""Looks for text or bytes, from one packet on and around the end of the list.

Text is found in a packet's row, its notes, and the names and values of its field tree. A tree takes long to
build, so it is built only for a packet whose JSON has the text somewhere.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from twdissect.browser.store.jobs import Job
from twdissect.browser.store.loader import Loader
from twdissect.browser.store.replay import Replay
from twdissect.common.loose_hex import loose_hex
from twdissect.fields.field import DisplayOptions
from twdissect.fields.node import Node
from twdissect.model.records import Packet
from twdissect.model.tree import describe, field_tree
from twdissect.outputs.json import packet_object

FEWEST_BYTES = 2  # without a leading 0x: a single one would be found nearly everywhere
STEP_PACKETS, STEP_SECONDS = 64, 0.01

_COLORS = re.compile("\x1b\\[[0-9;]*m")


class Query:
    """Text, whatever its case. Where it can be read as hex, it stands for those bytes too."""

    def __init__(self, text: str, display: DisplayOptions) -> None:
        self.text, self._display = text, display
        self._folded = text.casefold()
        self._in_json = msgspec.json.encode(self._folded).decode()[1:-1]
        self._data = b""
        with suppress(ValueError):
            data = loose_hex(self._folded, ":")
            if len(data) >= FEWEST_BYTES or self._folded.startswith("0x"):
                self._data = data

    def is_in(self, packet: Packet, summary: str) -> bool:
        if self._data and (self._data in packet.wire or self._data in packet.plain):
            return True
        if self._folded in _COLORS.sub("", summary).casefold():
            return True
        if self._in_json not in msgspec.json.encode(packet_object(packet)).decode().casefold():
            return False
        return any(self.is_at(node) for branch in field_tree(packet) for node in branch.walk())

    def is_at(self, node: Node) -> bool:
        texts = [node.label, describe(node, self._display)[0]]
        texts += (f"{note.code}: {note.text}" for note in node.notes)
        if any(self._folded in text.casefold() for text in texts):
            return True
        if not self._data or node.children:
            return False
        return node.buffer.data.find(self._data, node.start, node.end + len(self._data) - 1) >= 0


class Search(Job):
    def __init__(self, loader: Loader, query: Query, shown: Sequence[int], start: int, step: int) -> None:
        """`start` is a place in `shown`, and is looked at last. `step` is 1 or -1."""
        super().__init__(loader.background)
        self.query = query
        self.found: int | None = None  # a packet's index
        self.total = len(shown)
        self._loader, self._shown, self._first, self._step = loader, shown, start, step

    def work(self) -> None:
        replay = Replay(self._loader)
        while self.examined < self.total and not self.is_cancelled:
            index = self._shown[(self._first + self._step * (self.examined + 1)) % self.total]
            is_at_hand = replay.prepare(index, STEP_SECONDS)
            if is_at_hand and self.query.is_in(replay.packet(index), self._loader.rows[index].summary):
                self.found = index
                return
            self.examined += is_at_hand
            if not is_at_hand or self.examined % STEP_PACKETS == 0:
                self.pause()
