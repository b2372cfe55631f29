"""A filter that is wrong gets one line that says where and why."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import CAPTURES, run
from twdissect.filter import FilterError, compile_filter
from twdissect.filter.syntax import MAX_DEPTH, MAX_LENGTH


@pytest.mark.parametrize(
    ("expression", "column", "advice"),
    [
        ("  ", None, "empty"),
        ("frame = 3", 7, "=="),
        ("sv_chat & input", 11, "&&"),
        ("frame >", 8, "ends before a value"),
        ("(frame > 3", 11, "closing )"),
        ("frame > 3 3", 11, "&& or ||"),
        ("frame in 3", 10, "a set"),
        ("frame in {}", 11, "a value"),
        ('sv_chat.message == "gg', 20, "never closed"),
        ("vital &&\n  sv_caht", 12, "did you mean sv_chat?"),
        ("cl_say.mesage", 1, "did you mean message?"),
        ("cl_sai.message", 1, "cl_say.message"),
        ("input.jump", 1, "did you mean input.input.jump?"),
        ("ack > 1", 1, "header.ack"),
        ("header.zzz", 1, "num_chunks"),
        ("frame.time_relative < 2", 1, "write time_relative"),
        ("udp.length > 100", 1, "write length"),
        ("tcp.stream == 0", 1, "write connection"),
        ("udp.sport == 1", 1, "did you mean port"),
        ("ip == 10.0.0.1", 1, "compare a field, such as ip."),
        ("100 < frame", 1, "starts with the name"),
        ("ddnet", 1, "write dialect == ddnet"),
        ("0.7", 1, "write dialect == 0.7"),
        ("metin2", 1, "write game == metin2"),
        ("teeworlds.sv_chat.message", 1, "write sv_chat.message"),
        ('udp contains "x"', 1, "write udp && frame contains"),
        ("frame == 08", 10, "octal; write 8"),
        (r'player == "\777"', 11, "out of range"),
        (r'player == "\ud800"', 11, "out of range"),
        ("player == \ud800", 11, "not a valid character"),
        ("cl_say.message contains frame", 16, 'write "frame"'),
        ("player in {a, name}", 15, "a set cannot hold the field name"),
        ("ip.src == ${ip.src}", 11, "selected packet"),
        ('player ~ "a{,2}"', 10, "write {0,"),
        (r'player ~ r"\v"', 10, r"write \x0b"),
        ("all port", 9, "ends before a comparison"),
        ("zzzzzz", 1, "twdissect explain"),
        ('frame == "3"', 10, "takes a number"),
        ("frame in {1, two}", 14, "takes a number"),
        ("length contains 3", 8, "contains does not apply"),
        ("frame contains 3", 16, "text in quotes, or bytes in hex"),
        ("sport == ${src}", 7, "cannot compare"),
        ("sport == ${nothing}", 10, "or item is named"),
        ("sport == $dport", 10, "${name}"),
        ("time > 25:61", 8, "clock time"),
        ('name ~ "((a{99}){99}){99}"', 8, "too large"),
        ("cl_say.message > 5", 18, "text in quotes"),
        ("cl_say.mode == wisper", 16, "did you mean whisper?"),
        ("header.flags == compresion", 17, "did you mean compression?"),
        ("note == resnd", 9, "did you mean resend?"),
        ("direction == up", 14, "to_server, to_client"),
        ("kind == gc", 9, "GC"),
        ("dialect == 0.6", 12, "0.6.4"),
        ("name == character", 9, "snapshot item"),
        ("vital == maybe", 10, "true or false"),
        ("src == 10.1", 8, "IP address"),
        ("header.token == abc", 17, "hex"),
        ("sv_chat == 1", 1, "compare a field"),
        ('name matches "("', 14, "expression is not valid"),
        ('name matches "a{99999999999999999999}"', 14, "expression is not valid"),
        pytest.param(f'name ~ "{"(" * 5000}{")" * 5000}"', 8, "expression is not valid", id="deep regex"),
        pytest.param("(" * 5000 + "vital" + ")" * 5000, None, "nested", id="parentheses"),
        pytest.param("!" * (MAX_DEPTH + 1) + "vital", None, "nested", id="negations"),
        pytest.param("x" * (MAX_LENGTH + 1), None, "longer", id="length"),
        pytest.param("frame == " + "9" * 5000, 10, "takes a number", id="digits"),
        ('__import__("os")', 11, "functions such as"),
        ("vital \x1b[2J", 7, r"\x1b"),
    ],
)
def test_mistake(expression, column, advice):
    with pytest.raises(FilterError) as caught:
        compile_filter(expression)
    assert caught.value.column == column
    assert advice in str(caught.value)
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 200


def test_long_and_deep_filters_within_the_limits_run(captures):
    packet = captures["full_075"][0]
    assert compile_filter(" || ".join(f"frame == {frame}" for frame in range(2000, 0, -1))).matches(packet)
    assert compile_filter("!" * MAX_DEPTH + "frame").matches(packet)


def test_the_command_line_exits_with_2_before_it_reads():
    result = run("read", CAPTURES / "full_075.pcap", "-Y", "sv_caht", exit_code=2)
    assert "sv_chat" in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("operator", ["in", "not in", "===", "!=="])
def test_an_error_repeats_no_password_in_a_set(operator):
    expression = f'rcon_auth.password {operator} {{"a}}", "hunter2"}} &&'
    said = run("read", CAPTURES / "full_075.pcap", "-Y", expression, exit_code=2).stderr
    assert "rcon_auth.password" in said and "hunter2" not in said


@pytest.mark.parametrize("command", ["read", "stats"])
def test_a_message_of_another_game_is_named_when_nothing_matches(command):
    warning = run(command, CAPTURES / "wrongpw_065.pcap", "-Y", "chat", columns=200).stderr
    assert "Teeworlds 0.6.5 has no chat; did you mean sv_chat" in warning
    assert "has no" not in run(command, CAPTURES / "wrongpw_065.pcap", "-Y", "sv_chat").stderr


NAMES = """frame id name addr port note note.text header header.flags header.token header.phase
    snapshot.crc_ok snapshot.removed character.weapon info.password info.flags info.clients
    info.clients.name input.input.jump character.id client_info.name unmapped.data login3.client_key
    map_data.data unknown.data extra sv_tune_params.gravity list.servers.address pickup.type"""
VALUES = r"""0 -1 1.5 1e999 0x 0xff ff "" "a" "\ud800" "[" true hammer resend ::1 10.0.0.0/8
    1..2 a..b ٣ , { } ( ) !"""
OPERATORS = ["== %s", "!= %s", "< %s", ">= %s", "contains %s", "~ %s", "in {%s}", "not in {%s}", "%s"]
OPERATORS += ["=== %s", "!== %s", "& %s"]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    st.sampled_from(NAMES.split()), st.sampled_from(OPERATORS), st.sampled_from(VALUES.split()) | st.text()
)
def test_a_filter_is_refused_or_else_runs_on_any_packet(captures, name, operator, value):
    try:
        compiled = compile_filter(f"{name} {operator % value}")
    except FilterError as error:
        assert str(error).isprintable()
        return
    for packet in (packet for each in captures.values() for packet in each[:40]):
        assert compiled.matches(packet) or not compiled.highlights(packet)
