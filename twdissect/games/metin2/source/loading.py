"""What --headers does: registers the packets of a fork's source."""

import gc
from collections.abc import Sequence
from pathlib import Path

from twdissect.fields.registry import Registry
from twdissect.games.metin2.source.comparison import PairComparison
from twdissect.games.metin2.source.fork import Fork


def load_fork(folders: Sequence[Path], defines: Sequence[str], registry: Registry) -> list[str]:
    """Returns the warnings: of packets that could not be sized, and of sides that disagree."""
    was_collecting = gc.isenabled()
    gc.disable()  # nearly all that is made here stays in use
    try:
        fork = Fork(folders, defines)
    finally:
        if was_collecting:
            gc.enable()
    fork.register(registry)
    warnings = []
    if unsized := [f"{place}: {cause}" for place, cause in fork.problems]:
        more = f", and {len(unsized) - 1} more that `twdissect headers` lists" if len(unsized) > 1 else ""
        warnings.append(f"could not be sized: {unsized[0]}{more}")
    if len(fork.tables) > 1 and (compared := PairComparison(fork)).found:
        advice = "packets are read as their sender has them, and `twdissect headers SERVER CLIENT` lists them"
        warnings.append(f"the server and the client disagree on {compared.summary}; {advice}")
    return warnings
