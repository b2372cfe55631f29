"""`read -w`: which frames are saved, and that they are saved as they were."""

import io
import os
import resource
import struct
import subprocess

import pytest

import twdissect
from tests.support import CAPTURES, COMMAND, frames, needs, run, run_apart, run_json
from tests.support.saving import as_captured, frames_of, save, tshark
from tests.support.truth import DATA
from twdissect.capture.target import Target
from twdissect.model.settings import Settings
from twdissect.outputs.pcap import openers, read_back, save_frames

GAME, XTEA = CAPTURES / "full_ddnet.pcap", CAPTURES / "metin2_xtea_session.pcap"
PLAIN = DATA / "truth" / "metin2" / "openmt2_session.pcap"
LOG = b"""# a log
1798211715.383505 tcp 192.0.2.1:13001 > 192.0.2.7:50001 fd01ff%s
1798211715.4 udp [2001:db8::1]:8303 > [2001:db8::7]:40000 04 0a 00 cf 2e de 1d 04
1798211715.500000001 tcp 192.0.2.1:13001 > 192.0.2.7:50001 close
""" % (b"00" * 12)


def read(source, *options):
    """The packets as JSON, without what a cut renumbers."""
    name, piped = ("-", source) if isinstance(source, bytes) else (source, None)
    packets = run_json("read", name, *options, input=piped)
    codes = ([note["code"] for note in packet["notes"]] for packet in packets)
    return [each | {"frame": None, "connection": None, "notes": next(codes)} for each in packets]


@pytest.mark.parametrize(
    "path", [GAME, XTEA, PLAIN, DATA / "teeworlds" / "ipv6_065.pcapng"], ids=lambda path: path.stem
)
def test_without_a_filter_every_frame_of_the_game_is_saved_unchanged(path):
    data, said = save(path)
    assert as_captured(frames_of(data)) == as_captured(frame for frame in frames_of(path) if frame.datagram)
    assert said.startswith(f"twdissect: saved {len(frames_of(data))} frames to standard output\n")


@pytest.mark.parametrize(
    "options", [("-Y", "sv_chat"), ("-c", "7"), ("-Y", "input", "-c", "3"), ("--port", "32579")]
)
def test_the_frames_of_the_shown_packets_are_saved(options):
    shown = {packet["frame"] for packet in run_json("read", GAME, *options)}
    assert 0 < len(shown) < 600
    expected = [frame for frame in frames_of(GAME) if frame.number in shown]
    assert as_captured(frames_of(save(GAME, *options)[0])) == as_captured(expected)


def test_a_count_ends_a_stream_at_its_last_packet():
    assert read(save(XTEA, "-c", "9")[0]) == read(XTEA)[:9]


@pytest.mark.parametrize(
    ("path", "expression", "lack"),
    [
        (GAME, "frame > 300 && frame < 340", "the base of"),
        (CAPTURES / "loss_ddnet.pcap", "note == resend", "the handshake of 1 connection"),
        (XTEA, "whisper", "earlier packets"),
        (PLAIN, "chat && port == 60856", "earlier packets"),
    ],
)
def test_context_keeps_a_cut_readable_and_its_lack_is_told(path, expression, lack):
    assert lack in save(path, "-Y", expression)[1]
    data, said = save(path, "-Y", expression, "--with-context")
    shown, again = read(path, "-Y", expression), read(data)
    assert "lacks" not in said
    assert [packet for packet in again if packet in shown] == shown
    assert again[-1] == shown[-1]
    assert len({frozenset((each["sport"], each["dport"])) for each in again}) == 1


def test_of_a_connection_that_is_saved_whole_only_the_start_is_dissected_again(monkeypatch):
    again = []

    class CountingReadBack:
        def __init__(self, settings):
            self.read_back = read_back.ReadBack(settings)

        def misread(self, datagrams, shown):
            again.extend(datagrams)
            return self.read_back.misread(again, shown)

    monkeypatch.setattr(openers, "ReadBack", CountingReadBack)
    data, said = save(GAME, XTEA, "-Y", "udp")
    assert len(frames_of(data)) > 500 and "added" not in said
    assert 0 < len(again) < 200


