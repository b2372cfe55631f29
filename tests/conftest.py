import ctypes
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import twdissect
from twdissect.common.compiled import BUILD

CLONE_NEWNET = 0x40000000

# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Their current folder may be the checkout, whose source must not hide the installed package.
os.environ["PYTHONSAFEPATH"] = "1"


def pytest_report_header():
    return f"twdissect: {BUILD}, in {Path(twdissect.__file__).parent}"


def pytest_sessionstart():
    installed, checkout = Path(twdissect.__file__).parent, Path(__file__).parents[1] / "twdissect"
    for source in checkout.rglob("*.py"):
        copy = installed / source.relative_to(checkout)
        if not copy.exists() or copy.read_bytes() != source.read_bytes():
            pytest.exit(f"{source} has changed since twdissect was installed; run `pip install -e .`", 4)


@pytest.fixture
def namespace():
    """A network namespace of the test's own, with only loopback, for it and the processes that it starts."""
    if sys.platform != "linux" or not shutil.which("ip"):
        pytest.skip("needs Linux's network namespaces, and ip")
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as original:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("needs root to make a network namespace")
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0
