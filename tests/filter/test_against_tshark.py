"""The same expressions go through tshark and through our filter, and must find the same frames.

A Lua script gives tshark a few of our fields, from what was put into the packets, and a listener
for each expression, so that one run answers them all.
"""

import random
import subprocess
from decimal import Decimal

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap

import twdissect
from tests.support import needs
from twdissect.filter import compile_filter
from twdissect.layers import Chunk07, Header07, v07

pytestmark = needs("tshark")

TEXTS = ["gg", "GG wp", "Grüße", "A\a\b\f\v", "dead", "a\\d", "", "two\nlines", "8"]
TOKENS = [b"dead", b"\xde\xad\xbe\xef", b"\xfcAb\n", b"\xdc\0\0\x08"]
START = 1798211715  # 2026-12-25 15:15:15 UTC

SCRIPT = """
local header, chat = Proto("header", "header"), Proto("sv_chat", "sv_chat")
local token, message = ProtoField.bytes("header.token"), ProtoField.string("sv_chat.message")
local client, target = ProtoField.int32("sv_chat.client_id"), ProtoField.int32("sv_chat.target_id")
header.fields, chat.fields = {token}, {message, client, target}
function header.dissector(bytes, info, tree)
    tree:add(header, bytes()):add(token, bytes(3, 4))
    for _, each in ipairs(chats[info.number] or {}) do
        local branch = tree:add(chat, bytes())
        branch:add(message, each[1]); branch:add(client, each[2]); branch:add(target, each[3])
    end
end
DissectorTable.get("udp.port"):add(8303, header)
function header.init()  -- by now the fields are registered
    for index, expression in ipairs(expressions) do
        local is_valid, listener = pcall(Listener.new, "frame", expression)
        if is_valid then
            function listener.packet(info) print(index, info.number) end
        else
            print(index, "refused")
        end
    end
    expressions = {}
end
"""

EXPRESSIONS = r"""
    sv_chat.client_id != 8
    sv_chat.client_id !== 8
    sv_chat.client_id === 8
    sv_chat.client_id any_eq 8 and sv_chat.client_id any_ne 8
    sv_chat.client_id all_eq 8 or sv_chat.client_id all_ne 10
    any sv_chat.client_id != 8
    any sv_chat.client_id === 8
    all sv_chat.client_id !== 8
    all sv_chat.client_id > 1
    not all sv_chat.client_id <= 8
    all sv_chat.client_id in {1..10}
    sv_chat.client_id in {-1, 9..10}
    sv_chat.client_id not in {8, 10}
    !(sv_chat.client_id == 8)
    !sv_chat.client_id != 8
    sv_chat.client_id == 010
    sv_chat.client_id & 010
    all sv_chat.client_id & 0x0c == 0b1000
    sv_chat.client_id == 'a' || sv_chat.client_id == '\012'
    sv_chat.client_id == sv_chat.target_id
    sv_chat.client_id != sv_chat.target_id
    sv_chat.client_id !== sv_chat.target_id
    all sv_chat.client_id >= sv_chat.target_id
    sv_chat.message == "\101\a\b\f\v"
    sv_chat.message contains "\xc3\xbc"
    sv_chat.message contains "\xc3"
    sv_chat.message contains "\xfc"
    sv_chat.message contains "\u00fc"
    sv_chat.message contains "GG"
    sv_chat.message contains R"\d"
    all sv_chat.message contains "g"
    sv_chat.message > "a"
    sv_chat.message != gg
    sv_chat.message !== sv_chat.message
    sv_chat.message matches "^GG$"
    sv_chat.message matches "(?-i)GG"
    sv_chat.message matches "\b"
    sv_chat.message matches r"\bwp"
    sv_chat.message matches r"\xc3\xbc"
    sv_chat.message matches "two.lines"
    header.token == "dead"
    header.token contains "dead"
    header.token contains dead
    header.token != de:ad:be:ef
    header.token contains 'A'
    header.token matches "^dead"
    header.token matches "^\xfca"
    header.token matches r"^\xfc"
    header.token matches "[[:upper:]]"
    header.token matches r"\Nb\Z"
    sv_chat.message contains "" || frame contains "Grü"
    !frame contains "" && header.token contains "" && ip
    udp.port != 50000
    udp.port !== 8303
    udp.port in {9000..50000}
    all udp.port & 1 == 1
    tcp.port != 1
    tcp.port not in {1}
    ip.addr != 10.0.1.0/24
    ip.addr === 10.0.0.0/24
    ip.dst > 10.0.0.9/24
    ip.dst <= 10.0.0.0/24
    all ipv6.addr == fe80::/10
    ipv6 || ip && sv_chat
    not ip and sv_chat
    frame.time == "2026-12-25T15:15:16Z"
    frame.time >= "2026-12-25T15:15:16.1Z"
    frame.time_epoch == 1798211716.1
    frame.time_epoch > 01798211716
"""


