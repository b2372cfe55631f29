import sys
from types import SimpleNamespace

import pytest

from tests.support import run, run_json
from tests.support.frames import CLOSE, DATA


@pytest.mark.parametrize(("options", "expected"), [([], [1, 2]), (["--together"], [1, 1])])
def test_packets_are_one_connection_only_when_asked(options, expected):
    pasted = (DATA / "snapshot_and_delta.txt").read_bytes()
    packets = run_json("decode", "--as", "0.7", "--to", "client", *options, input=pasted)
    assert [packet["connection"] for packet in packets] == expected


def test_a_skipped_prefix_is_named_on_standard_error():
    result = run("decode", "--brief", "12:30:45", "net:", *CLOSE.hex(" ").split())
    assert "close" in result.stdout
    assert result.stderr == "twdissect: line 1: all up to 'net:' was skipped as a log's prefix\n"


@pytest.mark.parametrize(("platform", "keys"), [("linux", "Ctrl-D"), ("win32", "Ctrl-Z")])
def test_the_hint_names_the_systems_end_of_input(monkeypatch, platform, keys):
    system = SimpleNamespace(platform=platform, stdin=None)
    monkeypatch.setattr(sys.modules["twdissect.cli.decode"], "sys", system)
    assert keys in run("decode", exit_code=1).stderr
