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


class Pens(dict[str, Pen]):
    """What puts text in a role or a style. Rich renders each once: its layout engine costs 100 µs a line."""

    def __init__(self, has_color: bool) -> None:
        self.has_color = has_color

    def __missing__(self, style: str) -> Pen:
        return self.setdefault(style, _template(style).__mod__ if self.has_color else str)


def _template(style: str) -> str:
    from rich.color import ColorSystem
    from rich.style import Style

    return Style.parse(STYLES.get(style, style)).render("%s", color_system=ColorSystem.EIGHT_BIT)
