"""Saves the frames of chosen packets, as they were or scrubbed. docs/saving.md is the manual."""

from collections.abc import Callable, Collection, Sequence

from twdissect.capture.files import Source, read_files
from twdissect.capture.records import CaptureCounters
from twdissect.capture.target import Target
from twdissect.common.errors import CaptureError
from twdissect.engine.pipeline import Pipeline
from twdissect.model.settings import Settings
from twdissect.outputs.pcap.saver import Saver

__all__ = ["Saver", "save_frames"]


def save_frames(
    sources: Sequence[Source],
    frames: Collection[int],
    target: Target,
    settings: Settings,
    scrub: bool = False,
    with_context: bool = False,
    warn: Callable[[str], None] = lambda text: None,
) -> int:
    """Reads the sources again, up to the last of the packets with these frame numbers, and saves those.

    Returns the number of frames in the file. `warn` is told what was scrubbed, and what will be missing.
    """
    last, reached = max(frames, default=0), 0
    with Saver(target, settings, scrub, with_context) as saver:
        counters = CaptureCounters()
        pipeline = Pipeline(settings, counters)
        saver.start(pipeline.context)
        try:
            for packet in pipeline.packets(read_files(sources, counters)):
                reached = max(reached, packet.frame)
                saver.write([packet], [packet] if packet.frame in frames else [])
                if reached > last:
                    break
        except CaptureError:
            if reached < last:  # else the source is only still being written
                raise
        return saver.save(warn, is_cut_short=reached > last)
