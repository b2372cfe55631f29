"""Dissects the frames of one capture as Wireshark reads them, and remembers their rows.

Wireshark wants each answer before the next frame, while a flow may hold a frame back until it knows more.
Forcing it to decide would change all that follows. So the first visit to such a frame shows what a copy of
the flow decides, and a later visit shows the packet as `read` has it.

Most runs of tshark visit each frame once and need few fields. They get only those, and the frames are kept
in place of their rows, to be dissected again if a second pass does come.
"""

import sys
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from typing import Final

from twdissect.capture.net.frames import FrameParser
from twdissect.capture.net.link import LINKS, Link
from twdissect.capture.net.proxy import without_proxy_headers
from twdissect.capture.records import IDLE, CaptureCounters, Datagram, IcmpError
from twdissect.engine.checkpoints import Checkpoints
from twdissect.engine.flow import Context, Flow
from twdissect.engine.game import secret_finder_of
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.brief import Brief
from twdissect.outputs.rendering import RenderOptions
from twdissect.redact.redactor import Redactor
from twdissect.wireshark.fields import GameFields
from twdissect.wireshark.rows import PacketRows

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

OTHER_TRAFFIC: Final = b"other"
MAX_WAITING: Final = 1024  # frames; the payload of an older one gets a tab of its own
IP_HEADER_SIZES: Final = (20, 40)
# Copies of flows may take this many bytes at first, and then so many for each frame.
COPY_BYTES: Final = 32_000_000
COPY_BYTES_PER_FRAME: Final = 8_000
_Visit = tuple[int, float, int, tuple[int, int], bytes]


