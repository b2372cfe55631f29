"""The compiled package beside its source, as whole processes."""

import ast
import os
import subprocess
import tomllib

import pytest

from tests.support import CAPTURES, COMMAND, ROOT
from twdissect.common.compiled import IS_COMPILED

SOURCE = os.environ | {"PYTHONPATH": str(ROOT)}
DAMAGED = ["delta_mistakes_075", "odd_deltas_075", "size_wrapped", "stray_byte", "fork_session_xtea"]
INPUTS = [
    *(
        CAPTURES / f"{name}.pcap"
        for name in ("full_075", "loss_ddnet", "join_bugs_075", "metin2_xtea_session")
    ),
    *(path for name in DAMAGED for path in (ROOT / "tests" / "data").rglob(f"{name}.pcap*")),
]
COMMANDS = [
    "read --json --full-snapshots -x",
    "read -b",
    "read -V --color always",
    "read --scrub -w -",
    "stats --json",
    "export positions",
]


def printed(*arguments, env):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, env=env, timeout=120, check=True)
    return done.stdout, done.stderr


def test_version_says_which_build_runs():
    assert printed("--version", env=SOURCE)[0].endswith(b"(not compiled)\n")
    assert printed("--version", env=os.environ)[0].endswith(b"(compiled)\n") == IS_COMPILED


@pytest.mark.skipif(not IS_COMPILED, reason="needs the compiled package: `pip install .`")
@pytest.mark.parametrize("command", COMMANDS)
def test_both_builds_print_the_same(command):
    compiled, source = (printed(*command.split(), *INPUTS, env=env) for env in (os.environ, SOURCE))
    assert len(compiled[0]) > 5000
    assert compiled == source


def test_no_compiled_class_takes_keywords():
    """mypyc would drop them in silence."""
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["twdissect"]["compiled"]
    found = {pattern: [*(ROOT / "twdissect").glob(f"{pattern}.py")] for pattern in patterns}
    assert [pattern for pattern, paths in found.items() if not paths] == []
    trees = [ast.parse(path.read_bytes()) for paths in found.values() for path in paths]
    classes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    assert [each.name for each in classes if each.keywords] == []
