"""The command's output against what the games' own logs say happened."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import SHARED, needs_shared


@needs_shared
@pytest.mark.parametrize(
    ("check", "game", "count"),
    [
        ("messages", "teeworlds", 47),
        ("state", "teeworlds", 47),
        ("exports", "teeworlds", 47),
        ("metin2", "metin2", 8),
    ],
)
def test_every_reference_capture_is_right(check, game, count):
    command = [sys.executable, SHARED / "check-captures", check, SHARED / "captures" / game]
    environment = os.environ | {"TWDISSECT": str(Path(sysconfig.get_path("scripts"), "twdissect"))}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[1]) >= count
