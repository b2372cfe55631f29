"""Outside text, made fit for a one-line error."""


def printable(name: str) -> str:
    """The name as it is, or quoted and escaped if a terminal could mistake part of it."""
    return name if name and name.isprintable() else repr(name)


def reason(error: OSError) -> str:
    """What the system says, without Python's "[Errno 2]"."""
    text = error.strerror or str(error)
    return printable(text[:1].lower() + text[1:])
