"""The lines around the panes: plain ones, and the footer with the keys."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from twdissect.browser.panes.pane import ACCENT, as_strip

KEY_STYLE = f"bold {ACCENT}"
MOST_LINES = 4

_KEY_NAMES = {"Enter": "enter", "Esc": "escape", "Tab": "tab"}


class Bar(Widget):
    """Text that is as many lines high as it needs."""

    ALLOW_SELECT = False

    def __init__(self, name: str) -> None:
        super().__init__(id=name)
        self.text = Text()
        self._lines: list[Text] = []

    def show(self, text: Text, wraps: bool = False) -> None:
        self.text = text
        lines = list(text.wrap(self.app.console, max(1, self.app.size.width - 1))) if wraps else [text]
        lines = [Text.assemble(" ", line) for line in lines[:MOST_LINES]]
        if lines != self._lines:
            self._lines = lines
            self.styles.height = len(lines)
            self.refresh()

    def render_line(self, y: int) -> Strip:
        return as_strip(self._lines[y] if y < len(self._lines) else Text(), self.size.width, self.app.console)


class KeyBar(Bar):
    """Names the keys that fit, and always the last two. A click presses one."""

    def __init__(self) -> None:
        super().__init__("keys")
        self._ends: list[tuple[int, str]] = []

    def show_keys(self, keys: Sequence[tuple[str, str]]) -> None:
        keys = list(keys)
        while len(keys) > 2 and sum(len(f"{key} {job}  ") for key, job in keys) > self.app.size.width + 1:
            del keys[-3]
        text, self._ends = Text(), []
        for key, job in keys:
            text.append(key, KEY_STYLE).append(f" {job}  ", "faint")
            self._ends.append((len(text), key))
        text.rstrip()
        self.show(text)

    def on_click(self, event: events.Click) -> None:
        key = next((key for end, key in self._ends if event.x < end), "")
        if key in _KEY_NAMES:
            self.app.post_message(events.Key(_KEY_NAMES[key], None))
        elif len(key) == 1:
            self.app.post_message(events.Key(key, key))
