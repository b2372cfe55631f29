"""`twdissect read`: dissects capture files, and prints or saves their packets."""

import math
from pathlib import Path

import click

from twdissect.capture.target import Target
from twdissect.cli.command import Command
from twdissect.cli.display import Display, display_options
from twdissect.cli.options import Callback, checked_target, files_argument, force_option, with_options
from twdissect.cli.signals import Interrupted
from twdissect.common.errors import CaptureError
from twdissect.common.text import counted

EXAMPLES = """
    twdissect read game.pcap -b -Y 'sv_chat || note'
    twdissect read game.pcap -Y note --with-context --scrub -w report.pcap
    ssh host tcpdump -U -w - udp | twdissect read - --json
"""


class _Read(Command):
    describes_shared_options = True


def saving_options(command: Callback) -> Callback:
    """Passes `target`, `force`, `with_context` and `scrub`."""
    return with_options(
        command,
        click.option(
            "-w", "target", metavar="FILE", help="Save the shown packets' frames; `-` is standard output."
        ),
        force_option,
        click.option("--with-context", is_flag=True, help="With -w: also what they need to be read."),
        click.option("--scrub", is_flag=True, help="With -w: without addresses, names, chat or secrets."),
    )


@click.command(cls=_Read, epilog=EXAMPLES, short_help="Dissect capture files.")
@files_argument
@click.option(
    "-c", "count", metavar="COUNT", type=click.IntRange(1), help="Stop after so many packets shown."
)
@saving_options
@display_options
def read(
    files: tuple[str, ...],
    count: int | None,
    target: str | None,
    force: bool,
    with_context: bool,
    scrub: bool,
    display: Display,
) -> None:
    """Dissect capture files, bit by bit. `-` is standard input."""
    most = count or math.inf
    is_live = not all(Path(file).is_file() for file in files)
    if target is not None:
        is_whole = _save(
            files, checked_target(target, files, force), with_context, scrub, display, most, is_live
        )
    elif scrub or with_context or force:
        option = "--scrub" if scrub else "--with-context" if with_context else "--force"
        raise click.UsageError(f"{option} needs -w FILE")
    else:
        with display.reading(files) as batches:
            is_whole = display.show(batches, not is_live, most)
    if is_whole:
        display.report()
    display.finish()


def _save(
    files: tuple[str, ...],
    target: Target,
    with_context: bool,
    scrub: bool,
    display: Display,
    most: float,
    is_live: bool,
) -> bool:
    """As tshark does, it prints no packets unless a view is named. False if -c ended the reading."""
    from twdissect.common.spill import SpillError
    from twdissect.outputs.pcap import Saver

    prints = display.is_json or display.is_brief or display.lists_items or display.dumps_hex
    if prints and target.is_standard_output:
        raise click.UsageError("-w - takes standard output, so no view can be printed beside it")
    with Saver(target, display.settings, scrub, with_context) as saver:
        display.census.on_frame, display.on_chosen = saver.add_frame, saver.add_packets
        display.on_junk = saver.drop_frame

        def finish() -> None:
            written = saver.finish(display.terminal.warn, is_cut_short=display.shown >= most)
            display.terminal.warn(f"saved {counted(written, 'frame')} to {saver.target.name}")

        try:
            with display.reading(files, prints) as batches:
                is_whole = prints and display.show(batches, False, most)
                if not is_whole and display.shown < most:  # also once a reader of the view has left
                    display.is_quiet = True
                    is_whole = display.show(batches, False, most)
        except Interrupted:  # the usual end of a live source; a file can be read again
            if is_live:
                finish()
            else:
                display.terminal.warn(f"interrupted; nothing was saved to {target.name}")
            raise
        except CaptureError as error:  # a file that is cut short still gives its whole packets
            if display.shown and not isinstance(error, SpillError):
                finish()
            raise
        finish()
    return is_whole
