"""Remakes the browser's picture: python docs/browse_picture.py CAPTURE FRAME docs/browse.svg

It shows the first packet after that frame in which a tee has moved.
"""

import asyncio
import io
import re
import sys
from pathlib import Path

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.terminal_theme import TerminalTheme

from twdissect.browser.app import Browser
from twdissect.browser.inputs import Files
from twdissect.browser.session import BrowserSession
from twdissect.browser.store.loader import Capture
from twdissect.capture.records import Census
from twdissect.model.settings import Settings

SIZE = 100, 38
FILTER = "character || sv_chat || sv_kill_msg || sv_emoticon"
KEYS = ["s", *"vel_y", "enter"]
THEME = TerminalTheme(background=(22, 24, 28), foreground=(222, 222, 222), normal=[(0, 0, 0)] * 8)


async def screen(path: str, frame: int) -> list[Segment]:
    files, census = Files([path]), Census()
    capture = Capture(files.name, files.read(census), census, Settings(), files.size)
    session = BrowserSession(capture, lambda frames, target: "", FILTER, [], None)
    session.loader.start().wait()
    async with Browser(session).run_test(size=SIZE) as pilot:
        await pilot.press(":", *str(frame), "enter", *KEYS)
        await pilot.pause(1)
        strips = pilot.app.screen._compositor.render_strips()
    return [segment for strip in strips for segment in (*strip, Segment.line())]


def plainly(segment: Segment) -> Segment:
    """Without the default background, for which each segment would get a rectangle."""
    style = segment.style or Style()
    return Segment(segment.text, Style(color=style.color, bold=style.bold, reverse=style.reverse))


capture_path, frame_number, target = sys.argv[1:]
console = Console(file=io.StringIO(), record=True, width=SIZE[0])
console.print(Segments(map(plainly, asyncio.run(screen(capture_path, int(frame_number))))))
picture = console.export_svg(title=f"twdissect browse {Path(capture_path).name}", theme=THEME, unique_id="b")
picture = re.sub(
    r'@font-face \{.*?\}\s*|<clipPath id="b-line.*?</clipPath>| clip-path="url\(#b-line-\d+\)"',
    "",
    picture,
    flags=re.DOTALL,
)
picture = re.sub(r"<text [^>]*>\s*</text>", "", picture).replace("&#160;", "\N{NO-BREAK SPACE}")
Path(target).write_text(picture.replace("<svg ", '<svg xml:space="preserve" ', 1), "utf-8")
