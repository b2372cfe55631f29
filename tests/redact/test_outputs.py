"""Every output applies the same secret spans."""

import io
import json
import pickle
import re

import pytest
from rich.console import Console

import twdissect
from tests.support import CAPTURES, ROOT, run
from tests.support.metin2 import HANDSHAKE, LOGIN3, C, S, phase, talk
from tests.support.teeworlds import Game, messages
from twdissect.engine.game import secret_finder_of
from twdissect.games.metin2.layers import cg
from twdissect.layers import Chunk07, Control, Header07, v07
from twdissect.model.settings import Settings
from twdissect.outputs.json import JsonLines
from twdissect.redact.redactor import Redactor

DATA = ROOT / "tests" / "data" / "secrets"
SAID = {"25", "29", "69"}  # by a player, outside any command


def as_json(packets):
    return JsonLines(adds_hex=True).lines(packets).decode()


@pytest.mark.parametrize("command", ["read -x", "read -b", "read --json -x", "export chat"])
def test_only_what_a_player_says_is_shown(command):
    shown = run(*command.split(), DATA / "secrets.log.zst").stdout
    in_hex = re.findall(b"HUNTER".hex() + "3(.)3(.)", shown.replace(" ", ""))
    assert {*re.findall(r"HUNTER(\d\d)", shown), *map("".join, in_hex)} == SAID


def test_a_hex_dump_has_stars_for_the_secret_bytes_alone():
    command = "read", CAPTURES / "wrongpw_065.pcap", "-Y", "info", "--json", "-x"
    masked, raw = (json.loads(run(*command, *more).stdout) for more in ([], ["--show-secrets"]))
    password = raw["messages"][0]["fields"]["password"].encode().hex()
    assert masked["wire"] == raw["wire"].replace(password, "*" * len(password)) != raw["wire"]


def test_all_of_a_compressed_buffer_is_masked():
    wire = bytes(Header07(flags=["compression"]) / Chunk07(vital=1) / v07.RconAuth(password="hunter2"))
    shown = json.loads(as_json([twdissect.decode(wire, dialect="0.7")]))
    assert (shown["wire"], shown["plain"][-16:]) == ("**" * len(wire), "**" * 7 + "00")


@pytest.mark.parametrize("cut", range(30, 45, 2))
def test_a_login_in_several_segments(cut):
    pieces = LOGIN3[:cut], LOGIN3[cut : cut + 4], LOGIN3[cut + 4 :] + b"\xaf"
    shown = as_json(talk([*HANDSHAKE, (S, phase("auth")), *((C, piece) for piece in pieces)]))
    assert "login3" in shown
    assert not any(b"Maple-4821"[at : at + 3].hex() in shown for at in range(8))


@pytest.mark.parametrize("name_size", [17, 25, 51])
@pytest.mark.parametrize("dialect", ["metin2-gg", "metin2-db", "metin2-16"])
def test_a_forks_login_under_a_wrong_dialect(dialect, name_size):
    login = b"o" + b"aldertest".ljust(name_size, b"\0") + b"Maple-4821".ljust(33, b"\0") + bytes(16)
    shown = as_json(talk([*HANDSHAKE, (C, login)], dialect=dialect))
    assert not any(form in shown for form in ("Mapl", b"Mapl".hex(), "4821", b"4821".hex()))


@pytest.mark.parametrize("opcode", [b"\xde", b"\x07"], ids=["skipped", "misread"])
def test_masking_changes_no_packet_so_that_one_may_be_masked_twice(opcode):
    turns = [*HANDSHAKE, (S, phase("auth")), (C, opcode + LOGIN3[1:] + b"\xaf")]
    raw, expected = talk(turns, show_secrets=True), as_json(talk(turns))
    for _ in range(2):
        Redactor(Settings(), secret_finder_of).redact(masked := raw.copy())
        assert as_json(masked) == expected != as_json(raw)
        assert raw == talk(turns, show_secrets=True)


def test_masked_extra_bytes_are_counted():
    assert re.search(
        r"after sv_chat +1 +19 B", run("stats", "-a", DATA / "secret_in_extra_bytes.log.zst").stdout
    )


def test_a_password_that_comes_again_is_masked_in_the_ending_too(tmp_path):
    game = Game("0.7").enter().client(v07.RconAuth(password="swordfish"))
    game.client(v07.ClSay(message="oops, swordfish"))
    game.server(Control() / v07.Close(reason="swordfish is wrong"))
    assert messages(game.read(), "cl_say")[0].fields["message"] == "oops, ***"
    shown = run("stats", "--json", saved(game, tmp_path)).stdout
    assert "*** is wrong" in shown and "swordfish" not in shown


def test_rich_shows_no_raw_bytes():
    (packet,) = (each for each in twdissect.read(CAPTURES / "wrongpw_065.pcap") if each.secrets)
    console = Console(file=io.StringIO(), width=500)
    console.print(packet, packet.messages, packet.notes)
    start, end = packet.secrets[0].start, packet.secrets[0].end
    assert "***" in console.file.getvalue() and packet.wire[start:end].decode() not in console.file.getvalue()
    assert pickle.loads(pickle.dumps(packet)) == packet


@pytest.mark.parametrize(
    "layer",
    [
        Header07() / Chunk07() / v07.RconAuth(password="hunter2"),
        Header07() / Chunk07() / v07.ClSay(message="/l bob hunter2"),
        v07.ClCommand(name_="l", arguments="bob hunter2"),
        v07.RconCmd(cmd="password hunter2"),
        cg.Login3(login="bob", password="hunter2"),
        cg.Chat(message="/safebox_password hunter2"),
    ],
    ids=lambda layer: layer.lastlayer().wire_name,
)
def test_scapy_masks_too(layer):
    for each in layer, type(layer)(bytes(layer)):
        shown = repr(each) + each.show(dump=True) + each.show2(dump=True) + each.summary()
        assert "***" in shown and "hunter2" not in shown
    assert b"hunter2" in bytes(layer)


def saved(game, folder):
    lines = (f"{d.time} udp {d.src}:{d.sport} > {d.dst}:{d.dport} {d.payload.hex()}\n" for d in game.sent)
    (folder / "game.log").write_text("".join(lines))
    return folder / "game.log"
