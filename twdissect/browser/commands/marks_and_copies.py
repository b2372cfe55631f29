"""Commands that take something out: marks, saving and copying."""

import os
from pathlib import Path

from twdissect.browser.details import Details
from twdissect.browser.panes.bytes import HIDDEN
from twdissect.browser.prompt import Question, Refusal
from twdissect.browser.store.saving import Saving
from twdissect.browser.window import Window
from twdissect.common.text import counted
from twdissect.fields.field import MASK
from twdissect.fields.node import Buffer, Node
from twdissect.model.tree import describe

LONGEST_ECHO = 50  # characters of what was copied


def toggle_mark(window: Window) -> None:
    if window.selected is not None:
        window.session.marks ^= {window.selected}
        window.packets.refresh()


def clear_marks(window: Window) -> None:
    window.say(f"Cleared {counted(len(window.session.marks), 'mark')}.")
    window.session.marks.clear()
    window.packets.refresh()


def ask_file(window: Window) -> None:
    """For the marked packets, or without marks for those in the list."""
    session = window.session
    if session.saving:
        window.say("The last file is still being written.", "warning")
        return
    indexes = session.chosen()
    if not indexes:
        window.say("There is no packet to save.", "warning")
        return
    refused: set[Path] = set()

    def take(text: str) -> None:
        if not text.strip():
            raise Refusal("Name a file, or leave with Esc.")
        target = Path(os.path.expanduser(text.strip()))  # noqa: PTH111  (Path's raises for an unknown user)
        if os.path.isfile(target) and target not in refused:  # noqa: PTH113  (Path's raises on a long name)
            refused.add(target)
            raise Refusal("That file exists; Enter again replaces it.")
        session.saving = Saving(session.save, session.rows, indexes, target, target in refused).start()

    is_growing = not session.marks and not session.is_complete
    what = counted(len(indexes), "marked packet" if session.marks else "shown packet")
    window.prompt.ask(Question(f"save {what}{' so far' if is_growing else ''} to", take))


def copy_selected(window: Window) -> None:
    """What the active pane has under its cursor."""
    details = window.details()
    if details is None or window.pane is window.packets or not window.fields.path:
        copy_row(window)
    elif window.pane is window.bytes:
        copy_hex(window)
    elif window.pane is window.actors:
        _copy(
            window, window.actors.line(window.actors.cursor).plain.strip() if window.actors.selected else ""
        )
    elif note := window.fields.note:
        _copy(window, note.text)
    else:
        _copy(window, _value(window.fields.path[-1], details))


def copy_row(window: Window) -> None:
    if window.selected is not None:
        _copy(window, window.packets.whole_row())


def copy_hex(window: Window) -> None:
    """In the list, of the whole packet as it was on the wire; elsewhere of the selected field."""
    details = window.details()
    if details is None or not details.buffers:
        return
    if window.pane is window.packets or not window.fields.path:
        wire = details.buffers[0]
        _copy(window, _hex(wire, range(len(wire.data)), details))
    else:
        node = window.fields.path[-1]
        _copy(window, _hex(node.buffer, range(node.start, node.end), details))


def _value(node: Node, details: Details) -> str:
    """Text comes without its quotes, and bytes whole."""
    shown = describe(node, details.reading)[0]
    if MASK in shown:
        return shown
    if node.field is None or node.value is None:
        is_bytes = isinstance(node.value, bytes)
        return _hex(node.buffer, range(node.start, node.end), details) if is_bytes else node.label
    presented = node.field.present(node.value, details.reading)
    return presented if isinstance(presented, str) and presented.isprintable() else shown


def _hex(buffer: Buffer, offsets: range, details: Details) -> str:
    hidden = details.hidden(buffer)
    return "".join(2 * HIDDEN if offset in hidden else f"{buffer.data[offset]:02x}" for offset in offsets)


def _copy(window: Window, text: str) -> None:
    if text:
        window.app.copy_to_clipboard(text)
        window.say(f"Copied {text if len(text) <= LONGEST_ECHO else text[:LONGEST_ECHO] + '…'}")