def lua_string(text):
    return '"' + "".join(f"\\{byte:03}" for byte in text.encode()) + '"'


def make_capture(path):
    """Returns each frame's chat lines."""
    rng, numbers = random.Random(23), [-1, 1, 8, 8, 10, 97]
    networks = [IP(src="10.0.0.1", dst=client) for client in ("10.0.0.2", "10.0.1.7")]
    networks += [IPv6(src="fe80::1", dst=client) for client in ("fe80::2", "2001:db8::2")]
    frames, chats = [], []
    for index in range(60):
        chats.append([(rng.choice(TEXTS), *rng.choices(numbers, k=2)) for _ in range(index % 4)])
        packet = Header07(flags=[], token=rng.choice(TOKENS)) / Chunk07() / v07.RconAuthOn()
        for text, client, target in chats[-1]:
            packet /= Chunk07() / v07.SvChat(client_id=client, target_id=target, message=text)
        ethernet = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
        ports = UDP(sport=8303, dport=rng.choice([50000, 50001, 60000]))
        frames.append(ethernet / rng.choice(networks) / ports / bytes(packet))
        frames[-1].time = START + Decimal(index) / 10
    wrpcap(str(path), frames)
    return chats


def frames_in_tshark(capture, chats, expressions, script):
    """For each expression its frames' numbers, or ["refused"]."""
    lines = (",".join(f"{{{lua_string(text)},{a},{b}}}" for text, a, b in each) for each in chats)
    tables = "local chats = {" + ",".join(f"{{{each}}}" for each in lines) + "}\n"
    tables += "local expressions = {" + ",".join(map(lua_string, expressions)) + "}\n"
    script.write_text(tables + SCRIPT)
    command = ["tshark", "-nq", "-r", capture, "-X", f"lua_script:{script}"]
    found = {expression: [] for expression in expressions}
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        index, frame = line.split()
        found[expressions[int(index) - 1]].append(frame)
    return found


def our_frames(expression, packets):
    matches = compile_filter(expression).matches
    return [str(packet.frame) for packet in packets if matches(packet)]


def test_expressions_find_the_frames_that_tshark_finds(tmp_path):
    version = subprocess.run(["tshark", "-v"], capture_output=True, text=True, check=True).stdout
    if " 4.0." not in version.partition("\n")[0] or "with Lua" not in " ".join(version.split()):
        pytest.skip("needs tshark 4.0 with Lua, whose language the manual describes")
    capture, expressions = tmp_path / "chat.pcap", [line.strip() for line in EXPRESSIONS.strip().split("\n")]
    theirs = frames_in_tshark(capture, make_capture(capture), expressions, tmp_path / "fields.lua")
    packets = list(twdissect.read(capture, dialect="0.7"))
    assert {each: our_frames(each, packets) for each in expressions} == theirs
    assert sum(0 < len(frames) < len(packets) for frames in theirs.values()) > 0.9 * len(expressions)
