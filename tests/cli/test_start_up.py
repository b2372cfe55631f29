"""The command line imports no more than it needs, and Scapy stays whole all the same."""

import os
import subprocess
import sys

import pytest
import scapy
import scapy.data

from tests.support import CAPTURES, ROOT, run, run_apart
from twdissect.cli.start_up import KNOWN_RELEASES, NUMBERS

SAMPLE = CAPTURES / "wrongpw_065.pcap"
is_known = pytest.mark.skipif(
    not scapy.VERSION.startswith(KNOWN_RELEASES), reason="this release of Scapy gets the ordinary import"
)


def modules_after_reading(before="", **environment):
    code = (
        f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {before}\n"
        "from twdissect.__main__ import run; run()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "read", "--json", SAMPLE],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
    )
    assert (done.returncode, done.stdout) == (0, run("read", "--json", SAMPLE).stdout)
    return set(done.stderr.split())


@is_known
def test_the_numbers_are_scapys():
    assert {name: getattr(scapy.data, name) for name in NUMBERS} == NUMBERS


@is_known
def test_reading_does_without_scapys_tables_and_the_other_commands():
    imported = modules_after_reading()
    assert "scapy.packet" in imported
    assert not imported & {"scapy.data", "twdissect.cli.sniff", "twdissect.cli.export"}


def test_an_unknown_release_is_imported_in_the_ordinary_way():
    assert "scapy.data" in modules_after_reading(SCAPY_VERSION="2.99.0")


@pytest.mark.parametrize("name", ["EPOCH", "IPV6_ADDR_6TO4"])
def test_so_is_one_that_wants_another_number(name):
    before = f"from twdissect.cli.start_up import NUMBERS; del NUMBERS[{name!r}]"
    assert "scapy.data" in modules_after_reading(before)


def test_a_loaded_file_has_all_of_scapy(tmp_path):
    (tmp_path / "mod.py").write_text(
        "import scapy.data\n"
        "from scapy.config import conf\n"
        "from scapy.fields import MACField\n"
        "from scapy.layers.l2 import Ether\n"
        "from twdissect.layers import GameMessage\n"
        "assert conf.manufdb is scapy.data.MANUFDB\n"
        "assert conf.manufdb.lookup('00:00:0c:01:02:03')[0] == 'Cisco'\n"
        "assert Ether(type=0x806).sprintf('%type%') == 'ARP'\n"
        "class SvStation(GameMessage, id=31):\n"
        "    fields_desc = [MACField('mac', None)]\n"
    )
    chunk = "0007 3e 00000c010203"
    done = run_apart(
        "decode", "--load", tmp_path / "mod.py", "--as", "0.7", "--json", "000001 11223344" + chunk
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert '"mac":"00:00:0c:01:02:03"' in done.stdout
