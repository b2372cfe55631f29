"""A secret stays masked wherever it lands: in a command, under a wrong dialect, or in a damaged packet."""

import json

import pytest

from tests.support import CAPTURES, ROOT, run
from tests.support.teeworlds import DIALECTS, Game, bare, datagrams, dissected, each_dialect
from twdissect.common.compiled import replace
from twdissect.layers import Chunk07, Control, Header07, v07
from twdissect.model.settings import Settings
from twdissect.outputs.breakdown import Breakdown
from twdissect.outputs.brief import Brief
from twdissect.outputs.json import JsonLines
from twdissect.outputs.rendering import RenderOptions

SECRET = "SEKRETword"
IN_COMMANDS = ROOT / "tests" / "data" / "secrets" / "secrets_in_commands.pcap"


def shown(packet):
    look = RenderOptions(300, False, Settings(), 0, False)
    views = Breakdown(look, True, None), Brief(look)
    return "".join(view.lines([packet]).decode() for view in views) + JsonLines().lines([packet]).decode()


def leaks(text):
    word = SECRET[:5].encode()
    return any(form in text for form in (word.decode(), word.hex(), word.hex(" ")))


def with_secrets(dialect, **header):
    game = Game(dialect)
    version = "0.7 802f1be60a05665f" if dialect == "0.7" else "0.6 626fce9a778df4d4"
    for message in (
        game.layers.Info(version=version, password=SECRET),
        game.layers.RconAuth(password=SECRET),
        game.layers.RconCmd(cmd=f"sv_rcon_password {SECRET}"),
        game.layers.ClSay(message=f"/login bob {SECRET}"),
    ):
        yield bytes(game.build(True, [message], dict(header)))


@pytest.mark.parametrize(
    "command", ["read -V", "read -b", "read --json", "stats", "stats --json", "export chat"]
)
def test_no_view_shows_a_secret_inside_a_command(command):
    assert "SEKRET" not in run(*command.split(), IN_COMMANDS).output


def test_secrets_are_shown_when_asked_for():
    assert "SEKRET" in run("read", "--json", "--show-secrets", IN_COMMANDS).stdout
    assert "SEKRET" in run("export", "chat", "--show-secrets", IN_COMMANDS).stdout


@each_dialect
@pytest.mark.parametrize("read_as", DIALECTS)
@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_secret_stays_masked_under_any_dialect(dialect, read_as, is_compressed):
    flags = ["compression"] * is_compressed + ["token"] * (dialect == "0.6.5")
    for payload in with_secrets(dialect, flags=flags):
        assert not leaks(shown(bare(payload, dialect=read_as)))


@pytest.mark.parametrize("read_as", [*DIALECTS, "metin2"])
@pytest.mark.parametrize("name", ["full_075", "full_ddnet", "wrongpw_065"])
def test_a_recordings_passwords_stay_masked_under_any_dialect(name, read_as):
    capture = CAPTURES / f"{name}.pcap"
    logins = run("read", capture, "--json", "--show-secrets", "-Y", "info || rcon_auth").stdout.splitlines()
    passwords = {each["fields"].get("password") for line in logins for each in json.loads(line)["messages"]}
    text = run("read", capture, "--json", "--as", read_as).stdout
    for password in passwords - {None, ""}:
        assert password not in text and password.encode().hex() not in text
    assert passwords - {None, ""}


