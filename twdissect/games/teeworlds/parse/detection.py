"""Tells from a datagram's bytes alone which dialect it is in, and which way it goes.

Each dialect parses the datagram, and is scored by how exactly it fits. The scores of a flow's first
datagrams are added up, and the highest wins. A message that only ever goes one way gives the direction.
"""

import re
from enum import IntEnum
from typing import Final, NamedTuple

from twdissect.capture.records import Datagram
from twdissect.common.compiled import Serializable
from twdissect.common.memo import Memo
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.headers import (
    HEADERS,
    NO_TOKEN,
    Connless06,
    Connless07,
    ConnlessDDNet,
    ConnlessHeader,
)
from twdissect.games.teeworlds.layers.kinds import V065, V07
from twdissect.games.teeworlds.layers.messages.control import ConnectDDNet
from twdissect.games.teeworlds.notes import AMBIGUOUS_DIALECT
from twdissect.games.teeworlds.parse.headers import header_of
from twdissect.games.teeworlds.parse.parser import MAX_PAYLOAD, Parser, Parsers
from twdissect.model.notes import MALFORMED, TRUNCATED, UNKNOWN_MESSAGE
from twdissect.model.records import Direction, Message, Packet

USUAL_PORTS: Final = range(8303, 8311)

_DIALECTS: Final = list(HEADERS)
_DIRECTIONS: Final = Memo[object, Direction | None](lambda layer: getattr(layer, "wire_direction", None))
_TKEN: Final = ConnectDDNet.magic.default.hex()
_BYTES_FROM_A_CUT_MARK: Final = 8  # what the start of Huffman's end mark may decompress to
_TAG_AT_06: Final = 6
_CONNLESS_FLAG: Final = 0x20  # in every dialect
# A 0.6 receiver looks only at the connless flag, and skips the other bits of the six bytes.
_FLAG_AND_TAG_06: Final = re.compile(rb"[\x20-\x3f\x60-\x7f\xa0-\xbf\xe0-\xff].{5}\xff{4}[!-~]{4}", re.DOTALL)
_CONNLESS_STARTS: Final[list[tuple[bytes, type[ConnlessHeader]]]] = [
    (Connless06.marker.default, Connless06),
    (ConnlessDDNet.marker.default, ConnlessDDNet),
    (bytes(Connless07())[:1], Connless07),
]


class DialectFit(IntEnum):
    NONE = 0
    HEADER = 1  # the header could be this dialect's, and nothing after it is
    FRAMING = 2  # the chunks add up but none is known, or some are known and the rest is damaged
    LOOSE = 3  # the chunks add up, but some are unknown or longer than their layer
    EXACT = 4


class TrialParse(Serializable):
    def __init__(self, fit: DialectFit, packet: Packet) -> None:
        self.fit, self.packet = fit, packet


def connless_header(payload: bytes) -> type[ConnlessHeader] | None:
    """The connectionless header that `payload` begins with, if any."""
    if not payload or not payload[0] & _CONNLESS_FLAG:
        return None
    for start, header in _CONNLESS_STARTS:
        if payload.startswith(start):
            return header
    may_have_tag = len(payload) > _TAG_AT_06 and payload[_TAG_AT_06] == 0xFF
    return Connless06 if may_have_tag and _FLAG_AND_TAG_06.match(payload) else None


def may_be_game(datagram: Datagram, parsers: Parsers) -> bool:
    """False for most datagrams of other protocols, which then cost no flow and no trial parse."""
    return any(_may_fit(datagram, parsers[dialect], thorough=False) for dialect in _DIALECTS)


def _may_fit(datagram: Datagram, parser: Parser, thorough: bool) -> bool:
    wire = datagram.payload
    if not wire or datagram.length > MAX_PAYLOAD:
        return False
    flags = parser.headers.flags_of(wire[0])
    if flags.is_connless or (flags.has_unused_bits and not thorough):
        return False
    if parser.dialect == V065 and not (flags.has_token_flag or flags.is_control):
        return False
    may_lack_end_mark = len(wire) != datagram.length or (thorough and not flags.has_unused_bits)
    if flags.is_compressed and not (may_lack_end_mark or huffman.ends_with_end_mark(wire)):
        return False
    head = parser.headers.read(wire)
    return not head.is_cut and not (head.is_control and head.count)


def trial_parses(datagram: Datagram, parsers: Parsers, thorough: bool) -> dict[str, TrialParse]:
    """The dialects that fit. Unless `thorough`, unused bits or broken compression rule one out."""
    found = {}
    for dialect in _DIALECTS:
        if not _may_fit(datagram, parsers[dialect], thorough):
            continue
        packet = parsers[dialect].parse(datagram)
        fit = fit_of(packet)
        if "unused" in packet.header:  # most often another dialect's flags, so all else must be right
            fit = DialectFit.LOOSE if fit is DialectFit.EXACT else DialectFit.NONE
        if fit:
            found[dialect] = TrialParse(fit, packet)
    return found


def has_sound_chunks(packet: Packet) -> bool:
    """Whether the packet, as it was parsed, casts no doubt on its dialect."""
    if packet.notes or not packet.messages or packet.messages[0].kind == "control":
        return False
    header = header_of(packet)
    return not (header.has_unused_bits or header.is_connless)


def note_rivals(packet: Packet, rivals: list[str], message: Message | None = None) -> None:
    if rivals:
        finding = f"this fits {' and '.join(rivals)} as well as {packet.dialect}"
        AMBIGUOUS_DIALECT.add(packet, finding, "--as chooses", message)


