"""Takes over one direction's stream wherever the reader cannot simply frame the next packet.

After lost framing or a gap, a search looks for the next place from which the stream parses. A place is also
searched from if it is in doubt: after zeros that are no padding, after an opcode that had the wrong size
before, or at a packet with unusual values. The packets up to the one that bears a place out are uncertain.
Among many places some false one always looks right, so after a longer search several packets have to.

Where the stream resumes shows which packet had the wrong size. But skipped bytes may be a fork's own packet,
or hide true ones. So a packet is blamed only if the same has happened before, or its own values go wrong.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.metin2.crypto.prefixes import has_prefix
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.stream import damage_notes, phases
from twdissect.games.metin2.stream.buffer import Deadline, StreamBuffer
from twdissect.games.metin2.stream.events import FramedPacket, FramingState, ObservedSize, SkippedBytesRun
from twdissect.games.metin2.stream.framer import LONGEST_USUAL_PACKET, Framer, PacketFormat
from twdissect.games.metin2.stream.plausibility import (
    FIRST_FIELD_END,
    SHORTEST_TELLING_PACKET,
    Plausibility,
    goes_wrong,
    is_telling,
    plausibility,
    score,
)
from twdissect.games.metin2.stream.search import MAX_SKIPPED, MAX_SURPLUS, NEARBY, OVERLAP_REACH, PacketSearch
from twdissect.games.metin2.stream.trial import Result, StreamView, Trial
from twdissect.model.records import Note

SCORE_TO_TRUST: Final = 4  # after a place that was picked among many
MOST_ZEROS: Final = 31  # that an emulator may put between two packets
MAX_LOGIN_SURPLUS: Final = 512
TRUSTED_AFTER: Final = 3  # accepted unusual packets of one opcode; this server just sends such packets


class Recovery(Serializable):
    """Each step returns False if it needs more bytes. What it finds goes to `framing.pending`."""

    def __init__(self, framer: Framer, buffer: StreamBuffer, framing: FramingState) -> None:
        self._framer, self._buffer, self._framing = framer, buffer, framing
        self.search: PacketSearch | None = None
        self.cut: tuple[PacketFormat, int] | None = None  # a packet that a gap has cut, and where it ends
        self.unanswered_login = ""  # its name
        self.has_gap_ahead = False
        self._cause: Note | None = None  # for the bytes that the search may skip
        self._unusual: tuple[PacketFormat, str] | None = None  # the packet that it may overrule, and why
        self._prefixes: tuple[bytes, ...] = ()  # of packets that need no trial
        self._accepted: dict[int, int] = {}

    def is_undecided(self) -> bool:
        return bool(self._buffer.unread()) if self.search else not self.cut

    def step(self, deadline: Deadline) -> bool:
        if self.search:
            has_stepped = self._search_on(self.search, deadline)
        else:
            has_stepped = self._skip_rest(*self.cut, deadline) if self.cut else self._check_login(deadline)
        self._framing.is_recovering = bool(self.search or self.cut or self.unanswered_login)
        return has_stepped

    def await_answer(self, login: str) -> None:
        self.unanswered_login, self._framing.is_recovering = login, True

    def resynchronise(self, prefixes: tuple[bytes, ...] = ()) -> None:
        """The bytes that follow may begin inside a packet, unless they have one of these `prefixes`."""
        self._framing.recent.clear()
        self._start_search(is_start_likely=True)
        self._prefixes = prefixes

    def lose_framing(self, found: PacketFormat | None) -> None:
        """The buffer starts with an unknown opcode, or with a packet of an impossible size."""
        data, offset, recent = self._buffer.unread(), self._buffer.offset, self._framing.recent
        self._start_search(is_start_likely=False)
        if found:
            self._cause = damage_notes.impossible_size(self._framer, found, data, offset, recent)
        else:
            self._cause = damage_notes.unknown_opcode(self._framer, data[0], offset, recent)

    def examine(self, found: PacketFormat, size: int) -> None:
        """Starts a search if the packet with which the buffer starts may be none."""
        framing, data, offset = self._framing, self._buffer.unread(), self._buffer.offset
        framing.examined_at = offset
        if self._framer.unknown:  # every packet has a length
            return
        oddity = ""
        if found.role in framing.misplaced and offset >= framing.phase_start:
            oddity = f", which is not sent in the {framing.phase} phase"
        elif found.has_length and size > found.longest_usual:
            oddity = f" of an unlikely {size} bytes"
        elif len(data) >= found.front.size and not found.front.fits(data, 0):
            oddity = " with unlikely values"
        before = framing.latest_packet()
        is_odd = bool(oddity or (before and self._may_be_short(before, offset)))
        is_unconfirmed = before is not None and framing.is_size_in_doubt(before)
        if before and (before.opcode in framing.surplus or self._stray_zeros(before, offset)):
            self._start_search(is_start_likely=True)
        elif (is_odd and self._accepted.get(data[0], 0) < TRUSTED_AFTER) or is_unconfirmed:
            reach = 1 + (MAX_SURPLUS if is_unconfirmed else NEARBY)
            reach = OVERLAP_REACH if size > LONGEST_USUAL_PACKET else reach
            self._start_search(is_start_likely=True, reach=reach)
        else:
            return
        self._unusual = found, oddity

    def score_uncertain(self, packet: FramedPacket) -> None:
        """Marks a packet as uncertain, and counts what it says for the place of the packets after it."""
        framing, before = self._framing, self._framing.latest_packet()
        seen, packet.is_uncertain = plausibility(packet.format.layer, packet.data), True
        if seen is Plausibility.WRONG or (before and packet.offset > before.end + before.padding):
            framing.doubt = SCORE_TO_TRUST
        framing.doubt = max(0, framing.doubt - score(seen, len(packet.data)))

    def cut_format(self) -> PacketFormat | None:
        """Of the packet with which the buffer starts, if it is known to start with one."""
        buffer, framer = self._buffer, self._framer
        if self.search or self.cut or buffer.start == len(buffer.data):
            return None
        found = framer.format_at(buffer.data, buffer.start) or framer.unknown
        return (found.on_64_bits or found) if found and self._framing.is_64_bit else found

    def cut_packet(self) -> FramedPacket | None:
        """The buffered bytes as the start of that packet."""
        buffer, framing, data, found = self._buffer, self._framing, self._buffer.unread(), self.cut_format()
        if found is None:
            return None
        packet = FramedPacket(buffer.offset, self._framer.opcode_at(data, 0), found, data, b"")
        packet.is_uncertain = packet.offset < framing.sure_from or framing.doubt > 0
        packet.is_resumed = packet.offset == framing.resumed_at
        return packet

    def skip_gap(self, missing: int, cut: FramedPacket | None) -> None:
        buffer, framing = self._buffer, self._framing
        if cut is None and buffer.unread():
            self._skip(len(buffer.unread()))
        elif cut and missing and (size := cut.format.measure(cut.data, 0)) > 0:
            has_byte = cut.format.is_sequenced and bool(framing.has_sequence_bytes)
            self.cut = cut.format, cut.offset + size + has_byte
        buffer.skip_gap(missing)
        self.has_gap_ahead, self.unanswered_login, framing.is_recovering = False, "", True
        framing.recent.clear()
        if not (self.cut and missing and buffer.received <= buffer.block_end(self.cut[1])):
            self.cut = None
            framing.misplaced = framing.past  # it may have held the next phase
            self.resynchronise()

    def _stray_zeros(self, before: FramedPacket, offset: int) -> int:
        """The zeros between a packet and `offset`, unless they may be padding."""
        zeros = offset - before.end
        is_few = zeros < BLOCK and not self._buffer.key  # a traffic log may have XTEA's padding
        return zeros if not is_few and self._has_odd_zeros(before, offset) else 0

    def _may_be_short(self, before: FramedPacket, offset: int) -> bool:
        """Whether the zeros after a packet may belong to another packet, which starts in its last bytes."""
        if len(before.data) <= FIRST_FIELD_END or not self._has_odd_zeros(before, offset):
            return False
        return any(byte in self._framer.layers for byte in self._last_bytes())

    def _has_odd_zeros(self, before: FramedPacket, offset: int) -> bool:
        zeros, lacks_byte = offset - before.end, before.format.is_sequenced and not before.sequence
        return zeros > 0 and not self._view(False).is_padding(before.end, zeros, lacks_byte)

    def _start_search(self, is_start_likely: bool, reach: int = MAX_SKIPPED) -> None:
        framing, offset = self._framing, self._buffer.offset
        likely, before = [offset] if is_start_likely else [], framing.latest_packet()
        if before and before.end + framing.surplus.get(before.opcode, 0) > offset:
            likely.append(before.end + framing.surplus[before.opcode])
        likely += range(offset - 1, offset - 1 - len(self._last_bytes()), -1)
        self.search, framing.is_recovering = PacketSearch(offset, likely, reach), True
        self._cause, self._unusual, self._prefixes = None, None, ()

    def _last_bytes(self) -> bytes:
        """Those of the packet before that may be the next packet's. A key's bytes can pass for anything."""
        before = self._framing.latest_packet()
        if not before or not before.format.size or before.format.holds_secret:
            return b""
        zeros = self._buffer.offset - before.end
        return (before.data[1:] + before.sequence)[-NEARBY:] + bytes(zeros) if zeros < NEARBY else b""

    def _view(self, is_final: bool) -> StreamView:
        view = StreamView(self._framer, self._buffer, self._framing, is_final, self._last_bytes())
        view.has_gap_ahead = self.has_gap_ahead
        view.trusted = [opcode for opcode, count in self._accepted.items() if count >= TRUSTED_AFTER]
        return view

    def _search_on(self, search: PacketSearch, deadline: Deadline) -> bool:
        data, offset, is_final = self._buffer.unread(), self._buffer.offset, deadline is Deadline.END
        is_expected = has_prefix(data, self._prefixes)
        if not data or (is_expected is None and not is_final):
            return False
        if is_expected:
            self.search, self._framing.resumed_at = None, offset
            return True
        if offset > search.start:  # the rest of a block that a gap has cut was dropped
            search = self.search = PacketSearch(offset, [offset])
        found = search.advance(self._view(is_final))
        if isinstance(found, Trial):
            self._resume(found)
        elif search.is_strict and (found is not None or deadline is Deadline.OUTPUT):
            self._accept_unusual(None)
        elif found is not None:
            self._blame(found, None)
            self._skip(found - offset)
            self._start_search(is_start_likely=True)
        elif self._unusual and deadline is Deadline.OUTPUT:
            self.search, self._framing.doubt = None, max(1, self._framing.doubt)
        else:
            return False
        return True

    def _accept_unusual(self, trial: Trial | None) -> None:
        """Nothing overrules the buffer's first packet. Without a trial, nothing bears it out either."""
        framing, data, before = self._framing, self._buffer.unread(), self._framing.latest_packet()
        assert self._unusual
        (found, oddity), self.search = self._unusual, None
        if oddity or (before and self._may_be_short(before, self._buffer.offset)):
            self._accepted[data[0]] = self._accepted.get(data[0], 0) + 1
        if before and framing.is_size_in_doubt(before):
            if trial and trial.result >= Result.FRAMES:
                framing.confirmed.add(before.opcode)
            elif not trial and not is_telling(found.layer, data[: found.measure(data, 0)]):
                framing.doubt = max(1, framing.doubt)

    def _resume(self, trial: Trial) -> None:
        buffer, framing, offset = self._buffer, self._framing, self._buffer.offset
        before, is_strict = framing.latest_packet(), bool(self.search and self.search.is_strict)
        self.search, framing.examined_at = None, trial.start
        if trial.start == offset and is_strict:
            self._accept_unusual(trial)
            return
        framing.sure_from = trial.end + (trial.result is Result.CUT) if trial.proof is None else trial.proof
        if (trial.proof is None and trial.start > offset) or self._is_far(trial):
            framing.doubt = SCORE_TO_TRUST
        if trial.has_sequenced and trial.result > Result.CUT and framing.has_sequence_bytes is None:
            framing.has_sequence_bytes = trial.has_sequence_bytes
        if trial.start != offset or not self._unusual:
            framing.resumed_at = trial.start
        if before and trial.start < offset:
            framing.surplus[before.opcode], framing.lost_at = trial.start - before.end, before.end
            event = ObservedSize(before, trial.start, True, damage_notes.next_packet_at(trial.start))
            event.given_back = offset - trial.start
            framing.pending.append(event)
            buffer.give_back(self._last_bytes()[-event.given_back :])
        elif before and trial.start == offset and not self._stray_zeros(before, offset):
            if trial.result is Result.PROVEN and before.opcode in framing.surplus:
                del framing.surplus[before.opcode]
                framing.pending.append(ObservedSize(before, before.end, True))
            if trial.result >= Result.FRAMES:  # so it was no guess after all
                framing.confirmed.add(before.opcode)
                framing.sure_from = min(
                    framing.sure_from, offset + (before.is_uncertain and trial.proof != offset)
                )
        else:
            self._blame(trial.start, trial)
            if trial.start > offset:
                self._skip(trial.start - offset)

    def _is_far(self, trial: Trial) -> bool:
        """Whether a trial starts neither near the packet before, nor where that opcode has ended before."""
        framing, before = self._framing, self._framing.latest_packet()
        if before is None:
            return bool(framing.recent) or trial.start > self._buffer.offset
        distance = trial.start - before.end
        is_as_before = distance == framing.surplus.get(before.opcode) and trial.proof == trial.start
        return distance > NEARBY + before.padding and not is_as_before

    def _suspects(self) -> tuple[FramedPacket | None, list[int]]:
        """The likeliest packet to have the wrong size, and the offsets of small ones that may be its end."""
        doubted: list[int] = []
        for packet in reversed(self._framing.recent):
            if not isinstance(packet, FramedPacket):
                break
            seen = plausibility(packet.format.layer, packet.data)
            is_long = len(packet.data) >= SHORTEST_TELLING_PACKET
            may_be_true = seen is not Plausibility.WRONG or goes_wrong(packet.format.layer, packet.data)
            if seen is Plausibility.RIGHT or (is_long and may_be_true):
                return packet, doubted
            doubted.append(packet.offset)
        return None, doubted

    def _blame(self, resumption: int, trial: Trial | None) -> None:
        """The bytes from the packet before up to the offset `resumption` make no packet."""
        framing, offset = self._framing, self._buffer.offset
        suspect, before = self._suspects()[0], framing.latest_packet()
        if suspect is None or before is None or self._framer.unknown:
            return
        count = resumption - suspect.end
        zeros = self._stray_zeros(suspect, offset) if suspect is before else 0
        earlier, framing.surplus[suspect.opcode] = framing.surplus.get(suspect.opcode), count
        is_before_game = framing.phase in phases.LOGIN_PHASES or framing.phase in ("select", "loading")
        is_wrong = (is_before_game or zeros >= BLOCK) and goes_wrong(suspect.format.layer, suspect.data)
        if earlier is not None or is_wrong or MOST_ZEROS < zeros <= MAX_SKIPPED:
            is_repeated = count == earlier and (count <= MAX_SURPLUS or count == zeros)
            is_proven = trial is not None and trial.proof == resumption and not self._ends_packet(resumption)
            is_sure = is_repeated and is_proven and not self._buffer.key  # XTEA's padding passes for surplus
            evidence = "the bytes after it are no valid packet"
            if zeros > MOST_ZEROS:
                evidence = f"{zeros} zeros follow it"
            evidence = damage_notes.next_packet_at(resumption) if is_sure else evidence
            framing.pending.append(ObservedSize(suspect, resumption, is_sure, evidence))
        if zeros > MOST_ZEROS and earlier is None:
            skipped = SkippedBytesRun(offset, b"", "skipped")
            skipped.note = damage_notes.too_many_zeros(MOST_ZEROS, suspect)
            framing.pending.append(skipped)

    def _ends_packet(self, end: int) -> bool:
        """Whether the bytes that are to be skipped may hold a packet that ends at this offset."""
        data, count = self._buffer.unread(), end - self._buffer.offset
        formats = [(at, self._framer.format_at(data, at)) for at in range(min(count, MAX_SURPLUS))]
        return any(found and at + found.measure(data, at) == count for at, found in formats)

    def _skip(self, count: int, what: str = "skipped") -> SkippedBytesRun:
        framing, offset = self._framing, self._buffer.offset
        skipped = SkippedBytesRun(offset, self._buffer.unread()[:count], what)
        self._buffer.advance(count)
        latest = framing.recent[-1] if framing.recent else None
        if self._unusual:
            self._cause = damage_notes.false_packet(*self._unusual, count, offset, framing.recent)
        if self._cause:
            skipped.note, skipped.opcode, framing.lost_at = self._cause, skipped.data[0], offset
            skipped.doubted = self._suspects()[1]
        elif isinstance(latest, SkippedBytesRun) and len(latest.data) >= MAX_SKIPPED:
            skipped.note = damage_notes.still_skipping(count, offset)
        self._cause = self._unusual = None
        if count > NEARBY:  # the next phase may have been announced in these bytes
            framing.misplaced = framing.past
        framing.recent.append(skipped)
        framing.pending.append(skipped)
        return skipped

    def _skip_rest(self, found: PacketFormat, end: int, deadline: Deadline) -> bool:
        present, count = len(self._buffer.unread()), min(end - self._buffer.offset, MAX_SKIPPED)
        if not present or (count > present and deadline is not Deadline.END):
            return False
        if count > 0:
            self._skip(min(count, present), f"the rest of {found.name}").note = None
        if self._buffer.offset >= end:
            self.cut = None
            # A client may have put another packet in a block that is lost, or a sequence byte may be left.
            if found.is_sequenced and (count < 0 or self._framing.has_sequence_bytes is None):
                self.resynchronise()
        return True

    def _check_login(self, deadline: Deadline) -> bool:
        """A client waits for the answer, so its bytes until then are packets, or a longer login's end."""
        data, offset = self._buffer.unread(), self._buffer.offset
        is_final, is_full = deadline >= Deadline.REPLY, len(data) >= MAX_LOGIN_SURPLUS
        zeros = len(data) - len(data.lstrip(b"\0"))
        result = Result.ENDS if is_final or is_full else Result.UNDECIDED
        if zeros < min(len(data), MAX_LOGIN_SURPLUS):
            result = self._view(is_final).best_trial(offset + zeros).result
        if result is Result.UNDECIDED or (result is Result.FAILED and not (is_final or is_full)):
            return False
        if result is Result.FAILED:
            skipped = self._skip(min(len(data), MAX_LOGIN_SURPLUS))
            skipped.note = damage_notes.long_login(
                self._framer, self.unanswered_login, len(skipped.data), offset
            )
            self._framing.has_sequence_bytes, self._framing.lost_at = None, offset
            self._framing.resumed_at = skipped.end
            if is_full:
                self.resynchronise()
        self.unanswered_login = ""
        return True
