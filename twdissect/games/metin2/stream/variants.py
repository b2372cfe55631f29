"""What differs between senders and is not announced: sequence bytes, and a build for 64 bits.

Each function returns None if it takes more bytes to tell.
"""

from typing import Final

from twdissect.games.metin2.stream.framer import PacketFormat
from twdissect.games.metin2.stream.trial import Result, StreamView, Trial
from twdissect.model.records import NOTHING

BUILD_SCORE: Final = 4  # more than one packet can score, so that a trial sees what follows the packet


def is_sequence_byte(
    view: StreamView, offset: int, later_packets_have_one: bool, is_likely: bool
) -> bool | None:
    """Whether the byte at `offset`, which is not zero, belongs to the packet before it."""
    at = offset - view.origin
    if not view.framer.format_at(view.data, at):
        return True
    rest_of_block = view.data[at + 1 : view.buffer.block_end(offset + 1) - view.origin]
    if view.buffer.key and not any(rest_of_block):
        return True
    without = Trial(view, offset, later_packets_have_one, is_lenient=view.framer.is_custom)
    if without.result is Result.FAILED and not without.count:
        return True
    with_byte = Trial(view, offset + 1, True, is_lenient=view.framer.is_custom)
    if without.result is Result.UNDECIDED or with_byte.result is Result.UNDECIDED:
        return None
    if with_byte.result is not without.result:
        return with_byte.result > without.result
    return with_byte.count >= without.count if without.result is Result.FAILED else is_likely


def format_for_build(view: StreamView, narrow: PacketFormat, wide: PacketFormat) -> PacketFormat | None:
    """For a packet in which a `long` counts. If only one build fits the bytes, that build is recorded."""
    if narrow.has_length:
        size = narrow.measure(view.data, 0)
        fits = [each.expected == size for each in (narrow, wide)]
    else:
        fits = []
        for is_64_bit in False, True:
            view.is_64_bit = is_64_bit
            trial = Trial(
                view, view.origin, bool(view.framing.has_sequence_bytes), NOTHING, BUILD_SCORE, True
            )
            if trial.result is Result.UNDECIDED:
                return None
            fits.append(trial.result is not Result.FAILED and not trial.stray_zeros)
    if fits[0] != fits[1]:
        view.framing.is_64_bit = fits[1]
    return wide if view.framing.is_64_bit else narrow
