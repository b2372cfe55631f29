"""One pass over a source, and what standard error says of it."""

import atexit
import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from twdissect.capture.files import in_time_order, read_files
from twdissect.capture.records import IDLE, OTHER_PORTS, Census, Datagram, Idle
from twdissect.cli.progress import is_output_redirected, progress_bar
from twdissect.cli.signals import signals
from twdissect.cli.terminal import Terminal
from twdissect.common.text import counted
from twdissect.engine.batches import Batch
from twdissect.engine.flow import Context, OnConnection, OnJunk
from twdissect.engine.game import GAMES
from twdissect.engine.table import dissect_in_batches
from twdissect.model.settings import Settings

MOST_KINDS_NAMED = 5
# Packets hold no cycles, so Python's 700 allocations would only cost time; connections do, and die old.
COLLECTION_THRESHOLDS = (50_000, 2, 2)


class Run:
    def __init__(
        self,
        settings: Settings,
        terminal: Terminal,
        on_connection: OnConnection | None = None,
        on_junk: OnJunk | None = None,
    ) -> None:
        self.settings, self.terminal = settings, terminal
        self.on_connection, self.on_junk = on_connection, on_junk
        self.census = Census(terminal.warn)
        self.found = 0  # game packets
        gc.set_threshold(*COLLECTION_THRESHOLDS)
        atexit.register(gc.freeze)  # a last collection would take a tenth of a short run

    def dissect(self, source: Iterable[Datagram | Idle]) -> Iterator[Batch]:
        context = Context(self.settings, self.census, self.on_connection, self.on_junk)
        return map(self._count, dissect_in_batches(source, context))

    def _count(self, batch: Batch) -> Batch:
        self.found += len(batch) - 1 if batch and batch[-1] is IDLE else len(batch)
        return batch

    @contextmanager
    def reading(self, files: Sequence[str], prints_meanwhile: bool = True) -> Iterator[Iterator[Batch]]:
        """The files' packets, under a progress bar where that disturbs no output."""
        has_room = not prints_meanwhile or is_output_redirected()
        with progress_bar(files, self.census) if has_room else nullcontext():
            yield self.dissect(signals.until_received(read_files(in_time_order(files), self.census)))

    def report(self) -> None:
        """Say what was not game traffic."""
        others, frames = self.census.others.copy(), self.census.frames
        if left_out := others.pop(OTHER_PORTS, 0):
            self.terminal.warn(f"--port left out {left_out:,} of {counted(frames, 'frame')}")
            frames -= left_out
            if not frames:
                return
        kinds = [f"{count:,} {kind}" for kind, count in others.most_common(MOST_KINDS_NAMED)]
        if len(others) > MOST_KINDS_NAMED:
            kinds.append("and more")
        listed = ", ".join(kinds)
        if self.found:
            if others:
                self.terminal.warn(f"{others.total():,} of {frames:,} frames were not game traffic: {listed}")
        elif unsupported := [
            text for game in GAMES for kind, text in game.unsupported_traffic.items() if others[kind]
        ]:
            self.terminal.warn(unsupported[0])
        elif frames:
            held = f"no game traffic in {counted(frames, 'frame')}"
            if listed:
                held += f" ({listed})"
            is_narrowed = self.settings.dialect or self.settings.ports
            advice = "check --as and --port" if is_narrowed else "if there is some, --as names its dialect"
            self.terminal.warn(f"{held}; {advice}")
        else:
            self.terminal.warn("there were no frames")
