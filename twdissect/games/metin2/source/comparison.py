"""Where a server and a client disagree, each time with the cause; and what could not be compared."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from twdissect.common.text import counted
from twdissect.common.user_files import SourceLocation
from twdissect.cpp.layouts import Record
from twdissect.games.metin2.source import classic
from twdissect.games.metin2.source.fork import Fork
from twdissect.games.metin2.source.listings import Listing, has_length
from twdissect.games.metin2.source.naming import label_of
from twdissect.games.metin2.source.packets import ForkPacket
from twdissect.games.metin2.source.side import CLIENT, SERVER
from twdissect.games.metin2.source.struct_differences import difference, shape
from twdissect.games.metin2.source.sub_packets import SUB_HEADER, records_of
from twdissect.games.metin2.source.transport import (
    XTEA,
    cipher_of,
    is_left_to_scripts,
    series_of,
    static_keys,
)

SETTING, PACKET = "setting", "packet"
_OTHER = {SERVER: CLIENT, CLIENT: SERVER}
_ROLES = (SERVER, CLIENT)
_DISPATCHER = re.compile(r"^CInput|(Phase|Handlers)\Z")
_LIMIT = re.compile(r"_(MAX|NUM|LEN|LENGTH|SIZE)(_|\Z)|_COUNT\Z")  # such an enumerator is never sent

Finding = tuple[str, list[str]]  # and its causes


class Disagreement(NamedTuple):
    noun: str  # what it is counted as
    subject: str
    finding: str
    causes: list[str]
    packet: ForkPacket | None = None
    names: str = ""  # for a struct: its own, and those of the sub-packets that hold it


class PairComparison:
    def __init__(self, fork: Fork) -> None:
        self.fork, self.sides = fork, [fork.tables[role].side for role in _ROLES]
        self.found: list[Disagreement] = []
        self.not_compared: dict[str, list[str]] = {}  # by what or why, with the names that it concerns
        self._compares_sequence = False
        self.framings_differ = set(fork.opcode_sizes.values()) == {1, 2}
        if self.framings_differ:
            server, client = (8 * (fork.opcode_sizes[role] or 0) for role in _ROLES)
            finding = f"an opcode has {server} bits on the server and {client} on the client"
            self._add(SETTING, "Framing", finding)
            self._skip("all else, since the framings differ")
            return
        if fork.framing.has_lengths:
            self._skip("the code of the cipher")
        else:
            self._compare_ciphers()
            self._compare_series()
        for packet in fork.packets:
            if packet.kind != "GG" and not packet.is_leftover:
                self._compare_packet(packet)
        self._compare_structs()
        self._compare_enums()
        self._skip("bytes that the code writes or reads one by one, without a struct")
        self._skip("the numbers of affects, the client's version, and the data files of both sides")

    @property
    def summary(self) -> str:
        """Such as "1 setting and 2 packets"."""
        counts = Counter(noun for noun, _ in dict.fromkeys(each[:2] for each in self.found))
        *others, last = (counted(count, noun) for noun, count in counts.items())
        return f"{', '.join(others)} and {last}" if others else last

    def _add(self, noun: str, subject: str, finding: str, *causes: str) -> None:
        self.found.append(Disagreement(noun, subject, finding, [*causes]))

    def _skip(self, what: str, *names: str) -> None:
        self.not_compared.setdefault(what, []).extend(names)

    def _compare_ciphers(self) -> None:
        server, client = map(cipher_of, self.sides)
        if not server or not client:
            self._skip("the cipher, for lack of service.h or ServiceDefs.h")
        elif server[0] != client[0]:
            reasons = (reason for _, reason in sorted((server, client), key=lambda each: each[0] == XTEA))
            self._add(SETTING, "Cipher", f"the server uses {server[0]} and the client {client[0]}", *reasons)
        elif server[0] == XTEA:
            keys = [*map(static_keys, self.sides)]
            if all(keys) and keys[0].isdisjoint(keys[1]):
                finding = "no static key in the server's desc.cpp is in the client's Locale.cpp"
                self._add(SETTING, "Cipher", finding)
            else:
                self._skip("which static key of XTEA each side's locale picks")

    def _compare_series(self) -> None:
        subject, (server, client) = "Sequence bytes", map(series_of, self.sides)
        is_checked = any(each.is_sequenced for each in self.fork.tables[SERVER].listings)
        is_checked &= not server or server.is_used
        self._compares_sequence = is_checked and (not client or client.is_used)
        if client and client.is_used and not is_checked and is_left_to_scripts(self.sides[1]):
            self._skip("the client's scripts: they must not call SetPacketSequenceMode for this server")
        elif client and client.is_used != is_checked:
            finding = "the server expects them, but the client's SendSequence sends none"
            if client.is_used:
                finding = "the server expects none, but the client sends them"
            cause = "see input.cpp and NetStream.cpp, and any ENABLE_SEQUENCE_SYSTEM"
            self._add(SETTING, subject, finding, cause)
        elif is_checked:
            self._skip("the client's scripts: they must call SetPacketSequenceMode for this server")
            if not (server and client and any(server[1:]) and any(client[1:])):
                self._skip("the series of sequence bytes, which was not found in desc.cpp and NetStream.cpp")
            elif server != client:
                pairs = enumerate(zip(server.table, client.table, strict=False))
                causes = [
                    f"entry {at} is {a} on the server and {b} on the client" for at, (a, b) in pairs if a != b
                ]
                finding = f"the series differ: the server has {server} and the client {client}"
                self._add(SETTING, subject, finding, *causes[:1])

    def _compare_packet(self, packet: ForkPacket) -> None:
        sender = packet.listings[0]
        if sender.kind != self.fork.tables[sender.role].side.sends or not _is_used(sender, self.fork):
            return
        receiver = next((each for each in packet.listings if each.is_in_table), None)
        if receiver:
            findings = [
                *self._of_layout(packet, sender, receiver),
                *self._of_length(packet, sender, receiver),
                *self._of_sequence(sender, receiver),
                *self._of_handler(receiver),
            ]
        else:
            findings = [*self._of_opcode(packet, sender)]
        subject = f"{packet.kind} {packet.opcode} {packet.name}"
        self.found += (Disagreement(PACKET, subject, *each, packet) for each in findings)

    def _of_opcode(self, packet: ForkPacket, sender: Listing) -> Iterator[Finding]:
        """For a packet that the receiver's table does not have under this opcode."""
        role = _OTHER[sender.role]
        theirs = [each for each in self.fork.tables[role].listings if each.kind == packet.kind]
        for other in theirs:
            is_same = other.known == sender.known if sender.known else other.short_name == sender.short_name
            if is_same and other.opcode != sender.opcode:
                finding = (
                    f"the opcode is {sender.opcode} on the {sender.role} and {other.opcode} on the {role}"
                )
                places = [f"{each.constant}, {each.place}" for each in (sender, other)]
                yield finding, [*_shifted_by(sender, other, self.fork), *places]
                return
        if not any(each.is_in_table for each in theirs):
            self._skip(f"which packets the {role} takes, for lack of its table")
        elif sender.known in classic.OUTSIDE_THE_TABLE[packet.kind]:
            if struct := sender.struct and self.fork.sub_packets[role].struct(sender.struct.name):
                yield from self._of_layout(packet, sender, replace(sender, role=role, struct=struct))
        elif sender.is_sent or not packet.ours:
            taken = next((each for each in theirs if each.opcode == packet.opcode and each.is_in_table), None)
            finding = f"the {role} takes it for {taken.constant}" if taken else f"the {role}'s table lacks it"
            yield f"the {sender.role} sends it, but {finding}", [f"{sender.constant}, {sender.place}"]

    def _of_layout(self, packet: ForkPacket, sender: Listing, receiver: Listing) -> Iterator[Finding]:
        structs = {each.role: each.struct for each in (sender, receiver) if each.struct}
        if len(structs) < 2:
            self._skip(
                "packets for which a side has no struct that could be sized", f"{packet.kind} {packet.name}"
            )
            return
        server, client = structs[SERVER], structs[CLIENT]
        shorter, longer = sorted((shape(server), shape(client)), key=len)
        is_header_only = (
            len(min(server.members, client.members, key=len)) <= 2 and longer[: len(shorter)] == shorter
        )
        if packet.layer and packet.layer.length_type and is_header_only and server.name != client.name:
            return  # one side has a struct for the header alone, and reads or writes the rest apart
        if found := difference(server, client):
            yield f"{' / '.join(dict.fromkeys((server.name, client.name)))} {found[0]}", found[1]

    def _of_length(self, packet: ForkPacket, sender: Listing, receiver: Listing) -> Iterator[Finding]:
        if receiver.is_dynamic is None or not sender.struct or sender.known in classic.STATIC_WITH_TAIL:
            return
        is_dynamic_by_default = bool(packet.ours and packet.ours.length_type)
        places = [f"server: {sender.struct.place}", f"client: {receiver.place}"]
        if receiver.is_dynamic:
            has_any_length = any(each.struct and has_length(each.struct) for each in packet.listings)
            if not (is_dynamic_by_default or has_any_length):
                yield "the client's table has it as dynamic, but the server sends no length", places
        elif has_length(sender.struct) and (sender.has_tail or is_dynamic_by_default):
            yield "its size is dynamic on the server, but the client's table has it as static", places

    def _of_sequence(self, sender: Listing, receiver: Listing) -> Iterator[Finding]:
        if sender.role != CLIENT or not self._compares_sequence:
            return
        calls = self.fork.tables[CLIENT].usage.sequence_calls(sender.constant)
        calls = [each for each in calls if receiver.known != "pong" or "GuildMark" not in each[0].file]
        if not calls:
            self._skip("the sequence byte of packets whose call of Send was not found", sender.constant)
        if wrong := [
            f"client: {each.place}" for each, has_byte in calls if has_byte != receiver.is_sequenced
        ]:
            expected, called = ("a", "does not call") if receiver.is_sequenced else ("no", "calls")
            finding = f"the server expects {expected} sequence byte, but the client {called} SendSequence"
            yield finding, [f"server: {receiver.place}", *wrong]

    def _of_handler(self, receiver: Listing) -> Iterator[Finding]:
        role, kind, tables = receiver.role, receiver.kind, self.fork.tables[receiver.role]
        if not any(_DISPATCHER.search(name) for name in tables.usage.receivers):
            self._skip(f"which packets the {role} has a case for, for lack of its .cpp files")
            return
        synonyms = (each for each in tables.listings if each.opcode == receiver.opcode and each.kind == kind)
        mentions = [mention for each in synonyms for mention in tables.usage.mentions(each.constant)]
        missing = [] if mentions else ["its code"]
        for pattern, names in classic.HANDLED_IN[kind].items():
            has_case = any(re.search(pattern, each.function) for each in mentions)
            if receiver.known in names.split() and not has_case:
                missing += [name for name in tables.usage.receivers if re.search(pattern, name)][:1]
        if missing:
            finding = f"the {role}'s table has it, but {missing[0]} has no case for it"
            yield finding, [f"{receiver.constant}, {receiver.place}"]

    def _compare_structs(self) -> None:
        """Those of sub-packets, which the two sides name alike."""
        server, client = (self.fork.sub_packets[role] for role in _ROLES)
        words = server.tables.usage.words | client.tables.usage.words
        named = [*server.structs.items(), *client.structs.items()]
        used = {place for name, struct in named if name in words for place in _places(struct)}
        names = dict.fromkeys(name for name, struct in named if struct.place in used)
        pairs: dict[object, tuple[str, Record, Record]] = {}
        alone = []
        for name in dict.fromkeys([*classic.SUB_STRUCTS, *names]):
            their_name, apart = classic.SUB_STRUCTS.get(name, (name, "owner_vid"))
            if (ours := server.struct(name)) and (theirs := client.struct(their_name)):
                pair = their_name, _without(apart, ours, theirs), theirs
                pairs.setdefault((ours.place, theirs.place), pair)
            elif name in words and not all(side.types.lookup(name) for side in self.sides):
                alone.append(name)
        at_fault: set[object] = set()
        for name, ours, theirs in sorted(pairs.values(), key=lambda pair: pair[1].depth):
            found = difference(ours, theirs)
            if found and at_fault.isdisjoint(_places(ours)):
                holders = (each for each, struct in named if ours.place in _places(struct))
                subject, finding = f"Sub-packet {name}", f"it {found[0]}"
                self.found.append(Disagreement("struct", subject, finding, found[1], names=" ".join(holders)))
                at_fault.add(ours.place)
        paired = {name for name, _, _ in pairs.values()}
        if alone := [name for name in alone if "GG" not in name and name not in paired]:
            self._skip("structs that only one side has by that name", *alone)

    def _compare_enums(self) -> None:
        server, client = (self.fork.sub_packets[role] for role in _ROLES)
        enum_of = {name: enum for enum in client.enums for name in enum}
        if not all(any("POINT_LEVEL" in enum for enum in side.enums) for side in (server, client)):
            self._skip("the points, for lack of an enum with POINT_LEVEL")
        for ours in server.enums:
            unequal = [
                name
                for name, value in ours.items()
                if enum_of.get(name, ours)[name] != value
                and not _LIMIT.search(name)
                and name not in classic.UNEQUAL_ENUMERATORS
            ]
            if any(map(self._is_sent_value, unequal)):
                name, theirs, later = unequal[0], enum_of[unequal[0]], len(unequal) - 1
                finding = f"it is {ours[name]} on the server and {theirs[name]} on the client"
                causes = [f"{counted(later, 'later value')} of its enum too"] if later else []
                causes += _added_before(name, ours, theirs)
                causes += f"server: {server.place(name)}", f"client: {client.place(name)}"
                self._add("enum", name, finding, *causes)
            elif sub_headers := [name for name in ours if name in enum_of and SUB_HEADER.search(name)]:
                self._compare_cases(ours, enum_of[sub_headers[0]])

    def _is_sent_value(self, name: str) -> bool:
        if name.startswith("POINT_") or SUB_HEADER.search(name):
            return True
        return all(each.usage.names(name) or not each.has_senders for each in self.fork.tables.values())

    def _compare_cases(self, server: dict[str, int], client: dict[str, int]) -> None:
        """Finds the sub-headers that one side sends, and the other's code names under no spelling."""
        for role, own, other in ((SERVER, server, client), (CLIENT, client, server)):
            tables, receiver = self.fork.tables[role], self.fork.tables[_OTHER[role]]
            handled = {value for name, value in other.items() if receiver.usage.names(name)}
            for name, value in own.items():
                is_sent = re.search(rf"[_:]{tables.side.sends}[_:]", name) and tables.usage.names(name)
                needs_case = is_sent and not re.search(classic.UNHANDLED_SUB_HEADERS, name)
                if handled and needs_case and value not in handled:
                    finding = f"the {role} sends it, but the {_OTHER[role]} has no case for it"
                    place = self.fork.sub_packets[role].place(name)
                    self._add("sub-header", name, finding, f"{role}: {place}")


