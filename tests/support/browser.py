"""Loads captures as the browser does, and drives the browser with Textual's pilot."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import wraps

from textual import events
from textual.binding import Binding
from textual.strip import Strip

from tests.support import CAPTURES
from twdissect.browser.app import Browser
from twdissect.browser.inputs import Capture
from twdissect.browser.session import BrowserSession
from twdissect.capture.records import CaptureCounters
from twdissect.common.errors import CaptureError
from twdissect.model.settings import Settings

PATIENCE = 30  # seconds


def session_of(source, expression="", settings=Settings(), history_file=None, **details):  # noqa: B008
    """`source` is a sample's name, a path, or datagrams. It is not loaded yet."""
    capture = Capture(settings, CaptureCounters())
    if isinstance(source, str) or hasattr(source, "exists"):
        capture.open_files([str(CAPTURES / source)])
    else:
        capture.name, capture.datagrams, capture.size = "made up", source, 1
    return BrowserSession(replace(capture, **details), expression, history_file)


def loaded(source, **details):
    session = session_of(source, **details)
    finished(session.loader)
    return session


def finished(job):
    """Fails if the job has crashed."""
    job.start()
    job.join(PATIENCE)
    assert job.is_done
    for error in job.background.errors:
        if not isinstance(error, CaptureError):
            raise error
    return job


def key_event(key):
    """As a terminal sends it."""
    if len(key) > 1:
        return events.Key(key, None)
    name = {" ": "space", ",": "comma"}.get(key) or next(iter(Binding.make_bindings([(key, "")]))).key
    return events.Key(name, key)


def asynchronous(test):
    @wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


def screen_lines(app):
    """Each line's segments, put together from those of the widgets in sight."""
    width, height = app.size
    lines = [Strip.blank(width) for _ in range(height)]
    for widget in app.screen.query("Pane, Static, Input"):
        region = widget.region
        for y, strip in enumerate(widget.render_lines(region.reset_offset) if region else (), region.y):
            if y < height:
                parts = lines[y].crop(0, region.x), strip, lines[y].crop(region.right)
                lines[y] = Strip.join(parts).crop(0, width)
    return lines


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.window = pilot, pilot.app, pilot.app.packet_screen

    async def press(self, *keys):
        """All at once, as if typed ahead; then waits until the screen has caught up."""
        for key in keys:
            self.app.post_message(key_event(key))
        await self.settle()

    async def answer(self, key, text):
        await self.press(key, "ctrl+u", *text, "enter")

    async def settle(self):
        await self.pilot.pause(0)
        session = self.app.session
        jobs = session.filter_pass, session.connections_pass, session.search
        if session.loader.is_done:
            await self.until(lambda: all(job.is_done for job in jobs if job))
        if session.saving:
            session.saving.join(PATIENCE)
        await self.pilot.pause(0)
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
        await self.pilot.click(pane, offset=(pane.gutter.left + line.index(text), y), times=times)
        await self.settle()

    def lines(self, pane):
        return [pane.render_line(y).text for y in range(pane.size.height)]

    def lit(self, pane):
        """What is drawn in reverse."""
        segments = (segment for y in range(pane.size.height) for segment in pane.render_line(y))
        return [segment.text.strip() for segment in segments if segment.style.reverse]

    @property
    def screen(self):
        return "\n".join("".join(segment.text for segment in line) for line in screen_lines(self.app))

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
