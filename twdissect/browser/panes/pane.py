"""The base of every pane: a heading over any number of lines, with a cursor and a scroll bar.

It scrolls by itself. Textual's own scrolling lays the screen out anew whenever a widget's length changes,
which here is at nearly every key.
"""

import re
from collections.abc import Callable
from functools import cache

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from twdissect.outputs.theme import STYLES

ACCENT = STYLES["info"]
WHEEL_LINES = 3

_GAP_IN_HEADING = re.compile(r"(?<!\S) {2,}(?!\S)")
_RESET = Style.parse("default on default")


def as_strip(text: Text, width: int, console: Console) -> Strip:
    """Cut or padded to the width."""
    if text.cell_len > width:
        text = text.copy()
        text.truncate(width, overflow="ellipsis")
    base = _RESET + console.get_style(text.style or "none")
    return Strip(Segment.apply_style(text.render(console), base)).adjust_cell_length(width, base)


@cache
def _edge(sign: str) -> Strip:
    return Strip([Segment(sign, _RESET + Style.parse(STYLES["faint"]))])


class Pane(Widget):
    ALLOW_SELECT = False
    has_cursor = True
    has_divider = False  # at its right edge, where the scroll bar would be
    footer_lines = 0

    def __init__(self) -> None:
        super().__init__()
        self.cursor = self.top = 0
        self.is_active = False
        self.when_moved: Callable[[], None] = lambda: None  # by the user
        self.when_clicked: Callable[[Pane], None] = lambda pane: None
        self._is_dragged = False

    # What a pane says of itself.

    def count(self) -> int:
        raise NotImplementedError

    def line(self, index: int) -> Text:
        raise NotImplementedError

    def heading(self) -> Text:
        """Its wider gaps are drawn as a rule."""
        raise NotImplementedError

    def footer(self) -> Text:
        return Text()

    def placeholder(self) -> str:
        """Stands in the first line while there is no other."""
        return ""

    def cursor_color(self) -> str:
        return ACCENT

    def line_steps(self) -> dict[str, int]:
        """How far each key moves."""
        page = max(1, self.room)
        return {
            "down": 1,
            "up": -1,
            "pagedown": page,
            "pageup": -page,
            "ctrl+d": page // 2,
            "ctrl+u": -(page // 2),
        }

    def press(self, key: str) -> bool:
        """Whether the pane had a use for the key."""
        steps = self.line_steps() | {"end": self.count(), "home": -self.count()}
        if key not in steps:
            return False
        if not self.has_cursor or key not in ("down", "up"):
            self.scroll_lines(steps[key])
        if self.has_cursor:
            self.move(self.cursor + steps[key])
        return True

    def click_line(self, index: int, column: int, is_double: bool) -> None:
        if self.has_cursor:
            self.move(index)

    # Moving.

    @property
    def room(self) -> int:
        """For lines."""
        return max(0, self.size.height - 1 - self.footer_lines)

    @property
    def line_width(self) -> int:
        return max(0, self.size.width - 1)

    def move(self, index: int) -> None:
        self.place(index)
        self.when_moved()

    def place(self, index: int, is_far: bool = False) -> None:
        """Puts the cursor in sight; after a far jump, with lines on both of its sides."""
        self.cursor = max(0, min(index, self.count() - 1))
        self.reveal(self.cursor, is_far)

    def reveal(self, index: int, is_far: bool = False) -> None:
        room = max(1, self.room)
        if is_far and not self.top <= index < self.top + room:
            self.top = index - room // 2
        self.top = max(index - room + 1, min(self.top, index))
        self.scroll_lines(0)

    def scroll_lines(self, lines: int) -> None:
        self.top = max(0, min(self.top + lines, self.count() - max(1, self.room)))
        self.refresh()

    def on_resize(self) -> None:
        self.place(self.cursor if self.has_cursor else self.top)

    # The mouse.

    def on_mouse_scroll_down(self, event: events.MouseEvent) -> None:
        event.stop()
        self.wheel(WHEEL_LINES)

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        event.stop()
        self.wheel(-WHEEL_LINES)

    def wheel(self, lines: int) -> None:
        self.scroll_lines(lines)

    def on_click(self, event: events.Click) -> None:
        self.when_clicked(self)
        index = self.top + event.y - 1
        if 1 <= event.y <= self.room and index < self.count() and event.x < self.line_width:
            self.click_line(index, event.x, event.chain == 2)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.x == self.line_width and event.y:
            self._is_dragged = True
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if self._is_dragged:
            share = (event.y - 1) / max(1, self.room - 1)
            self.wheel(round(share * (self.count() - self.room)) - self.top)

    def on_mouse_up(self) -> None:
        self._is_dragged = False
        self.release_mouse()

    # Drawing.

    def render_line(self, y: int) -> Strip:
        console, index = self.app.console, self.top + y - 1
        if y == 0:
            return as_strip(self._ruled(self.heading()), self.size.width, console)
        if y > self.room:
            return as_strip(self.footer(), self.size.width, console)
        if index >= self.count():
            text = Text("" if index else f" {self.placeholder()}", "faint")
        elif self.has_cursor and index == self.cursor:
            text = Text(self.line(index).plain, self._cursor_style())
        else:
            text = self.line(index)
        return Strip.join([as_strip(text, self.line_width, console), _edge(self._bar(y - 1))])

    def _cursor_style(self) -> str:
        if self.is_active:
            return f"reverse {self.cursor_color()}"
        return "underline" if self.app.no_color else f"reverse {STYLES['faint']}"

    def _ruled(self, heading: Text) -> Text:
        rule, style = ("━", ACCENT) if self.is_active else ("─", "faint")
        heading.truncate(self.size.width, overflow="ellipsis", pad=True)
        heading.plain = _GAP_IN_HEADING.sub(lambda gap: rule * len(gap[0]), heading.plain)
        heading.style = style
        return heading

    def _bar(self, y: int) -> str:
        count, room = self.count(), self.room
        if count <= room:
            return "│" if self.has_divider else " "
        length = max(1, room * room // count)
        start = round(self.top / (count - room) * (room - length))
        return "┃" if start <= y < start + length else "│"


def titled(title: str, remark: str = "") -> Text:
    """A heading."""
    return Text.assemble("   ", (title, "title"), f" {remark}" if remark else "")
