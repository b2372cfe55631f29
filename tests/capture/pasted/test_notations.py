import contextlib
import random
import subprocess

import pytest

from tests.support import needs, run_json
from tests.support.frames import CLOSE, DATA, IPV4, IPV6, TCP, ethernet, frame, ipv4, ipv6, pcap, tcp, udp
from twdissect.capture.pasted import MAX_PASTED_BYTES, read_pasted
from twdissect.capture.records import BarePayload, CaptureCounters, Datagram
from twdissect.common.errors import CaptureError

# Text columns that look like hex, spaces and bars at a row's edges, repeated rows, every byte.
AWKWARD = [
    *((b"ab cd ef 01 23 " * 3)[:size] for size in range(1, 36)),
    *((b"deadbeef" * 5)[:size] for size in range(1, 36)),
    b"  |'\"{ # // |   " * 3 + b" ",
    CLOSE + bytes(100) + b"end",
    bytes(64),
    bytes(range(256)),
]
ROWS = """\
00000000  04 0a 00 cf 2e de 1d 04  61 62 63 64 65 66 30 31  |........abcdef01|
00000010  61 62                                             |ab|
"""


def decode(text):
    warnings = []
    return list(read_pasted(text, CaptureCounters(warn=warnings.append))), warnings


def payloads(text, warning=None):
    datagrams, warnings = decode(text)
    assert [warning in text for text in warnings] == [True] if warning else not warnings
    return [datagram.payload for datagram in datagrams]


def output(command, data):
    return subprocess.run(command.split(), input=data, capture_output=True, check=True).stdout


def tool(command):
    return pytest.param(command, marks=needs(command.split()[0]))


@pytest.mark.parametrize(
    "text",
    [
        "040a00cf2ede1d04",
        "  04 0A 00 CF 2E DE 1D 04\n\n",
        "04:0a:00:cf:2e:de:1d:04",
        "04-0A-00-CF-2E-DE-1D-04",
        "040a 00cf\t2ede\xa01d04",
        "0x040a00cf2ede1d04",
        "0x4, 0xa, 0x0, 0xcf, // header\n0x2e, 0xde, 0x1d, 0x04",
        "0x040x0a0x000xcf0x2e0xde0x1d0x04",
        r"\x04\x0a\x00\xcf\x2e\xde\x1d\x04",
        "# from the log\n```text\n04 0a 00 cf \\\n2e de 1d 04\n```",
        "> `040a00cf2ede1d04`",
        "/* Frame (8 bytes) */\nstatic const unsigned char pkt1[8] = {\n"
        "0x04, 0x0a, 0x00, 0xcf, /* }.\"' */\n0x2e, 0xde, 0x1d, 0x04 /* 00 */\n};",
        "new byte[] {4, 10, 0, -49, 0x2e, (byte) 0xde, 29, 4}",
        "let data: [u8; 8] = [4, 10, 0, 207, 46, 222, 29, 4];",
        "[04 0a 00 cf 2e de 1d 04]",
        repr(CLOSE),
        repr((CLOSE, ("10.10.10.10", 8303))),
        f"[2026-03-04 05:06:07,123] [INFO] [77] packet #3, bytes(8): {CLOSE!r}",
        ">>> data.hex()\n'040a00cf2ede1d04'",
        "bytes([4, 10]) + b'\\0' + bytes.fromhex('cf2e') + \\\n bytearray(b'\\xde\\x1d\\x04')",
        "p = b'\\x04\\n'\np += bytes(1)\np += b'\\xcf.\\xde\\x1d\\x04'",
        "[net] got <Buffer 04 0a 00 cf 2e de 1d 04>",
        "{ data: <Buffer 04 0a 00 cf 2e de 1d 04>, port: 8303 }",
        "Buffer.from('040a00cf2ede1d04', 'hex')",
        '{"type":"Buffer","data":[4,10,0,207,46,222,29,4]}',
        "Uint8Array(8) [\n   4,  10,  0, 207,\n  46, 222, 29,   4\n]",
        "(gdb) x/8xb buf\n0x4040 <buf>:\t0x04\t0x0a\t0x00\t0xcf\n0x4044 <buf+4>:\t0x2e\t0xde\t0x1d\t0x04",
        '$1 = "\\004\\n\\000\\317.\\336\\035\\004"',
        "# token: a1b2c3d4\n040a00cf2ede1d04  # token: cf2ede1d",
        repr(bytearray(CLOSE)),
        "data = (b'\\x04\\n\\0\\317'  # it's split\n    b\".\\xde\\x1d\\x04\")",
        '"\\x04\\x0a\\x00\\xcf" \\\n"\\x2e\\xde\\x1d\\x04"',
        "bytes.fromhex(“040a00cf 2ede1d04”)",
        "0000   04 0a 00 cf 2e de 1d 04                           ····.···",
        "00000000: 040a 00cf 2ede 1d04 ........",
    ],
)
def test_every_notation_gives_the_same_bare_payload(text):
    assert decode(text) == ([BarePayload(CLOSE)], [])


