"""What filters and `explain` cannot read from the registered Teeworlds layers."""

from collections.abc import Iterator
from typing import Any

from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.reference import ITEM, Difference, Header, Reference
from twdissect.fields.composites import Array
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.registry import Entry
from twdissect.fields.strings import Text
from twdissect.games.teeworlds import notes
from twdissect.games.teeworlds.codec.packing import pack_int
from twdissect.games.teeworlds.layers import items, messages  # noqa: F401  (registers the layers)
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT, TAG_PREFIX, MessageId, TrailingToken
from twdissect.games.teeworlds.layers.enums import SOUND, SOUNDS_MOVED_IN_07
from twdissect.games.teeworlds.layers.field_meanings import FIELD_MEANINGS
from twdissect.games.teeworlds.layers.fields import Decimal, PackedInt, uuid_of, uuid_text
from twdissect.games.teeworlds.layers.headers import HEADERS, Connless06, Connless07, ConnlessDDNet
from twdissect.games.teeworlds.layers.kinds import DDNET, V064, V065, V07, UnknownItem, Unmapped
from twdissect.games.teeworlds.layers.messages.control import PADDED_SIZE
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.notes import codes_in
from twdissect.model.records import Direction

_DIALECTS = GAME_OF_DIALECT[V07].dialects
_WAYS = {"to_server": "client → server", "to_client": "server → client", None: "either way"}
_CONNLESS = {V064: Connless06, V065: Connless06, V07: Connless07, DDNET: ConnlessDDNet}
_CONSTANT_PREFIXES = {
    "control": ("NET_CTRLMSG_",),
    "connless": ("SERVERBROWSE_",),
    "system": ("NETMSG_",),
    "demo": (),
    "game": ("NETMSGTYPE_", "CNetMsg_"),
    ITEM: ("NETOBJTYPE_", "NETEVENTTYPE_", "CNetObj_", "CNetEvent_"),
}

_TERMS = {
    "tee": "A player's figure, which is the item character.",
    "tick": "One step of the game's clock. A second has 50.",
    "unit": "The measure of length. A map's tile is 32 units wide, and y grows downwards.",
    "chunk": "One message with its header. A packet holds several.",
    "vital": "A vital chunk is numbered, resent until acknowledged, and taken only in order.",
    "ack": "The number of the last vital chunk received in order. Every header of a connection has one.",
    "token": "Four bytes agreed in the handshake. Later packets carry them, which defeats forged senders.",
    "control": "A control message opens, keeps alive or closes a connection.",
    "connless": "Connectionless: sent outside any connection, as the server browser's requests are.",
    "snapshot": "All that one client sees at one tick, as a list of items. Servers usually send 25 a second.",
    "item": "One thing in a snapshot, such as a tee or a bullet: a type, an id and some numbers.",
    "event": "An item that stands in one snapshot only, such as a sound.",
    "delta": "The form in which a snapshot travels: its differences from an earlier one, the base.",
    "prediction": "The client runs the physics ahead of the server, so that keys act at once.",
    "rcon": "The remote console, through which an admin gives the server commands.",
    "lag": "A stall, loss, a high ping or a pause of the server. `stats` says which of them a player had.",
    "loss": "The share of packets that do not arrive. `stats` estimates it from inputs and snapshots.",
    "hitch": "A pause of the server, in which none of its players gets a snapshot for 150 ms or more.",
}

_HEADERS = {
    "header": Header(
        "Opens every packet of a connection.",
        {dialect: HEADERS[dialect] for dialect in _DIALECTS},
        is_always_compared=True,
    ),
    "chunk_header": Header(
        "Comes before each system or game message.",
        {dialect: HEADERS[dialect].chunk_header for dialect in _DIALECTS},
        "Only a vital chunk has the third byte. Sequence and ack wrap at 1024.",
        is_always_compared=True,
    ),
    "message_id": Header(
        "Follows the chunk header, and names the message.",
        dict.fromkeys(_DIALECTS, MessageId),
    ),
    "trailing_token": Header("Ends every packet between two DDNet peers.", {DDNET: TrailingToken}),
    "connless_header": Header(
        "Opens a packet outside any connection.",
        _CONNLESS,
        "Four 0xff and the message's four-letter tag follow. DDNet uses 0.6's header too.",
    ),
}


def _since_07(before: str, after: str) -> dict[str, str]:
    return {dialect: after if dialect == V07 else before for dialect in _DIALECTS}


def _flag_order(dialect: str) -> str:
    flags: Any = HEADERS[dialect].flags
    highest = 7 - flags.picture.index("x")
    return f"From bit {highest} down: {', '.join(flags.value_format.names.values())}."


_MOVED = {f"{SOUND.number(sound)} {sound}": bit for sound, bit in SOUNDS_MOVED_IN_07.items()}

