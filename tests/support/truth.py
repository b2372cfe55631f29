"""The recorded captures, each with the truth from the games' own logs."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import CAPTURES, ROOT, SHARED

DATA = ROOT / "tests" / "data"


class Recording(NamedTuple):
    name: str
    capture: Path
    truth: dict


def shipped(game):
    return _recordings(DATA / "truth" / game, DATA / game, CAPTURES)


def recordings(game):
    """Those that are shipped, and all others in ../shared if it is there."""
    own = shipped(game)
    names = {recording.name for recording in own}
    return own + [each for each in _recordings(SHARED / "captures" / game) if each.name not in names]


def each_of(chosen):
    """Parametrizes a test with `recording`."""
    return pytest.mark.parametrize("recording", chosen, ids=lambda recording: recording.name)


def _recordings(folder, *other_folders):
    found = []
    for file in sorted(folder.glob("*.truth.json")):
        name = file.name.removesuffix(".truth.json")
        patterns = f"{name}.pcap*", f"{folder.name}_{name}.pcap*"
        paths = (path for each in (folder, *other_folders) for word in patterns for path in each.glob(word))
        found.append(Recording(name, next(paths), json.loads(file.read_text("utf-8"))))
    return found


def texts_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)
