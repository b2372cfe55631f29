"""Commands that take something out: marks, saving and copying."""

import os
from pathlib import Path

from twdissect.browser.details import Details
from twdissect.browser.panes.bytes import HIDDEN
from twdissect.browser.prompt import Question, Refusal
from twdissect.browser.screens.packets import PacketScreen
from twdissect.browser.session import Saving
from twdissect.common.text import counted
from twdissect.fields.field import MASK
from twdissect.fields.node import Buffer, Node
from twdissect.model.tree import describe

LONGEST_ECHO = 50  # characters of what was copied


def toggle_mark(screen: PacketScreen) -> None:
    if screen.selected is not None:
        screen.session.marks ^= {screen.selected}
        screen.packets.refresh()


def clear_marks(screen: PacketScreen) -> None:
    screen.session.say(f"Cleared {counted(len(screen.session.marks), 'mark')}.")
    screen.session.marks.clear()
    screen.packets.refresh()


def ask_file(screen: PacketScreen) -> None:
    """For the marked packets, or without marks for those in the list."""
    session, indexes = screen.session, screen.session.chosen()

    def take(text: str) -> None:
        if not text.strip():
            raise Refusal("Name a file, or leave with Esc.")
        target = Path(os.path.expanduser(text.strip()))  # noqa: PTH111  (Path's raises for an unknown user)
        if os.path.isfile(target):  # noqa: PTH113  (Path's raises on a long name)
            raise Refusal("That file exists. Choose another name.")
        session.saving = Saving(session, indexes, target)
        session.saving.start()

    if session.saving and not session.saving.is_done:
        session.say("The last file is still being written.", "warning")
    elif not indexes:
        session.say("There is no packet to save.", "warning")
    else:
        what = counted(len(indexes), "marked packet" if session.marks else "shown packet")
        so_far = "" if session.marks or session.is_complete else " so far"
        screen.prompt.ask(Question(f"save {what}{so_far} to", take))


def copy_selected(screen: PacketScreen) -> None:
    """What the active pane has under its cursor."""
    details = screen.details()
    if details is None or screen.pane is screen.packets or not screen.fields.path:
        copy_row(screen)
    elif screen.pane is screen.bytes:
        copy_hex(screen)
    elif screen.pane is screen.actors:
        actors = screen.actors
        _copy(screen, actors.line(actors.cursor).plain.strip() if actors.selected else "")
    elif note := screen.fields.note:
        _copy(screen, note.text)
    else:
        _copy(screen, _value(screen.fields.path[-1], details))


def copy_row(screen: PacketScreen) -> None:
    if screen.selected is not None:
        _copy(screen, screen.packets.whole_row())


def copy_hex(screen: PacketScreen) -> None:
    """In the list, of the whole packet as it was on the wire; elsewhere of the selected field."""
    details = screen.details()
    if details is None or not details.buffers:
        return
    if screen.pane is screen.packets or not screen.fields.path:
        wire = details.buffers[0]
        _copy(screen, _hex(wire, range(len(wire.data)), details))
    else:
        node = screen.fields.path[-1]
        _copy(screen, _hex(node.buffer, range(node.start, node.end), details))


def _value(node: Node, details: Details) -> str:
    """Text comes without its quotes, and bytes whole."""
    shown = describe(node, details.display)[0]
    if MASK in shown:
        return shown
    if node.field is None or node.value is None:
        is_bytes = isinstance(node.value, bytes)
        return _hex(node.buffer, range(node.start, node.end), details) if is_bytes else node.label
    presented = node.field.present(node.value, details.display)
    return presented if isinstance(presented, str) and presented.isprintable() else shown


def _hex(buffer: Buffer, offsets: range, details: Details) -> str:
    hidden = details.hidden(buffer)
    return "".join(2 * HIDDEN if offset in hidden else f"{buffer.data[offset]:02x}" for offset in offsets)


def _copy(screen: PacketScreen, text: str) -> None:
    if text:
        screen.app.copy_to_clipboard(text)
        screen.session.say(f"Copied {text if len(text) <= LONGEST_ECHO else text[:LONGEST_ECHO] + '…'}")
