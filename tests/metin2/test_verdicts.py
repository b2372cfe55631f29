"""Why a Metin2 player was kicked or stuck."""

from pathlib import Path

import pytest
from scapy.layers.inet import ICMP, IP, TCP
from scapy.utils import wrpcap

from tests.support import run, run_json
from tests.support.metin2 import HANDSHAKE, LOGIN2, LOGIN3, MOVES, PONG, C, S, in_game, marked, phase
from tests.support.metin2_source import copy_of
from twdissect.games.metin2.crypto.series import pcg32_series
from twdissect.games.metin2.layers import cg, gc

DATA = Path(__file__).parents[1] / "data" / "metin2"
CLIENT, SERVER = "192.0.2.7", "203.0.113.5"
OPEN = [(C, "S"), (S, "SA"), (C, "A")]
CLIENT_CLOSES, SERVER_CLOSES = [(C, "FA"), (S, "FA"), (C, "A")], [(S, "FA"), (C, "FA"), (S, "A")]
AUTH = [*OPEN, *HANDSHAKE, (S, phase("auth")), (C, LOGIN3 + b"\xaf")]
SELECT = [*OPEN, *in_game()[:-1], (S, phase("select")), (C, marked([cg.PlayerSelect()]))]
LOADING = [*SELECT, (S, phase("loading")), (S, gc.MainCharacter2(vid=1, name_="Ann"))]
GAME = [*OPEN, *in_game()]
PING = (S, gc.Ping())


def tcp(turns, port=13001, start=0.0):
    """A turn is a pause in seconds, or who sends and what: bytes, or TCP's flags."""
    ends, sent, time, made = {C: (CLIENT, 50000 + int(start)), S: (SERVER, port)}, {C: 0, S: 0}, start, []
    for turn in turns:
        if not isinstance(turn, tuple):
            time += turn
            continue
        side, what = turn
        flags, data = (what, b"") if isinstance(what, str) else ("PA", bytes(what))
        (src, sport), (dst, dport) = ends[side], ends[not side]
        sent[side] *= "S" not in flags
        header = TCP(sport=sport, dport=dport, seq=sent[side], ack=sent[not side], flags=flags)
        made.append(IP(src=src, dst=dst) / header / data)
        sent[side] += len(data) + ("S" in flags or "F" in flags)
        made[-1].time = time = time + 0.02
    return made


@pytest.fixture
def stats(tmp_path):
    def connections(frames, *options):
        wrpcap(str(tmp_path / "made.pcap"), frames)
        found = run_json("stats", tmp_path / "made.pcap", *options, exit_code=None)
        return found[0]["connections"] if found else []

    return connections


def verdict(connection):
    return connection["entered"], connection["cause"], connection["at_fault"]


def notice(text):
    return S, gc.Chat(type="notice", message=text)


@pytest.mark.parametrize(
    ("name", "expected", "clue"),
    [
        ("login_stalls", (False, "join-stalled", "server"), "no character list in 40.0 s, after login2"),
        ("next_address", (False, "unreachable", "server"), "0.0.0.0:13001"),
        ("no_greeting", (False, "no-answer", "server"), "no greeting"),
        ("no_pong", (True, "protocol-error", "client"), "no pong for the ping in frame 13"),
    ],
)
def test_made_up_cases(name, expected, clue):
    *earlier, last = run_json("stats", DATA / f"{name}.pcap.gz")[0]["connections"]
    assert verdict(last) == expected
    assert clue in last["ending"]
    assert all((each["cause"], each["next"], each["ping"]["median"]) == (None, 2, 0.04) for each in earlier)


