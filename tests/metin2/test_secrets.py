"""Secrets stay masked where no layer marks them: under a damaged opcode, or a wrong --as."""

import pytest

from tests.support import run
from tests.support.metin2 import (
    HANDSHAKE,
    LOGIN3,
    MOVES,
    C,
    S,
    dissected,
    in_game,
    marked,
    messages,
    notes,
    phase,
    talk,
)
from tests.support.metin2_source import traffic_log
from tests.support.truth import DATA
from twdissect.capture.files import read_files
from twdissect.capture.records import BarePayload, CaptureCounters
from twdissect.common.compiled import replace
from twdissect.games.metin2.layers import cg, gc, gd
from twdissect.games.metin2.layers.wide import cg as cg16

AUTH = [*HANDSHAKE, (S, phase("auth"))]
DIALECTS = ["metin2", "metin2-gg", "metin2-db", "metin2-16"]
LOGINS = {
    "classic": LOGIN3 + b"\xaf",
    "wide": bytes(cg16.Login3(login="aldertest", password="Maple-4821")),
    "database": bytes(gd.Login(data=LOGIN3[1:49])),
}


def leaks(packets, secret=b"Maple-4821"):
    """Whether any four bytes of it are in a part that its layer does not mask."""
    shown = repr([each.fields for each in messages(packets)]) + repr(notes(packets))
    pieces = [secret[at : at + 4] for at in range(len(secret) - 3)]
    return any(
        form in shown
        for piece in pieces
        for form in (piece.decode("latin-1"), piece.hex(), str(int.from_bytes(piece, "little")))
    )


def test_a_login_under_every_damaged_opcode():
    assert leaks(talk([*AUTH, (C, b"\xde" + LOGIN3[1:])], show_secrets=True))
    for opcode in range(256):
        turns = [*AUTH, (C, bytes([opcode]) + LOGIN3[1:] + b"\xaf"), (S, gc.LoginFailure(status="NOID"))]
        assert not leaks(talk(turns)), opcode


@pytest.mark.parametrize(("name", "frame", "size"), [("xtea_aioplace", 32, 3), ("handmade_rest", 22, 1)])
def test_a_recorded_login_after_a_wrong_bit_at_its_start(name, frame, size):
    sent = list(read_files([DATA / "truth" / "metin2" / f"{name}.pcap"], CaptureCounters()))[: frame + 5]
    for bit in range(8 * size):
        payload = bytearray(sent[frame - 1].payload)
        payload[bit // 8] ^= 1 << bit % 8
        damaged = replace(sent[frame - 1], payload=bytes(payload))
        assert not leaks(dissected([*sent[: frame - 1], damaged, *sent[frame:]])), bit


def test_a_pasted_code_under_a_damaged_opcode():
    sent = bytes(cg.PlayerDestroy(slot=1, code="7654321")) + b"\x48"
    for bit in range(8):
        pasted = BarePayload(bytes([sent[0] ^ 1 << bit]) + sent[1:])
        assert not leaks(dissected([pasted], dialect="metin2"), b"7654321"), bit


def test_a_login_key_under_every_damaged_opcode():
    key = b"KEY!"
    for opcode in range(256):
        turns = [*AUTH, (C, LOGIN3 + b"\xaf"), (S, bytes([opcode]) + key + b"\x01")]
        assert not leaks(talk(turns), key), opcode


@pytest.mark.parametrize(
    "secret", [cg.PlayerDestroy(code="7654321"), cg.Chat(message="/safebox_password 7654321")]
)
def test_a_code_or_a_command_under_every_damaged_opcode(secret):
    for opcode in range(256):
        sent = marked([bytes([opcode]) + bytes(secret)[1:], *MOVES])
        assert not leaks(talk([*in_game()[:-1], (S, phase("select")), (C, sent)]), b"7654321"), opcode


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("login", LOGINS.values(), ids=LOGINS)
def test_a_login_under_any_as(dialect, login):
    for opens in True, False:
        assert not leaks(talk([(C, login)], opens=opens, dialect=dialect))
        assert not leaks(talk([*AUTH, (C, login)], opens=opens, dialect=dialect))
    for direction in None, "to_server", "to_client":
        assert not leaks(dissected([BarePayload(login, direction=direction)], dialect=dialect))


def test_the_breakdown_masks_what_a_longer_login_adds():
    login = bytes(cg16.Login3(login="ann", password="x" * 17, length=62)) + b"Maple-4821"
    shown = run("decode", "--as", "metin2-16", login.hex(), "-V").stdout
    assert ("login3 seems 10 bytes longer" in shown, "Maple" in shown, "4d61" in shown) == (
        True,
        False,
        False,
    )


@pytest.mark.parametrize("command", [["read"], ["read", "--brief"], ["read", "--json"], ["export", "chat"]])
def test_a_safeboxs_password_is_masked_in_chat(tmp_path, command):
    lines = "/safebox_password 765432", "/safebox_change_password 765432 765432", "/mall_password 765432"
    log = traffic_log(tmp_path / "log", [*in_game(), (C, marked(cg.Chat(message=each) for each in lines))])
    shown = run(*command, log).stdout
    assert ("765432" in shown, "37 36 35" in shown) == (False, False)
    if command[0] == "read":
        assert "/mall_password ***" in shown and "765432" in run(*command, log, "--show-secrets").stdout


def test_a_name_of_seven_digits_is_not_taken_for_a_code():
    sent = marked([cg.PlayerCreate(name_="7654321")])
    assert messages(talk([*in_game()[:-1], (S, phase("select")), (C, sent)]))[-1].fields["name"] == "7654321"
