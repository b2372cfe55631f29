"""What waits for `-w`, in memory and on disk."""

import io

import pytest
from msgspec import msgpack

from tests.support import CAPTURES, run
from tests.support.frames import ethernet, frame, ipv4, pcap, tcp
from twdissect.capture.files import read_files
from twdissect.capture.records import CaptureCounters
from twdissect.outputs.pcap import spool, spool_writer


def test_other_traffic_never_reaches_the_disk(monkeypatch, tmp_path):
    spooled, close = [], spool.Spool.close

    def count_and_close(self):
        spooled.append(sum(len(msgpack.decode(data)) for (data,) in self.query("SELECT data FROM blocks")))
        close(self)

    monkeypatch.setattr(spool.Spool, "close", count_and_close)
    foreign = [ethernet(bytes(28), 0x0806), ethernet(ipv4(tcp(b"GET / HTTP/1.1\r\n"), 6))] * 1500
    run("read", "-", "-w", tmp_path / "cut.pcap", input=pcap([*foreign, frame()]))
    assert spooled == [1]


def test_large_frames_do_not_pile_up_in_memory(monkeypatch):
    monkeypatch.setattr(spool_writer, "MAX_WAITING_BYTES", len(frame()) * 5 // 2)
    frames = spool.Spool()
    counters = CaptureCounters(on_frame=spool_writer.SpoolWriter(frames, False, False).add_frame)
    list(read_files([io.BytesIO(pcap([frame()] * 10))], counters))
    assert [number for (number,) in frames.query("SELECT number FROM frames")] == [*range(1, 9)]


@pytest.mark.parametrize("name", ["loss_ddnet", "metin2_xtea_session"])
@pytest.mark.parametrize("options", [(), ("--scrub",)])
def test_without_a_filter_the_same_is_saved_as_with_one_that_shows_all(name, options, tmp_path):
    run("read", CAPTURES / f"{name}.pcap", *options, "-w", tmp_path / "all.pcap")
    run("read", CAPTURES / f"{name}.pcap", *options, "-Y", "frame > 0", "-w", tmp_path / "shown.pcap")
    assert (tmp_path / "all.pcap").read_bytes() == (tmp_path / "shown.pcap").read_bytes()
