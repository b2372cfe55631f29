"""Lays out the lines of --brief: a frame, a time and a text, in the gaps of a template."""

from typing import NamedTuple

FRAME_WIDTH, TIME_WIDTH = 4, 7

_WITH_SECONDS = f"%b%{FRAME_WIDTH}d %{TIME_WIDTH}.3f%b%b\n".encode()
_WITH_TIME = f"%b%{FRAME_WIDTH}d %{TIME_WIDTH}b%b".encode()


class LineTemplate(NamedTuple):
    before_frame: bytes
    after_time: bytes


def line_opening(template: LineTemplate, frame: int, time: bytes) -> bytes:
    """All before the text, with a time of any format."""
    return _WITH_TIME % (template.before_frame, frame, time, template.after_time)


def fill_lines(
    templates: list[LineTemplate], frames: list[int], seconds: list[float], texts: list[str]
) -> bytes:
    """Whole lines in UTF-8, with the usual time: seconds, to the thousandth."""
    lines = [
        _WITH_SECONDS % (before, frame, time, after, text.encode())
        for (before, after), frame, time, text in zip(templates, frames, seconds, texts, strict=True)
    ]
    return b"".join(lines)
