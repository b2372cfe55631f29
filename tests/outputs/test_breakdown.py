import re

import pytest
from rich.cells import cell_len

import twdissect
from tests.support import CAPTURES, SHARED, needs_shared, run
from twdissect.layers import Chunk07, ClSay, Header07, v07
from twdissect.model.settings import Settings
from twdissect.outputs.breakdown import Breakdown
from twdissect.outputs.rendering import RenderOptions

SAMPLES = sorted(CAPTURES.glob("*.pcap"))
HOSTILE = "[/x] [bold red]x[/] :100: \x1b[2J \x9b \u202e %s {0} \n\r\a"


def decode(packet, *options, **details):
    return run("decode", bytes(packet).hex(), "--as", "0.7", *options, **details).stdout


def squeezed(text):
    return [" ".join(line.lstrip("│ ").split()) for line in text.splitlines()]


def say(text):
    return Header07(token=1) / Chunk07(vital=1, sequence=5) / ClSay(message=text)


@needs_shared
def test_a_real_packet_bit_by_bit():
    capture = SHARED / "public/traffic-dumps/075_tw_dm1_join_chat_walk_disconnect.pcap"
    assert squeezed(run("read", capture, "-Y", "frame == 77").stdout)[:19] == [
        "#77 2.320 127.0.0.1:65116 → 127.0.0.1:8303 Teeworlds 0.7 33 bytes",
        "├─ header 7 bytes; the 26 after it unpack to 31",
        "00.. .... unused 0",
        "..0. .... connless no",
        "...1 .... compression yes",
        ".... 0... resend no",
        ".... .0.. control no",
        ".... ..00 0000 1010 ack 10",
        "0000 0010 num_chunks 2",
        "53 6c c8 c2 token 536cc8c2 the server's, from #2",
        "├─ cl_say game message 24",
        "0... .... resend no",
        ".1.. .... vital yes",
        "..00 0000 ..00 1001 size 9",
        "00.. .... 0000 0101 sequence 5",
        "0011 0000 id 24, game",
        "0000 0001 mode all (1)",
        "0100 0000 target -1",
        '68 65 6c 6c 6f 00 message "hello"',
    ]


@pytest.mark.parametrize("capture", SAMPLES, ids=lambda path: path.stem)
def test_the_rows_hold_every_decoded_bit(capture):
    view = Breakdown(RenderOptions(120, False, Settings(show_secrets=True), 0, False), False, None)
    for packet in twdissect.read(capture):
        parts = [*packet.head, *(part for message in packet.messages for part in message.parts), *packet.tail]
        expected = 8 * (sum(len(part.data) for part in parts) + len(packet.extra))
        rows = view.lines([packet]).decode().splitlines()[1:]
        assert sum(bits_in(row[5:34]) for row in rows) == expected, packet


@pytest.mark.parametrize("capture", SAMPLES, ids=lambda path: path.stem)
def test_a_packet_is_drawn_the_same_whatever_was_drawn_before(capture):
    def new_view():
        return Breakdown(RenderOptions(80, False, Settings(), 0, False), True, None)

    packets, view = list(twdissect.read(capture))[:400], new_view()
    view.lines(packets)
    for packet in packets[::5]:
        assert view.lines([packet]) == new_view().lines([packet])


@pytest.mark.parametrize("second_id", ["1f", "3f"], ids=["known message", "unknown message"])
def test_each_chunk_shows_its_own_overlapping_bits(second_id):
    packets = [f"000002 40 11 {low} 1f 40 11 62 {second_id}" for low in ("61", "21")]
    shown = run("decode", "--as", "0.6.4", input="\n".join(packets)).stdout
    assert [line.partition(" 0.6")[0] for line in squeezed(shown) if " sequence 97" in line] == [
        "0001 .... 0110 0001 sequence 97",
        "0001 .... 0010 0001 sequence 97",
    ]


def bits_in(cell):
    cell = cell.strip()
    if re.fullmatch(r"[01.]{4}( [01.]{4})+", cell):
        return len(re.findall("[01]", cell))
    if repeat := re.fullmatch(r"[0-9a-f]{2} × (\d+)", cell):
        return 8 * int(repeat[1])
    if run := re.fullmatch(r"((?:[0-9a-f]{2} ?)+)(?:… \+(\d+))?", cell):
        return 8 * (len(run[1].split()) + int(run[2] or 0))
    return 0


@pytest.mark.parametrize("columns", [80, 120])
def test_no_line_is_wider_than_the_terminal(columns):
    lines = run("read", *SAMPLES, "-V", "-x", columns=columns).stdout.splitlines()
    assert max(map(cell_len, set(lines))) <= columns


def test_colour_adds_nothing_but_colour():
    plain = run("read", CAPTURES / "loss_ddnet.pcap", "-V").stdout
    coloured = run("read", CAPTURES / "loss_ddnet.pcap", "-V", "--color", "always").stdout
    assert "\x1b" not in plain and "\x1b[38;5;" in coloured
    assert squeezed(re.sub("\x1b\\[[0-9;]*m", "", coloured)) == squeezed(plain)


