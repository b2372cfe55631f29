"""Offers the known names nearest to a mistyped one."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

MAX_SUGGESTIONS = 4
MAX_LISTED = 12
LONGEST_NAME = 100  # that is held against the known ones


def did_you_mean(word: str, known: Iterable[str], likely: Sequence[str] = (), or_list: bool = False) -> str:
    """Offers the known names nearest to `word`; with `or_list`, the first few if none is near."""
    by_lower_case = {each.lower(): each for each in known}
    word = word[:LONGEST_NAME].lower()
    close = get_close_matches(word, by_lower_case, MAX_SUGGESTIONS, cutoff=0.7)
    wider = sorted((each for each in by_lower_case if len(word) > 2 and word in each), key=len)
    near = dict.fromkeys([*likely, *(by_lower_case[each] for each in close + wider)])
    if names := list(near)[:MAX_SUGGESTIONS]:
        return f"did you mean {' or '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}?"
    names = list(by_lower_case.values())
    if not or_list:
        return ""
    if len(names) > MAX_LISTED:
        names[MAX_LISTED:] = ["..."]
    return f"choose from {', '.join(names)}"
