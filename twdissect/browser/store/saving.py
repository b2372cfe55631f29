"""Writes packets' frames to a capture file, in a thread."""

from collections.abc import Callable, Sequence
from pathlib import Path

from twdissect.browser.store.rows import RowStore
from twdissect.browser.store.tasks import Task
from twdissect.common.errors import CaptureError

Save = Callable[[set[int], Path], str]  # writes these frames, and says what it did; raises `CaptureError`


class Saving(Task):
    def __init__(self, save: Save, rows: RowStore, indexes: Sequence[int], target: Path) -> None:
        super().__init__()
        self.outcome, self.has_failed = "", False
        self._save, self._rows, self._indexes, self._target = save, rows, indexes, target

    def run(self) -> None:
        try:
            self.outcome = self._save({self._rows.frames[index] for index in self._indexes}, self._target)
        except CaptureError as error:
            self.outcome, self.has_failed = str(error), True
