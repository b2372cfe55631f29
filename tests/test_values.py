"""Records are values, and the state of a run can be saved and restored."""

import copy
import pickle
import random
from functools import cache
from itertools import chain

import pytest

import twdissect
from tests.support import CAPTURES
from tests.support.truth import DATA
from twdissect.capture.files import read_files
from twdissect.capture.records import CaptureCounters
from twdissect.common.compiled import replace
from twdissect.common.frozen_dict import FrozenDict
from twdissect.engine.checkpoints import Checkpoints
from twdissect.engine.flow import Context
from twdissect.engine.pipeline import Pipeline
from twdissect.engine.table import FlowTable
from twdissect.model.settings import Settings

PATHS = [
    CAPTURES / "full_075.pcap",
    CAPTURES / "loss_ddnet.pcap",
    CAPTURES / "serverinfo_ddnet.pcap",
    DATA / "teeworlds" / "mixed_064_to_065.pcap",
    CAPTURES / "metin2_xtea_session.pcap",
    DATA / "truth" / "metin2" / "openmt2_session.pcap",
]
MOST_DATAGRAMS = 300
SETTINGS = Settings()


def healthy(datagrams, chance):
    return datagrams


def lossy(datagrams, chance):
    return [each for each in datagrams if each.frame < 8 or chance.random() > 0.1]


def damaged(datagrams, chance):
    def damage(datagram):
        if not datagram.payload or datagram.frame < 8 or chance.random() > 0.15:
            return datagram
        payload, at = datagram.payload, chance.randrange(len(datagram.payload))
        rest = chance.choice([b"", chance.randbytes(1) + payload[at + 1 :]])
        return replace(datagram, payload=payload[:at] + rest)

    return [*map(damage, datagrams)]


@cache
def traffic(path, condition):
    return condition(list(read_files([path], CaptureCounters()))[:MOST_DATAGRAMS], random.Random(path.name))


@pytest.fixture(
    params=[(path, condition) for path in PATHS for condition in (healthy, lossy, damaged)],
    ids=lambda param: f"{param[0].stem} {param[1].__name__}",
)
def datagrams(request):
    return traffic(*request.param)


def packets_of(datagrams):
    return Pipeline(SETTINGS, CaptureCounters()).packets(datagrams)


def picture(packet):
    """All that a view can learn from a packet, in a form that shares nothing with it."""
    messages = [(each.remarks, each.parts, each.order, each.ignored) for each in packet.messages]
    rest = packet.names, packet.player, packet.remarks, packet.plain, packet.head, packet.tail, packet.extra
    return twdissect.as_dict(packet), repr(messages), repr(rest)


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_list_of_what_is_read_equals_each_packet_as_it_came(path):
    as_they_came = [copy.deepcopy(packet) for packet in twdissect.read(path)]
    assert list(twdissect.read(path)) == as_they_came


def test_a_packet_reads_the_same_later(datagrams):
    as_they_came = [picture(packet) for packet in packets_of(datagrams)]
    assert as_they_came
    assert [picture(packet) for packet in list(packets_of(datagrams))] == as_they_came


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda packet: pickle.loads(pickle.dumps(packet))], ids=["deepcopy", "pickle"]
)
def test_a_copy_equals_its_packet(datagrams, clone):
    for packet in packets_of(datagrams):
        twin = clone(packet)
        assert twin == packet
        assert picture(twin) == picture(packet)


def wreck(value):
    """Changes all that can be changed of what a record leads to, through its public attributes."""
    if isinstance(value, twdissect.Packet | twdissect.Message | twdissect.Note):
        wreck(list(value.__getstate__().values()))
        for name, each in list(value.__getstate__().items()):
            if isinstance(each, int | str | bytes):
                setattr(value, name, type(each)())
    elif isinstance(value, twdissect.Item):
        wreck([value.fields, value.delta])
    elif isinstance(value, list | tuple | set | dict):
        for each in list(value.values() if isinstance(value, dict) else value):
            wreck(each)
        if not isinstance(value, tuple | FrozenDict):
            value.clear()
        if type(value) is dict:
            value["wrecked"] = True
        elif isinstance(value, list):
            value.append("wrecked")
    elif isinstance(value, bytearray):
        value.clear()
    elif hasattr(value, "crc_ok"):
        wreck(value.items)
        wreck(value.removed)


def test_changing_a_packet_changes_no_other(datagrams):
    expected = [picture(packet) for packet in packets_of(datagrams)]
    for packet, untouched in zip(reversed(list(packets_of(datagrams))), reversed(expected), strict=True):
        assert picture(packet) == untouched
        wreck(packet)


def test_changing_a_packet_changes_nothing_that_is_dissected_later(datagrams):
    expected = [picture(packet) for packet in packets_of(datagrams)]
    for packet, untouched in zip(packets_of(datagrams), expected, strict=True):
        assert picture(packet) == untouched
        wreck(packet)


def test_a_restored_run_goes_on_as_if_never_stopped(datagrams):
    stops = sorted(random.Random(len(datagrams)).sample(range(1, len(datagrams)), 12))
    checkpoints, table, found = Checkpoints(), FlowTable(Context(SETTINGS, CaptureCounters())), []
    for start, end in zip([0, *stops], [*stops, None], strict=True):
        found += map(picture, chain.from_iterable(table.feed(datagrams[start:end])))
        saved = checkpoints.save(table)
        list(table.feed(datagrams[end:][:20]))  # what the first run does afterwards must not matter
        table = checkpoints.restore(saved)
    found += map(picture, table.finish())
    assert found == [picture(packet) for packet in packets_of(datagrams)]
