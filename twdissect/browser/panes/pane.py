"""The base of every pane: a fixed heading over any number of lines, with a cursor."""

import re

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from twdissect.outputs.theme import STYLES

ACCENT = STYLES["info"]
KEY_STYLE = f"bold {ACCENT}"

_GAP_IN_HEADING = re.compile(r"(?<!\S) {2,}(?!\S)")
_RESET = Style.parse("default on default")


def bind(keys: str, action: str, in_footer: str = "", key_display: str | None = None) -> Binding:
    """With priority: Textual queues any other key for its widget, where later keys can overtake it."""
    return Binding(keys, action, in_footer, show=bool(in_footer), key_display=key_display, priority=True)


class Pane(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    BINDINGS = [
        bind("down,j", "step(1)"),
        bind("up,k", "step(-1)"),
        bind("pagedown,ctrl+f", "page(1)"),
        bind("pageup,ctrl+b", "page(-1)"),
        bind("ctrl+d", "page(0.5)"),
        bind("ctrl+u", "page(-0.5)"),
        bind("end,G", "edge(1)"),
        bind("home,g", "edge(-1)"),
    ]
    has_cursor = True
    footer_lines = 0
    placeholder = ""  # stands in the first line while there is no other

    def __init__(self, title: str = "") -> None:
        super().__init__(name=title)
        self.cursor = 0
        self.lines: list[Text] = []  # a pane of many lines overrides `count` and `line` instead

    def update(self) -> None:
        """Catches up with its subject. Unlike a message, this comes before the next key."""

    def count(self) -> int:
        return len(self.lines)

    def line(self, index: int) -> Text:
        return self.lines[index]

    def heading(self) -> Text:
        """Its wider gaps are drawn as a rule."""
        return titled(self.name or "")

    def footer(self) -> Text:
        return Text()

    def shows_cursor(self) -> bool:
        return self.has_cursor

    def cursor_color(self) -> str:
        return ACCENT

    @property
    def is_active(self) -> bool:
        return self.screen.focused is self

    @property
    def top(self) -> int:
        return self.scroll_offset.y

    @property
    def room(self) -> int:
        """For lines."""
        return max(1, self.size.height - 1 - self.footer_lines)

    @property
    def line_width(self) -> int:
        return max(0, self.size.width - self.styles.scrollbar_size_vertical)

    def action_step(self, lines: int) -> None:
        if self.has_cursor:
            self.move(self.cursor + lines)
        else:
            self.scroll_to_line(self.top + lines)

    def action_page(self, pages: float) -> None:
        lines = int(pages * self.room)
        if self.has_cursor:
            self.scroll_to_line(self.top + lines)
        self.action_step(lines)

    def action_edge(self, direction: int) -> None:
        self.action_step(direction * self.count())

    def move(self, index: int) -> None:
        """As the user does."""
        self.place(index)

    def place(self, index: int, is_far: bool = False) -> None:
        self.cursor = max(0, min(index, self.count() - 1))
        self.reveal(self.cursor, is_far)

    def reveal(self, index: int, is_far: bool = False) -> None:
        """Brings a line into sight; after a far jump, with lines on both of its sides."""
        self.lines_changed()
        top, room = self.top, self.room
        if is_far and not top <= index < top + room:
            top = index - room // 2
        self.scroll_to_line(max(index - room + 1, min(top, index)))

    def scroll_to_line(self, index: int) -> None:
        self.scroll_to(y=index, animate=False, force=True)

    def lines_changed(self) -> None:
        self.virtual_size = Size(0, 1 + self.count() + self.footer_lines)
        self.refresh()

    def on_resize(self) -> None:
        """Textual calls this as well as a subclass's."""
        if self.has_cursor:
            self.reveal(self.cursor)

    def on_click(self, event: events.Click) -> None:
        x, y = event.get_content_offset_capture(self)
        if 1 <= y <= self.room and self.top + y - 1 < self.count():
            self.click_line(self.top + y - 1, x, event.chain == 2)

    def click_line(self, index: int, column: int, is_double: bool) -> None:
        if self.has_cursor:
            self.move(index)

    def render_line(self, y: int) -> Strip:
        index = self.top + y - 1
        if y == 0:
            text = self._ruled(self.heading())
        elif y > self.room:
            text = self.footer()
        elif index >= self.count():
            text = Text("" if index else f" {self.placeholder}", "faint")
        elif index == self.cursor and self.shows_cursor():
            text = Text(self.line(index).plain, self._cursor_style())
        else:
            text = self.line(index)
        console, width = self.app.console, self.line_width
        if text.cell_len > width:
            text = text.copy()
            text.truncate(width, overflow="ellipsis")
        base = _RESET + console.get_style(text.style or "none")
        return Strip(Segment.apply_style(text.render(console), base)).adjust_cell_length(width, base)

    def _cursor_style(self) -> str:
        if self.is_active:
            return f"reverse {self.cursor_color()}"
        return "underline" if self.app.no_color else f"reverse {STYLES['faint']}"

    def _ruled(self, heading: Text) -> Text:
        rule, style = ("━", ACCENT) if self.is_active else ("─", "faint")
        heading.truncate(self.line_width, overflow="ellipsis", pad=True)
        heading.plain = _GAP_IN_HEADING.sub(lambda gap: rule * len(gap[0]), heading.plain)
        heading.style = style
        return heading


def titled(title: str, remark: str = "") -> Text:
    """A heading."""
    return Text.assemble("   ", (title, "title"), f" {remark}" if remark else "")
