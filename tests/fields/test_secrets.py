"""Passwords and codes inside chat lines and console commands."""

import itertools

import pytest

from tests.support import CAPTURES, run
from twdissect.fields.secrets import secret_spans, without_secrets
from twdissect.layers import Chunk07, Header07, v07


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/login bob hunter2", "/login ***"),
        (" /LOGIN  bob it's secret", " /LOGIN  ***"),
        ("/logın bob x", "/logın ***"),
        ("/LOGİN bob x", "/LOGİN ***"),
        ("!register bob a a", "!register ***"),
        ("/login <bob> <hunter2>", "/login ***"),
        ("/changepassword old new", "/changepassword ***"),
        ("/acc_login bob x", "/acc_login ***"),
        ("/mc;timeout XFLp8No5;emote happy", "/mc;timeout ***"),
        ("/safebox_password 000000", "/safebox_password ***"),
        ("/safebox_change_password 1 2", "/safebox_change_password ***"),
        ("/mall_password 000000", "/mall_password ***"),
        ('say hi; sv_rcon_mod_password "a b"', "say hi; sv_rcon_mod_password ***"),
        ("add_sqlserver w db x root hunter2 ::1 3306", "add_sqlserver ***"),
        ("ClientID=0 rcon='auth_add bob admin it's'", "ClientID=0 rcon='auth_add ***'"),
        ("voted option 'x' cmd='password abc' force=0", "voted option 'x' cmd='password ***' force=0"),
        ("I chat-command: 0 used /login bob x", "I chat-command: 0 used /login ***"),
        ("[chat]: 0:-2:bob: /login bob x", "[chat]: 0:-2:bob: /login ***"),
        ("Aldric : /login bob x", "Aldric : /login ***"),
        ("Use '/load tee ball fun' to continue", "Use '/load ***' to continue"),
        ("| rcon password: 'abc' |", "| rcon password: ***"),
        ("a\n/x\nsv_password y\nb", "a\n/x\nsv_password ***\nb"),
    ],
)
def test_a_secret_is_replaced_where_it_stands(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "/login",
        "Wrong password",
        "Password to the server",
        "password please?",
        "No such command: login.",
        "Usage: /login <name> <password>",
        "please /login to play",
        "/compass north",
        "/timer 2",
        "sv_rcon_password",
        "sv_rcon_max_tries 3",
        "'Laggy' would have timed out, but can use timeout protection now",
        "ClientID=1 authed with key=default_admin (admin)",
    ],
)
def test_other_text_is_left_alone(text):
    assert without_secrets(text) == text


def test_the_quick_checks_let_no_secret_through():
    openings = ["", "/", " .", "!", "\\", "a; ", "cmd='", "used /", "sv_", "add_", "cl_", "x."]
    names = """password passwd pass PWD secret token pin code log_in logon signup reg register_extra auth_add
        timeout_seed timeout save load key sqlserver login_2 pın regıster SİGNUP""".split()  # noqa: SIM905
    ends = [" x", "\tx", "=x", " : x", ": 'x'", "ed x", " 0.7 802f1be60a05665fx"]
    texts = [*map("".join, itertools.product(openings, names, ends))]
    for is_console_command in (False, True):
        masked = [text for text in texts if without_secrets(text, is_console_command) != text]
        assert len(masked) > 500
        assert masked == [text for text in texts if any(secret_spans(text, is_console_command))]


@pytest.mark.parametrize("view", [[], ["--brief"], ["--json"]])
@pytest.mark.parametrize("line", [b"/login bob SEKRET", b"/login bob SEKRET\xff"])
def test_no_view_shows_it_as_text_or_as_hex(view, line):
    wire = bytes(Header07(flags=[]) / Chunk07(vital=1, sequence=1) / v07.ClSay(message=line))
    for sent in (wire, wire[:-1]):
        shown = run("decode", sent.hex(), "--as", "0.7", *view).stdout
        assert "/login ***" in shown
        assert "SEK" not in shown
        assert "626f62" not in shown.replace(" ", "")
    assert "SEKRET" in run("decode", wire.hex(), "--as", "0.7", "--show-secrets", *view).stdout


@pytest.mark.parametrize(
    "expression",
    [
        'cl_say.message == "/login bob SEKRET" &&',
        "cl_say.message == /login SEKRET",
        'cl_say.mode == "/login bob SEKRET"',
        'rcon_cmd.cmd matches "sv_rcon_password SEKRET("',
        'rcon_auth.password == "SEKRET" && fram',
        'rcon_auth.password == "SEKRET',
    ],
)
def test_a_filters_error_does_not_repeat_it(expression):
    assert "SEKRET" not in run("read", CAPTURES / "wrongpw_065.pcap", "-Y", expression, exit_code=2).stderr
