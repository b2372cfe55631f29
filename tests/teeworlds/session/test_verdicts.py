"""Why a connection broke, and who is at fault: on recordings, and on made-up cases of the same kinds."""

from functools import cache

import pytest

from tests.support import ROOT, run
from tests.support.scripted_games import stats
from tests.support.teeworlds import DATA, Game, codes, each_dialect, renumbered, verdict
from twdissect.capture.records import IcmpError
from twdissect.common.compiled import replace
from twdissect.layers import Connless06, Control, Tag, ddnet, v06, v07

ELSEWHERE = {
    "icmp_error": ROOT / "tests/data/capture/icmp_error.pcap",
    "ddnet20_bugs": ROOT / "tests/data/rules/ddnet20_bugs.log.zst",
    "ddnet20_healthy": ROOT / "tests/data/rules/ddnet20_healthy.log.zst",
}


def path(name):
    return ELSEWHERE.get(name) or next((DATA / "verdicts").glob(f"{name}.*"))


@cache
def report(name):
    return stats(path(name))


def connection(name, number):
    return report(name)["connections"][number - 1]


@pytest.mark.parametrize(
    ("name", "number", "cause", "at_fault", "goes_on", "words"),
    [
        # The path drops packets of over 1,000 bytes.
        ("never_acked", 1, "chunk-stuck", "path", None, ["chunk 10", "136", "1,282 bytes", "frame 11"]),
        # A burst of rcon lines overflows the server's resend buffer.
        ("never_resent", 1, "chunk-stuck", "server", None, ["chunk 294", "only later chunks"]),
        ("icmp_error", 1, "unreachable", "server", None, ["port unreachable", "192.0.2.1:8303", "frame 2"]),
        ("other_address", 1, "other-address", "server", 2, ["192.0.2.2:8303", "192.0.2.1:8303"]),
        ("address_changed", 1, "other-address", None, 3, [":34119 to 192.0.2.7:50999", "frame 112"]),
        ("address_changed", 3, "other-address", None, None, [":34119"]),
        ("rejoin", 1, "rejoined", None, 3, ["frame 165"]),
        ("redirect", 1, "redirected", None, 2, ["port 8305"]),
        ("map_loop", 1, "join-stalled", "client", None, ["whole map 12 times"]),
        ("map_chunk_as_offset", 1, "join-stalled", "client", None, ["chunk 896, and the map has 46"]),
        ("ack_8_bits", 1, "protocol-error", "client", None, ["frame 263, the ack is 8", "207", "its close"]),
        # One client ignores the second map_change, and one skips cl_start_info after it.
        ("bugs_075", 3, "join-stalled", "client", None, ["change of map", "owes ready"]),
        ("bugs_075", 4, "join-stalled", "client", None, ["change of map", "owes cl_start_info"]),
        # One restarts while the server holds its old slot.
        ("bugs_075", 8, "rejoined", None, 9, ["frame 644"]),
        ("bugs_075", 9, "no-answer", None, None, ["still sent to connection 8"]),
        # All clients here share an address and a token. One changes its port, and one's numbers wrap at 256.
        ("bugs_ddnet", 6, "other-address", None, 11, [":42206 to 127.0.0.1:42299"]),
        ("bugs_ddnet", 8, "protocol-error", "client", None, ["sequence number 0", "had reached 255"]),
        # Another's ack wraps at 256, under a second before its close.
        ("bugs_ddnet", 9, "protocol-error", "client", None, ["the ack is 1", "its close"]),
        ("banned_07", 1, "refused", "client", None, ["banned for 10 minutes"]),
        ("master_silent", 1, "no-answer", None, None, ["request_list in frame 1"]),
        ("ddnet20_bugs", 4, "protocol-error", "client", None, ["input_size is 42"]),
        ("ddnet20_bugs", 8, "join-stalled", "client", None, ["info ends before password"]),
    ],
)
def test_a_recorded_fault(name, number, cause, at_fault, goes_on, words):
    found = connection(name, number)
    assert (found["cause"], found["at_fault"], found["next"]) == (cause, at_fault, goes_on)
    assert [each for each in words if each not in found["ending"]] == []
    assert "silent" not in found["ending"]


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("other_address", [2, 3]),
        ("rejoin", [2, 3, 4]),
        ("redirect", [2]),
        ("bugs_075", [1, 2, 6, 7]),
        ("bugs_ddnet", [1]),
        ("ddnet20_bugs", [1]),
        ("ddnet20_healthy", [1]),
    ],
)
def test_those_that_work_have_no_cause(name, numbers):
    assert {(connection(name, each)["cause"], connection(name, each)["at_fault"]) for each in numbers} == {
        (None, None)
    }