def test_a_message_brings_every_segment_that_it_lies_in():
    path = DATA / "truth" / "metin2" / "openmt2_login_failure.pcap"
    saved = [frame.datagram for frame in frames_of(save(path, "-Y", "login3")[0])]
    (login,) = (m for packet in twdissect.read(path) for m in packet.messages if m.name == "login3")
    assert len(saved) >= 3
    assert login.parts[0].data in b"".join(segment.payload for segment in saved)


def messages_in(source, *options):
    return [
        (packet["time"], packet["dialect"], packet["direction"], message)
        for packet in read(source, *options)
        for message in packet["messages"]
    ]


@pytest.mark.parametrize(
    ("path", "expression", "most_added"),
    [
        (XTEA, "chat", 12),
        (XTEA, "whisper", 8),
        (XTEA, "pong", 30),
        (PLAIN, "chat", 10),
        (PLAIN, "ground_del", 10),
        (GAME, "cl_say", 0),
    ],
)
def test_a_cut_brings_the_few_frames_that_open_it(path, expression, most_added):
    data, _ = save(path, "-Y", expression)
    shown, again = messages_in(path, "-Y", expression), messages_in(data)
    assert shown
    assert [message for message in again if message in shown] == shown
    assert len(read(data)) <= len(read(path, "-Y", expression)) + most_added


def test_a_scrubbed_cut_opens_too():
    names = [message["name"] for *_, message in messages_in(save(XTEA, "-Y", "whisper", "--scrub")[0])]
    assert names.count("whisper") == len(read(XTEA, "-Y", "whisper"))


def test_a_packet_that_fits_two_dialects_brings_the_handshake():
    path = DATA / "teeworlds" / "ipv6_065.pcapng"
    data, said = save(path, "-Y", "close")
    assert messages_in(data, "-Y", "close") == messages_in(path, "-Y", "close")
    assert "read differently" not in said


def test_a_datagram_brings_its_fragments_and_no_others():
    def fragment(data, place, identifier=1):
        return frames.ethernet(frames.ipv4(data, fragment=place, identifier=identifier))

    first, stray, last = (
        fragment(frames.udp()[:8], 0x2000),
        fragment(bytes(8), 0x2000, 2),
        fragment(frames.udp()[8:], 1),
    )
    data, _ = save(frames.pcap([first, stray, last]))
    assert [frame.data for frame in frames_of(data)] == [first, last]


def mixed_links():
    nanoseconds = struct.pack("<HHB3x", 9, 1, 9)
    return b"".join([
        frames.section(), frames.interface(1), frames.interface(101, nanoseconds),
        frames.packet(frames.frame()), frames.packet(frames.ipv6(frames.udp()), 1, 1700000001_123456789),
    ])  # fmt: skip


@pytest.mark.parametrize(
    "source",
    [
        mixed_links(),
        frames.pcap([frames.frame()], magic=0xA1B23C4D),
        frames.pcap([frame.data for frame in frames_of(GAME)], snap=90),
    ]
    + [path.read_bytes() for path in sorted((DATA / "containers").glob("*.pcap*"))],
    ids=range(7),
)
def test_links_times_and_lengths_stay_exact(source):
    assert as_captured(frames_of(save(source)[0])) == as_captured(frames_of(source))


@pytest.mark.parametrize("options", [(), ("--scrub",)])
def test_a_traffic_log_gives_a_pcap(options):
    data, _ = save(LOG, *options)
    assert data.startswith(struct.pack("<I", 0xA1B23C4D))
    keys = ("time", "sport", "messages") if options else ("time", "src", "dst", "sport", "messages")
    assert [[each[key] for key in keys] for each in read(data)] == [
        [each[key] for key in keys] for each in read(LOG)
    ]


