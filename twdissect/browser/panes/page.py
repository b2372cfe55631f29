"""A page of text that scrolls: the help, an article of `explain`, or a connection's details."""

from collections.abc import Callable

from rich.console import RenderableType
from rich.text import Text

from twdissect.browser.panes.pane import Pane, bind
from twdissect.outputs.stats.blocks import Blocks, lines_of

NARROWEST = 40


def laid_out(blocks: Blocks, width: int) -> Text:
    return Text("\n").join(Text.assemble(*line) for line in lines_of(blocks, width))


class TextPage(Pane):
    BINDINGS = [bind("space", "page(1)")]
    has_cursor = False

    def __init__(
        self,
        title: str,
        content: Callable[[int], RenderableType],
        source: Callable[[], object] = lambda: None,
    ) -> None:
        """`content` is given the width. It is asked again whenever `source` gives another object."""
        super().__init__(title)
        self._content, self._source, self._shown = content, source, source()

    def update(self) -> None:
        if (source := self._source()) is not self._shown:
            self._shown = source
            self.on_resize()

    def on_resize(self) -> None:
        console, width = self.app.console, max(NARROWEST, self.line_width - 2)
        options = console.options.update(width=width, height=None, markup=False, highlight=False)
        self.lines = [
            Text.assemble(" ", *((segment.text, segment.style or "") for segment in line))
            for line in console.render_lines(self._content(width), options, pad=False)
        ]
        self.lines_changed()