WRONG_VERSION = notice("You do not have the correct client version.")
ENDINGS = {
    "quits": ([*GAME, *CLIENT_CLOSES], (True, None, None)),
    "kicked": ([*GAME, *SERVER_CLOSES], (True, "kicked", None)),
    "logs out": ([*GAME, (C, marked([cg.Chat(message="/logout")])), 10, *SERVER_CLOSES], (True, None, None)),
    "auth server closes": ([*AUTH, (S, gc.AuthSuccess(result=1)), *SERVER_CLOSES], (None, None, None)),
    "password": (
        [*AUTH, (S, gc.LoginFailure(status="WRONGPWD")), *CLIENT_CLOSES],
        (False, "refused", "client"),
    ),
    "full": ([*AUTH, (S, gc.LoginFailure(status="FULL")), *CLIENT_CLOSES], (False, "refused", None)),
    "auth stalls": ([*AUTH, (S, "A"), 20, *CLIENT_CLOSES], (False, "join-stalled", "server")),
    "login is never delivered": ([*AUTH, 20, (C, "FA")], (False, "join-stalled", None)),
    "cancels at once": ([*AUTH, *CLIENT_CLOSES], (False, None, None)),
    "select stalls": ([*SELECT, 9, *CLIENT_CLOSES], (False, "join-stalled", "server")),
    "loading": ([*LOADING, 9, *CLIENT_CLOSES], (False, "join-stalled", "client")),
    "still loading": ([*LOADING, 9, PING], (False, None, None)),
    "loads for ever": ([*LOADING, (C, "A"), 60, PING], (False, "join-stalled", "client")),
    "sequence": (
        [*GAME, (C, marked(MOVES)), (C, marked(MOVES[:1], 11)), *SERVER_CLOSES],
        (True, "protocol-error", "client"),
    ),
    "sequence is not checked": (
        [*GAME, (C, marked(MOVES)), (C, marked(MOVES[:1], 11)), *CLIENT_CLOSES],
        (True, None, None),
    ),
    "pong": ([*GAME, PING, (C, marked([PONG])), 60, *SERVER_CLOSES], (True, "kicked", None)),
    "dead line": ([*GAME, PING, 60, (S, "FA")], (True, "silent", None)),
    "version": ([*GAME, WRONG_VERSION, 10, *SERVER_CLOSES], (True, "refused", "client")),
    "welcome": ([*GAME, notice("Welcome to version 2"), 10, *SERVER_CLOSES], (True, "kicked", None)),
    "warp": ([*GAME, (S, gc.Warp(addr=SERVER, port=13002)), *CLIENT_CLOSES], (True, None, None)),
    "warp to a LAN": (
        [*GAME, (S, gc.Warp(addr="192.168.1.5", port=13002)), *CLIENT_CLOSES],
        (True, "unreachable", "server"),
    ),
    "reset": ([(C, "S"), (S, "RA")], (False, "unreachable", "server")),
    "unanswered": ([(C, "S"), 1, (C, "S"), 2, (C, "S")], (False, "unreachable", None)),
    "answered late": ([(C, "S"), 1, *GAME, *CLIENT_CLOSES], (True, None, None)),
    "closed at once": ([*OPEN, *SERVER_CLOSES], (False, "refused", None)),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_endings(stats, name):
    turns, expected = ENDINGS[name]
    assert [*map(verdict, stats(tcp(turns)))] == [expected]


@pytest.mark.parametrize(
    "turns", [ENDINGS["reset"][0], ENDINGS["unanswered"][0], [*OPEN, 30, *SERVER_CLOSES]]
)
def test_other_tcp_that_fails_is_no_game(stats, turns):
    assert not stats(tcp(turns, 443))
    for options in ("--port", 443), ("--as", "metin2"):
        assert stats(tcp(turns, 443), *options)[0]["cause"]


@pytest.mark.parametrize(
    "turns", [[(C, "S")], [*OPEN, *CLIENT_CLOSES], [*OPEN, (C, b"GET /"), 9, *CLIENT_CLOSES]]
)
def test_a_probe_of_the_usual_port_is_no_game(stats, turns):
    assert not stats(tcp(turns))


def test_an_icmp_error_about_a_bare_syn(stats):
    (syn,) = tcp([(C, "S")])
    error = IP(src="198.51.100.1", dst=CLIENT) / ICMP(type=3, code=13) / bytes(syn)[:28]
    error.time = 0.04
    (connection,) = stats([syn, error])
    assert verdict(connection) == (False, "unreachable", "path")
    assert [each["code"] for each in connection["notes"]] == ["unreachable"]


def test_next_follows_the_account_to_a_core_that_is_down(stats):
    other = [*OPEN, *HANDSHAKE, (S, phase("login")), (C, LOGIN2.replace(b"alder", b"birch") + b"\xaf")]
    warps = [[*GAME, (S, gc.Warp(addr=SERVER, port=port)), *CLIENT_CLOSES] for port in (14002, 14003)]
    found = stats(
        tcp([*AUTH, (S, gc.AuthSuccess(result=1)), *CLIENT_CLOSES], 11002)
        + tcp([*other, (S, phase("game"))], 14001, 1)
        + tcp(warps[0], 14001, 2)
        + tcp(warps[1], 14002, 3)
        + tcp([(C, "S"), (S, "RA")], 14003, 4)
    )
    assert [each["next"] for each in found] == [3, None, 4, 5, None]
    assert [each["cause"] for each in found] == [None, None, None, "unreachable", "unreachable"]
    assert f"{SERVER}:14003" in found[3]["ending"]


def test_pcg32_has_the_values_of_a_real_server():
    assert pcg32_series(0)[4:8].hex() == "45038511"


@pytest.mark.parametrize(("pause", "cause"), [(0.1, "protocol-error"), (20, None)])
def test_the_packet_that_throws_the_client_off(tmp_path, pause, cause):
    pair = copy_of(DATA / "source" / "pair", tmp_path)
    header, table = (
        pair / "client" / "UserInterface" / name for name in ("Packet.h", "PythonNetworkStream.cpp")
    )
    header.write_text(header.read_text().replace("int damage", "short damage"))
    entry = "Set(HEADER_GC_DAMAGE_INFO, TPacketType(sizeof(TPacketGCDamageInfo), STATIC_SIZE_PACKET));"
    table.write_text(table.read_text().replace("// fault 2", f"{entry} //"))
    wrpcap(
        str(tmp_path / "made.pcap"), tcp([*GAME, (S, gc.DamageInfo(damage=0x4D0001)), pause, *CLIENT_CLOSES])
    )
    sources = "--headers", pair / "server", "--headers", pair / "client"
    (connection,) = run_json("stats", tmp_path / "made.pcap", *sources)[0]["connections"]
    assert verdict(connection) == (True, cause, None)
    (warning,) = run_json("read", tmp_path / "made.pcap", *sources)[-1]["notes"]
    assert (warning["code"], warning["severity"]) == ("peer-mismatch", "warning")
    assert (
        "takes 8 of its 10 bytes, and reads the byte at offset 8 as an opcode (header 77)" in warning["text"]
    )


def test_a_slow_handshake_and_a_change_of_core_are_no_trouble(tmp_path):
    choice = [*OPEN, HANDSHAKE[0], 0.6, *in_game()[1:-1], (S, gc.LoginSuccess4()), *CLIENT_CLOSES]
    wrpcap(str(tmp_path / "made.pcap"), tcp(choice) + tcp(GAME, 13002, 2))
    assert "no connection failed, and nobody lagged" in run("stats", tmp_path / "made.pcap").stdout.lower()
