"""`twdissect read`: dissects capture files, and prints or saves their packets."""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import TextIO

import click

from twdissect.capture.target import Target
from twdissect.cli.command import Command
from twdissect.cli.display import Display, display_options
from twdissect.cli.options import Callback, checked_target, files_argument, force_option, with_options
from twdissect.cli.signals import Interrupted
from twdissect.cli.terminal import until_the_reader_leaves
from twdissect.common.errors import CaptureError
from twdissect.common.text import counted
from twdissect.engine.flow import Context
from twdissect.engine.pipeline import Output
from twdissect.model.records import Packet
from twdissect.outputs.views import DEFAULT_VIEW, ViewOptions, open_view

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
        click.option("--with-context", is_flag=True, help="With -w: add their connections' earlier packets."),
        click.option("--scrub", is_flag=True, help="With -w: overwrite addresses, names, chat and secrets."),
    )


@click.command(cls=_Read, epilog=EXAMPLES, short_help="Dissect capture files.")
@files_argument
@click.option(
    "-c", "count", metavar="COUNT", type=click.IntRange(1), help="Stop after showing COUNT packets."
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
    """Dissect captures, demos or traffic logs. `-` is standard input."""
    most = count or math.inf
    is_live = not all(Path(file).is_file() for file in files)
    if target is not None:
        _save(files, checked_target(target, files, force), with_context, scrub, display, most, is_live)
        has_reader = True
    elif scrub or with_context or force:
        option = "--scrub" if scrub else "--with-context" if with_context else "--force"
        raise click.UsageError(f"{option} needs -w FILE")
    else:
        has_reader = False
        with display.terminal.output(not is_live) as stream:
            display.read(files, [*display.outputs, open_view(display.options, stream)], most)
            has_reader = True
    if has_reader and display.pipeline.shown < most:
        display.report()
    display.finish()


class _ViewBesideSaver(Output):
    """The saving goes on after the reader of the view has left."""

    def __init__(self, options: ViewOptions, stream: TextIO) -> None:
        self._view = open_view(options, stream)
        self.needs = self._view.needs
        self._is_terminal, self._has_reader = options.is_terminal, True

    def start(self, context: Context) -> None:
        self._view.start(context)

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        if self._has_reader:
            with until_the_reader_leaves(self._is_terminal):
                return self._view.write(packets, shown)
        self._has_reader = False
        return None

    def flush(self) -> None:
        with until_the_reader_leaves(self._is_terminal):
            self._view.flush()

    def finish(self, is_complete: bool) -> None:
        self._view.finish(is_complete)


def _save(
    files: tuple[str, ...],
    target: Target,
    with_context: bool,
    scrub: bool,
    display: Display,
    most: float,
    is_live: bool,
) -> None:
    """As tshark does, it prints no packets unless a view is named."""
    from twdissect.common.spill import SpillError
    from twdissect.outputs.pcap import Saver

    options, terminal = display.options, display.terminal
    prints = options.view != DEFAULT_VIEW or options.lists_items or options.dumps_hex
    if prints and target.is_standard_output:
        raise click.UsageError("-w - takes standard output, so no view can be printed beside it")
    shows_all = display.filter is None and most == math.inf
    with Saver(target, display.settings, scrub, with_context, shows_all) as saver:

        def finish() -> None:
            written = saver.save(terminal.warn, is_cut_short=display.pipeline.shown >= most)
            terminal.warn(f"saved {counted(written, 'frame')} to {saver.target.name}")

        try:
            with terminal.output(False) if prints else nullcontext() as stream:
                printers = [_ViewBesideSaver(options, stream)] if stream else []
                display.read(files, [*display.outputs, saver, *printers], most, prints)
        except Interrupted:  # the usual end of a live source; a file can be read again
            if is_live:
                finish()
            else:
                terminal.warn(f"interrupted; nothing was saved to {target.name}")
            raise
        except CaptureError as error:  # a file that is cut short still gives its whole packets
            if display.pipeline.shown and not isinstance(error, SpillError):
                finish()
            raise
        finish()
