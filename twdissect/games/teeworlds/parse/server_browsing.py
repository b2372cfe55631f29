"""Connectionless packets: their dialect, and the counts for which a browser drops a server's info.

0.6.4, 0.6.5 and DDNet share a header, so the rest must tell them apart.
"""

from typing import Final

from twdissect.common.memo import Memo
from twdissect.engine.conversation import Conversation
from twdissect.games.teeworlds.layers.chunks import TAG_PREFIX
from twdissect.games.teeworlds.layers.headers import Connless06, ConnlessHeader
from twdissect.games.teeworlds.layers.kinds import DDNET, FAMILY_06, V064, V065, V07
from twdissect.games.teeworlds.notes import AMBIGUOUS_DIALECT, IGNORED_BY_PEER
from twdissect.model.records import Message, Packet

_COUNTS: Final = ("num_players", "max_players", "num_clients", "max_clients")
_STANDARD_GAME_TYPES: Final = ("DM", "TDM", "CTF", "LTS", "LMS")
_IS_ONLY_DDNETS: Final = Memo[object, bool](lambda layer: [*getattr(layer, "wire_ids", ())] == [DDNET])


def known_dialect(layer: type[ConnlessHeader], forced: str | None, spoken: set[str]) -> str | None:
    """What the header, the user's choice or the server's other packets say; None if nothing does."""
    if layer is not Connless06:
        return layer.dialect_name
    if forced is not None and forced in FAMILY_06:
        return forced
    return min([each for each in spoken if each in FAMILY_06], default=None) if spoken else None


def evidence(layer: type[ConnlessHeader], known: str | None) -> str:
    if layer is not Connless06:
        return "its connectionless header"
    return "the server's other packets" if known else "a connectionless header that all of 0.6 shares"


def is_tagged(packet: Packet) -> bool:
    return any(message.first_parts[0].data.startswith(TAG_PREFIX) for message in packet.messages)


def refine_dialect(packet: Packet, conversation: Conversation, is_open: bool) -> None:
    """DDNet has messages of its own, and a server info names its version."""
    if found := _named_dialect(packet):
        packet.dialect, conversation.evidence = found
    elif is_open:
        finding = "this fits 0.6.5 and ddnet as well as 0.6.4, for they browse alike"
        AMBIGUOUS_DIALECT.add(packet, finding, "--as chooses")
    conversation.dialect = packet.dialect


def check_counts(packet: Packet, message: Message) -> None:
    """Source: the comment "don't add invalid info" in client.cpp of 0.6.5, 0.7.5 and DDNet 16.4."""
    if not message.has(_COUNTS[0]):
        return
    counts = {name: count for name in _COUNTS if isinstance(count := message.fields.get(name), int)}
    if len(counts) < len(_COUNTS):
        return
    limits = [("num_players", counts["num_clients"]), ("max_players", counts["max_clients"])]
    if message.name == "info" and packet.dialect == V07:
        limits += [("max_clients", 64), ("num_clients", counts["max_clients"])]
        limits += [("num_players", counts["max_players"])]
        if message.fields.get("game_type") in _STANDARD_GAME_TYPES:
            limits += [("max_players", 16)]
    elif message.name == "info":
        limits += [("max_clients", 16), ("num_clients", 16)]
    faults = [(name, "below 0") for name, count in counts.items() if count < 0]
    faults += [(name, f"more than {most}") for name, most in limits if counts[name] > most]
    for name, fault in faults[:1]:
        consequence = "a browser drops the info, and does not list the server"
        IGNORED_BY_PEER.add(packet, f"{name} is {counts[name]}, {fault}", consequence, message, name)


def _named_dialect(packet: Packet) -> tuple[str, str] | None:
    for message in packet.messages if packet.dialect != V07 else []:
        version = message.fields["version"] if message.has("version") else None
        if _IS_ONLY_DDNETS.of(message.layer):
            return DDNET, f"{message.name}, which only DDNet has"
        if isinstance(version, str):  # DDNet's reads "0.6.4, 16.4"
            dialect = DDNET if ", " in version else V065 if version.startswith(V065) else V064
            return dialect, "the version in the server's info"
    return None