@pytest.mark.parametrize("view", [[], ["--brief"], ["-x"], ["--json"]])
def test_text_from_the_wire_stays_text(view):
    shown = decode(say(HOSTILE), *view, columns=200)
    assert "[/x] [bold red]x[/] :100: " in shown and "%s {0}" in shown
    assert shown.replace("\n", "").isprintable()


def test_wide_characters_wrap_by_their_columns():
    shown = decode(say("世界" * 40), columns=80)
    assert shown.count("世") == 40
    assert max(map(cell_len, shown.splitlines())) <= 80


def test_a_password_hides_its_bytes_too():
    login = Header07(token=1) / Chunk07(vital=1) / v07.RconAuth(password="hunter2")
    assert "** ** ** password ***" in squeezed(decode(login))
    assert "68 75" not in decode(login)
    assert '68 75 6e 74 65 72 32 00 password "hunter2"' in squeezed(decode(login, "--show-secrets"))
    assert "2d ** ** ** ** **" in decode(login, "-x")


def test_a_note_sits_under_its_field():
    lines = squeezed(decode(Header07(unused=1, token=1) / Chunk07() / v07.Ping()))
    assert lines[2] == "01.. .... unused 1"
    assert lines[3].startswith("^ warning unused-bits:")


def test_unexplained_bytes_are_shown():
    lines = squeezed(decode(bytes(Header07(flags=[], token=1) / Chunk07() / v07.Ping()) + b"left behind"))
    assert lines[-4:-1] == [
        "└─ left over",
        '6c 65 66 74 20 62 65 68 69 6e extra 11 bytes "left behind"',
        "64",
    ]


def test_long_runs_are_shortened():
    assert "00 × 508 padding 508 bytes guards against reflection attacks" in squeezed(
        run("read", CAPTURES / "token_padding_075.pcap").stdout
    )


def test_a_snapshot_takes_one_line_until_its_items_are_asked_for():
    def frame_44(*options):
        lines = squeezed(run("read", CAPTURES / "full_075.pcap", "-Y", "frame == 44", *options).stdout)
        return lines[lines.index("snapshot tick 248, base 246 in #42, 1 changed, CRC ok") + 1 : -1]

    assert frame_44() == []
    assert frame_44("-V")[3:7] == [
        "pickup 26",
        "0000 0100 type 4",
        "0001 1010 id 26",
        "1001 0000 0000 0011 x 208",
    ]
    assert any(re.fullmatch(r'character 0 "\w+"', line) for line in frame_44("--full-snapshots"))


def test_items_show_deltas_and_the_sounds_that_bits_replace():
    shown = " ".join(squeezed(run("read", CAPTURES / "full_075.pcap", "-V", columns=160).stdout))
    assert re.search(r" vel_x -?\d+ [+-]\d+ ", shown)
    assert "hook_attach_ground replaces sound 21" in shown


def test_cross_references():
    shown = " ".join(squeezed(run("read", CAPTURES / "loss_ddnet.pcap").stdout))
    assert re.search(r"sequence \d+ repeats #\d+", shown)
    assert re.search(r'client_id 0 "\w+"', shown)
    assert re.search(r"token [0-9a-f]{8} the connection's, from #\d", shown)


def test_what_the_filter_matched_stands_out():
    shown = decode(say("gg wp"), "-Y", 'cl_say.message contains "gg"', "--color", "always")
    assert re.findall("\x1b\\[7m(.*?)\x1b", shown) == ["cl_say", '"gg wp"']


def test_only_the_matching_message_is_drawn_and_it_is_marked_without_colour():
    arguments = "read", CAPTURES / "full_ddnet.pcap", "-Y", 'sv_chat.message contains "a bot"'
    lines, whole = (run(*arguments, *more).stdout.splitlines() for more in ([], ["-V"]))
    assert [line.split(":")[0][3:] for line in lines if line[:1] in ("├", "└")][1:4] == [
        "3 other messages",
        "sv_chat  game message 3  ◀ match",
        "6 other messages",
    ]
    assert len(lines) < 30 < 150 < len(whole)
    for shown in lines, whole:
        (marked,) = (line for line in shown if "▶" in line)
        assert "Do you know" in marked and sum("◀ match" in line for line in shown) == 1


def test_a_matching_item_keeps_its_snapshot():
    shown = run("read", CAPTURES / "full_075.pcap", "-Y", "frame == 19 && character.x").stdout
    assert re.search(r"character 0 .*◀ match", shown) and re.search(r"▶ x ", shown)


def test_hex_dumps_of_the_wire_and_the_plain_bytes():
    lines = squeezed(
        decode(Header07(flags=["compression"], token=1) / Chunk07() / ClSay(message="hello"), "-x")
    )
    assert lines[-6].startswith("├─ wire") and lines[-5].startswith("0000 10 00 01 00 00 00 01")
    assert lines[-3:-1] == ["└─ plain 11 bytes", "0000 00 09 30 01 40 68 65 6c 6c 6f 00 ..0.@hello."]