@each_dialect
def test_a_secret_stays_masked_after_a_wrong_bit_in_the_framing(dialect):
    flags = ["token"] * (dialect == "0.6.5")
    framing = 7 + 3 if dialect in ("0.6.5", "0.7") else 3 + 3
    for payload in with_secrets(dialect, flags=flags):
        for bit in range(8 * framing + 1):  # the last is the system bit
            damaged = bytearray(payload)
            damaged[bit // 8] ^= 1 << bit % 8
            assert not leaks(shown(bare(damaged, dialect=dialect))), damaged.hex()


@pytest.mark.parametrize("dialect", ["0.6.4", "ddnet"])
def test_a_secret_stays_masked_after_any_wrong_bit(dialect):
    for payload in with_secrets(dialect, flags=[]):
        for bit in range(8 * len(payload)):
            damaged = bytearray(payload)
            damaged[bit // 8] ^= 1 << bit % 8
            text = JsonLines(adds_hex=True).lines([bare(damaged, dialect=dialect)]).decode()
            assert not leaks(text), damaged.hex()


def with_each_wrong_bit(payload, start, end):
    for bit in range(8 * start, 8 * end):
        damaged = bytearray(payload)
        damaged[bit // 8] ^= 1 << bit % 8
        yield bytes(damaged)


def shown_after(earlier, datagram, payload):
    packets = dissected([*earlier, replace(datagram, payload=payload, length=len(payload))])
    return JsonLines(adds_hex=True).lines([each for each in packets if each.frame == datagram.frame]).decode()


@pytest.mark.parametrize(
    ("capture", "frame", "secret", "end"),
    [
        ("full_075", 231, "admin-42", 12),
        ("full_ddnet", 122, "EaXgdZ", 18),
        ("full_ddnet", 311, "sesame", 8),
        ("mixed_ddnet_to_064", 259, "sesame", 8),  # compressed
    ],
)
def test_a_recorded_secret_stays_masked_after_a_wrong_bit_before_it(capture, frame, secret, end):
    (datagram,) = (each for each in datagrams(capture) if each.frame == frame)
    for payload in with_each_wrong_bit(datagram.payload, 0, end):
        text = shown_after(datagrams(capture)[:6], datagram, payload)
        assert secret not in text and secret.encode().hex() not in text, payload.hex()


@each_dialect
@pytest.mark.parametrize("flags", [[], ["compression"]])
def test_a_password_stays_masked_behind_a_byte_too_many_or_too_few(dialect, flags):
    game = Game(dialect)
    game.client(game.layers.RconAuth(password=SECRET), flags=flags + ["token"] * (dialect == "0.6.5"))
    *earlier, datagram = game.sent
    sent = datagram.payload
    for at in range(1, len(sent) - len(SECRET)):
        for payload in sent[:at] + sent[at + 1 :], sent[:at] + b"\x81" + sent[at:]:
            assert not leaks(shown_after(earlier, datagram, payload)), payload.hex()


@pytest.mark.parametrize(
    ("message", "separator", "damaged"),
    [
        (v07.ClCommand(name_="login", arguments=SECRET), b"\0SEK", b"\1SEK"),
        (v07.ClSay(message=f"/logix {SECRET}"), b" SEK", b"\0SEK"),
    ],
)
def test_a_command_stays_masked_after_a_wrong_separator(message, separator, damaged):
    payload = bytes(Game("0.7").build(True, [message], {"flags": []}))
    assert not leaks(shown(bare(payload.replace(separator, damaged), dialect="0.7")))


@pytest.mark.parametrize("number", [109, 27 << 1], ids=["a mod's", "too short"])
def test_a_message_with_a_text_is_no_secret_for_being_unknown_or_short(number):
    chunk = Chunk07(sequence=1, id=number)
    packet = Game("0.7").client(chunk / b"nameless\0", flags=[], num_chunks=1).last()
    assert not packet.secrets and packet.messages[0].fields != {"data": "***"}


def test_a_wrong_bit_of_a_huffman_code_bares_no_command():
    *_, payload = with_secrets("0.6.4", flags=["compression"])
    for bit in range(8 * 3, 8 * len(payload)):
        damaged = bytearray(payload)
        damaged[bit // 8] ^= 1 << bit % 8
        assert not leaks(shown(bare(damaged, dialect="0.6.4"))), damaged.hex()


@each_dialect
def test_a_secret_stays_masked_in_a_packet_that_is_cut(dialect):
    for payload in with_secrets(dialect, flags=["token"] * (dialect == "0.6.5")):
        for size in range(len(payload) - 9, len(payload)):
            assert not leaks(shown(bare(payload[:size], dialect=dialect))), payload[:size].hex()


def test_damage_without_a_secret_hides_nothing():
    payload = bytes(Header07(flags=[], num_chunks=0) / Chunk07(vital=0) / v07.ClSay(message="hello there"))
    assert b"hello there".hex() in shown(bare(payload, dialect="0.7"))


def test_a_value_out_of_range_hides_nothing():
    path = ROOT / "tests" / "data" / "teeworlds" / "faults" / "info_128_slots.pcap"
    assert "my server" in run("read", path, "--json").stdout


def test_a_secret_stays_masked_under_the_id_of_a_message_that_goes_the_other_way():
    info = bytes(v07.Info(password=SECRET))
    game = Game("0.7").client(v07.MapData(data=info))
    assert not leaks(shown(game.last()))


def test_a_password_that_runs_into_the_version_is_masked_and_so_is_its_echo():
    version = f"0.7 802f1be60a05665f{SECRET}"
    game = Game("0.7").client(v07.Info(version=version))
    game.server(
        Control()
        / v07.Close(reason=f"Wrong version. Server is running '0.7 802f1be60a05665f' and client '{version}'")
    )
    assert not leaks("".join(map(shown, game.read())))
    assert (
        game.last()
        .messages[0]
        .fields["reason"]
        .endswith("'0.7 802f1be60a05665f' and client '0.7 802f1be60a05665f***'")
    )


def test_masking_raises_no_note_of_its_own():
    payload = bytes(Header07(flags=[], num_chunks=0) / Chunk07(vital=0) / v07.RconAuth(password=SECRET))
    masked, raw = (bare(payload, dialect="0.7", show_secrets=shows) for shows in (False, True))
    assert [each.finding for each in masked.notes] == [each.finding for each in raw.notes] != []
    assert "--show-secrets" in masked.notes[0].text
