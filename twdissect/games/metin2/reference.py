"""What filters and `explain` cannot read from the registered Metin2 layers."""

from twdissect.engine.reference import Difference, Reference
from twdissect.fields.numbers import U32
from twdissect.fields.registry import Entry
from twdissect.games.metin2 import BETWEEN_CORES, DATABASE, GAME, WIDE, notes
from twdissect.games.metin2.crypto.keys import PLAIN, STATIC_KEYS, key_word
from twdissect.games.metin2.layers import tables  # noqa: F401  (registers the layers)
from twdissect.games.metin2.layers.enums import PHASE
from twdissect.games.metin2.layers.field_meanings import FIELD_MEANINGS
from twdissect.games.metin2.layers.wide import tables as wide_tables  # noqa: F401  (registers the layers)
from twdissect.model.notes import codes_in

_WAYS = {
    "CG": "client → server",
    "GC": "server → client",
    "GG": "game core → game core",
    "GD": "game core → database core",
    "DG": "database core → game core",
}

_TERMS = {
    "core": "One server process. A game core runs some maps; the database core loads and saves for all.",
    "auth": "The server that checks the password, and gives the key that the game cores accept.",
    "channel": "One copy of the world, run by several cores.",
    "warp": "A move to another place, for which the client connects and logs in anew.",
    "opcode": "The number that opens a packet and names it. The game's source calls it header.",
    "phase": "The stage of a connection, such as login or game, which decides what packets are accepted.",
    "sequence": "A byte after most of a client's packets, from a series that the server checks.",
    "vid": "Virtual id: the number that a core gives a character, monster or dropped item while it exists.",
    "vnum": "The number of a kind of item or monster in the game's tables.",
    "pid": "Player id: a character's lasting number in the database.",
    "affect": "A lasting effect on a character, such as poison or a potion's bonus.",
    "fork": "A server built from changed source, often with packets of its own.",
}

_KEY_WORDS = [
    "--key",
    key_word(PLAIN, True),
    *(key_word(key, other) for key in STATIC_KEYS for other in (False, True)),
]

_FRAMING = Difference(
    "Framing",
    {
        GAME: "A 1-byte opcode. A dynamic packet then has a u16 length, which counts from the opcode. "
        "Most CG packets are followed by a sequence byte.",
        WIDE: "A u16 opcode and a u16 length, which counts from the opcode. No sequence byte.",
        BETWEEN_CORES: "A 1-byte opcode, and no sequence byte.",
        DATABASE: "A 1-byte opcode, a u32 handle and the payload's u32 length.",
    },
    "Numbers are little-endian. Where a packet carries no length, an unknown opcode loses the framing.",
)


def _wire_id(entry: Entry) -> str:
    opcode = format(entry.id, "#06x" if entry.dialect == WIDE else "#04x")
    if getattr(entry.layer, "is_sequenced", False):
        return f"{opcode}; a sequence byte follows the packet"
    return opcode


REFERENCE = Reference(
    (GAME, BETWEEN_CORES, DATABASE, WIDE),
    {kind: f"{kind} packet" for kind in _WAYS},
    lambda entry: _WAYS[entry.kind],
    _wire_id,
    constant_prefixes=lambda kind: (f"HEADER_{kind}_",),
    terms=_TERMS,
    field_meanings=FIELD_MEANINGS,
    has_opcodes=True,
    unknown_message_fields=[U32("handle")],
    differences=(_FRAMING,),
    header_words={"phase": [*PHASE.names.values(), "unknown"], "xtea_key": _KEY_WORDS},
    note_codes=codes_in(notes),
)
