"""The fuzzer's targets: functions of bytes that may raise nothing, each with its seeds.

Every way in has three. One goes through all views, one saves and scrubs, and `NAME-parser` only dissects,
which is quick enough for millions of runs.
"""

import io
import json
import shutil
import tempfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import twdissect
from tests.support import CAPTURES, ROOT, run
from tests.support.fuzz_inputs import CUT, WAYS_IN, record, records
from tests.support.maps import map_file
from tests.support.pipeline import dissect, exported
from twdissect.capture.files import read_files
from twdissect.capture.records import IDLE, CaptureCounters, CapturedFrame
from twdissect.capture.target import Target
from twdissect.common.compiled import RunConstant
from twdissect.engine.flow import Context
from twdissect.engine.table import FlowTable
from twdissect.engine.world import BadMap
from twdissect.fields.registry import DEFAULT
from twdissect.filter import FilterError, compile_filter
from twdissect.games.metin2.names.files import LONGEST_NAME, ServerNames
from twdissect.games.teeworlds.map_file import read_terrain
from twdissect.model.settings import Settings
from twdissect.outputs.breakdown import Breakdown
from twdissect.outputs.brief import Brief
from twdissect.outputs.export.chat import ChatExport
from twdissect.outputs.export.maps import MapExport
from twdissect.outputs.export.positions import PositionExport
from twdissect.outputs.flow.view import FlowView
from twdissect.outputs.json import JsonLines
from twdissect.outputs.pcap import Saver
from twdissect.outputs.rendering import RenderOptions
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.counter import StatsCounter
from twdissect.outputs.stats.report_text import ReportText
from twdissect.wireshark.channel import answers
from twdissect.wireshark.plugin import Plugin
from twdissect.wireshark.session import OTHER_TRAFFIC, WiresharkSession

FORK = ROOT / "docs" / "examples" / "fork"
SHARE = ROOT / "docs" / "examples" / "share"
SHARE_FILES = ["conf/item_names.txt", "locale/english/map/index", "locale/english/map/valley/Setting.txt"]
FORK_FILES = sorted(path.relative_to(FORK) for path in FORK.rglob("*.*"))
FILTERS = [
    'character.x > 5 or cl_say.message contains "a" or note == malformed or header.ack in {1 2}',
    'chat.message matches "^h" xor not (player_move.x >= 0 && port == 8303)',
    "client_info.name == x || snapshot.crc_ok == false || addr == 10.0.0.0/8",
    'frame contains "a" || player == x || time_delta > 0.1 || header.ack & 1 || ${sport} < ${dport}',
    'time > "2026-12-25 10:00:00" and not sv_chat.message matches "(a+)+$"',
]


def display_filter(data):
    with suppress(FilterError):
        compiled = compile_filter(data.decode(errors="surrogateescape"))
        for packet in some_packets():
            compiled.matches(packet)
            compiled.highlights(packet)


def fork_source(data):
    """The first byte chooses the file of the example fork that the others replace."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(FORK, folder, dirs_exist_ok=True)
        Path(folder, FORK_FILES[data[0] % len(FORK_FILES) if data else 0]).write_bytes(data[1:])
        sides = [Path(folder, "server"), Path(folder, "client")]
        for arguments in (sides, [sides[0], "--python"]):
            result = run("headers", *arguments, exit_code=None)
            assert result.exit_code in (0, 3) or (result.exit_code, result.stderr.count("\n")) == (2, 1)
            assert "\x1b" not in result.output


def name_files(data):
    """The first byte chooses the file of the example server that the others replace."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(SHARE, folder, dirs_exist_ok=True)
        Path(folder, SHARE_FILES[data[0] % len(SHARE_FILES) if data else 0]).write_bytes(data[1:])
        ground_add = "1a e8030000 e8030000 00000000 07000000 13000000"
        result = run("decode", "--as=metin2", "--to=client", "--names", folder, ground_add, exit_code=None)
        assert result.exit_code == 0 or (result.exit_code, result.stderr.count("\n")) == (2, 1)
        assert "\x1b" not in result.output
        if result.exit_code:
            return
        names = ServerNames([Path(folder)], "cp1252")
        found = names.items.name(19), names.mobs.name(101), names.map_named(1), names.map_at(1000, 1000)
        assert all(len(name) <= LONGEST_NAME for name in found)


def map_walls(data):
    with suppress(BadMap):
        terrain = read_terrain(memoryview(data))
        assert len(terrain.tiles) == terrain.width * terrain.height > 0


def map_seeds():
    tiles = bytes([1, 0, 2, 0, 0, 0, 0, 0, 9, 0, 0, 0]) * 4
    return [map_file(4, 3, tiles, version, layer) for version in (3, 4) for layer in (3, 4)]


def name_seeds():
    return [bytes([index]) + (SHARE / name).read_bytes() for index, name in enumerate(SHARE_FILES)]


def fork_seeds():
    return [bytes([index]) + (FORK / name).read_bytes() for index, name in enumerate(FORK_FILES)]


