"""Follows the download of one map: whose turn it is, and whether it is complete.

Source: the case NETMSG_REQUEST_MAP_DATA in server.cpp of 0.6.5, 0.7.5 and DDNet 16.4.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.notes import IGNORED_BY_PEER
from twdissect.model.records import Message, Packet

CHUNK_SIZE_06: Final = 896
NO_SUCH_CHUNK: Final = "no such chunk"  # a note's tag


class MapDownload(Serializable):
    def __init__(self, map_size: object = None) -> None:
        self.map_size = map_size if isinstance(map_size, int) and map_size > 0 else 0
        self.chunk_size = CHUNK_SIZE_06
        self.last_message = ""  # empty until the download begins
        self.received = 0  # bytes
        self.is_complete = False
        self.completions = 0

    def accepts_request(self, packet: Packet, message: Message) -> bool:
        """0.7's requests have no number. DDNet sends ahead, so a request may follow the last chunk."""
        chunk = message.fields.get("chunk")
        if isinstance(chunk, int) and self.map_size and not 0 <= chunk * self.chunk_size <= self.map_size:
            count = -(-self.map_size // self.chunk_size)
            finding = f"request_map_data asks for chunk {chunk}, and the map has {count}"
            consequence = "the server drops it. The field counts chunks, and not bytes"
            IGNORED_BY_PEER.add(packet, finding, consequence, message, "chunk").tag = NO_SUCH_CHUNK
            return False
        if chunk == 0:
            self.is_complete, self.received = False, 0
        self.last_message = message.name
        return True

    def add_data(self, message: Message) -> None:
        fields, self.last_message = message.fields, message.name
        size = len(fields.get("data", "")) // 2
        self.received += size
        is_last = fields.get("last", 0 < self.map_size <= self.received)  # 0.7 has no such field
        if is_last and not self.is_complete:
            self.is_complete, self.completions = True, self.completions + 1
        elif size and fields.get("chunk") == 0:
            self.chunk_size = size
