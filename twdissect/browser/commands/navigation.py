"""Commands that go to another packet: by its number or time, a search, a fault, a mark or a reference."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain

from twdissect.browser.details import message_of
from twdissect.browser.prompt import Question, Refusal
from twdissect.browser.screens.packets import PacketScreen
from twdissect.browser.session import BrowserSession
from twdissect.browser.store.rows import TROUBLES
from twdissect.browser.store.search import Query, Search

SEARCH_HINT = "Type text of a row, a field or a note, or bytes in hex such as 0x04 or 04 0a."
PLACE_HINT = "Type a frame (152), seconds from the start (90s or 12.5) or a time (15:04:05)."
NEAR_HIT_SECONDS = 0.03  # a hit that comes so soon is shown before the next key is taken
LONGEST_FRAME = 18  # digits


def step(screen: PacketScreen, by: int) -> None:
    screen.packets.move(screen.packets.cursor + by)


def ask_frame_or_time(screen: PacketScreen) -> None:
    def take(text: str) -> None:
        text = text.strip().removeprefix("#").replace(",", "")
        if text.isdecimal() and len(text) <= LONGEST_FRAME:
            go_to_frame(screen, int(text))
        elif text and screen.session.rows:
            _go_to_time(screen, _time_of(text, screen.session))

    screen.prompt.ask(Question("go to", take, hint=PLACE_HINT))


def go_to_origin(screen: PacketScreen) -> None:
    """Of the message that is selected, or else of the packet's first that has one."""
    details = screen.details()
    messages = [message_of(screen.fields.path), *details.packet.messages] if details else []
    origins = (each.first_frame or (each.snapshot and each.snapshot.base_frame) for each in messages if each)
    if frame := next(filter(None, origins), None):
        go_to_frame(screen, frame)
    else:
        screen.session.say("This packet has no resend or delta whose origin is in the capture.", "warning")


def go_back(screen: PacketScreen) -> None:
    if screen.session.jump_starts:
        packet_index, screen.session.matches = screen.session.jump_starts.pop()
        screen.packets.select(packet_index)
    else:
        screen.session.say("There is no jump to go back from.", "warning")


def go_to_note(screen: PacketScreen, by: int, only_trouble: bool = False) -> None:
    rows = screen.session.rows
    indexes, what = (
        (rows.troubled, "a warning, an error or a stall") if only_trouble else (rows.noted, "a note")
    )
    if _go_to_next(screen, indexes, by, f"has {what}") and (details := screen.details()):
        for path, note in ((each, note) for each in details.paths() for note in each[-1].notes):
            if not only_trouble or note.severity in TROUBLES or note.code in TROUBLES:
                screen.fields.select(path, note)
                return


def go_to_mark(screen: PacketScreen, by: int) -> None:
    _go_to_next(screen, sorted(screen.session.marks), by, "is marked")


def ask_search(screen: PacketScreen) -> None:
    session = screen.session

    def take(text: str) -> None:
        if text:
            session.search_history.add(text)
            session.query = Query(text, session.display)
            search(screen, 1)

    screen.prompt.ask(Question("search", take, hint=SEARCH_HINT, history=session.search_history))


def search(screen: PacketScreen, by: int) -> None:
    session = screen.session
    if session.query is None:
        ask_search(screen)
    elif session.search is None:
        session.search = Search(session.loader, session.query, session.shown, screen.packets.cursor, by)
        session.background.ui_is_idle.set()
        session.search.start()
        session.search.join(NEAR_HIT_SECONDS)


def go_to_frame(screen: PacketScreen, frame: int) -> None:
    session, rows = screen.session, screen.session.rows
    index = rows.index_of(frame)
    if index >= len(rows):
        index = len(rows) - 1
        session.say(f"Frame {frame} is past the last packet{'' if session.loader.is_done else ' so far'}.")
    elif rows.frames[index] != frame:
        session.say(f"Frame {frame} holds no game packet of its own, so the next one is selected.")
    if index >= 0:
        screen.jump(index)


def _time_of(text: str, session: BrowserSession) -> float:
    """A clock time is in the list's zone, and on the capture's first day unless only the next day has it."""
    start, end = session.rows[0].time or 0.0, session.rows[len(session.rows) - 1].time or 0.0
    if re.fullmatch(r"\d+\.?\d* ?s?", text, re.ASCII):
        return start + float(text.removesuffix("s"))
    try:
        zone = UTC if session.capture.time_format.startswith("u") else None
        clock = datetime.strptime(text, "%H:%M" + ":%S" * (text.count(":") > 1) + ".%f" * ("." in text))
        moment = datetime.combine(datetime.fromtimestamp(start, zone), clock.time(), zone)
        next_day = (moment + timedelta(days=1)).timestamp()
        return next_day if moment.timestamp() < start and next_day <= end else moment.timestamp()
    except (ValueError, OverflowError, OSError):
        raise Refusal(PLACE_HINT) from None


def _go_to_time(screen: PacketScreen, wanted: float) -> None:
    """To the first packet in the list that has this time, as far as the list's three decimals tell."""
    session, shown = screen.session, screen.session.shown
    position = bisect_left(shown, wanted - 0.0005, key=lambda index: session.rows[index].time or 0.0)
    if position == len(shown):
        session.say(f"That time is after the list's last packet{'' if session.is_complete else ' so far'}.")
    if shown:
        screen.jump(shown[min(position, len(shown) - 1)])


def _go_to_next(screen: PacketScreen, indexes: Sequence[int], by: int, quality: str) -> bool:
    """Among the packets that are shown, and around the end."""
    session, here = screen.session, screen.selected or 0
    if by > 0:
        first = bisect_right(indexes, here)
        order = chain(range(first, len(indexes)), range(first))
    else:
        first = bisect_left(indexes, here)
        order = chain(range(first - 1, -1, -1), range(len(indexes) - 1, first - 1, -1))
    found = next((indexes[at] for at in order if session.is_shown(indexes[at])), None)
    if found is None:
        screen.session.say(f"No packet in the list {quality}.")
        return False
    if (found - here) * by < 0:
        screen.session.say(f"The search went on from the {'top' if by > 0 else 'bottom'} of the list.")
    screen.jump(found)
    return True
