"""A screen of text: the help, or an article of `explain`."""

from collections.abc import Callable

from rich.console import RenderableType
from textual.app import ComposeResult

from twdissect.browser.panes.page import TextPage
from twdissect.browser.screens.base import Overlay
from twdissect.browser.session import BrowserSession


class PageScreen(Overlay):
    def __init__(self, session: BrowserSession, title: str, content: Callable[[int], RenderableType]) -> None:
        """`content` is given the width."""
        super().__init__(session)
        self.title, self._content, self._page = title, content, TextPage()

    def compose_panes(self) -> ComposeResult:
        yield self._page

    def on_mount(self) -> None:
        self._page.show(str(self.title), self._content)
