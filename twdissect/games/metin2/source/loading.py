"""A fork's source as the commands see it: what --headers registers, and what `headers` prints."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType

from twdissect.common.user_files import LoadError
from twdissect.cpp.layouts import depends_on_build
from twdissect.engine.fork_source import ForkSource, Report
from twdissect.fields.layer import derived_layer
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.games.metin2.crypto.series import SERIES_IN_SOURCE, pcg32_series
from twdissect.games.metin2.session.disagreements import DISAGREEMENTS, PeerMismatch
from twdissect.games.metin2.source.comparison import PairComparison
from twdissect.games.metin2.source.fork import Fork
from twdissect.games.metin2.source.python_file import PythonFile
from twdissect.games.metin2.source.spelling import fingerprint
from twdissect.games.metin2.source.transport import series_of
from twdissect.redact.inheritance import keep_secrets

LP64 = "__LP64__"


class Metin2Source(ForkSource):
    def __init__(self, folders: Sequence[Path], defines: Sequence[str]) -> None:
        self._folders, self._defines = folders, defines
        self.fork = Fork(folders, defines)

    @cached_property
    def compared(self) -> PairComparison | None:
        """None for the source of one side."""
        return PairComparison(self.fork) if len(self.fork.tables) > 1 else None

    def register(self, registry: Registry) -> list[str]:
        fork, warnings = self.fork, []
        structs = (each.source.struct for each in fork.packets if each.source.struct)
        fork.register(registry)
        if LP64 not in self._defines and any(map(depends_on_build, structs)):
            _add_64_bit_layers(Fork(self._folders, [*self._defines, LP64]), registry)
        _add_series(fork, registry)
        if unsized := self._unsized():
            more = f", and {len(unsized) - 1} more that `twdissect headers` lists" if unsized[1:] else ""
            warnings.append(f"a packet could not be sized: {unsized[0]}{more}")
        if self.compared and self.compared.found:
            _add_disagreements(self.compared, registry)
            warnings.append(
                f"the server and the client disagree on {self.compared.summary}; packets are read as their "
                "sender has them, and `twdissect headers SERVER CLIENT` lists them"
            )
        return warnings

    def differences(self) -> Report:
        from twdissect.games.metin2.source import report  # --headers does without rich

        return report.differences(self.fork, self.compared)

    def comparison(self) -> tuple[Report, bool]:
        from twdissect.games.metin2.source import report

        if not self.compared:
            role = next(iter(self.fork.tables))
            raise LoadError(self._folders[-1], f"both folders hold the {role}; give one of each side")
        return report.comparison(self.compared), bool(self.compared.found)

    def python_file(self, layers: ModuleType) -> tuple[str, list[str]]:
        return PythonFile(self.fork, layers).text(), self._unsized()

    def _unsized(self) -> list[str]:
        return [f"{place}: {cause}" for place, cause in self.fork.problems]


def _add_64_bit_layers(wider: Fork, registry: Registry) -> None:
    """The source does not say for how many bits it was built, so the traffic has to choose."""
    theirs = Registry(DEFAULT)
    wider.register(theirs)
    keep_secrets(list(DEFAULT.entries()), theirs)
    for each in wider.changed:
        dialect, kind, opcode = each.wire_dialect, each.wire_kind, each.wire_id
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