@pytest.mark.parametrize(
    ("name", "warnings"),
    [
        ("never_acked", {"chunk-stuck"}),
        ("never_resent", {"chunk-stuck"}),
        ("icmp_error", {"unreachable", "no-reply"}),
        ("other_address", {"other-address"}),
        ("address_changed", {"other-address"}),
        ("master_silent", {"no-reply"}),
        ("banned_07", {"join-stalled"}),
        ("redirect", set()),
        ("ddnet20_healthy", set()),
    ],
)
def test_the_warnings(name, warnings):
    assert {each["code"] for each in report(name)["notes"] if each["severity"] != "info"} == warnings


def test_no_reply_guesses_no_cause_after_an_icmp_error():
    (text,) = (each["text"] for each in report("icmp_error")["notes"] if each["code"] == "no-reply")
    assert text == "4 requests and no answer; the client keeps trying, in spite of an ICMP error"


def test_a_ban_that_the_client_cannot_read_is_one_connection():
    assert len(report("banned_07")["connections"]) == 1


def test_a_new_port_keeps_its_player_and_lacks_no_frames():
    moved = connection("address_changed", 3)
    assert (moved["player"], moved["capture_gaps"]) == (connection("address_changed", 1)["player"], None)


def test_the_packets_before_the_proof_of_a_bad_ack_count_as_dropped():
    game = Game("0.7").enter()
    first = len(game.sent) + 1
    for _ in range(2):
        game.client(game.chunk(v07.Input(ack_snapshot=100)), ack=300)
    game.server(v07.SvMotd())  # chunk 300 did not exist, then
    for _ in range(3):
        game.client(game.chunk(v07.Input(ack_snapshot=100)), ack=300)
    ending = game.verdict().ending
    assert f"in frame {first}, the ack is 300" in ending and "dropped 5 packets" in ending


def test_dropped_packets_are_no_silence():
    assert connection("ack_8_bits", 1)["stalls"] == []


def test_a_change_of_map_is_a_join_again():
    entered = {number: connection("bugs_075", number)["entered"] for number in (1, 3, 4, 8)}
    assert entered == {1: True, 3: False, 4: False, 8: True}
    chat = run("export", "chat", path("bugs_075"))
    assert "left out 3 messages that the server drops" in chat.stderr


def test_unlike_faults_have_rows_of_their_own():
    rows = [each["text"] for each in report("bugs_ddnet")["notes"] if each["code"] == "ignored-by-peer"]
    assert sum("without a login" in each for each in rows) == 1 and any("sequence" in each for each in rows)
    assert not any("login" in each["text"] for each in connection("bugs_ddnet", 8)["notes"])
    assert any("login" in each["text"] for each in connection("bugs_ddnet", 7)["notes"])


def keep_alive(game, count, sides=("client", "server")):
    for _ in range(count):
        for side in sides:
            getattr(game, side)(Control() / v06.KeepAlive())
    return game


def with_icmp(game, sender, kind, mtu=None):
    """The error quotes a packet of the client's."""
    last = game.sent[-1]
    ends = (*game.ends[0], *game.ends[1])
    game.sent.append(IcmpError(last.frame + 1, last.time, *ends, "UDP", 40, sender, (3, 3), kind, mtu))
    return game


@pytest.mark.parametrize(
    ("sender", "kind", "at_fault"),
    [
        ("10.0.0.1", "port unreachable", "server"),
        ("10.0.0.9", "administratively prohibited", "path"),
        ("10.0.0.9", "host unreachable", None),
    ],
)
def test_an_icmp_error_explains_the_silence_before_it(sender, kind, at_fault):
    game = with_icmp(keep_alive(Game("0.7").enter(), 8, ["client"]), sender, kind)
    assert game.verdict()[:2] == ("unreachable", at_fault)


def test_an_icmp_error_that_has_passed_explains_nothing():
    game = keep_alive(with_icmp(Game("0.7").enter(), "10.0.0.9", "network unreachable"), 6)
    assert game.verdict().cause is None
    assert keep_alive(game, 8, ["client"]).verdict().cause == "silent"


def test_a_port_that_is_shut_after_the_close_is_no_fault():
    game = Game("0.7").enter().server(Control() / v07.Close(reason="Server shutdown"))
    game = keep_alive(
        with_icmp(keep_alive(game, 1, ["client"]), "10.0.0.1", "port unreachable"), 1, ["client"]
    )
    assert (game.verdict().cause, codes(game.read())) == ("kicked", [])


