"""`twdissect decode`: dissects bytes that are pasted as text."""

import os
import string
import sys

import click

from twdissect.capture.records import Start
from twdissect.cli.command import Command
from twdissect.cli.display import Display, display_options
from twdissect.common.text import shown_name
from twdissect.model.records import Direction

EXAMPLES = """
    twdissect decode 04 0a 00 cf 2e de 1d 04
    twdissect decode 040a00cf2ede1d04 040000cf2ede1d00 --brief
    twdissect decode --as metin2 '{0x06, 0x00, 0xaf}'
    tcpdump -r game.pcap -x | twdissect decode
"""
DIRECTIONS: dict[str | None, Direction] = {"server": "to_server", "client": "to_client"}
LONGEST_GROUP = 8  # characters: longer arguments are packets of their own


@click.command(cls=Command, epilog=EXAMPLES, short_help="Dissect bytes pasted from a log.")
@click.argument("words", metavar="[HEX]...", nargs=-1)
@click.option(
    "--to", type=click.Choice(["server", "client"]), help="Say who received bytes that have no addresses."
)
@click.option("--together", is_flag=True, help="Read packets without addresses as one connection.")
@click.option(
    "--start",
    type=click.Choice(["chunk", "message"]),
    help="Say where bytes that lack a packet header begin.",
)
@display_options
def decode(
    words: tuple[str, ...], to: str | None, together: bool, start: Start | None, display: Display
) -> None:
    """Dissect bytes from a log or a bug report, given here or on standard input.

    The text may hold one packet or several, with or without link and IP headers. It may be plain hex,
    a log's lines, a C array, Python's or Node's output, or a dump of tcpdump, xxd, hexdump -C, gdb or
    Wireshark.
    """
    from twdissect.capture.pasted import MAX_PASTED_BYTES, read_pasted

    if words and os.path.isfile(words[0]) and not set(words[0]) <= set(string.hexdigits):  # noqa: PTH113
        advice = "give a capture to `read`, and hex to `decode < FILE`"
        raise click.UsageError(f"{shown_name(words[0])} is a file; {advice}")
    text: str | bytes
    if words and words != ("-",):
        are_packets = min(map(len, words)) > LONGEST_GROUP
        text = ("\n\n" if are_packets else " ").join(words)
        if are_packets and len(words) > 2 and {*map(len, words[:-1])} in ({16}, {32}):  # as a dump's rows
            advice = "if they are one packet, put quotes around them all"
            display.terminal.warn(f"the arguments were read as {len(words)} packets; {advice}")
    elif sys.stdin is None or sys.stdin.isatty():
        end_of_input = "Ctrl-Z and Enter on a new line" if sys.platform == "win32" else "Ctrl-D"
        display.terminal.warn(f"paste the bytes, then press {end_of_input}")
        text = sys.stdin.read() if sys.stdin else ""
    else:
        text = sys.stdin.buffer.read(MAX_PASTED_BYTES + 1)
    source = read_pasted(text, display.counters, DIRECTIONS.get(to), together, start)
    if display.show(source, pages=True):
        display.report()
    display.finish()
