"""The top line. It shows the filter, and asks for a filter, a search, a frame or a file."""

from collections.abc import Callable
from functools import partial
from os.path import commonprefix
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.containers import Horizontal
from textual.timer import Timer
from textual.widgets import Input

from twdissect.browser.filtering.history import History
from twdissect.browser.panes.bars import KEY_STYLE, Bar
from twdissect.common.text import printable

CHECK_AFTER_SECONDS = 0.2  # of no typing, since wording a mistake takes longer than a key may

_EDITING_ACTIONS = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}


class Refusal(Exception):
    """Why an answer will not do. The line stays open, to be corrected."""

    def __init__(self, reason: str, column: int | None = None) -> None:
        self.reason, self.column = reason, column


class Question(NamedTuple):
    label: str
    take: Callable[[str], None]  # the answer; may raise `Refusal`
    text: str = ""
    hint: str = ""  # while the line is empty
    history: History | None = None
    complete: Callable[[str], tuple[str, list[str]]] = lambda before_cursor: ("", [])
    check: Callable[[str], None] = lambda text: None  # when the typing pauses; may raise `Refusal`


class Prompt(Horizontal):
    def __init__(self) -> None:
        self.label, self.input = Bar("label"), Input(compact=True, select_on_focus=False)
        super().__init__(self.label, self.input)
        self.hint = Bar("hint")  # lies over the line below
        self.question: Question | None = None
        self.input.display = self.hint.display = self.input.cursor_blink = False
        self._choices: list[str] = []  # that Tab goes through
        self._chosen: int | None = None
        self._next_check: Timer | None = None
        self._shows_mistake = False

    def show_filter(self, expression: str) -> None:
        if self.question is None:
            shown = Text(printable(expression), "title") if expression else Text("none; / types one", "faint")
            self.label.show(Text.assemble(("filter ", "faint"), " ", shown))

    def ask(self, question: Question) -> None:
        self.question = question
        if question.history:
            question.history.rewind()
        self.label.show(Text(question.label, KEY_STYLE))
        self.label.styles.width = cell_len(question.label) + 3
        self.input.display = True
        self.screen.set_focus(self.input)
        self._set(question.text)
        self._advise(question)

    def close(self) -> None:
        self._drop_check()
        self.question, self._shows_mistake = None, False
        self.screen.set_focus(None)
        self.input.display = self.hint.display = False
        self.label.styles.width = "1fr"

    def paste(self, text: str) -> None:
        if self.question:
            self.input.insert_text_at_cursor(printable(" ".join(text.splitlines())))
            self._advise(self.question)

    async def press(self, question: Question, event: events.Key) -> None:
        """Edits at once, and not through the input's own queue, so that keys typed ahead keep their order."""
        key = event.key
        if key in ("escape", "ctrl+c"):
            self.close()
        elif key == "enter":
            self._submit(question)
        elif key in ("tab", "shift+tab"):
            self._complete(question, 1 if key == "tab" else -1)
        else:
            if key in ("up", "down") and question.history:
                self._set(question.history.step(-1 if key == "up" else 1, self.input.value))
            elif event.character and event.is_printable:
                self.input.replace(event.character, *self.input.selection)
            elif key in _EDITING_ACTIONS:
                await self.input.run_action(_EDITING_ACTIONS[key])
            self._advise(question)

    def _set(self, text: str) -> None:
        self.input.value = text
        self.input.cursor_position = len(text)

    def _submit(self, question: Question) -> None:
        self._drop_check()
        try:
            question.take(self.input.value)
        except Refusal as refusal:
            self._point_out(refusal)
        else:
            self.close()

    def _advise(self, question: Question) -> None:
        self._drop_check()
        text = self.input.value
        word, self._choices = question.complete(text[: self.input.cursor_position])
        self._chosen = None
        if self._choices and self._choices != [word]:
            self._list_choices()
            return
        if not (text and self._shows_mistake):
            self._show_hint(Text("" if text else question.hint, "faint"))
        if text:
            self._next_check = self.set_timer(CHECK_AFTER_SECONDS, partial(self._check, question))

    def _check(self, question: Question) -> None:
        try:
            question.check(self.input.value)
        except Refusal as refusal:
            self._point_out(refusal)
        else:
            self._show_hint(Text())

    def _drop_check(self) -> None:
        if self._next_check:
            self._next_check.stop()

    def _complete(self, question: Question, step: int) -> None:
        """As far as all choices agree; then to each of them in turn."""
        end = self.input.cursor_position
        if self._chosen is None:
            word, self._choices = question.complete(self.input.value[:end])
            if not self._choices:
                return
            shared = _shared_start(self._choices)
            if len(self._choices) == 1 or (shared.startswith(word) and shared != word):
                self.input.replace(shared, end - len(word), end)
                self._advise(question)
                return
            self._chosen = 0 if step > 0 else len(self._choices) - 1
        else:
            word = self._choices[self._chosen]
            self._chosen = (self._chosen + step) % len(self._choices)
        self._drop_check()
        self.input.replace(self._choices[self._chosen], end - len(word), end)
        self._list_choices()

    def _list_choices(self) -> None:
        """Without the prefix that they share, such as a message's name."""
        prefix = len(_shared_start(self._choices).rpartition(".")[0])
        text = Text.assemble(("Tab", KEY_STYLE), "  ")
        for number in range(max(0, (self._chosen or 0) - 1), len(self._choices)):
            text.append("  ").append(
                self._choices[number][prefix:], "reverse" if number == self._chosen else ""
            )
        self._show_hint(text)

    def _point_out(self, refusal: Refusal) -> None:
        reason = printable(refusal.reason)
        if refusal.column is not None and self.question:
            before = cell_len(self.input.value[: refusal.column - 1]) - self.input.scroll_offset.x
            pointer = " " * (cell_len(self.question.label) + 2 + max(0, before)) + "^"
            is_short = len(pointer) + len(reason) + 2 < self.app.size.width
            reason = f"{pointer} {reason}" if is_short else f"{pointer}\n{reason}"
        self._show_hint(Text(reason, "error"), is_mistake=True)

    def _show_hint(self, text: Text, is_mistake: bool = False) -> None:
        self.hint.display, self._shows_mistake = bool(text), is_mistake
        self.hint.show(text, wraps=is_mistake)


def _shared_start(words: list[str]) -> str:
    return commonprefix(words)  # noqa: RUF071  (these are no paths)
