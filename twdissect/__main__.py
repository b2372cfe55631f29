"""The command line as a process of its own: `twdissect`, and `python -m twdissect`."""

import atexit
import gc

from twdissect.cli import main

# Nearly all that imports make stays in use, neither packets nor connections hold cycles, and a flood's
# flows are fewer objects than this. So more collections would only cost time.
COLLECTION_THRESHOLDS = (400_000, 2, 2)


def run() -> None:
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    atexit.register(gc.freeze)  # a last collection would take a tenth of a short run
    main(prog_name="twdissect")


if __name__ == "__main__":
    run()