def wireshark_channel(data):
    """Each record is a frame, asked about as the plugin does. Every row must be one that it can draw."""
    frames = [(flags, frame) for flags, frame in records(data[1:]) if frame]
    requests = []
    for number, (flags, frame) in enumerate(frames, 1):
        ports = [int.from_bytes(frame[at : at + 2]) * (not flags & 1) for at in (34, 36)]
        requests += [f"part {frame[:-1].hex()}"] * (len(frame) > 1)
        requests.append(
            f"new {number} {number / 2} {len(frame) + (flags & CUT)} {ports[0]} {ports[1]} {frame[-1:].hex()}"
        )
    requests += [f"old {number}" for number in range(len(frames) + 2)]
    fields = wireshark_fields()
    session = WiresharkSession(Settings(show_secrets=data[:1] > b"\x7f"), fields, has_items=True)
    for answer in answers(map(str.encode, requests), session):
        for row in [] if answer == OTHER_TRAFFIC else answer.decode().split("\n")[:-1]:
            _, name, tab, start, size, value, text = row.split("\t")
            assert text.isprintable()
            if name == "=packet":
                types, sizes = fields[value].types, {"0": max(len(frame) for _, frame in frames)}
            elif name == "=tab":
                sizes[tab] = len(bytes.fromhex(value))
            assert name[:1] in "=" or name in types
            assert 0 <= int(start) <= int(start) + int(size) <= sizes[tab]


@cache
def wireshark_fields():
    return Plugin(DEFAULT).fields


def wireshark_seeds():
    for path in sorted(CAPTURES.glob("*.pcap")):
        captured = []
        list(read_files([path], CaptureCounters(on_frame=captured.append)))
        yield b"\0" + b"".join(record(0, frame.data) for frame in captured[:36])


def through_every_view(source, counters, chosen):
    packets = []
    with suppress(twdissect.CaptureError):
        packets.extend(packet for packet in dissect(source, chosen, counters) if packet is not IDLE)
    if not packets:
        return
    look = RenderOptions(80, False, chosen, 0, dumps_hex=True)
    choice = filters()[len(packets) % len(FILTERS)]
    views = Breakdown(look, True, choice), Breakdown(look, False, choice), Brief(look)
    counter, printed = StatsCounter(), io.StringIO()
    for packet in packets:
        assert json.loads(JsonLines().lines([packet]))["frame"] == packet.frame
        choice.matches(packet)
        counter.add(packet)
        printed.writelines(view.lines([packet]).decode() for view in views)
    flow = FlowView(look, choice.highlights, printed)
    flow.write(packets, packets)
    flow.finish(is_complete=True)
    report = counter.report(counters)
    json.loads("".join(report.json_pieces()))
    printed.writelines(
        text for line in ReportText(report, Clock(report.origin), 80).everything() for text, _ in line
    )
    with tempfile.TemporaryDirectory() as folder:
        printed.write(exported(MapExport, packets, printed.write, Path(folder)))
    assert printed.getvalue().replace("\n", "").isprintable()
    assert "\x1b" not in "".join(
        exported(kind, packets, printed.write) for kind in (ChatExport, PositionExport)
    )


@cache
def run_constant(make, settings):
    return make(settings)


class QuickContext(Context):
    """Shares its parsers with earlier runs, since they take longer to make than a run does."""

    def shared(self, make):
        if isinstance(make, type) and issubclass(make, RunConstant):
            return run_constant(make, self.settings)
        return super().shared(make)


def only_dissect(source, counters, chosen):
    table = FlowTable(QuickContext(chosen, counters))
    with suppress(twdissect.CaptureError):
        for _ in table.feed(source):
            pass
    table.finish()


def save_and_scrub(source, counters, chosen):
    """The saved file must be a capture that can be read again, with as many frames as were reported."""

    def reported(datagrams):
        for each in datagrams:
            if not counters.frames and each is not IDLE:  # it was made up, and came in no frame
                counters.on_frame(CapturedFrame(each.frame, 0, None, 0, each.frame, each))
            yield each

    scrub = not chosen.show_secrets
    with (
        tempfile.TemporaryDirectory() as folder,
        Saver(Target(path := Path(folder, "saved")), chosen, scrub) as saver,
    ):
        saver.start(Context(chosen, counters))
        with suppress(twdissect.CaptureError):
            for packet in dissect(reported(source), chosen, counters):
                if packet is not IDLE:
                    saver.write([packet], [packet] if packet.frame % 7 else [])
        written, again = saver.save(lambda text: None), CaptureCounters()
        list(read_files([path], again))
        assert again.frames == written


@cache
def filters():
    return [*map(compile_filter, FILTERS)]


@cache
def some_packets():
    return [
        packet for path in sorted(CAPTURES.glob("*.pcap")) for packet in list(twdissect.read(path))[:48:4]
    ]


def _target(way_in, consume, data):
    consume(*way_in(data))


TARGETS = {
    name + ending: (partial(_target, way_in, consume), seeds)
    for name, (way_in, seeds) in WAYS_IN.items()
    for ending, consume in (("", through_every_view), ("-parser", only_dissect), ("-save", save_and_scrub))
    if name + ending != "pasted-save"
}
TARGETS["headers"] = fork_source, fork_seeds
TARGETS["names"] = name_files, name_seeds
TARGETS["map"] = map_walls, map_seeds
TARGETS["filter"] = display_filter, lambda: map(str.encode, FILTERS)
TARGETS["wireshark"] = wireshark_channel, wireshark_seeds
