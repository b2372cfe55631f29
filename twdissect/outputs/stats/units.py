"""Formats sizes and durations for people, and draws bars and sparklines."""

from collections.abc import Sequence

_LEVELS = "▁▂▃▄▅▆▇█"
_EIGHTHS = " ▏▎▍▌▋▊▉"


def size(count: float) -> str:
    if count < 999.5:
        return f"{count:.0f} B"
    for unit in ("kB", "MB", "GB", "TB"):
        count /= 1000
        if count < 999.95:
            return f"{count:.1f} {unit}"
    return f"{count:,.0f} TB"


def duration_text(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.{2 if 0 < seconds < 0.01 else 0}f} ms"
    if seconds < 119.95:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days:,} d {hours} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s"


def ping_text(seconds: float) -> str:
    """A ping is known to a millisecond at best."""
    return "<1 ms" if seconds < 0.0005 else f"{seconds * 1000:,.0f} ms"


def bar(value: int, largest: int, width: int) -> str:
    """Anything above zero shows."""
    whole, eighths = divmod(max(1, round(8 * width * value / largest)) if value else 0, 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()


def sparkline(values: Sequence[int]) -> str:
    """Silence is blank, so that a gap stands out."""
    peak = max(values, default=0)
    return "".join(_LEVELS[(len(_LEVELS) * value - 1) // peak] if value else " " for value in values)
