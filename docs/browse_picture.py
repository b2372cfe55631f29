"""Remakes the browser's picture: python docs/browse_picture.py docs/browse.svg

It shows the first packet after a line of chat in which a tee has moved.
"""

import asyncio
import re
import sys
from pathlib import Path

from twdissect.browser.app import Browser
from twdissect.browser.inputs import Capture
from twdissect.browser.session import BrowserSession
from twdissect.capture.records import CaptureCounters
from twdissect.model.settings import Settings

SAMPLE = Path(__file__).parents[1] / "captures" / "full_075.pcap"
SIZE = 100, 38
FILTER = "character || sv_chat || sv_kill_msg || sv_emoticon"
KEYS = [":", *"211", "enter", "s", *"vel_y", "enter"]
# The picture needs neither a font from the web nor a clip path for each line.
NEEDLESS = (
    r'@font-face \{.*?\}\s*|<clipPath id="[\w-]+-line-.*?</clipPath>\s*| clip-path="url\(#[\w-]+-line-\d+\)"'
)


async def screenshot() -> str:
    capture = Capture(Settings(), CaptureCounters())
    capture.open_files([str(SAMPLE)])
    session = BrowserSession(capture, FILTER)
    session.loader.run()
    async with Browser(session).run_test(size=SIZE) as pilot:
        await pilot.press(*KEYS)
        await pilot.pause(1)
        return pilot.app.export_screenshot(title=f"twdissect browse {SAMPLE.name}", simplify=True)


picture = re.sub(NEEDLESS, "", asyncio.run(screenshot()), flags=re.DOTALL)
picture = re.sub(r"terminal-\d+", "b", picture).replace("&#160;", "\N{NO-BREAK SPACE}")
picture = re.sub(r"<text [^>]*>\s*</text>", "", picture)
Path(sys.argv[1]).write_text(picture.replace("<svg ", '<svg xml:space="preserve" ', 1), "utf-8")
