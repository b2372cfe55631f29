"""Commands that change the filter."""

from twdissect.browser.filtering.from_field import filter_for
from twdissect.browser.prompt import Question, Refusal
from twdissect.browser.window import View, Window
from twdissect.filter import FilterError, starred

HINT = "Such as: note.severity >= warning. Tab completes, and Up brings earlier ones."


def edit_filter(window: Window) -> None:
    session = window.session

    def take(text: str) -> None:
        try:
            apply_filter(window, text)
        except FilterError as error:
            raise _refusal(error) from None

    def check(text: str) -> None:
        """While it is being typed, a filter may end too early."""
        try:
            if text.strip():
                session.compile(text)
        except FilterError as error:
            if error.column and error.column <= len(text.rstrip()):
                raise _refusal(error) from None

    window.open_view(View.PACKETS)
    history, complete = session.filter_history, session.completer.complete
    window.prompt.ask(Question("filter", take, session.expression, HINT, history, complete, check))
    window.call_after_refresh(check, "frame")  # the first check is slow, so it comes before the typing


def apply_filter(window: Window, expression: str) -> None:
    """The selected packet stays so, if it matches. Raises `FilterError`."""
    session, selected = window.session, window.selected
    session.filter(expression)
    if session.expression:
        may_hold_secret = session.reading.show_secrets or starred(expression) != expression
        session.filter_history.add(expression, is_private=may_hold_secret)
    if window.wanted_packet is None:
        window.wanted_packet = selected
    window.packets.place(0)


def filter_on_field(window: Window) -> None:
    if expression := _field_filter(window):
        apply_filter(window, expression)


def exclude_field(window: Window) -> None:
    if expression := _field_filter(window):
        before = window.session.expression
        apply_filter(window, f"({before}) && !({expression})" if before else f"!({expression})")


def follow_connection(window: Window) -> None:
    if window.selected is not None:
        show_connection(window, window.session.rows[window.selected].connection)


def show_connection(window: Window, number: int) -> None:
    window.open_view(View.PACKETS)
    apply_filter(window, f"connection == {number}")


def _field_filter(window: Window) -> str | None:
    details = window.details()
    if details is None or not window.fields.path:
        return None
    if note := window.fields.note:
        return f"note == {note.code}"
    path = window.subject()
    nameless = f"Filters have no name for {path[-1].label}"
    for depth in range(len(path), 0, -1):
        if expression := filter_for(path[:depth], details, window.session.compile):
            if depth < len(path):
                window.say(f"{nameless}, so this is for its {path[depth - 1].label}.")
            return expression
    window.say(f"{nameless}.", "warning")
    return None


def _refusal(error: FilterError) -> Refusal:
    return Refusal(str(error).removeprefix(f"column {error.column}: "), error.column)
