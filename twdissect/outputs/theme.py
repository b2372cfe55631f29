"""The styles of all views, by role. The colours are mid-tones, which read on light and dark terminals."""

from collections.abc import Callable

STYLES = {
    "title": "bold",
    "faint": "color(244)",
    "to_server": "color(32)",
    "to_client": "color(64)",
    "info": "color(32)",
    "warning": "bold color(166)",
    "error": "bold color(160)",
    "good": "color(28)",
    "match": "reverse",
}
FIELD_STYLES = ("color(32)", "color(130)", "color(133)", "color(64)", "color(98)", "color(30)")  # in turn

Pen = Callable[[str], str]


def pen(style: str, has_color: bool) -> Pen:
    """What puts text in a role or a style. Rich renders it once: its layout engine costs 100 µs a line."""
    if not has_color:
        return str
    from rich.color import ColorSystem
    from rich.style import Style

    template = Style.parse(STYLES.get(style, style)).render("%s", color_system=ColorSystem.EIGHT_BIT)
    return template.__mod__


class Pens(dict[str, Pen]):
    def __init__(self, has_color: bool) -> None:
        self.has_color = has_color

    def __missing__(self, style: str) -> Pen:
        self[style] = pen(style, self.has_color)
        return self[style]
