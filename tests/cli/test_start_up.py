"""The command line imports no more than it needs."""

import subprocess
import sys

from tests.support import CAPTURES, ROOT, run, run_apart

SAMPLE = CAPTURES / "wrongpw_065.pcap"


def modules_after_reading():
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
        "from twdissect.__main__ import run; run()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "read", "--json", SAMPLE],
        cwd=ROOT,
        capture_output=True,
        encoding="utf-8",
    )
    assert (done.returncode, done.stdout) == (0, run("read", "--json", SAMPLE).stdout)
    return set(done.stderr.split())


def test_reading_into_a_pipe_does_without_rich_and_the_other_commands():
    imported = modules_after_reading()
    assert "scapy.packet" in imported
    assert not imported & {"rich", "scapy.arch", "twdissect.cli.sniff", "twdissect.cli.export"}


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
