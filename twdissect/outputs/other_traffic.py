"""What standard error says, after a run, of the frames that were not game traffic."""

from collections.abc import Iterator

from twdissect.capture.records import OTHER_PORTS, CaptureCounters
from twdissect.common.text import counted
from twdissect.engine.game import GAMES
from twdissect.model.settings import Settings

MOST_KINDS_NAMED = 5


def other_traffic_warnings(
    counters: CaptureCounters, settings: Settings, has_game_packets: bool
) -> Iterator[str]:
    others, frames = counters.others.copy(), counters.frames
    if left_out := others.pop(OTHER_PORTS, 0):
        yield f"--port left out {left_out:,} of {counted(frames, 'frame')}"
        frames -= left_out
        if not frames:
            return
    kinds = [f"{count:,} {kind}" for kind, count in others.most_common(MOST_KINDS_NAMED)]
    if len(others) > MOST_KINDS_NAMED:
        kinds.append("and more")
    listed = ", ".join(kinds)
    unsupported = [text for game in GAMES for kind, text in game.unsupported_traffic.items() if others[kind]]
    if has_game_packets:
        if others:
            yield f"{others.total():,} of {frames:,} frames were not game traffic: {listed}"
    elif unsupported:
        yield from unsupported
    elif frames:
        held = f"no game traffic in {counted(frames, 'frame')}"
        if listed:
            held += f" ({listed})"
        is_narrowed = settings.dialect or settings.ports
        advice = "check --as and --port" if is_narrowed else "if there is some, --as names its dialect"
        yield f"{held}; {advice}"
    else:
        yield "there were no frames"
