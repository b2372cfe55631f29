"""Earlier answers to a prompt, which Up and Down bring back."""

from contextlib import suppress
from pathlib import Path

MOST_KEPT = 200
PRIVATE = 0o600


class History:
    """With a file, it outlives the run. A file that cannot be read or written is done without."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._entries = self._read()
        self._position, self._typed = len(self._entries), ""

    def add(self, entry: str, is_private: bool = False) -> None:
        """A private entry is not written to the file."""
        self._entries = _ending_with(self._entries, entry)
        if self._file and not is_private:
            text = "".join(f"{each}\n" for each in _ending_with(self._read(), entry))
            with suppress(OSError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.touch(mode=PRIVATE)
                self._file.chmod(PRIVATE)
                self._file.write_text(text, "utf-8", "replace")

    def rewind(self) -> None:
        self._position = len(self._entries)

    def step(self, step: int, typed: str) -> str:
        """The entry before or after the one on the line; after the newest, what was being typed."""
        if self._position == len(self._entries):
            self._typed = typed
            if step < 0 and self._entries[-1:] == [typed]:
                self._position -= 1
        self._position = max(0, min(self._position + step, len(self._entries)))
        return [*self._entries, self._typed][self._position]

    def _read(self) -> list[str]:
        if self._file:
            with suppress(OSError):
                lines = self._file.read_text("utf-8", "replace").splitlines()
                return [line for line in lines if line.strip() and line.isprintable()]
        return []


def _ending_with(entries: list[str], entry: str) -> list[str]:
    return [*(each for each in entries if each != entry), entry][-MOST_KEPT:]
