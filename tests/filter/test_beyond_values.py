"""Times, `frame contains`, a field against a field, and `&`."""

import time
from itertools import pairwise

import pytest

import twdissect
from tests.support import run
from twdissect.common.compiled import replace
from twdissect.fields.field import DisplayOptions
from twdissect.filter import compile_filter
from twdissect.layers import Chunk07, Header07, v07

WIRE = Header07(flags=["compression"], ack=10, token="536cc8c2") / Chunk07(vital=1, sequence=5)
WIRE /= v07.SvChat(mode="team", client_id=2, target_id=2, message="Grüße 42 frame")
WIRE /= Chunk07(id=120) / b"\xffhello dead"
MOMENT = 1798211715.25  # 2026-12-25 15:15:15.25 UTC


@pytest.fixture(scope="module")
def packet():
    ends = {"src": "10.1.2.3", "sport": 8303, "dst": "10.1.2.3", "dport": 50000}
    found = twdissect.decode(bytes(WIRE), dialect="0.7")
    return replace(found, frame=8, time=MOMENT, player="nameless tee", **ends)


@pytest.fixture
def two_hours_east(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("needs to set the time zone")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX-2")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("expression", "matches"),
    [
        ('player == "nameless tee"', True),
        ("player contains x", False),
        ('frame contains "Grüße"', True),  # though the wire is compressed
        ('frame contains "dead"', True),
        ("frame contains dead", False),
        ("frame contains ff:68", True),
        (r'frame contains "\xffh"', True),
        ('frame matches "HEL+o"', True),
        ('frame contains "HELLO"', False),
        ('unknown.data matches "^.hello"', True),
        (r'unknown.data contains "\xffhel"', True),
        ('sv_chat.message matches "[[:digit:]]{2}"', True),
        (r'sv_chat.message matches "(?<=4)(2) \w+\Z"', True),
        ("sport < dport", True),
        ("sport == dport", False),
        ("sport != ${dport}", True),
        ("port == dport", True),
        ("src == dst", True),
        ("sv_chat.client_id == sv_chat.target_id", True),
        ("sv_chat.mode == sv_chat.client_id", True),
        ("sv_chat.client_id == cl_say.target", False),
        ('sv_chat.message contains "frame"', True),
        ("player == player", True),
        ("player contains input", False),  # a message's name stays a word
        ('sv_chat.message matches "^GRÜ.E"', True),
        (r'sv_chat.message matches "^gr\xc3"', True),
        (r'frame contains "\u00ffhello"', False),  # only Metin2 has a code page
        ("sv_chat.message contains ${player}", False),
        ("${name} == sv_chat", True),
        ("header.ack & 2", True),
        ("header.ack & 1", False),
        ("header.ack & 0x0c == 8", True),
        ("header.ack bitwise_and 3 != 2", False),
        ("header.ack & 3 in {1..2}", True),
        ("header.flags & compression", True),
        ("header.flags & resend", False),
        ("header.ack&2&&frame", True),
    ],
)
def test_matches(packet, expression, matches):
    assert compile_filter(expression).matches(packet) is matches


@pytest.mark.parametrize(
    ("comparison", "matches"),
    [
        ('== "2026-12-25 17:15:15"', True),
        ('== "2026-12-25 15:15:15"', False),
        ('== "2026-12-25 15:15:15 UTC"', True),
        ("> 2026-12-25T15:15:15.2Z", True),
        ("> 2026-12-25T16:15:15.3+01:00", False),
        ("== 2026-12-25", True),
        ("< 2026-12-25", False),
        ('>= "Dec 25, 2026 17:15:15.250000000"', True),
        ("== 17:15", True),
        ("== 15:15Z", True),
        ("> 9:30", True),
        ("in {17:15:00..17:15:15}", False),
        (f"== {MOMENT}", True),
    ],
)
def test_dates_and_clock_times(packet, two_hours_east, comparison, matches):
    assert compile_filter(f"time {comparison}").matches(packet) is matches


def test_time_delta_counts_from_the_packet_before_even_if_that_is_hidden(captures):
    packets = captures["full_075"]
    pauses = [now.frame for before, now in pairwise(packets) if now.time - before.time > 0.06]
    pausing = compile_filter("frame > 0 && time_delta > 0.06")
    assert [each.frame for each in packets if pausing.matches(each)] == pauses != []


def test_frame_contains_finds_text_in_the_code_page_of_metin2(packet):
    in_metin2 = replace(packet, dialect="metin2")
    assert compile_filter('frame contains "ÿhello"').matches(in_metin2)
    assert not compile_filter(r'frame contains "\xc3\xbfhello"').matches(in_metin2)


def test_frame_contains_finds_no_masked_password():
    packet = twdissect.decode(bytes(Header07() / Chunk07() / v07.RconAuth(password="hunter2")), dialect="0.7")
    assert not compile_filter('frame contains "hunt"').matches(packet)
    assert compile_filter('frame contains "hunt"', display=DisplayOptions(show_secrets=True)).matches(packet)


def test_a_regular_expression_that_backtracks_ends_the_run():
    wire = bytes(Header07() / Chunk07() / v07.ClSay(message="a" * 200 + "!")).hex()
    result = run("decode", wire, "--as", "0.7", "-Y", 'cl_say.message matches "^(a|aa|a*a)+$"', exit_code=2)
    assert "backtracks" in result.stderr
    assert result.stderr.count("\n") == 1
