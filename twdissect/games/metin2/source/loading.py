"""What --headers does: registers the packets of a fork's source."""

import gc
from collections.abc import Sequence
from pathlib import Path

from twdissect.cpp.layouts import depends_on_build
from twdissect.fields.layer import derived_layer
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.games.metin2.crypto.series import SERIES_IN_SOURCE, pcg32_series
from twdissect.games.metin2.session.disagreements import DISAGREEMENTS, PeerMismatch
from twdissect.games.metin2.source.comparison import PairComparison
from twdissect.games.metin2.source.fork import Fork
from twdissect.games.metin2.source.spelling import fingerprint
from twdissect.games.metin2.source.transport import series_of
from twdissect.redact.inheritance import keep_secrets

LP64 = "__LP64__"


def load_fork(folders: Sequence[Path], defines: Sequence[str], registry: Registry) -> list[str]:
    """Returns the warnings: of packets that could not be sized, and of sides that disagree."""
    was_collecting = gc.isenabled()
    gc.disable()  # nearly all that is made here stays in use
    try:
        fork = Fork(folders, defines)
        is_open = LP64 not in defines and any(
            depends_on_build(each.source.struct) for each in fork.packets if each.source.struct
        )
        wider = Fork(folders, [*defines, LP64]) if is_open else None
    finally:
        if was_collecting:
            gc.enable()
    fork.register(registry)
    if wider:
        _add_64_bit_layers(wider, registry)
    _add_series(fork, registry)
    warnings = []
    if unsized := [f"{place}: {cause}" for place, cause in fork.problems]:
        more = f", and {len(unsized) - 1} more that `twdissect headers` lists" if len(unsized) > 1 else ""
        warnings.append(f"could not be sized: {unsized[0]}{more}")
    if len(fork.tables) > 1 and (compared := PairComparison(fork)).found:
        _add_disagreements(compared, registry)
        advice = "packets are read as their sender has them, and `twdissect headers SERVER CLIENT` lists them"
        warnings.append(f"the server and the client disagree on {compared.summary}; {advice}")
    return warnings


def _add_64_bit_layers(wider: Fork, registry: Registry) -> None:
    """The source does not say for how many bits it was built, so the traffic has to choose."""
    theirs = Registry(DEFAULT)
    wider.register(theirs)
    keep_secrets(list(DEFAULT.entries()), theirs)
    for dialect, kind, opcode in {
        (each.wire_dialect, each.wire_kind, each.wire_id) for each in wider.changed
    }:
        layer, other = registry.table(dialect, kind).get(opcode), theirs.table(dialect, kind)[opcode]
        if layer and fingerprint(layer.fields_desc) != fingerprint(other.fields_desc):
            registry.add(dialect, kind, opcode, derived_layer(layer, on_64_bits=other))


def _add_series(fork: Fork, registry: Registry) -> None:
    for tables in fork.tables.values():
        if (found := series_of(tables.side)) and found.is_used and found.table:
            SERIES_IN_SOURCE.setdefault(registry, bytes((each or 0) & 0xFF for each in found.table))
        elif found and found.is_used and len(found.seeds) == 1:
            SERIES_IN_SOURCE.setdefault(registry, pcg32_series(*found.seeds))


def _add_disagreements(compared: PairComparison, registry: Registry) -> None:
    by_kind = DISAGREEMENTS.setdefault(registry, {})
    for each in compared.found:
        if packet := each.packet:
            sender, receiver = packet.listings[0].struct, packet.listings[-1].struct
            is_static = packet.layer and not packet.layer.length_type
            size = receiver.size if is_static and sender and receiver and sender.size != receiver.size else 0
            by_kind.setdefault(packet.kind, {}).setdefault(packet.opcode, PeerMismatch(each.finding, size))
