"""The dialect of a connectionless packet. 0.6.4, 0.6.5 and DDNet share a header, so the rest must tell."""

from twdissect.dissector.conversation import Conversation
from twdissect.model import Packet
from twdissect.notes import note
from twdissect.teeworlds.layers.chunks import TAG_PREFIX
from twdissect.teeworlds.layers.headers import Connless06, ConnlessHeader
from twdissect.teeworlds.layers.kinds import DDNET, FAMILY_06, V064, V065, V07, Registered


def known_dialect(layer: type[ConnlessHeader], forced: str | None, spoken: set[str]) -> str | None:
    """What the header, the user's choice or the server's other packets say; None if nothing does."""
    if layer is not Connless06:
        return layer.dialect_name
    return next((each for each in (forced, *sorted(spoken)) if each in FAMILY_06), None)


def evidence(layer: type[ConnlessHeader], known: str | None) -> str:
    if layer is not Connless06:
        return "its connectionless header"
    return "the server's other packets" if known else "a connectionless header that all of 0.6 shares"


def is_tagged(packet: Packet) -> bool:
    return any(message.parts[0].data.startswith(TAG_PREFIX) for message in packet.messages)


def refine_dialect(packet: Packet, conversation: Conversation, is_open: bool) -> None:
    """DDNet has messages of its own, and a server info names its version."""
    if found := _named_dialect(packet):
        packet.dialect, conversation.evidence = found
    elif is_open:
        finding = f"this fits {V065} and {DDNET} as well as {V064}, for they browse alike"
        packet.notes.append(note("ambiguous-dialect", finding, "--as chooses"))
    conversation.dialect = packet.dialect


def _named_dialect(packet: Packet) -> tuple[str, str] | None:
    for message in packet.messages if packet.dialect != V07 else ():
        layer, version = message.layer, message.fields.get("version")
        if layer and issubclass(layer, Registered) and set(layer.wire_ids) == {DDNET}:
            return DDNET, f"{message.name}, which only DDNet has"
        if isinstance(version, str):  # DDNet's reads "0.6.4, 16.4"
            dialect = DDNET if ", " in version else V065 if version.startswith(V065) else V064
            return dialect, "the version in the server's info"
    return None
