"""Loads captures as the browser does, and drives the browser with Textual's pilot."""

import asyncio
from contextlib import asynccontextmanager
from functools import wraps

from textual import events

from tests.support import CAPTURES
from twdissect.browser.app import Browser
from twdissect.browser.inputs import Files, InputSaver
from twdissect.browser.session import BrowserSession
from twdissect.browser.store.loader import Capture
from twdissect.capture.records import Census
from twdissect.model.settings import Settings

PATIENCE = 30  # seconds


def session_of(source, expression="", settings=Settings(), history_file=None, **details):  # noqa: B008
    """`source` is a sample's name, a path, or datagrams. It is not loaded yet."""
    warnings = []
    census = Census(warnings.append)
    if isinstance(source, str) or hasattr(source, "exists"):
        files = Files([str(CAPTURES / source)])
        capture, originals = (
            Capture(files.name, files.read(census), census, settings, files.size),
            files.originals,
        )
    else:
        capture, originals = Capture("made up", source, census, settings, 1), []
    saver = InputSaver(originals, settings, False, False)
    return BrowserSession(capture._replace(**details), saver.save, expression, warnings, history_file)


def loaded(source, **details):
    session = session_of(source, **details)
    assert session.loader.start().wait(PATIENCE)
    return session


def asynchronous(test):
    @wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.window = pilot, pilot.app, pilot.app.window

    async def press(self, *keys):
        """All at once, as if typed ahead; then waits until the screen has caught up."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await self.settle()

    async def answer(self, key, text):
        await self.press(key, "ctrl+u", *text, "enter")

    async def settle(self):
        await self.pilot.pause(0)
        session = self.app.session
        for task in session.tasks() if session.loader.is_done else ():
            assert task.wait(PATIENCE)
        self.app.update()
        self.window.details()
        await self.pilot.pause(0.02)

    async def until(self, holds):
        async with asyncio.timeout(PATIENCE):
            while not holds():
                await self.pilot.pause(0.02)

    async def click(self, pane, text, times=1):
        """On where the pane shows that text."""
        y, line = next((y, line) for y, line in enumerate(self.lines(pane)) if text in line)
        await self.pilot.click(pane, offset=(line.index(text), y), times=times)
        await self.settle()

    def lines(self, pane):
        return [pane.render_line(y).text for y in range(pane.size.height)]

    def lit(self, pane):
        """What is drawn in reverse."""
        segments = (segment for y in range(pane.size.height) for segment in pane.render_line(y))
        return [segment.text.strip() for segment in segments if segment.style.reverse]

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def frame(self):
        return self.app.session.rows[self.window.selected].frame

    @property
    def frames(self):
        return [self.app.session.rows.frames[index] for index in self.app.session.shown]

    @property
    def field(self):
        return ".".join(node.label for node in self.window.fields.path)


@asynccontextmanager
async def browsing(source, size=(80, 24), **details):
    """`source` may also be a session whose loader is running."""
    session = source if isinstance(source, BrowserSession) else loaded(source, **details)
    try:
        async with Browser(session).run_test(size=size) as pilot:
            user = User(pilot)
            await user.settle()
            yield user
    finally:
        session.close(PATIENCE)