def is_garbled(packet: Packet) -> bool:
    """Whether the chunks are out of step, so that even those that parse are no real messages."""
    return MALFORMED.first_in(packet) is not None and UNKNOWN_MESSAGE.first_in(packet) is not None


def fit_of(packet: Packet) -> DialectFit:
    flags, messages = packet.header["flags"], packet.messages
    is_connect = bool(messages) and messages[0].name == "connect"
    if (
        packet.dialect == V065
        and {"token", "connless"}.isdisjoint(flags)
        and not (is_connect and messages[0].fields)
    ):
        return DialectFit.NONE
    if "control" in flags:
        is_sound = bool(messages) and all(note.code == TRUNCATED.name for note in packet.notes)
        return DialectFit.EXACT if is_sound and _is_plausible_control(messages[0]) else DialectFit.HEADER
    known = [message for message in messages if message.name != "unknown" and not message.ignored]
    if MALFORMED.first_in(packet) or TRUNCATED.first_in(packet):
        return DialectFit.FRAMING if _is_damaged_in_one_place(packet, known) else DialectFit.HEADER
    if not known or len({direction_of(message, packet) for message in known} - {None}) > 1:
        return DialectFit.FRAMING
    is_exact = len(known) == len(messages) and not any("extra" in message.fields for message in known)
    return DialectFit.EXACT if is_exact else DialectFit.LOOSE


def _is_damaged_in_one_place(packet: Packet, known: list[Message]) -> bool:
    """Any bytes decompress to something, and one chunk of them in a few hundred reads as a message."""
    messages = packet.messages
    whole = sum("extra" not in message.fields for message in known)
    is_counted = 0 < len(messages) == packet.header["num_chunks"]
    if "compression" in packet.header["flags"] and not huffman.ends_with_end_mark(packet.wire):
        return is_counted and 2 * whole >= len(messages) and len(packet.extra) <= _BYTES_FROM_A_CUT_MARK
    is_named = all(message.name != "unknown" for message in messages)
    return 0 < min(2, len(messages)) <= whole or (
        is_counted and (whole > 0 or (is_named and not packet.extra))
    )


def _is_plausible_control(message: Message) -> bool:
    fields = message.fields
    if "extra" in fields or fields.get("magic", _TKEN) != _TKEN or "reason_hex" in fields:
        return False
    filler = fields.get("padding", "") + fields.get("reserved", "")
    return filler == "0" * len(filler) and bool(fields.get("reason", "").replace("\n", "").isprintable())


def direction_of(message: Message, packet: Packet) -> Direction | None:
    if message.name == "token":
        is_request = "padding" in message.fields or packet.header.get("token") == NO_TOKEN
        return "to_server" if is_request else "to_client"
    return _DIRECTIONS.of(message.layer)


def direction(packet: Packet) -> Direction | None:
    """The way that the packet goes, if one of its messages only ever goes one way."""
    for message in packet.messages:
        if way := direction_of(message, packet):
            return way
    return None


def is_connect_request(packet: Packet) -> bool:
    """Whether a client starts a handshake with this packet."""
    return _control_name(packet) in ("connect", "token") and direction(packet) == "to_server"


def is_answer(packet: Packet) -> bool:
    """Whether a server answers a handshake's request with this packet."""
    return _control_name(packet) in ("connect_accept", "token") and direction(packet) == "to_client"


def is_ban(packet: Packet) -> bool:
    """DDNet checks for a ban before it parses a packet, so it tells a 0.7 client of one in 0.6's form."""
    reason = packet.messages[0].fields.get("reason", "") if _control_name(packet) == "close" else ""
    return packet.dialect != V07 and "banned" in reason


def _control_name(packet: Packet) -> str | None:
    messages = packet.messages
    return messages[0].name if messages and messages[0].kind == "control" else None


class DialectGuess(NamedTuple):
    dialect: str
    rivals: list[str]  # those that fit as well
    best_fit: DialectFit
    is_mostly_framed: bool  # at least half of the datagrams fit beyond their header
    client_is_forward: bool | None


class DialectEvidence(Serializable):
    """How a flow's first datagrams fit each dialect."""

    def __init__(self) -> None:
        self.datagrams: list[tuple[Datagram, bool]] = []
        self.duplicates: list[tuple[Datagram, bool]] = []  # which are no evidence
        self.trials: dict[str, list[tuple[TrialParse, bool]]] = {}

    def add(self, datagram: Datagram, forward: bool, found: dict[str, TrialParse]) -> None:
        self.datagrams.append((datagram, forward))
        for dialect, trial in found.items():
            self.trials.setdefault(dialect, []).append((trial, forward))

    def choose(self, server_dialects: set[str]) -> DialectGuess:
        scores = {dialect: sum(each.fit**2 for each, _ in found) for dialect, found in self.trials.items()}
        leaders = [dialect for dialect in scores if scores[dialect] == max(scores.values())]

        def unlikeliness(dialect: str) -> tuple[bool, int]:
            # 0.6.5's token flag is 0.7's resend flag, which real traffic seldom has.
            resends = sum("resend" in each.packet.header["flags"] for each, _ in self.trials[dialect])
            return dialect not in server_dialects, resends

        leaders.sort(key=unlikeliness)
        found = self.trials[leaders[0]]
        ways = ((direction(each.packet), forward) for each, forward in found if each.fit > DialectFit.HEADER)
        client_is_forward = next(((way == "to_server") == forward for way, forward in ways if way), None)
        fits = [each.fit for each, _ in found]
        is_mostly_framed = 2 * sum(fit >= DialectFit.FRAMING for fit in fits) >= len(self.datagrams)
        return DialectGuess(leaders[0], leaders[1:], max(fits), is_mostly_framed, client_is_forward)
