"""Passwords and codes inside chat lines and console commands."""

import pytest

from tests.support import CAPTURES, run
from twdissect.fields.field import with_masks
from twdissect.games.metin2 import secret_patterns as metin2
from twdissect.games.teeworlds import secret_patterns as teeworlds
from twdissect.layers import Chunk07, Header07, v07
from twdissect.redact.text import secret_spans


def without_secrets(text, name="sv_chat", game=teeworlds, **fields):
    return with_masks(text, game.in_field(name, "message", text, fields))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/login bob hunter2", "/login ***"),
        (" /LOGIN  bob it's secret", " /LOGIN  ***"),
        ("/logın bob x", "/logın ***"),
        ("/LOGİN bob x", "/LOGİN ***"),
        ("!register bob a a", "!register ***"),
        ("7login bob x", "7login ***"),
        ("sv_rcon_password$hunter2", "sv_rcon_password***"),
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
        "/timer cycle",
        "sv_rcon_password",
        "sv_rcon_password_hash",
        "#login is down",
        "sv_rcon_max_tries 3",
        "'Laggy' would have timed out, but can use timeout protection now",
        "ClientID=1 authed with key=default_admin (admin)",
    ],
)
def test_other_text_is_left_alone(text):
    assert without_secrets(text) == text


@pytest.mark.parametrize(
    ("name", "text", "secret"),
    [
        ("cl_say", "/compass north", "north"),
        ("cl_say", "/login:hunter2", "hunter2"),
        ("cl_say", "/team 5 hunter2", "5 hunter2"),
        ("cl_say", "/team 5", None),
        ("cl_say", "/rank nameless tee", None),
        ("cl_say", "/mc;emote happy;showall 1", None),
        ("cl_say", "/mc;emote happy;l a;b", "a;b"),
        ("cl_say", "/mc;w bob sv_password x;l a", "x;l a"),
        ("cl_say", "my password is on a note", None),
        ("sv_chat", "Your PIN is 4711", "4711"),
        ("sv_chat", "Your password has been changed to swordfish", "swordfish"),
        ("sv_chat", "Your password is too short", None),
        ("sv_chat", "Password changed.", None),
        ("sv_motd", "https://bob:hunter2@example.org/", "hunter2"),
        ("sv_motd", "https://example.org:8080/?token=abc", "abc"),
        ("sv_motd", "https://example.org:8080/", None),
        ("rcon_cmd", "sv_mod_database mysql://x", "mysql://x"),
        ("rcon_cmd", "sv_mod_pin 1234", "1234"),
        ("rcon_cmd", 'add_vote "a; b" "sv_map dm1; sv_hook abc', "abc"),
        ("rcon_cmd", 'add_vote "Play dm1" "sv_map dm1"', None),
        ("rcon_cmd", 'say "one; two three"; sv_scorelimit 20; kick 3 spam', None),
        ("rcon_cmd", "force_vote kick 3 for spam", None),
        ("rcon_line", "[chat]: 0:-2:bob: /l bob hunter2", "bob hunter2"),
        ("rcon_line", "[server]: ClientID=0 rcon='sv_hook abc'", "abc"),
    ],
)
def test_what_is_not_known_to_be_harmless_is_masked(name, text, secret):
    assert without_secrets(text, name) == (text.replace(secret, "***") if secret else text)


@pytest.mark.parametrize(
    "word",
    "pass passphrase pw secret token pin code log_in sign_up reg auth timeout save load".split(),  # noqa: SIM905
)
def test_the_quick_search_for_stems_misses_no_word(word):
    assert secret_spans(f"say /{word} x1") and secret_spans(f"say /{word} x1".upper())


@pytest.mark.parametrize(
    "word",
    ["passwort", "parola", "sifreniz", "haslo", "senha", "Şifre", "hasło", "ПАРОЛЬ", "contrasena", "key"],
)
def test_nor_one_that_announces_a_secret(word):
    assert secret_spans(f"{word}: x1", may_announce=True)


def test_metin2s_commands():
    assert without_secrets("/item 19 1", "chat", metin2) == "/item 19 1"
    assert without_secrets("/messenger_auth y Alicia", "chat", metin2) == "/messenger_auth y Alicia"
    assert without_secrets("/unlock 1234", "chat", metin2) == "/unlock ***"
    assert without_secrets("Aldric : /l bob x", "chat", metin2) == "Aldric : /l ***"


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
