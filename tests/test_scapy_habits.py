"""What Scapy's users do with any layer works with ours."""

import random
import socket
import subprocess
import sys

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Raw, fuzz, rfc
from scapy.utils import rdpcap
from scapy.volatile import RandNum

import twdissect
from tests.support import CAPTURES, run_apart
from twdissect import layers
from twdissect.fields.layer import PUBLIC_NAMES
from twdissect.layers import (
    CGStream,
    Chunk06,
    Chunk07,
    ClSay,
    Connless07,
    Control,
    GCStream,
    Header064,
    Header065,
    Header07,
    SequenceByte,
    Teeworlds,
    cg,
    gc,
    v07,
)


def fields_of_say(packet):
    (message,) = twdissect.decode(bytes(packet), dialect="0.7").messages
    return message.fields


def test_every_layer_can_be_fuzzed():
    random.seed(1)
    for layer in PUBLIC_NAMES:
        fuzzed = fuzz(layer())
        fuzzed.show(dump=True)
        built = bytes(fuzzed)
        if layer.wire_kind.isupper():  # Metin2's opcode is left alone
            assert built[0] == bytes(layer())[0]


def test_fuzzed_values_differ_and_stay_framed():
    random.seed(2)
    packet = Header07() / Chunk07(sequence=1) / fuzz(ClSay(mode="all"))
    said = [fields_of_say(packet) for _ in range(20)]
    assert len({each["target"] for each in said}) == len({str(each) for each in said}) == 20
    assert all(each["mode"] == "all" and "extra" not in each for each in said)
    assert len({bytes(fuzz(Header07() / Chunk07() / ClSay())) for _ in range(20)}) == 20


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("target", (0, 3), [0, 1, 2, 3]),
        ("target", range(63, 65), [63, 64]),
        ("target", [7, (1, 2)], [7, 1, 2]),
        ("target", RandNum(5, 5), [5]),
        ("mode", ["all", "team"], ["all", "team"]),
        ("message", ["a", b"longer"], ["a", "longer"]),
    ],
)
def test_a_range_or_a_list_gives_a_packet_for_each(name, given, expected):
    packets = Header07() / Chunk07() / ClSay(**{name: given})
    assert repr(given) in packets.show(dump=True)
    assert [fields_of_say(packet)[name] for packet in packets] == expected


def test_a_list_that_is_one_value_stays_so():
    assert len(list(Header07(flags=["resend", "control"], token=[1, 2, 3, 4]))) == 1
    assert [bytes(each)[-1] for each in Header07(flags=[], token=[1, 2])] == [1, 2]


def test_sr1_gets_the_answer(namespace):
    request = Header07() / Control() / v07.TokenMessage(response_token="c1c2c3c4")
    client = (
        "from scapy.all import *; from twdissect.layers import *\n"
        "conf.L3socket = L3RawSocket\n"
        f"for request in (Raw({bytes(request)!r}), {request.command()}):\n"
        "    answer = sr1(IP(dst='127.0.0.1') / UDP(dport=8303, sport=9) / request, timeout=20, verbose=0)\n"
        "    print(answer[v07.TokenMessage].response_token.hex())"
    )
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 8303))
        server.settimeout(30)
        with subprocess.Popen([sys.executable, "-c", client], stdout=subprocess.PIPE, text=True) as asking:
            for _ in range(2):
                server.sendto(bytes.fromhex("040000c1c2c3c405536cc8c2"), server.recvfrom(2048)[1])
            assert asking.stdout.read() == "536cc8c2\n" * 2


