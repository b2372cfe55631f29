"""Every key that is not a pane's own: its command, and how the help and the footer name it."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from twdissect.browser.commands import filters, marks_and_copies, navigation, views
from twdissect.browser.panes.page import TextPage
from twdissect.browser.panes.pane import KEY_STYLE, bind
from twdissect.browser.screens.base import Overlay
from twdissect.browser.screens.packets import PacketScreen

Command = Callable[[PacketScreen], Awaitable[None] | None]

COLUMNS_FOR_TWO_SIDES = 76


class KeyEntry(NamedTuple):
    """A line of the help. Without commands, its keys are the active pane's."""

    label: str
    job: str
    commands: dict[str, Command] = {}


def _pair(forward: str, backward: str, command: Callable[..., None]) -> dict[str, Command]:
    return {forward: partial(command, by=1), backward: partial(command, by=-1)}


def _key(key: str, job: str, command: Command) -> KeyEntry:
    return KeyEntry(key, job, {key: command})


async def _toggle_help(screen: PacketScreen) -> None:
    if screen.app.screen.name == "keys":
        screen.app.pop_screen()
    else:
        await screen.app.push_screen(Overlay(screen.session, TextPage("keys", _help)))


SECTIONS = {
    "Move": [
        KeyEntry("↓ ↑  j k", "a line; PgDn PgUp: a page"),
        KeyEntry("← →  h l", "fold, unfold, or by a byte"),
        KeyEntry("g G", "first, last; also Home End"),
        KeyEntry("Tab", "next pane", _pair("tab", "shift+tab", views.next_pane)),
        KeyEntry("J K", "next packet, from any pane", _pair("J", "K", navigation.step)),
        _key(":", "go to a frame or a time", navigation.ask_frame_or_time),
        _key("s", "search for text or hex", navigation.ask_search),
        KeyEntry("n N", "next, previous hit", _pair("n", "N", navigation.search)),
        KeyEntry(
            "] [", "next warning or stall", _pair("]", "[", partial(navigation.go_to_note, only_trouble=True))
        ),
        KeyEntry("} {", "next, previous note", _pair("}", "{", navigation.go_to_note)),
        _key("o", "origin of a resend or delta", navigation.go_to_origin),
        KeyEntry("Backspace", "back from a jump", {"backspace,ctrl+o": navigation.go_back}),
    ],
    "Filter": [
        _key("/", "type a filter", filters.edit_filter),
        _key("f", "filter on the field", filters.filter_on_field),
        _key("!", "hide packets with the field", filters.exclude_field),
        _key("F", "follow the connection", filters.follow_connection),
        KeyEntry("Esc", "stop, or clear the filter", {"escape": views.cancel}),
    ],
    "Show": [
        _key("e", "explain what is selected", views.explain_selected),
        _key("c", "the connections", views.toggle_connections),
        _key("t", "the verdict and the timeline", views.toggle_timeline),
        _key("d", "the connection's diagram", views.toggle_diagram),
        _key("p", "the players and their places", views.toggle_world),
        _key("z", "zoom in on the pane", views.toggle_zoom),
        _key("S", "unmask or mask secrets", views.toggle_secrets),
        _key("?", "these keys", _toggle_help),
        _key("q", "close the page, or quit", lambda screen: screen.app.exit()),
    ],
    "Mark, save and copy": [
        _key("m", "mark or unmark the packet", marks_and_copies.toggle_mark),
        KeyEntry("' \"", "next, previous mark", _pair("'", '"', navigation.go_to_mark)),
        _key("M", "clear all marks", marks_and_copies.clear_marks),
        _key("w", "save marked or shown packets", marks_and_copies.ask_file),
        _key("y", "copy the value or the row", marks_and_copies.copy_selected),
        _key("Y", "copy the packet's row", marks_and_copies.copy_row),
        _key("x", "copy the hex", marks_and_copies.copy_hex),
        KeyEntry("Shift", "and drag: select any text"),
    ],
}
COMMANDS = {
    key: command
    for entries in SECTIONS.values()
    for entry in entries
    for key, command in entry.commands.items()
}
ON_EVERY_SCREEN = ("?", "c", "t", "d", "/")
# A narrow terminal cuts the footer's end off; 80 columns end after `w`.
_FOOTER = {
    "?": "keys",
    "q": "quit",
    "/": "filter",
    "c": "connections",
    "t": "timeline",
    "d": "diagram",
    "p": "world",
    "w": "save",
    "tab": "pane",
    "s": "search",
    "e": "explain",
    "f": "filter on field",
    "m": "mark",
}
KEY_BINDINGS = [
    bind(key, f"command({key!r})", _FOOTER.get(key, ""), "Tab" if key == "tab" else None)
    for key in _FOOTER | COMMANDS
]


def _help(width: int) -> RenderableType:
    titles = list(SECTIONS)
    if width < COLUMNS_FOR_TWO_SIDES:
        return Group(*_sections(titles))
    sides = Table.grid(padding=(0, 3, 0, 0))
    sides.add_row(Group(*_sections(titles[:2])), Group(*_sections(titles[2:])))
    return sides


def _sections(titles: Sequence[str]) -> Iterator[Text]:
    width = max(len(entry.label) for title in titles for entry in SECTIONS[title])
    for title in titles:
        yield Text(title if title == titles[0] else f"\n{title}", "title")
        for entry in SECTIONS[title]:
            yield Text.assemble((entry.label.ljust(width), KEY_STYLE), "  ", entry.job)
