"""Every key: what it does, and how the help and the footer name it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from twdissect.browser.commands import filters, marks_and_copies, navigation, views
from twdissect.browser.panes.bars import KEY_STYLE
from twdissect.browser.window import View, Window

Command = Callable[[Window], None]

COLUMNS_FOR_TWO_SIDES = 76

# The panes know only the keys on the right.
SYNONYMS = {
    "j": "down",
    "k": "up",
    "h": "left",
    "l": "right",
    "g": "home",
    "G": "end",
    "ctrl+f": "pagedown",
    "ctrl+b": "pageup",
    "ctrl+o": "backspace",
    " ": "space",
}


class KeyEntry(NamedTuple):
    """A line of the help. Without commands, its keys are the active pane's."""

    label: str
    job: str
    commands: dict[str, Command] = {}


def _pair(forward: str, backward: str, command: Callable[..., None]) -> dict[str, Command]:
    return {forward: partial(command, by=1), backward: partial(command, by=-1)}


def _key(key: str, job: str, command: Command) -> KeyEntry:
    return KeyEntry(key, job, {key: command})


def _toggle_help(window: Window) -> None:
    if window.view is View.PAGE and window.page.title == "keys":
        views.leave(window)
    else:
        window.open_page("keys", _help)


SECTIONS = {
    "Move": [
        KeyEntry("↓ ↑  j k", "a line; PgDn PgUp: a page"),
        KeyEntry("← →  h l", "fold, unfold; a byte"),
        KeyEntry("g G", "first, last; also Home End"),
        KeyEntry("Tab", "next pane", _pair("tab", "shift+tab", views.next_pane)),
        KeyEntry("J K", "next packet, from any pane", _pair("J", "K", navigation.step)),
        _key(":", "go to a frame", navigation.ask_frame),
        _key("s", "search for text or hex", navigation.ask_search),
        KeyEntry("n N", "next, previous hit", _pair("n", "N", navigation.search)),
        KeyEntry("] [", "next, previous warning", _pair("]", "[", navigation.go_to_fault)),
        KeyEntry("} {", "next, previous note", _pair("}", "{", navigation.go_to_note)),
        _key("o", "original, or delta's base", navigation.go_to_origin),
        KeyEntry("Backspace", "back from a jump", {"backspace": navigation.go_back}),
    ],
    "Filter": [
        _key("/", "type a filter", filters.edit_filter),
        _key("f", "filter on the field", filters.filter_on_field),
        _key("!", "hide packets with the field", filters.exclude_field),
        _key("F", "follow the connection", filters.follow_connection),
        KeyEntry("Esc", "stop; clear the filter", {"escape": views.leave}),
    ],
    "Show": [
        _key("e", "explain what is selected", views.explain_selected),
        _key("c", "the connections", views.toggle_connections),
        _key("p", "the players and their places", views.toggle_world),
        _key("z", "zoom in on the pane", views.toggle_zoom),
        _key("S", "unmask or mask secrets", views.toggle_secrets),
        _key("?", "these keys", _toggle_help),
        _key("q", "close the page, or quit", views.quit_or_leave),
    ],
    "Take out": [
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
_COMMANDS = {
    key: command
    for entries in SECTIONS.values()
    for entry in entries
    for key, command in entry.commands.items()
}
_IN_EVERY_VIEW = ("escape", "q", "?", "c", "/", "tab", "shift+tab")


def command_for(key: str, window: Window) -> Command | None:
    return _COMMANDS.get(key) if window.view is View.PACKETS or key in _IN_EVERY_VIEW else None


def footer_keys(window: Window) -> list[tuple[str, str]]:
    """From the most useful; the last two are never left out."""
    if question := window.prompt.question:
        history = [("↑↓", "history")] if question.history else []
        return [*history, ("Enter", "apply"), ("Esc", "cancel")]
    if window.view is View.PAGE:
        return [("↑↓", "scroll"), ("?", "keys"), ("Esc", "back")]
    if window.view is View.CONNECTIONS:
        own = [("Enter", "its packets")] if window.active is window.connections else [("↑↓", "scroll")]
        return [*own, ("Tab", "pane"), ("?", "keys"), ("Esc", "back")]
    if window.pane in (window.fields, window.bytes):
        own = [("f", "filter on it"), ("e", "explain"), ("y", "copy"), ("J", "next packet"), ("z", "zoom")]
    else:
        own = [("s", "search"), ("p", "players"), ("c", "connections"), ("]", "warning"), ("e", "explain")]
        own += [("F", "follow"), ("m", "mark"), ("w", "save")]
    return [("/", "filter"), ("Tab", "pane"), *own, ("?", "keys"), ("q", "quit")]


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