def test_a_time_out_of_a_side_that_was_on_the_wire_is_no_silence():
    game = keep_alive(Game("0.7").enter(), 9).server(Control() / v07.Close(reason="Timeout"))
    assert game.verdict()[:2] == ("no-answer", None)


def test_a_time_out_after_a_silence_is_no_kick():
    game = keep_alive(Game("0.7").enter(), 9, ["server"]).server(Control() / v07.Close(reason="Timeout"))
    assert game.verdict()[:2] == ("silent", None)


@pytest.mark.parametrize("dialect", ["0.6.5", "0.7", "ddnet"])
def test_a_wrong_token_that_lasts_is_the_senders_fault(dialect):
    game = Game(dialect).enter()
    for _ in range(4):
        game.client(Control() / v06.KeepAlive(), token="0badc0de")
    assert game.verdict()[:2] == ("protocol-error", "client")
    assert keep_alive(game, 1).verdict().cause is None


def later(source, seconds):
    return [replace(each, time=each.time + seconds) for each in source]


@each_dialect
def test_two_players_behind_one_address_are_not_linked(dialect):
    one, other = (keep_alive(Game(dialect, client_port=port).enter(), 9) for port in (50000, 50001))
    source = sorted(one.sent + later(other.sent[-18:], 0.1), key=lambda each: each.time)
    assert verdict(renumbered(source)).cause is None


@each_dialect
def test_a_client_that_restarts_on_another_port_has_rejoined(dialect):
    one, other = (Game(dialect, client_port=port).enter() for port in (50000, 50001))
    assert verdict(renumbered(one.sent + later(other.sent, 8))).cause == "rejoined"


@each_dialect
def test_a_new_port_is_found_in_every_dialect(dialect):
    game = Game(dialect).enter()
    game.ends = ("10.0.0.2", 50999), game.ends[1]
    for _ in range(9):
        game.chat()
    assert (game.verdict().cause, game.verdict(number=2).cause) == ("other-address", "other-address")


def test_a_server_may_tell_its_client_to_reconnect():
    game = Game("ddnet").enter().server(ddnet.Reconnect()).client(Control() / v06.Close())
    assert game.verdict()[:2] == ("redirected", None)


@pytest.mark.parametrize("address", ["10.0.0.255", "255.255.255.255", "224.0.0.1", "ff02::1"])
def test_a_broadcast_has_no_cause(address):
    requests = renumbered([replace(Game("0.7").sent[0], dst=address)] * 5)
    assert verdict(requests, quiet=9).cause is None


@pytest.mark.parametrize(
    ("answer", "cause"), [(None, "no-answer"), ("ForwardOk", None), ("ForwardError", "unreachable")]
)
def test_a_master_answers_a_heartbeat(answer, cause):
    game = Game("0.6.5", joined=False, client_port=8303, server_port=8300)
    for _ in range(4):
        game.send(Connless06() / Tag() / v06.Heartbeat(alt_port=8303))
    if answer:
        game.send(Connless06() / Tag() / getattr(v06, answer)(), to_server=False)
    assert (game.verdict().cause, "no-reply" in codes(game.read())) == (cause, True)


def test_an_ack_that_creeps_on_explains_the_time_out():
    """Only a lone resend of the oldest chunk is small enough for the path."""
    game = Game("0.7").enter().server(v07.SvMotd(), v07.SvMotd())
    for number in range(4, 12):
        game.server(v07.SvMotd()).acks[True] = number - 1
        game.server(*(game.chunk(v07.SvMotd(), sequence=each, resend=1) for each in (number, number + 1)))
        game.client(Control() / v06.KeepAlive(), ack=number)
    game.acks[True] = 11
    assert game.verdict().cause is None
    assert keep_alive(game, 9, ["client"]).verdict()[:2] == ("chunk-stuck", None)


def test_one_request_is_unanswered_only_once_the_capture_goes_on():
    request = Game("ddnet").sent[:1]
    assert (verdict(request).cause, verdict(request, quiet=4).cause) == (None, "no-answer")


@pytest.mark.parametrize("size", range(20, 29))
def test_an_info_that_is_cut_has_no_wrong_token(size):
    game = Game("ddnet").client(Control() / ddnet.Accept())
    game.client(game.chunk(bytes(v06.Info(password="hunter22"))[:size], id=1 << 1 | 1, sequence=1))
    assert "token-mismatch" not in codes(game.read())
