"""Builds a client's packets from our layers, and reads the server's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from twdissect import layers

NO_TOKEN = "ffffffff"
HEADERS: dict[str, Any] = {"0.7": layers.Header07, "ddnet": layers.HeaderDDNet, "0.6.4": layers.Header064}
MESSAGES: dict[str, Any] = {"0.7": layers.v07, "ddnet": layers.ddnet, "0.6.4": layers.v06}
# Each request of a join, and the answer that the client waits for.
JOIN = {
    "info": "map_change",
    "ready": "con_ready",
    "cl_start_info": "sv_ready_to_enter",
    "enter_game": "snap",
}


@dataclass
class Draft:
    """A message, before its packet is built. A bug may change any of it."""

    message: Any  # None if it is left out
    token: str | None
    chunk: dict[str, Any] | None = None  # None for a control message
    header: dict[str, Any] = field(default_factory=dict)
    chunk_layer: Any = None
    edit: Callable[[bytes], bytes] = bytes

    @property
    def sequence(self) -> int | None:
        return (self.chunk or {}).get("sequence")


def build(dialect: str, ack: int, drafts: Sequence[Draft]) -> bytes:
    """One packet. Its header, its token and the edit are those of the first draft."""
    first = drafts[0]
    header = {"ack": ack} | first.header | ({"token": first.token} if dialect == "0.7" else {})
    packet = HEADERS[dialect](**header)
    for draft in drafts:
        if draft.message is not None:
            prefix = layers.Control if draft.chunk is None else draft.chunk_layer or packet.chunk
            packet.add_payload(prefix(**draft.chunk or {}) / draft.message)
    if first.token and dialect == "ddnet":
        packet.add_payload(layers.TrailingToken(token=first.token))
    return first.edit(bytes(packet))


def messages(packet: Any) -> Iterator[tuple[int | None, str, Any]]:
    """Each message of a dissected packet: its sequence number if it is vital, its name and its layer."""
    for prefix in packet.iterpayloads():
        if isinstance(prefix, layers.Control | layers.Chunk06 | layers.Chunk07):
            sequence = prefix.fields["sequence"] if prefix.fields.get("vital") else None
            yield sequence, getattr(type(prefix.payload), "wire_name", "unknown"), prefix.payload


def given_token(dialect: str, packet: Any, name: str) -> str | None:
    """The token that this message of the handshake gives to the client, if any."""
    if (dialect, name) == ("0.7", "token"):
        return bytes.hex(packet.response_token)
    if (dialect, name) == ("ddnet", "connect_accept"):
        return bytes.hex(packet[layers.TrailingToken].token)
    return None