class WiresharkSession:
    def __init__(self, settings: Settings, fields: dict[str, GameFields], has_items: bool) -> None:
        self._settings, self._fields, self._has_items = settings, fields, has_items
        self._is_answering = True
        self._begin(keeps_rows=True)

    def _begin(self, keeps_rows: bool) -> None:
        settings = self._settings
        counters = self._counters = CaptureCounters()
        # What the table has ready only goes into kept rows, so without those it need not mask.
        of_table = settings if keeps_rows else settings._replace(show_secrets=True)
        self._table = FlowTable(Context(of_table, counters, on_junk=self._on_junk))
        self._redactor = None if settings.show_secrets else Redactor(settings, secret_finder_of)
        options = RenderOptions(0, False, settings, None, dumps_hex=False)
        self._brief, self._display = Brief(options), options.display
        self._parser = FrameParser(counters)
        self._links = [self._parser.for_link(link) for link in (Link.ETHERNET, *LINKS)]
        self._arrived: list[Datagram] = []
        arrivals = iter(lambda: self._arrived.pop() if self._arrived else IDLE, None)
        self._source = without_proxy_headers(arrivals, counters, hold_seconds=0.0)
        self._checkpoints, self._copy_bytes = Checkpoints(), COPY_BYTES
        self._compressor = zstd.ZstdCompressor(level=1)
        self._frame, self._last_ready, self._junk_frame = 0, 0, 0
        self._frames: dict[int, int] = {}  # ours by Wireshark's, which `tshark -2 -R` uses again
        self._waiting: OrderedDict[int, bytes] = OrderedDict()  # frames that may yet give a packet
        self._previewed: dict[int, int] = {}  # the number of messages that a frame has shown so far
        self._kept: defaultdict[int, bytes] = defaultdict(bytes)
        self._ending: list[Packet] | None = None
        self._visits: list[_Visit] | None = None if keeps_rows else []

    def limit_to(self, names: list[str]) -> None:
        """First visits need only these fields, whose names begin with their game's."""
        self._begin(keeps_rows=False)
        for game, fields in self._fields.items():
            fields.want([name.partition(".")[2] for name in names if name.startswith(f"{game}.")])

    def first_visit(
        self, number: int, time: float, length: int, ports: tuple[int, int], data: bytes
    ) -> bytes:
        frame = self._frame = self._frames[number] = max(number, self._frame + 1)
        self._ending = None
        if self._visits is not None:
            self._visits.append((number, time, length, ports, data))
        datagram = self._datagram(time, length, ports, data)
        if datagram is None:
            return b"" if self._parser.ip.fragments.latest_frame == frame else OTHER_TRAFFIC
        self._arrived.append(datagram)
        self._waiting[frame], answer = data, b""
        while isinstance(each := next(self._source), Datagram):
            answer += self._dissect(each, frame)
        while len(self._waiting) > MAX_WAITING:
            self._waiting.popitem(last=False)
        return answer or (OTHER_TRAFFIC if self._junk_frame == frame else b"")

    def _dissect(self, datagram: Datagram, frame: int) -> bytes:
        """The rows to show in this frame."""
        ready, given, flow = self._table.feed_one(datagram)
        ready = ready if self._visits is None else []
        rows = [self._rows(packet, packet.frame) for packet in ready]
        for packet, text in zip(ready, rows, strict=True):
            self._kept[packet.frame] += self._compressor.compress(text, zstd.ZstdCompressor.FLUSH_FRAME)
            self._last_ready = max(self._last_ready, packet.frame)
        if not self._is_answering:
            return b""
        self._copy_bytes = min(COPY_BYTES, self._copy_bytes + COPY_BYTES_PER_FRAME)
        lacks_packet = bool(datagram.payload) and all(packet.frame != frame for packet in given)
        if self._redactor:
            self._redactor.redact(given)
        previews = self._preview(flow) if flow and flow.held and lacks_packet else []
        given += previews
        if not given:
            return b""
        shown = [packet for packet in given if len(packet.messages) > self._previewed.get(packet.frame, -1)]
        for packet in previews:
            self._previewed[packet.frame] = max(len(packet.messages), self._previewed.get(packet.frame, 0))
        if len(shown) == len(ready) == 1 and shown[0] is ready[0] and ready[0].frame == frame:
            return rows[0]
        return b"".join([self._rows(packet, frame) for packet in shown])

    def later_visit(self, number: int) -> bytes:
        """No call tells of the capture's end, so a frame that still waits is read as if that had come."""
        if self._visits is not None:
            self._dissect_again(self._visits)
        frame = self._frames.get(number, 0)
        if frame in self._kept:
            return zstd.decompress(self._kept[frame])
        if self._ending is None and frame >= self._last_ready:
            self._ending = self._checkpoints.restore(self._checkpoints.save(self._table)).finish()
        return b"".join([self._rows(packet, frame) for packet in self._ending or () if packet.frame == frame])

    def _dissect_again(self, visits: list[_Visit]) -> None:
        """Now with all fields, and keeping the rows."""
        for fields in self._fields.values():
            fields.want(None)
        self._begin(keeps_rows=True)
        self._is_answering = False
        for visit in visits:
            self.first_visit(*visit)
        self._is_answering = True

    def _datagram(self, time: float, length: int, ports: tuple[int, int], data: bytes) -> Datagram | None:
        """Lua is not told the link type, so it is the one that gives the ports that Wireshark has found.

        Under a link or in a tunnel that only Wireshark reads, the IP header is sought before those ports.
        """
        for index, link in enumerate(self._links):
            self._counters.frames = self._frame - 1
            found = link.parse(data, length, time)
            has_no_ports = ports == (0, 0) or isinstance(found, IcmpError)
            if has_no_ports or (found and (found.sport, found.dport) == ports):
                if index:
                    self._links.insert(0, self._links.pop(index))
                return found
        ports_at = data.find((ports[0] << 16 | ports[1]).to_bytes(8)[4:])
        for start in [ports_at - size for size in IP_HEADER_SIZES if size <= ports_at]:
            self._counters.frames = self._frame - 1
            found = self._parser.for_link(Link.RAW).parse(data[start:], length - start, time)
            if found and (found.sport, found.dport) == ports:
                return found
        return None

    def _preview(self, flow: Flow) -> list[Packet]:
        """Masked copies of the packets that the flow holds back, as it would give them now."""
        if self._copy_bytes < 0:
            return []
        if (copies := flow.preview(self._frame)) is not None:
            return self._masked(copies)
        saved = self._checkpoints.save(flow)
        self._copy_bytes -= len(saved)
        packets = self._masked(self._checkpoints.restore(saved).release())
        if any(packet.frame == self._frame and packet.messages for packet in packets):
            return packets
        # The end of a capture settles more, but its notes would tell of an end that has not come.
        at_end = self._masked(self._checkpoints.restore(saved).finish())
        whole = [each for each in at_end if each.frame == self._frame and each.messages and not each.notes]
        return [packet for packet in packets if packet.frame != self._frame] + whole if whole else packets

    def _masked(self, previews: Sequence[Packet]) -> list[Packet]:
        packets = list(previews)
        if packets and self._redactor:
            self._redactor.redact_previews(packets)
        return packets

    def _rows(self, packet: Packet, shown_in: int) -> bytes:
        summary, remark = self._brief.summaries([packet])[0], ""
        start = self._waiting.get(packet.frame, b"").rfind(packet.wire)
        if packet.frame != shown_in:
            summary, start, remark = f"[frame {packet.frame}] {summary}", -1, f", from frame {packet.frame}"
        rows = PacketRows(packet, self._fields[packet.game], self._display, self._has_items)
        return rows.text(start, summary, remark).encode(errors="replace")

    def _on_junk(self, datagram: Datagram) -> None:
        self._junk_frame = datagram.frame
