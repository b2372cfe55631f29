"""A page of text that scrolls: the help, an article of `explain`, or a connection's details."""

from collections.abc import Callable

from rich.console import RenderableType
from rich.text import Text

from twdissect.browser.panes.pane import Pane, bind, titled

MARGIN = 1
NARROWEST = 40


class TextPage(Pane):
    BINDINGS = [bind("space", "page(1)")]
    has_cursor = False

    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self._content: Callable[[int], RenderableType] = lambda width: Text()
        self._lines: list[Text] = []

    def show(self, title: str, content: Callable[[int], RenderableType]) -> None:
        """`content` is given the width."""
        if title != self.title:
            self.scroll_to_line(0)
        self.title, self._content = title, content
        self.on_resize()

    def on_resize(self) -> None:
        console = self.app.console
        width = max(NARROWEST, (self.line_width or self.app.size.width) - 2 * MARGIN)
        options = console.options.update(width=width, height=None, markup=False, highlight=False)
        self._lines = [
            Text.assemble(" " * MARGIN, *((segment.text, segment.style or "") for segment in line))
            for line in console.render_lines(self._content(width), options, pad=False)
        ]
        self.lines_changed()

    def count(self) -> int:
        return len(self._lines)

    def heading(self) -> Text:
        return titled(self.title)

    def line(self, index: int) -> Text:
        return self._lines[index]
