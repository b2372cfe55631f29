"""Explains the line that a server or a client writes to its `syserr` when it cannot take a packet."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.text import Text

from twdissect.common.text import count_bytes
from twdissect.fields.registry import Registry
from twdissect.games.metin2 import BETWEEN_CORES, DATABASE, GAME, WIDE
from twdissect.games.metin2.layers.wide import tables  # noqa: F401  (registers the layers)
from twdissect.games.metin2.source import report
from twdissect.games.metin2.source.comparison import SETTING, PairComparison
from twdissect.games.metin2.source.fork import Fork
from twdissect.games.metin2.source.packets import ForkPacket
from twdissect.games.metin2.source.tables import plain_name

_NUMBER = r"0x[0-9a-f]{1,4}\b|\d{1,5}\b"
_LOST = (
    "The {receiver} met an opcode that its table lacks. Usually the sides disagree on the size of the "
    "packet before, so that this byte was no opcode at all."
)
_UNHANDLED = (
    "The {receiver} did not handle this opcode in its present phase. Either it has no case for the packet, "
    "or the sides disagree on the size of the packet before."
)
_SEQUENCE = (
    "The server expected the sequence byte {expected} after this packet, and found {found}. "
    "The sides disagree on the packet's size, on its SendSequence, or on the series."
)
_LENGTH = "The packet's length is not one that the {receiver} takes for this opcode."

# The wording, with N for the opcode and L for the opcode before; the kind of packet; and what it means.
_WORDINGS = (
    (r"InputDB: UNKNOWN HEADER: N(, LAST HEADER: L)?", "DG", _LOST),
    (r"(?-i:UNKNOWN HEADER): N(.{0,40}?LAST( HEADER)?: L)?", "CG", _LOST),
    (r"unknown packet header:? N(.{0,40}?last:? (\d+,? )?L)?", "GC", _LOST),
    (r"SEQUENCE .{0,40}?mismatch (?P<expected>\w+) != (?P<found>\w+),? header:? N", "CG", _SEQUENCE),
    (r"does not handle this header \(header: N, last: L", "GC", _UNHANDLED),  # its last is N itself
    (r"(?-i:Phase) \w+ does not handle header N", "GC", _UNHANDLED),
    (
        r"\sN, state (Game|Loading|Select|Login|HandShake|OffLine)",
        "GC",
        _UNHANDLED,
    ),  # the stock client says it in Korean
    (r"phase does not handle (this )?(packet|header)(! header)? N", "CG", _UNHANDLED),
    (r"CInputP2P::Analyze: unknown header N", "GG", _UNHANDLED),
    (r"Analyze: unknown header N", "CG", _UNHANDLED),
    (r"DispatchPacket: Invalid packet length: header N", "GC", _LENGTH),
    (r"invalid packet length: header N", "CG", _LENGTH),
)
_DIALECTS = {"DG": DATABASE, "GG": BETWEEN_CORES}


def explanation(line: str, registry: Registry, folders: Sequence[Path], defines: Sequence[str]) -> list[Text]:
    """Empty if the line is none of those known."""
    for wording, kind, meaning in _WORDINGS:
        pattern = re.sub(r"(?<![A-Z])N\b", lambda _: f"(?P<opcode>{_NUMBER})", wording)
        pattern = re.sub(r"\bL\b", lambda _: f"(?P<before>{_NUMBER})", pattern)
        if found := re.search(pattern, " ".join(line.split()), re.IGNORECASE):
            parts = [
                Text(meaning.format(receiver="client" if kind == "GC" else "server", **found.groupdict())),
                Text(),
            ]
            return [*parts, *_packets(found, kind, registry, Fork(folders, defines) if folders else None)]
    return []


def _packets(found: re.Match[str], kind: str, registry: Registry, fork: Fork | None) -> Iterator[Text]:
    written = {"in the line": found["opcode"], "before it": found.groupdict().get("before")}
    opcodes = {title: int(text, 16 if "x" in text.lower() else 10) for title, text in written.items() if text}
    if not opcodes.get("before it"):  # 0 stands for none
        opcodes.pop("before it", None)
    is_wide = "x" in found["opcode"].lower() or opcodes["in the line"] > 0xFF
    is_wide = fork.framing.has_lengths if fork else is_wide
    layers = registry.table(WIDE if is_wide else _DIALECTS.get(kind, GAME), kind)
    packets = {each.opcode: each for each in fork.packets if each.kind == kind} if fork else {}
    for title, opcode in opcodes.items():
        name = (
            layers[opcode].wire_name if opcode in layers else f"is no {'known' if fork else 'classic'} packet"
        )
        if opcode in packets:
            name = f"{packets[opcode].name} ({packets[opcode].source.constant})"
        yield Text.assemble((f"{title:<13}", "faint"), (f"{kind} {opcode} ", "title"), name)
    yield Text()
    suspects = [packets[opcode] for opcode in reversed(opcodes.values()) if opcode in packets]
    if kind in _DIALECTS:
        yield Text("Both ends are the server's own programs: build them from the same source.")
    elif fork and len(fork.tables) == 2:
        yield from _causes(PairComparison(fork), suspects, kind)
    else:
        yield Text("Give both sides' source, as in --headers server/ --headers client/, to see what to fix.")


def _causes(compared: PairComparison, suspects: list[ForkPacket], kind: str) -> Iterator[Text]:
    """A setting breaks every packet. Else the packet before is the first suspect, with its sub-packets."""
    causes = [each for each in compared.found if each.noun == SETTING]
    for packet in suspects:
        family = plain_name(packet.source.short_name)
        causes += (
            each
            for each in compared.found
            if each.packet is packet
            or (not each.packet and family in (each.subject + each.names).replace("_", "").lower())
        )
    if not causes:
        yield Text("The source shows no disagreement on these packets. Is each side built from this source?")
        for struct, role in ((each.struct, each.role) for packet in suspects[:1] for each in packet.listings):
            if struct:
                yield Text(f"  {role}: {struct.name}, {count_bytes(struct.size)}, {struct.place}")
        causes = [each for each in compared.found if each.packet and each.packet.kind == kind]
        if causes:
            yield Text("\nAn earlier packet may be the cause. The sides disagree on these:")
    else:
        yield Text("To fix", "error")
    for each in causes:
        yield from report.disagreement(each)
