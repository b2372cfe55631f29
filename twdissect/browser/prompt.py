"""The top line. It shows the filter, and asks for a filter, a search, a frame or a file."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from os.path import commonprefix
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual import work
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Static

from twdissect.browser.filtering.history import History
from twdissect.browser.panes.pane import KEY_STYLE, bind
from twdissect.common.text import printable

CHECK_AFTER_SECONDS = 0.2  # of no typing, since wording a mistake takes longer than a key may
MOST_CHOICES_LISTED = 40

Complete = Callable[[str], tuple[str, list[str]]]  # the word that a text ends in, and what it may become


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
    complete: Complete = lambda before_cursor: ("", [])
    check: Callable[[str], None] = lambda text: None  # when the typing pauses; may raise `Refusal`


class _OrderedInput(Input):
    """Its editing keys have priority too; see `bind`. Enter is the prompt's."""

    BINDINGS = [replace(each, priority=each.key != "enter") for each in Binding.make_bindings(Input.BINDINGS)]


class Prompt(Horizontal):
    BINDINGS = [
        bind("enter", "submit", "apply", "Enter"),
        bind("escape,ctrl+c", "close", "cancel", "Esc"),
        bind("up", "recall(-1)", "history", "↑"),
        bind("down", "recall(1)"),
        bind("tab", "complete(1)"),
        bind("shift+tab", "complete(-1)"),
    ]

    def __init__(self) -> None:
        self.label = Static(Text(), id="label")
        self.input = _OrderedInput(compact=True, select_on_focus=False)
        super().__init__(self.label, self.input)
        self.hint = Static(Text(), id="hint")  # lies over the line below
        self.question: Question | None = None
        self.input.display = self.hint.display = self.input.cursor_blink = False
        self._focused_before: Widget | None = None
        self._choices: list[str] = []  # that Tab goes through
        self._chosen, self._completed = 0, ""  # the last of them, and the text before the cursor after it
        self._refused: str | None = None

    def show_filter(self, expression: str) -> None:
        shown = Text.assemble(("filter  ", "faint"), (printable(expression), "title"))
        shown = shown if expression else Text("No filter. Press / to add one.", "faint")
        if self.question is None and shown != self.label.content:
            self.label.update(shown)

    def ask(self, question: Question) -> None:
        self.question, self._focused_before = question, self.screen.focused
        if question.history:
            question.history.rewind()
        self.label.update(Text(question.label, KEY_STYLE))
        self.input.display = True
        self.screen.set_focus(self.input, scroll_visible=False)
        self._set(question.text)
        self.on_input_changed()

    def action_close(self) -> None:
        self.question = self._refused = None
        if self.screen.focused is self.input:
            self.screen.set_focus(self._focused_before, scroll_visible=False)
        self.input.display = self.hint.display = False

    def insert(self, text: str) -> None:
        self.input.replace(printable(" ".join(text.splitlines())), *self.input.selection)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.question is not None and (action != "recall" or self.question.history is not None)

    def action_submit(self) -> None:
        assert self.question
        try:
            self.question.take(self.input.value)
        except Refusal as refusal:
            self._refused = self.input.value
            self._point_out(self.question, refusal)
        else:
            self.action_close()

    def action_recall(self, step: int) -> None:
        if self.question and self.question.history:
            self._set(self.question.history.step(step, self.input.value))

    def action_complete(self, step: int) -> None:
        """Takes the first choice, and then each of the others in turn."""
        assert self.question
        end = self.input.cursor_position
        if self._is_completing():
            word = self._choices[self._chosen]
            self._chosen += step
        else:
            word, self._choices = self.question.complete(self.input.value[:end])
            self._chosen = min(0, step)
        if self._choices:
            self._chosen %= len(self._choices)
            self.input.replace(self._choices[self._chosen], end - len(word), end)
            self._completed = self.input.value[: self.input.cursor_position]

    async def on_click(self) -> None:
        if self.question is None:
            await self.app.run_action("command('/')")

    def on_input_changed(self) -> None:
        question, text = self.question, self.input.value
        if question is None or text == self._refused:
            return
        word, choices = question.complete(text[: self.input.cursor_position])
        if self._is_completing() and len(self._choices) > 1:
            self._list_choices(self._choices, self._chosen)
        elif choices and choices != [word]:
            self._list_choices(choices)
        else:
            self._show_hint(Text("" if text else question.hint, "faint"))
            self._check(question, text)

    @work(exclusive=True)
    async def _check(self, question: Question, text: str) -> None:
        await asyncio.sleep(CHECK_AFTER_SECONDS)
        if question is self.question and text == self.input.value:
            try:
                question.check(text)
            except Refusal as refusal:
                self._point_out(question, refusal)

    def _is_completing(self) -> bool:
        return bool(self._choices) and self.input.value[: self.input.cursor_position] == self._completed

    def _set(self, text: str) -> None:
        self.input.value, self._choices = text, []
        self.input.cursor_position = len(text)

    def _list_choices(self, choices: list[str], chosen: int = -1) -> None:
        """Without the prefix that they share, such as a message's name."""
        prefix = len(commonprefix(choices).rpartition(".")[0])  # noqa: RUF071  (these are no paths)
        text = Text.assemble(("Tab", KEY_STYLE), "  ")
        for number in range(max(0, chosen - 1), len(choices))[:MOST_CHOICES_LISTED]:
            text.append("  ").append(choices[number][prefix:], "reverse" if number == chosen else "")
        text.truncate(max(1, self.app.size.width - 2), overflow="ellipsis")
        self._show_hint(text)

    def _point_out(self, question: Question, refusal: Refusal) -> None:
        reason = printable(refusal.reason)
        if refusal.column is not None:
            before = cell_len(self.input.value[: refusal.column - 1]) - self.input.scroll_offset.x
            pointer = " " * (cell_len(question.label) + 2 + max(0, before)) + "^"
            is_short = len(pointer) + len(reason) + 2 < self.app.size.width
            reason = f"{pointer} {reason}" if is_short else f"{pointer}\n{reason}"
        self._show_hint(Text(reason, "error"))

    def _show_hint(self, text: Text) -> None:
        self.hint.display = bool(text)
        self.hint.update(text)