def test_rfc_draws_the_wire():
    rows = [row for row in rfc(Header07, ret=True).splitlines() if row.startswith("|")]
    cells = [(cell.strip(), (len(cell) + 1) // 2) for row in rows for cell in row.split("|")[1:-1]]
    assert cells == [("UNU", 2), ("FLAGS", 4), ("ACK", 10), ("NUM CHUNKS", 8), ("TOKEN", 8), ("", 24)]
    with pytest.raises(AttributeError, match="twdissect explain"):
        rfc(Chunk07)


def shown_names(packet):
    return [line.partition("=")[0].strip() for line in packet.show(dump=True).splitlines() if "=" in line]


def test_show_has_only_what_is_on_the_wire():
    packet = Header07() / Chunk07(sequence=1) / ClSay()
    expected = "unused flags ack num_chunks token resend vital size sequence id mode target message"
    assert shown_names(packet) == shown_names(Header07(bytes(packet))) == expected.split()
    assert "token" not in shown_names(Header065(bytes(3))) and "sequence" not in shown_names(Chunk06())


def assert_command_rebuilds(packets):
    names = {}
    exec("from scapy.all import *; from twdissect.layers import *", names)
    for packet in packets:
        assert bytes(eval(packet.command(), names)) == bytes(packet), packet.command()


@pytest.mark.parametrize("name", ["full_075", "full_ddnet", "wrongpw_065", "serverinfo_ddnet"])
def test_command_rebuilds_a_captures_packets(name):
    packets = rdpcap(str(CAPTURES / f"{name}.pcap"), count=80)
    assert all(Teeworlds in packet for packet in packets)
    assert_command_rebuilds(packets)


def test_command_rebuilds_every_layer():
    assert_command_rebuilds(layer(bytes(layer())) for layer in PUBLIC_NAMES)
    unspared = Header064(flags="compression", spare_byte=False) / Raw(b"\0")
    assert bytes(Header064(bytes(unspared)).copy()) == bytes(unspared)
    assert_command_rebuilds([Header064(bytes(unspared))])


def test_command_rebuilds_streams_and_padded_frames():
    chat = CGStream(packets=[cg.Chat(message="hi"), SequenceByte(sequence=0xAF)])
    phase = GCStream(bytes(gc.Phase()) + bytes(3))
    frame = Ether(src="2:0:0:0:0:1", dst="2:0:0:0:0:2") / IP(src="10.0.0.1") / TCP() / chat
    assert_command_rebuilds([chat, phase, Ether(bytes(frame) + bytes(4))])


def test_teeworlds_finds_any_header():
    for header in (Header07(), Header064(), Connless07()):
        assert (UDP() / header)[Teeworlds] == header
    assert Teeworlds not in UDP() / Raw(b"x") and Teeworlds not in cg.Chat()


@pytest.mark.parametrize(
    ("packet", "missing"),
    [
        (Header07() / ClSay(), "Chunk07"),
        (Header07() / Chunk07() / ClSay() / ClSay(), "Chunk07"),
        (Header07() / v07.Close(), "Control"),
        (layers.Connless06() / layers.v06.RequestInfo(), "Tag"),
    ],
    ids=range(4),
)
def test_a_message_without_its_chunk_says_what_to_stack(packet, missing):
    with pytest.raises(ValueError, match=f"stack {missing}"):
        bytes(packet)


def test_a_field_may_have_the_name_of_a_keyword(tmp_path):
    (tmp_path / "mod.py").write_text(
        "from scapy.fields import ByteField\n"
        "from twdissect.layers import *\n"
        "class SvClass(GameMessage, id=31):\n"
        "    fields_desc = [\n"
        "        U8('class'), Bytes('from', 'class'), Array(U8('for'), 'class').when('class', 1),\n"
        "        ByteField('in', 0),\n"
        "    ]\n"
        "assert bytes(SvClass(class_=1, from_='02', for_=[3], in_=4)) == bytes([1, 2, 3, 4])\n"
    )
    words = "--load", tmp_path / "mod.py", "--as", "0.7", "--json", "-Y", "sv_class.class == 1"
    done = run_apart("decode", *words, "000001 11223344 0005 3e 01020304")
    assert '"fields":{"class":1,"from":"02","for":[3],"in":4}' in done.stdout, done.stderr
