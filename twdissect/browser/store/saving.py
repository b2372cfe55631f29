"""Writes packets' frames to a capture file, in a thread."""

from collections.abc import Callable, Sequence
from pathlib import Path

from twdissect.browser.store.rows import RowStore
from twdissect.browser.store.tasks import Task
from twdissect.common.errors import CaptureError

# Writes these frames, replacing a file only if told to, and says what it did. It raises `CaptureError`.
Save = Callable[[set[int], Path, bool], str]


class Saving(Task):
    def __init__(
        self, save: Save, rows: RowStore, indexes: Sequence[int], target: Path, replaces: bool
    ) -> None:
        super().__init__()
        self.outcome, self.has_failed, self._replaces = "", False, replaces
        self._save, self._rows, self._indexes, self._target = save, rows, indexes, target

    def run(self) -> None:
        try:
            self.outcome = self._save(
                {self._rows.frames[index] for index in self._indexes}, self._target, self._replaces
            )
        except CaptureError as error:
            self.outcome, self.has_failed = str(error), True
