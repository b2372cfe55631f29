"""The failures that end a run with one line, never a traceback."""


class CaptureError(Exception):
    """An input could not be read, or was cut short. The text names the input and the cause."""


class PatternTimeout(Exception):
    """A filter's regular expression took too long over one value."""
