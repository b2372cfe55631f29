"""`twdissect headers`, and the options --headers and --define."""

import pytest

from tests.support import run
from tests.support.metin2 import SAMPLE
from tests.support.metin2_source import CLIENT, EXAMPLE, SERVER, copy_of, server_with, write


def lines(*arguments, **details):
    return [" ".join(line.split()) for line in run("headers", *arguments, **details).stdout.splitlines()]


def changed(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_fork_beside_the_classic_tables():
    shown = lines(SERVER)
    assert "GC, server to client: 1 as classic, 3 resized, 1 new" in shown
    assert "19 character_update resized 35 47 parts 8→20" in shown
    assert "220 lottery new 55 TPacketCGLottery" in lines(SERVER, "--define", "ENABLE_LOTTERY_NOTE")


@pytest.mark.parametrize("folders", [(SERVER, CLIENT), (CLIENT, SERVER), (EXAMPLE, EXAMPLE)])
def test_a_disagreement_is_traced_to_its_constant(folders):
    assert "TICKET_NAME_MAX_LEN is 32 on the server and 24 on the client" in lines(*folders, exit_code=3)


def test_one_folder_with_both_sides_says_that_they_disagree():
    assert "disagree on 1 packet" in " ".join(lines(EXAMPLE))


def test_sides_that_agree_until_a_feature_or_an_opcode_parts_them(tmp_path):
    client = copy_of(CLIENT, tmp_path)
    changed(client / "UserInterface" / "Packet.h", "= 24", "= 32")
    assert "agree on every packet" in lines(SERVER, client)[-1]
    shown = lines(SERVER, client, "--define", "ENABLE_LOTTERY_NOTE", exit_code=3)
    assert "only the server has szNote there (16 bytes), under #ifdef ENABLE_LOTTERY_NOTE" in shown
    changed(client / "UserInterface" / "Packet.h", "CG_LOTTERY = 220", "CG_LOTTERY = 221")
    assert "the opcode is 221 on the client and 220 on the server" in " ".join(
        lines(SERVER, client, exit_code=3)
    )


def test_what_could_not_be_sized_is_said_wherever_the_headers_are_used(tmp_path):
    folder = server_with(tmp_path, "TMissing a;")
    problem = "packet.h:5: HEADER_GC_NEWS: the type TMissing is not defined"
    assert problem in run("headers", folder).stdout
    assert problem in run("headers", folder, "--python").stderr
    assert problem in run("read", SAMPLE, "--headers", folder, "--brief").stderr


@pytest.mark.parametrize("command", [["headers"], ["read", SAMPLE, "--headers"]])
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no such file"),
        ({"main.cpp": "int main() {}"}, "holds no Metin2 source"),
        ({"packet.h": "enum { HEADER_GC_PHASE = 253 };"}, "declares no packet"),
        ({"packet.h": "#if 1\nstruct TPacketGCPhase {};"}, "packet.h:1: Unterminated"),
        ({"packet.h": b"\0\xff PacketGC \x1b[2J {{"}, "braces do not balance"),
        (dict.fromkeys(["a/packet.h", "b/packet.h"], "struct TPacketGCPhase {};"), "more than one server"),
    ],
)
def test_a_bad_folder_gets_one_line(tmp_path, command, files, cause):
    done = run(*command, write(tmp_path / "source", files), exit_code=2)
    assert (done.stdout, done.stderr.count("\n"), cause in done.stderr) == ("", 1, True), done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["headers", SERVER, SERVER], "both folders hold the server"),
        (["headers", SERVER, "--define", "1X"], "is not NAME or NAME=VALUE"),
        (["read", SAMPLE, "--define", "X"], "needs --headers"),
    ],
)
def test_a_bad_option_gets_one_line(arguments, cause):
    assert cause in run(*arguments, exit_code=2).stderr


def test_reading_with_sides_that_disagree_says_so():
    assert (
        "disagree on 1 packet" in run("read", SAMPLE, "--headers", SERVER, "--headers", CLIENT, "-b").stderr
    )


def test_the_constant_that_shifts_later_opcodes_is_named(tmp_path):
    client = copy_of(CLIENT, tmp_path)
    changed(
        client / "UserInterface" / "Packet.h",
        "HEADER_CG_LOTTERY = 220",
        "HEADER_CG_RAFFLE = 220, HEADER_CG_LOTTERY",
    )
    assert "only the client has HEADER_CG_RAFFLE before it" in " ".join(lines(SERVER, client, exit_code=3))