@pytest.mark.parametrize(
    "prefix",
    [
        "2026-03-04 05:06:07 D network: ",
        "2026-03-04 05:06:07 ",
        "2026-03-04T05:06:07.123Z | ",
        "05:06:07.123 ",
        "1798211715.383505 ",
        "12: ",
        "[12:30:45] ",
        "[5f3a9c01][network]: ",
        "Mar 04 05:06:07 host game[12]: recv 16 bytes from 10.10.10.10:8303 ",
        "packet #3 from udp://host -> ",
        "send len=16 ",
    ],
)
def test_a_logs_prefix_is_skipped_with_a_warning(prefix):
    for digits in CLOSE.hex(" "), CLOSE.hex(), CLOSE.hex(" ", 2), "0000  " + CLOSE.hex(" ") + "  ........":
        assert payloads(prefix + digits, "log's prefix") == [CLOSE]
    assert payloads(f"{prefix}{CLOSE.hex(' ')}\n{prefix}04 00 00", "on 1 more") == [CLOSE, b"\4\0\0"]


def test_logged_lines_are_joined_only_if_they_are_wrapped():
    row = "net: " + "ab " * 16 + "\n"
    assert [len(each.payload) for each in decode(row * 2)[0]] == [16, 16]
    assert [len(each.payload) for each in decode(row * 2 + "net: ab")[0]] == [33]


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("padding_expression", 520, "token"),
        ("gdb", 8, "keep_alive"),
        ("game_log", 16, "close"),
        ("node_buffer", 16, "close"),
    ],
)
def test_pastes_from_bug_reports(name, size, message):
    [packet] = run_json("decode", input=(DATA / f"{name}.txt").read_bytes())
    assert (packet["length"], [each["name"] for each in packet["messages"]]) == (size, [message])
    assert packet["messages"][0]["fields"].get("reason", "no room") == "no room"
    assert not packet["notes"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_as_windows_saves_it(encoding, newline):
    assert payloads(ROWS.replace("\n", newline).encode(encoding)) == [CLOSE + b"abcdef01ab"]


@pytest.mark.parametrize(
    "command", [*map(tool, ["xxd", "xxd -a", "xxd -u -g1 -c8", "xxd -c256", "hexdump -C", "od -Ax -tx1z"])]
)
def test_dumps_of_files(command):
    assert payloads(b"".join(output(command, payload) for payload in AWKWARD)) == AWKWARD


@pytest.mark.parametrize(
    "command",
    [
        *(tool(f"tcpdump -nr - {options}") for options in ["-x", "-X", "-xx", "-XX", "-vveX --number"]),
        *(tool(f"tshark -r - {options}") for options in ["-x", "-PVx"]),
    ],
)
def test_dumps_of_captures(command):
    frames = [*map(frame, AWKWARD), frame() + bytes(10), ethernet(ipv6(udp()), IPV6)]
    text = output(command, pcap([*frames, ethernet(ipv4(tcp(CLOSE), TCP))]))
    assert payloads(text) == [*AWKWARD, CLOSE, CLOSE, CLOSE]
    assert {datagram.sport for datagram in decode(text)[0]} == {50000}


@needs("tshark")
def test_tshark_fields_are_a_packet_per_line():
    assert payloads(output("tshark -r - -T fields -e udp.payload", pcap(map(frame, AWKWARD)))) == AWKWARD


@needs("xxd")
def test_wrapped_hex_is_joined():
    assert payloads(output("xxd -p", bytes(range(70))), "joined") == [bytes(range(70))]
    assert payloads(output("xxd -p -c 7", frame())) == [CLOSE]
    assert payloads(output("xxd -i", bytes(range(70)))) == [bytes(range(70))]


def test_python_literals_round_trip():
    assert payloads("\n".join(map(repr, AWKWARD))) == AWKWARD
    assert payloads(repr(AWKWARD)) == AWKWARD


@pytest.mark.parametrize(
    ("text", "expected", "warning"),
    [
        ("0102\n\n0304", ["0102", "0304"], None),
        ("01\n0203", ["01", "0203"], None),
        ("0102\n0304", ["0102", "0304"], "each line"),
        ("char a[] = {0x01};\nchar b[] = {0x02};", ["01", "02"], None),
        ("{10, 20}", ["0a14"], "decimal"),
        ("b'\\x04' + b'\\0' * 2 + bytes([7] * 2)", ["0400000707"], None),
        ("char a[4] = {0x01, 0x02};", ["0102"], "size is 4"),
        (
            "0x1000:\t0x01\n0x1001:\t0x02\n0x1000:\t0x03\n(gdb) x/1xb p\n0x2000:\t0x04",
            ["0102", "03", "04"],
            None,
        ),
        ("\n".join(["00" * 16, "01", "00" * 16, "02"]), ["00" * 16, "01", "00" * 16, "02"], "each line"),
        (ipv4(udp()).hex() * 2, [CLOSE.hex()], "36 bytes past its IP length"),
        ("1.5 udp 10.0.0.1:1 > 10.0.0.2:2 0102", ["0102"], None),
        ("0000 0000 0800", ["000000000800"], None),
        ("0000 01 02", ["0102"], "read as an offset"),
        ("0010  01 02   ..", ["0102"], "starts at offset 0x10"),
        ("0000  01 02   ab", ["0102"], "does not match"),
        ("Frame (1 byte):\n0000  01   .\nReassembled TCP (1 byte):\n0000  02   .", ["01"], None),
        ("00000000  01   .\n    00000000  02   .\n00000001  03   .", ["01", "02", "03"], "followed"),
        (f"00000000  01\n\t00000000  {'02 ' * 16}\n00000001  03", ["01", "02" * 16, "03"], "followed"),
    ],
)
def test_judgement_calls(text, expected, warning):
    assert [payload.hex() for payload in payloads(text, warning)] == expected


@pytest.mark.parametrize(
    "header",
    [b"", ethernet(b""), b"\2\0\0\0", bytes(14) + IPV4.to_bytes(2), IPV4.to_bytes(2) + bytes(18)],
    ids=["raw", "Ethernet", "loopback", "cooked", "cooked v2"],
)
@pytest.mark.parametrize("kept", [8, 5])
def test_headers_are_removed_even_from_a_cut_packet(header, kept):
    datagrams, _ = decode((header + ipv4(udp())[: 28 + kept]).hex())
    assert datagrams == [Datagram(1, None, "10.0.0.1", 50000, "10.0.0.2", 8303, CLOSE[:kept], 8)]


def test_a_payload_that_only_starts_like_a_header_stays_whole():
    rng = random.Random(4)
    packets = [rng.choice([b"\x45\0", b"\x60\0"]) + rng.randbytes(rng.randrange(90)) for _ in range(100)]
    assert payloads("\n\n".join(packet.hex() for packet in packets)) == packets


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "no hex bytes"),
        ("04 0a\n00 cg", "line 2: 'cg' is not hex"),
        ("040a0", "line 1: '040a0' has an odd number"),
        ("04 \x1b]0", r"'\x1b]0' is not hex"),
        ("04 0a 00 cg 12 34", "'cg' is not hex"),
        ("header: 10 00 00 payload: 04 6e", "'header' is not hex"),
        ("port: 8303 10 00 00", "'port' is not hex"),
        ("net: 04 0a 00\nnet: connection closed", "line 2: 'net' is not hex"),
        ("net: 04 0a 00\nb'\\x04'", "in one notation"),
        ("04 0a ... 1d 04", "'...' stands for bytes that were left out"),
        ("04 0a\n...\n1d 04", "line 2: '...' stands for"),
        ("<Buffer 10 00 ... 470 more bytes>", "toString('hex')"),
        ("Uint8Array(520) [\n 4, 0,\n ... 420 more items\n]", "line 3: '... 420 more items'"),
        ("$1 = \"\\004\", '\\000' <repeats 508 times>", "x/NNxb"),
        ("0x7ffc11223340:\t0x5a000704\t0x005d5c5b", "x/NNxb"),
        ("0x7ffc11223340:\t16\t10\t20", "x/NNxb"),
        ("0x7ffc11223340:\t0x04\t0x07\n0x7ffc11223344:\t0x00", "line 2: address 0x7ffc11223344 should be"),
        ("0x7ffc11223340:\t0x04\n0x7ffc11223341:\tCannot access memory", "line 2"),
        ("p = b'\\x04' + token", "'+ token' changes the bytes"),
        ("p = header + b'\\x04'", "'p = header +' changes the bytes"),
        ("p = header + bytes([4, 0])", "changes the bytes"),
        ("p = (b'\\x04'\n     + token)", "line 2: '+ token)' changes"),
        ("p = b'\\x04'\np += token\np += b'a'", "line 2: 'p += token' changes"),
        ("p = b'\\x04'\np.append(5)", "line 2: 'p.append(5)' changes"),
        ("b'\\x04'.ljust(520)", "changes the bytes"),
        ("b'\\x04\\x00'[1:]", "changes the bytes"),
        ("(b'a' + b'b') * 2", "changes the bytes"),
        ("b'a' + 8 * b'b'", "changes the bytes"),
        ("b'a' + b'b' * (520 - 12)", "changes the bytes"),
        ("b'a' + b'b' * 520 - 12", "changes the bytes"),
        ("b'a' * 999999999", "over the limit"),
        ("b'a' + bytes(999999999)", "over the limit"),
        (ROWS + CLOSE.hex() * 2, "line 3"),
        (ROWS + repr(CLOSE), "line 3"),
        ("p = b'a'\np = p * 2", "line 2: 'p = p * 2' changes"),
        ("p = b'a'\nsend(p + token)", "line 2: 'send(p + token)' changes"),
        ("f'\\x04{token}'", "changes the bytes"),
        ("client: b'a'\nserver: 04 0a", "line 2: '04 0a' is outside"),
        ("04 0a /* 00", "never closed"),
        ("0x7ffc11223340:\t4 '\\004'\t7 '\\a'", "x/NNxb"),
        (b"04\xa00a", "not UTF-8 or UTF-16"),
        ("x = {\n0x04, 0x0a,", "line 2: '0x04, 0x0a,' is outside"),
        ("{1,\n256}", "line 2: 256 does not fit"),
        ("b'\\x04", "never closed"),
        ("b'\\x4'", "invalid escape"),
        ("b'é'", "not ASCII"),
        ("__import__('os').getpid()", "'os' is not hex"),
        ("0000000 0a04 cf00\n0000004", "hexdump -C"),
        (ROWS.replace("00000010", "00000020"), "line 2: offset 0x20 should be 0x10"),
        (ROWS.replace("61 62 63", "6g 62 63"), "line 1: '6g 62"),
        (ROWS.replace("00000000", "0000000o"), "line 1: '0000000o"),
        (ROWS.replace("10  61", "10  g1"), "line 2: '00000010"),
        (ROWS + "*", "no offset follows"),
        (ROWS + "*\nffffffff0", "over the limit"),
        ("0000: " + "00 " * 400, "over the limit"),
        ("0" * (MAX_PASTED_BYTES + 2), "over the limit"),
        (pcap([frame()]), "twdissect read"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_text_is_named_in_one_line(text, cause):
    with pytest.raises(CaptureError) as error:
        decode(text)
    assert cause in str(error.value)
    assert str(error.value).isprintable()


def test_damage_anywhere_is_at_worst_a_capture_error():
    rng = random.Random(5)
    samples = [ROWS + "*\n00000020", frame().hex(" "), repr(AWKWARD[-4:-2]), "a[] = {0x01, 2, /* */ -3};"]
    for _ in range(3000):
        text = list(rng.choice(samples))
        for _ in range(rng.randint(1, 4)):
            text[rng.randrange(len(text))] = rng.choice([*"0af x\n\t*\\'\"{}[]|:-é\0\ud800", ""])
        with contextlib.suppress(CaptureError):
            assert all(len(d.payload) <= d.length for d in decode("".join(text))[0])