def test_a_logs_line_that_no_ip_packet_holds_becomes_several_segments():
    log = b"1 tcp 192.0.2.1:13001 > 192.0.2.7:50001 fd01ff" + b"00" * 12 + b"2c" * 70_000
    segments = [frame.datagram for frame in frames_of(save(log)[0])]
    assert [(each.sequence - segments[0].sequence, each.length) for each in segments] == [
        (0, 65000),
        (65000, 5015),
    ]


@needs("tshark")
def test_tshark_reads_what_is_saved():
    fields = "frame.time_epoch", "udp.payload"
    assert tshark(save(mixed_links())[0], *fields) == tshark(mixed_links(), *fields)
    good = tshark(save(LOG)[0], "ip.checksum.status", "tcp.checksum.status", "udp.checksum.status")
    assert good == [("1", "1", ""), ("", "", "1"), ("1", "1", ""), ("1", "1", "")]


def test_the_name_asks_for_pcapng_and_a_view_is_printed_only_on_request(tmp_path):
    assert run("read", GAME, "-w", tmp_path / "cut.pcapng").stdout == ""
    assert (tmp_path / "cut.pcapng").read_bytes().startswith(b"\n\r\r\n")
    assert len(run("read", GAME, "-w", tmp_path / "cut.pcap", "-b", "-c", "5").stdout.splitlines()) == 5
    assert len(frames_of(tmp_path / "cut.pcap")) == 5


def test_a_reader_of_the_view_that_leaves_loses_no_frame(tmp_path):
    command = [*COMMAND, "read", GAME, "-V", "-w", tmp_path / "all.pcap"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.read(1)
        process.stdout.close()
    assert len(frames_of(tmp_path / "all.pcap")) == 600


def test_no_match_gives_an_empty_capture():
    data, said = save(GAME, "-Y", "frame == 0")
    assert frames_of(data) == []
    assert "matched none" in said


def test_an_input_that_is_cut_short_still_gives_its_whole_packets():
    data, said = save(GAME.read_bytes()[:-5], exit_code=1)
    assert len(frames_of(data)) == 599
    assert "cut short" in said


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_an_input_is_never_overwritten(tmp_path, link):
    source = target = tmp_path / "game.pcap"
    source.write_bytes(GAME.read_bytes())
    if link:
        link(source, target := tmp_path / "other.pcap")
    assert "is also an input" in run("read", source, "-c", "1", "-w", target, exit_code=1).stderr
    with source.open("rb") as piped:
        assert "is also an input" in run_apart("read", "-", "-c", "1", "-w", target, stdin=piped).stderr
    assert source.read_bytes() == GAME.read_bytes()


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    target = tmp_path / "cut.pcap"
    target.write_text("old")
    done = run_apart("read", GAME, "-w", target, "--force", preexec_fn=fill_the_disk)
    assert (done.returncode, done.stderr) == (1, f"twdissect: {target}: file too large\n")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("cut.pcap", "old")]


@pytest.mark.parametrize(
    ("options", "exit_code", "complaint"),
    [
        (("--scrub",), 2, "--scrub needs -w"),
        (("-w", "-", "--json"), 2, "takes standard output"),
        (("-w", "no/such/folder.pcap"), 1, "no such file"),
        (("-w", "."), 1, "is a directory"),
        (("-c", "0"), 2, "x>=1"),
    ],
)
def test_a_mistake_gets_one_line(options, exit_code, complaint):
    (line,) = run("read", GAME, *options, exit_code=exit_code).stderr.splitlines()
    assert complaint in line


def test_frames_are_saved_by_number_from_a_source_that_is_still_being_written(tmp_path):
    source = io.BytesIO(GAME.read_bytes()[:-5])
    assert save_frames([source], {3, 599}, Target(tmp_path / "marked.pcap"), Settings()) == 2
    assert as_captured(frames_of(tmp_path / "marked.pcap")) == as_captured(frames_of(GAME)[2:599:596])
