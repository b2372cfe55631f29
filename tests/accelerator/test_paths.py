"""The two paths, as whole processes."""

import os

import pytest

from tests.support import CAPTURES, ROOT, run_apart
from tests.support.twin_targets import IS_ACCELERATED

PURE = os.environ | {"TWDISSECT_PURE": "1"}
SICK = ["delta_mistakes_075.pcap", "odd_deltas_075.pcap", "size_wrapped.pcap", "join_bugs_075.pcap"]
INPUTS = [
    *(CAPTURES / name for name in ("full_075.pcap", "loss_ddnet.pcap", "metin2_xtea_session.pcap")),
    *(path for name in SICK for path in (ROOT / "tests" / "data").rglob(f"{name}*")),
]


def test_version_says_which_path_runs():
    assert run_apart("--version", env=PURE).stdout.endswith("(pure Python: TWDISSECT_PURE is set)\n")
    assert run_apart("--version").stdout.endswith("(C accelerator)\n") == IS_ACCELERATED


@pytest.mark.skipif(not IS_ACCELERATED, reason="the accelerator is not built, or TWDISSECT_PURE is set")
@pytest.mark.parametrize(
    "command",
    ["read --json --full-snapshots", "read --json", "read -b", "read -V", "stats --json", "export positions"],
)
def test_both_paths_print_the_same(command):
    in_c, in_python = (run_apart(*command.split(), *INPUTS, env=env) for env in (os.environ, PURE))
    assert in_c.returncode == 0 and len(in_c.stdout) > 5000
    assert (in_c.stdout, in_c.stderr) == (in_python.stdout, in_python.stderr)
