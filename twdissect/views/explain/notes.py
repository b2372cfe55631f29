"""What each note code stands for."""

from rich.text import Text

from twdissect.model import SEVERITIES
from twdissect.views.explain.page import BLANK, Blocks, faint, indented

MEANINGS = {
    "malformed": "The bytes end early, overrun, or do not decompress. All that came before is still shown.",
    "truncated": "The capture's snap length cut the packet. The receiver got all of it.",
    "unknown-message": "No layer has this id, UUID or opcode. --load adds a mod's layers.",
    "ambiguous-dialect": "More than one dialect fits. The likeliest is used; --as chooses another.",
    "missing-padding": "A 0.7 token request lacks its 512 bytes, or a 0.6.5 connect has only some of them.",
    "unused-bits": "Unused header bits are set. 0.6.4 reads its two as the top of the ack.",
    "token-mismatch": "The token is not the one agreed for this connection.",
    "version-mismatch": "The server's own packets show that it speaks another version than the client.",
    "no-reply": "A client keeps asking to connect, and the capture holds no answer.",
    "resend": "A vital chunk came again. It is shown, and counts once.",
    "sequence-gap": "A vital chunk was skipped, so the receiver will ask for it.",
    "snapshot-crc": "The rebuilt snapshot does not match its CRC.",
    "snapshot-base-missing": "A snapshot's base is not in the capture, so its items show as deltas.",
    "removed-in-0.7": "A 0.7 connection carries what 0.7 dropped: laser_damage, or sound 15, 21, 22 or 23 "
    "as sound_world.",
    "stream-gap": "TCP bytes are missing, or the capture starts inside a stream.",
    "sequence-mismatch": "A Metin2 sequence byte is not the one expected.",
    "encrypted": "A Metin2 stream is encrypted, and no key that is known opens it.",
}


def note_page(code: str) -> Blocks:
    yield Text.assemble((code, "title"), faint("  note · "), (SEVERITIES[code], SEVERITIES[code]))
    yield Text(MEANINGS.get(code, ""))
    yield BLANK
    yield indented(Text.assemble(faint("To find it:  "), f"twdissect read FILE -Y 'note == {code}'"))
