"""Arithmetic on times that a capture may lack."""


def rounded(value: float, steps: float = 1e6) -> float:
    """To so many steps in a unit. `round` goes by way of decimal text, which takes ten times as long."""
    return int(value * steps + 0.5) / steps


def later(one: float | None, other: float | None) -> float | None:
    return other if one is None or (other is not None and other > one) else one


def seconds_between(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else rounded(max(0.0, end - start))
