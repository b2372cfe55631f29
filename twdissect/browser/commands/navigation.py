"""Commands that go to another packet: by its number, a search, a fault, a mark or a reference."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import chain
from typing import get_args

from twdissect.browser.details import message_of
from twdissect.browser.prompt import Question, Refusal
from twdissect.browser.session import JumpStart
from twdissect.browser.store.search import Query, Search
from twdissect.browser.window import Window
from twdissect.model.records import Message, Severity

SEARCH_HINT = "Text of a row, a field or a note; or bytes in hex, such as 0x04 or 04 0a."
NEAR_HIT_SECONDS = 0.03  # a hit that comes so soon is shown before the next key is taken
LONGEST_FRAME = 18  # digits


def step(window: Window, by: int) -> None:
    window.packets.move(window.packets.cursor + by)


def ask_frame(window: Window) -> None:
    def take(text: str) -> None:
        digits = text.strip().removeprefix("#").replace(",", "")
        if digits and not (digits.isdecimal() and len(digits) <= LONGEST_FRAME):
            raise Refusal("A frame is a whole number.")
        if digits:
            _go_to_frame(window, int(digits))

    window.prompt.ask(Question("go to frame", take))


def go_to_origin(window: Window) -> None:
    """Of the message that is selected, or else of the packet's first that has one."""
    details = window.details()
    messages = [message_of(window.fields.path), *details.packet.messages] if details else []
    frame = next(filter(None, (_origin(message) for message in messages if message)), None)
    if frame is None:
        window.say("This packet has no resend or delta whose original or base is in the capture.", "warning")
    else:
        _go_to_frame(window, frame)


def go_back(window: Window) -> None:
    if window.session.jump_starts:
        packet_index, window.session.matches = window.session.jump_starts.pop()
        window.select(packet_index)
    else:
        window.say("There is no jump to go back from.", "warning")


def go_to_fault(window: Window, by: int) -> None:
    if _go_to_next(window, window.session.rows.faults, by, "has a warning or an error"):
        _select_note(window, ("warning", "error"))


def go_to_note(window: Window, by: int) -> None:
    if _go_to_next(window, window.session.rows.noted, by, "has a note"):
        _select_note(window, get_args(Severity))


def go_to_mark(window: Window, by: int) -> None:
    _go_to_next(window, sorted(window.session.marks), by, "is marked")


def ask_search(window: Window) -> None:
    session = window.session

    def take(text: str) -> None:
        if text:
            session.search_history.add(text)
            session.query = Query(text, session.reading)
            search(window, 1)

    window.prompt.ask(Question("search", take, hint=SEARCH_HINT, history=session.search_history))


def search(window: Window, by: int) -> None:
    session = window.session
    if session.query is None:
        ask_search(window)
    elif session.search is None:
        session.search = Search(
            session.loader, session.query, session.shown, window.packets.cursor, by
        ).start()
        session.loader.right_of_way.release()
        session.search.wait(NEAR_HIT_SECONDS)


def show_found(window: Window, ended: Search) -> None:
    if ended.found is None:
        so_far = "" if window.session.is_complete else " so far"
        window.say(f"No packet in the list{so_far} holds {ended.query.text}", "warning")
        return
    _jump(window, ended.found)
    if details := window.details():
        paths = [path for path in details.paths() if ended.query.is_at(path[-1])]
        if paths:
            window.select_field(paths[0])


def _select_note(window: Window, severities: Sequence[str]) -> None:
    details = window.details()
    for path in details.paths() if details else ():
        for note in path[-1].notes:
            if note.severity in severities:
                window.select_field(path, note)
                return


def _origin(message: Message) -> int | None:
    return message.first_frame or (message.snapshot.base_frame if message.snapshot else None)


def _go_to_frame(window: Window, frame: int) -> None:
    rows = window.session.rows
    index = rows.index_of(frame)
    if index >= len(rows):
        index = len(rows) - 1
        window.say(
            f"Frame {frame} is past the last packet{'' if window.session.loader.is_done else ' so far'}."
        )
    elif rows.frames[index] != frame:
        window.say(f"Frame {frame} holds no game packet of its own; this is the next.")
    if index >= 0:
        _jump(window, index)


def _go_to_next(window: Window, indexes: Sequence[int], by: int, quality: str) -> bool:
    """Among the packets that are shown, and around the end."""
    session, here = window.session, window.selected or 0
    if by > 0:
        first = bisect_right(indexes, here)
        order = chain(range(first, len(indexes)), range(first))
    else:
        first = bisect_left(indexes, here)
        order = chain(range(first - 1, -1, -1), range(len(indexes) - 1, first - 1, -1))
    found = next((indexes[at] for at in order if session.is_shown(indexes[at])), None)
    if found is None:
        window.say(f"No packet in the list {quality}.")
        return False
    if (found - here) * by < 0:
        window.say("Went on from the top." if by > 0 else "Went on from the bottom.")
    _jump(window, found)
    return True


def _jump(window: Window, packet_index: int) -> None:
    session = window.session
    if window.selected not in (None, packet_index):
        session.jump_starts.append(JumpStart(window.selected or 0, session.matches))
    if not session.is_shown(packet_index):
        session.matches = None
        window.say("The filter hid this packet, so it is off; Backspace goes back to it.")
    window.select(packet_index)