def _is_used(listing: Listing, fork: Fork) -> bool:
    """Without the sender's .cpp files, each packet that has a struct may be sent."""
    return listing.is_sent if fork.tables[listing.role].has_senders else bool(listing.struct)


def _places(struct: Record) -> list[SourceLocation]:
    return [each.place for each in records_of(struct)]


def _without(name: str, server: Record, client: Record) -> Record:
    """The server's struct without a member that the client reads apart, if the client's has none for it."""
    if any(label_of(each.name) == name for each in client.members):
        return server
    members = tuple(each for each in server.members if each.name != name)
    return replace(server, members=members, size=sum(each.type.size for each in members))


def _added_before(name: str, server: dict[str, int], client: dict[str, int]) -> Iterator[str]:
    role, own, other = (SERVER, server, client) if server[name] > client[name] else (CLIENT, client, server)
    for each, value in own.items():
        if other[name] <= value < own[name] and each not in other:
            yield f"only the {role} has {each} before it"


def _shifted_by(one: Listing, other: Listing, fork: Fork) -> list[str]:
    """An enum counts on by itself, so a constant that one side lacks moves all after it."""
    lower, higher = sorted((one, other), key=lambda each: each.opcode)
    opcodes = {
        each.short_name: each.opcode for each in fork.tables[lower.role].listings if each.kind == one.kind
    }
    by_opcode = {each.opcode: each for each in fork.tables[higher.role].listings if each.kind == one.kind}
    opcode, shift = higher.opcode - 1, higher.opcode - lower.opcode
    while (before := by_opcode.get(opcode)) and opcodes.get(before.short_name) == opcode - shift:
        opcode -= 1
    if before is None or before.short_name in opcodes:
        return []
    return [f"only the {higher.role} has {before.constant} before it, {before.place}"]
