"""The command line as a process of its own: `twdissect`, and `python -m twdissect`."""

import gc

from twdissect.cli import main
from twdissect.cli.start_up import import_scapy

# Nearly all that imports make stays in use, so collections during them would only cost time.
ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def run() -> None:
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    main(prog_name="twdissect", obj=_before_dissecting)


def _before_dissecting() -> None:
    import_scapy()
    gc.freeze()


if __name__ == "__main__":
    run()
