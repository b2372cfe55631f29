"""What all tests share: where things lie, and running the command line."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from twdissect.cli import main

ROOT = Path(__file__).parents[2]
CAPTURES = ROOT / "captures"
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "twdissect"]

needs_shared = pytest.mark.skipif(
    not (SHARED / "check-captures").is_file(), reason="needs the reference data in ../shared"
)


def needs(*tools):
    absent = [tool for tool in tools if not shutil.which(tool)]
    return pytest.mark.skipif(bool(absent), reason=f"needs {', '.join(absent)}")


def run(*arguments, input=None, columns=100, exit_code=0):
    """Run a command in this process. The result has `stdout`, `stderr` and `exit_code`."""
    environment = {"COLUMNS": str(columns), "NO_COLOR": None}
    words = [str(each) for each in arguments]
    result = CliRunner().invoke(
        main, words, input, environment, catch_exceptions=False, prog_name="twdissect"
    )
    assert exit_code in (None, result.exit_code), result.stderr
    return result


def run_json(*arguments, **details):
    return [json.loads(line) for line in run(*arguments, "--json", **details).stdout.split("\n") if line]


def run_apart(*arguments, **details):
    """Run a command in a process of its own, as --load needs: its layers would outlive the test."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=60, **details
    )
