"""The two framings that a fork may have, and our layers for each."""

from typing import Any

from twdissect.common.user_files import LoadError
from twdissect.cpp.layouts import Scalar, members_within
from twdissect.fields.numbers import U16, Fixed
from twdissect.fields.registry import DEFAULT
from twdissect.games.metin2.layers.kinds import CG, DG, GC, GD, GG, GamePacket
from twdissect.games.metin2.layers.tables import layers_of
from twdissect.games.metin2.layers.wide.kinds import CG16, DG16, GC16, GD16, GG16
from twdissect.games.metin2.source.tables import Tables


class Framing:
    def __init__(self, opcode_size: int) -> None:
        self.opcode_size, self.largest_opcode = opcode_size, 256**opcode_size - 1
        self.has_lengths = opcode_size > 1  # in every packet
        bases = (CG16, GC16, GG16, GD16, DG16) if self.has_lengths else (CG, GC, GG, GD, DG)
        self.bases: dict[str, type[GamePacket]] = {base.wire_kind: base for base in bases}
        self.layers = {  # by kind and name
            kind: {each.wire_name: each for each in layers_of(base, DEFAULT).values()}
            for kind, base in self.bases.items()
        }

    def keywords(
        self, kind: str, opcode: int, length: type[Fixed] | None, is_sequenced: bool
    ) -> dict[str, Any]:
        """Those of a layer's class."""
        keywords: dict[str, Any] = {"id": opcode}
        if length and not self.bases[kind].length_type:
            keywords["dynamic"] = True if length is U16 else length
        if self.bases[kind].is_sequenced and not is_sequenced:
            keywords["sequenced"] = False
        return keywords


def opcode_size(side: Tables) -> int | None:
    """By the phase packet, which every fork has."""
    if not (phase := side.struct("TPacketGCPhase")):
        return None
    sizes = [each.type.size for each in members_within(phase) if isinstance(each.type, Scalar)]
    if sizes[:1] != [1] and sizes[:2] != [2, 2]:
        cause = "only two framings are read: an opcode of 8 bits, or one of 16 bits and a length of 16"
        raise LoadError(phase.place, cause)
    return sizes[0]
