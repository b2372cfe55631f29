"""Commands that change the filter."""

from twdissect.browser.filtering.from_field import filter_for
from twdissect.browser.prompt import Question, Refusal
from twdissect.browser.screens.packets import PacketScreen
from twdissect.filter import FilterError

HINT = "Try note.severity >= warning. Tab completes, and Up recalls earlier filters."


def edit_filter(screen: PacketScreen) -> None:
    session = screen.session

    def take(text: str) -> None:
        try:
            apply_filter(screen, text)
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

    screen.close_overlays()
    history, complete = session.filter_history, session.completer.complete
    screen.prompt.ask(Question("filter", take, session.expression, HINT, history, complete, check))
    screen.call_after_refresh(check, "frame")  # the first check is slow, so it comes before the typing


def apply_filter(screen: PacketScreen, expression: str) -> None:
    """The selected packet stays so, if it matches. Raises `FilterError`."""
    selected = screen.selected
    screen.session.filter(expression)
    if screen.packets.wanted is None:
        screen.packets.wanted = selected
    screen.packets.place(0)


def filter_on_field(screen: PacketScreen) -> None:
    if expression := _field_filter(screen):
        apply_filter(screen, expression)


def exclude_field(screen: PacketScreen) -> None:
    if expression := _field_filter(screen):
        before = screen.session.expression
        apply_filter(screen, f"({before}) && !({expression})" if before else f"!({expression})")


def follow_connection(screen: PacketScreen) -> None:
    if screen.selected is not None:
        apply_filter(screen, f"connection == {screen.session.rows[screen.selected].connection}")


def _field_filter(screen: PacketScreen) -> str | None:
    details, path = screen.details(), screen.subject()
    if not (details and path):
        return None
    if note := screen.fields.note:
        return f"note == {note.code}"
    nameless = f"Filters have no name for {path[-1].label}"
    for depth in range(len(path), 0, -1):
        if expression := filter_for(path[:depth], details, screen.session.compile):
            if depth < len(path):
                screen.session.say(f"{nameless}, so this filter is for its {path[depth - 1].label}.")
            return expression
    screen.session.say(f"{nameless}.", "warning")
    return None


def _refusal(error: FilterError) -> Refusal:
    return Refusal(str(error).removeprefix(f"column {error.column}: "), error.column)
