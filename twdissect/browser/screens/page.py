"""A screen of text: the help, the timeline, or an article of `explain`."""

from collections.abc import Callable

from rich.console import RenderableType
from textual.app import ComposeResult

from twdissect.browser.panes.page import TextPage
from twdissect.browser.screens.base import Overlay
from twdissect.browser.session import BrowserSession


class PageScreen(Overlay):
    def __init__(
        self,
        session: BrowserSession,
        title: str,
        content: Callable[[int], RenderableType],
        source: Callable[[], object] = lambda: None,
    ) -> None:
        """`content` is given the width. It is asked again whenever `source` gives another object."""
        super().__init__(session)
        self.title, self._content, self._page = title, content, TextPage()
        self._source, self._shown = source, source()

    def compose_panes(self) -> ComposeResult:
        yield self._page

    def on_mount(self) -> None:
        self._page.show(str(self.title), self._content)

    def update(self) -> None:
        if (source := self._source()) is not self._shown:
            self._shown = source
            self._page.show(str(self.title), self._content)
        super().update()