_DIFFERENCES = (
    Difference(
        "Reflection padding",
        {
            V064: "None.",
            V065: f"The connect request is padded with zeros to {PADDED_SIZE} bytes. A server takes a "
            "shorter one for an old client's, and gives it no token.",
            V07: f"The token request and connect are padded with zeros to {PADDED_SIZE} bytes. A server "
            "does not answer a shorter token request.",
            DDNET: "None.",
        },
        "A request that is larger than its answer is of no use to an attacker who forges a victim's address.",
        ("connect", "token"),
    ),
    Difference(
        "Security token",
        {
            V064: "None, so the header is always 3 bytes.",
            V065: "4 bytes at the end of the header, if the token flag is set. Both ways use the same.",
            V07: "4 bytes at the end of every header, with no flag. Each packet has its receiver's.",
            DDNET: "4 bytes at the end of the payload, added before compression, with no flag. "
            "connect and connect_accept offer it with the letters TKEN.",
        },
        concerns=("header", "trailing_token", "connect_accept"),
    ),
    Difference(
        "Flag order",
        {dialect: _flag_order(dialect) for dialect in _DIALECTS},
        "So the first byte does not tell the dialect: 0x10 is control in 0.6 and compression in 0.7, "
        "and 0x08 is token in 0.6.5 and resend in 0.7.",
        ("header",),
    ),
    Difference(
        "Unused bits",
        {
            V064: "Bits 3 and 2 of the first byte. 0.6.4 wrongly reads them as the top of the ack.",
            V065: "Bit 2 of the first byte; bit 3 became the token flag.",
            V07: "Bits 7 and 6 of the first byte.",
            DDNET: "Bits 3 and 2 of the first byte.",
        },
        "Send them as zero. To a 0.6.4 peer, bit 2 adds 1024 to the ack and bit 3 adds 2048, which is how "
        "0.6.5's token flag breaks a connection with one.",
        ("header",),
    ),
    Difference(
        "Chunk size and sequence",
        _since_07(
            "The size has 10 bits. The sequence is sent as bits 9-6, then 7-0: bits 7 and 6 overlap, "
            "and the receiver ors them.",
            "The size has 12 bits. The sequence is sent as bits 9-8, then 7-0, with no overlap.",
        ),
    ),
    Difference(
        "laser_damage",
        _since_07(
            "A tuning value, before player_collision and player_hooking.",
            "Removed, so player_collision and player_hooking each come one place sooner.",
        ),
        "A DDNet server sends a 0.7 client its first list with laser_damage still in it.",
        ("sv_tune_params", "laser_damage"),
    ),
    Difference(
        "sound_global",
        _since_07(
            "The event sound_global and the message sv_sound_global play a sound for everyone.",
            "Both are removed.",
        ),
        concerns=("sound_global", "sv_sound_global"),
    ),
    Difference(
        "Jump and hook sounds",
        _since_07(
            "\n".join(["sound_world events:", *(f"  {sound}" for sound in _MOVED)]),
            "\n".join(["character.triggered_events bits:", *(f"  {bit}" for bit in _MOVED.values())]),
        ),
        "A 0.7 client plays its own tee's sounds as it predicts them; a spectator hears them only through "
        "the bits. DDNet servers still send the events to 0.7 clients.",
        ("sound_world", "character", "triggered_events"),
    ),
    Difference(
        "Extensions",
        dict.fromkeys(_DIALECTS, "Messages and items have only numbers.")
        | {DDNET: "Message id 0 is followed by a UUID, and item types from 0x4000 up stand for UUIDs."},
        "DDNet sends these on 0.6 and 0.7 connections too, and twdissect reads them there.",
        ("message_id", "ex"),
    ),
)


def _direction_of(entry: Entry) -> Direction | None:
    return "to_client" if entry.kind == ITEM else getattr(entry.layer, "wire_direction", None)


def _wire_id(entry: Entry) -> str:
    if isinstance(entry.id, bytes):
        return f"sent as {(TAG_PREFIX + entry.id).hex(' ')}"
    if isinstance(entry.id, str):
        return uuid_text(uuid_of(entry.id))
    if entry.kind in (ITEM, "demo"):
        return ""
    if entry.kind not in KINDS_BY_SYSTEM_BIT:
        return f"sent as {entry.id:09_b}".replace("_", " ")
    sent = pack_int(entry.id << 1 | KINDS_BY_SYSTEM_BIT.index(entry.kind))
    return "sent as " + " ".join(f"{byte:09_b}" for byte in sent).replace("_", " ")


def _header_fields(dialect: str) -> list[WireField]:
    layers = (HEADERS[dialect], TrailingToken, _CONNLESS[dialect])
    return [field for layer in layers for field in fields_of(layer)]


def _aliases(entry: Entry) -> Iterator[str]:
    if isinstance(entry.id, str):
        yield uuid_text(uuid_of(entry.id))
        yield uuid_of(entry.id).hex()


REFERENCE = Reference(
    _DIALECTS,
    {
        "control": "control message",
        "connless": "connectionless message",
        "system": "system message",
        "game": "game message",
        ITEM: "snapshot item",
        "demo": "demo record",
    },
    lambda entry: _WAYS[_direction_of(entry)],
    _wire_id,
    pictures={
        PackedInt.wire_type: "esvv vvvv …",
        Text.wire_type: "UTF-8 … 00",
        Decimal.wire_type: "digits … 00",
    },
    legends={
        PackedInt.wire_type: "A packed int takes 1 to 5 bytes. e: another byte follows, with its own e and 7 "
        "more bits; s: flip all bits; v: the value, low bits first."
    },
    terms=_TERMS,
    field_meanings=FIELD_MEANINGS,
    headers=_HEADERS,
    differences=_DIFFERENCES,
    header_fields={dialect: _header_fields(dialect) for dialect in _DIALECTS},
    items_without_layer=dict.fromkeys(
        (UnknownItem.wire_name, Unmapped.wire_name),
        (PackedInt("type"), Text("uuid"), Array(PackedInt("data"))),
    ),
    undecoded_names={
        Unmapped.wire_name: "A DDNet snapshot item whose type has no UUID yet: the ex item that names it has "
        "not come, or lies in a base that the capture lacks. That is no fault. Its numbers are in data."
    },
    pick_items=RebuiltSnapshot.values_of,
    aliases=_aliases,
    direction_of=_direction_of,
    constant_prefixes=_CONSTANT_PREFIXES.__getitem__,
    note_codes=codes_in(notes),
)
