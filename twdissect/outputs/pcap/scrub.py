"""`--scrub`: has the games scrub each packet as it comes, and builds the saved frames from that alone.

No payload reaches the file unless a game gave it. Addresses are replaced, and the headers are made anew.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import msgpack

from twdissect.capture.formats.writing import SavedFrame
from twdissect.capture.net.envelope import (
    MAC_PLACES,
    Envelope,
    icmp_packet,
    ip_packet,
    packed_pair,
    split_segment,
)
from twdissect.common.text import count_bytes, counted
from twdissect.engine.game import GAME_OF_DIALECT, secret_finder_of
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.pcap.spool import Block, Spool
from twdissect.outputs.pcap.spool_writer import way_of
from twdissect.redact.pseudonyms import MAC_SIZE, MAX_CACHED, Pseudonyms
from twdissect.redact.redactor import Redactor
from twdissect.redact.scrubber import Changes, ScrubbedPayload, ScrubbedStretch, Scrubber, Treatment
from twdissect.redact.streams import StreamFiller

MOST_FIELDS_NAMED = 8

_decode_envelope = msgpack.Decoder(Envelope).decode
_decode_changes = msgpack.Decoder(dict[tuple[Treatment, str], int]).decode


class Scrub:
    def __init__(self, spool: Spool, settings: Settings) -> None:
        self._spool, self._settings = spool, settings
        self._pseudonyms = Pseudonyms(spool)
        self._scrubbers: dict[str, Scrubber | None] = {}  # by game; None for one that cannot scrub
        self._streams = StreamFiller(spool, self._scrubbers)
        self._addresses = lru_cache(MAX_CACHED)(self._new_addresses)
        self._link_header = lru_cache(MAX_CACHED)(self._new_link_header)
        # With --show-secrets the packets come without their secret spans.
        self._redactor = Redactor(settings, secret_finder_of) if settings.show_secrets else None
        self._changes = Changes()
        self._left_out = 0  # datagrams that no game scrubbed
        self._has_other_layouts = False

    def add(self, packets: list[Packet]) -> None:
        if self._redactor:
            self._redactor.redact(packets := packets.copy())
        for packet in packets:
            self._has_other_layouts |= any(note.code == "layout-mismatch" for note in packet.notes)
            if packet.game not in self._scrubbers:
                game = GAME_OF_DIALECT[packet.dialect]
                self._scrubbers[packet.game] = game.scrubber(self._settings, self._pseudonyms)
            if scrubber := self._scrubbers[packet.game]:
                self._store(scrubber.scrub(packet))

    def finish(self) -> None:
        for scrubber in filter(None, self._scrubbers.values()):
            self._store(scrubber.finish())

    def _store(self, scrubbed: Iterable[ScrubbedPayload | ScrubbedStretch]) -> None:
        for each in scrubbed:
            changes = msgpack.encode(each.changes) if each.changes else None
            if isinstance(each, ScrubbedPayload):
                self._spool.rows["payloads"].append((each.frame, each.index, each.data, changes))
            else:
                self._streams.add(each, way_of(each.packet))
                if changes:
                    self._spool.rows["stream_changes"].append((each.packet.frame, changes))

    def frames(self, block: Block) -> Iterator[SavedFrame]:
        """Datagrams that offloading merged get a frame each, since scrubbing may change their sizes."""
        frames = [(number, time, _decode_envelope(data)) for number, (_, time, data, _) in block]
        segments = [(number, way_of(own), own.tcp[0], own.captured) for number, _, own in frames if own.tcp]
        filled, payloads = iter(self._streams.payloads(segments)), self._payloads(block[0][0], block[-1][0])
        for number, time, envelope in frames:
            header = self._link_header(envelope.link, envelope.link_header)
            addresses = self._addresses(envelope.src, envelope.dst)
            if icmp := envelope.icmp:
                frame = header + icmp_packet(
                    envelope, icmp, self._addresses(icmp.sender, envelope.src), addresses
                )
                yield envelope.link, time, frame, len(frame)
                continue
            own_payloads = [(bytes(next(filled)), None)] if envelope.tcp else payloads[number]
            if (first := envelope.duplicate_of) and not envelope.tcp:  # it must stay as its first capture is
                own_payloads = self._payloads(first, first)[first]
            self._left_out += not own_payloads
            for payload, changes in own_payloads:
                if changes:
                    self._changes.add(_decode_changes(changes))
                for own, data in split_segment(envelope, payload):
                    frame = header + ip_packet(own, addresses, data)
                    yield own.link, time, frame, len(frame) + own.cut
                envelope.identifier = envelope.identifier + 1 & 0xFFFF

    def _payloads(self, first: int, last: int) -> dict[int, list[tuple[bytes, bytes | None]]]:
        """By frame, each with what was changed in it."""
        found = defaultdict(list)
        for frame, data, changes in self._spool.query(
            "SELECT frame, data, changes FROM payloads WHERE frame BETWEEN ? AND ? ORDER BY frame, part",
            first,
            last,
        ):
            found[frame].append((data, changes))
        return found

    def report(self) -> Iterator[str]:
        """What was changed and what was kept, in the frames that were saved."""
        changes = self._changes
        for (data,) in self._spool.query("SELECT changes FROM stream_changes WHERE frame IN wanted"):
            changes.add(_decode_changes(data))
        yield f"replaced every IP and MAC address{_fields(changes, 'address', ', also inside')}"
        yield f"overwrote {counted(_total(changes, 'secret'), 'secret')}{_fields(changes, 'secret')}"
        yield f"overwrote {counted(_total(changes, 'text'), 'text')}{_fields(changes, 'text')}"
        if zeroed := _total(changes, "zeroed"):
            yield f"zeroed {counted(zeroed, 'value')}{_fields(changes, 'zeroed')}"
        blanked = count_bytes(_total(changes, "unexplained") + self._streams.noise_bytes)
        left_out = f", and left out {counted(self._left_out, 'datagram')}" if self._left_out else ""
        yield f"blanked {blanked} that no field explains{left_out}"
        if self._has_other_layouts:
            yield (
                "some packets do not fit their layers, so the file may read differently; "
                "to avoid that, give the server's own layers with --headers or --load"
            )
        yield f"kept times, ports, sizes, tokens and all other numbers{_fields(changes, 'kept', ', and')}"

    def _new_addresses(self, src: str, dst: str) -> bytes:
        pair = packed_pair(src, dst)
        middle = len(pair) // 2
        return self._pseudonyms.address(pair[:middle]) + self._pseudonyms.address(pair[middle:])

    def _new_link_header(self, link: int, header: bytes) -> bytes:
        new = bytearray(header)
        for start, room in MAC_PLACES.get(link, ()):
            mac = self._pseudonyms.mac(header[start : start + MAC_SIZE])
            new[start : start + room] = mac.ljust(room, b"\0")
        return bytes(new)


def _total(changes: Changes, treatment: Treatment) -> int:
    return sum(count for (each, _), count in changes.items() if each == treatment)


def _fields(changes: Changes, treatment: Treatment, opening: str = ":") -> str:
    names = [
        name for each, name in sorted(changes, key=changes.__getitem__, reverse=True) if each == treatment
    ]
    if treatment != "kept" and len(names) > MOST_FIELDS_NAMED:  # what stays is always told in full
        names[MOST_FIELDS_NAMED:] = [f"and {len(names) - MOST_FIELDS_NAMED} more"]
    return f"{opening} {', '.join(names)}" if names else ""
