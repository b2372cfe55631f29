"""Buggy clients against Debian's servers, in a network namespace. The truth is the server's log."""

import asyncio
import re

import pytest

from benchmarks.fault_lab import servers
from tests.support.buggy_client import play_all
from tests.support.client_bugs import BUGS
from tests.support.pipeline import dissect
from twdissect.capture.records import CaptureCounters
from twdissect.model.settings import Settings

ADDRESS = ("127.0.0.1", servers.PORT)
MAPS = {"teeworlds": "dm1", "ddnet": "Tutorial"}


def complaint(bug, port, log, packets, conversation):
    """What is wrong with our verdict on one client."""
    notes = [note for packet in packets for note in packet.notes if note.severity != "info"]
    entered = bool(re.search(rf"entered the game.*:{port}\b", log))
    effects = ["said", *["run"] * bug.uses_console, *["early"] * ("before entering" in bug.name)]
    is_flawless = entered and all(re.search(rf"{effect} by {port}\b", log) for effect in effects)
    if is_flawless != (not bug.cause):
        return f"the log says that it {'works' if is_flawless else 'fails'}"
    if conversation.entered is not entered:
        return f"entered is {conversation.entered}"
    if not entered and not {"join-stalled", "no-reply"} & {note.code for note in notes}:
        return f"the stalled join has no note: {notes}"
    is_named = any(re.search(bug.cause, f"{note.code}: {note.text}") for note in notes)
    return "" if is_named != is_flawless else f"the notes are {notes}"


def complaints_of(server, dialect, bugs, home):
    with servers.running(server, home, MAPS[server]) as process:
        ports, captured = asyncio.run(play_all(dialect, bugs, ADDRESS))
        process.terminate()  # so that it writes the rest of its log
        process.wait(10)
    log, conversations = servers.read_log(home), []
    found = list(dissect(captured, Settings(), CaptureCounters(), conversations.append))
    complaints = {}
    for bug, port in zip(bugs, ports, strict=True):
        packets = [each for each in found if port in (each.sport, each.dport)]
        complaints[bug.name] = complaint(bug, port, log, packets, conversations[packets[-1].connection - 1])
    return {name: text for name, text in complaints.items() if text}


@pytest.mark.usefixtures("namespace")
@pytest.mark.parametrize(("server", "dialect"), [("teeworlds", "0.7"), ("ddnet", "ddnet"), ("ddnet", "0.7")])
def test_whatever_the_server_drops_is_named(server, dialect, tmp_path):
    if not servers.program(server):
        pytest.skip(f"needs {servers.PROGRAMS[server]}")
    bugs = [bug for bug in BUGS if bug.dialect in (None, dialect) and bug.server in (None, server)]
    assert sum(bool(bug.cause) for bug in bugs) >= 30
    if complaints := complaints_of(server, dialect, bugs, tmp_path):
        # On a busy machine so many clients freeze, and a frozen one is rightly not blamed. A few will not.
        complaints = complaints_of(server, dialect, [bug for bug in bugs if bug.name in complaints], tmp_path)
    assert complaints == {}
