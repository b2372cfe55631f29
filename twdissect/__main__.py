"""The command line as a process of its own: `twdissect`, and `python -m twdissect`."""

import gc
from importlib import import_module

from twdissect.cli import main

# Nearly all that imports make stays in use, so collections during them would only cost time.
ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def run() -> None:
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    main(prog_name="twdissect", obj=_before_dissecting)


def _before_dissecting() -> None:
    import_module("scapy.packet")
    gc.freeze()


if __name__ == "__main__":
    run()
