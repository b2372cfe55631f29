"""`twdissect browse`: the terminal browser. Only this command imports Textual."""

import gc
import io
import math
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import click

from twdissect.capture.files import in_time_order
from twdissect.cli.command import Command
from twdissect.cli.display import Display, display_options
from twdissect.cli.keyboard import NO_TERMINAL, whole_terminal
from twdissect.cli.options import checked_target, force_option, shared
from twdissect.cli.signals import Interrupted, signals
from twdissect.cli.sniff import capture_options
from twdissect.common.heap import keep_heap_compact
from twdissect.common.text import counted
from twdissect.outputs.views import open_view

if TYPE_CHECKING:
    from twdissect.browser.app import Browser
    from twdissect.browser.session import BrowserSession

EXAMPLES = """
    twdissect browse game.pcap
    sudo twdissect browse -i any -f udp
    ssh host tcpdump -U -w - udp | twdissect browse - -Y 'sv_chat || note'
"""

# Waiting for the first step lets an input that is no capture be refused before the screen is taken.
FILE_WAIT_SECONDS, LIVE_WAIT_SECONDS = 2.0, 0.2
STOPPING_SECONDS = 1.0
PRINTED_VIEWS = ("json", "fields")  # on quitting
THREAD_TURN_SECONDS = 0.001  # with Python's 5 ms, a key would wait for the loader at every system call


@click.command(cls=Command, epilog=EXAMPLES, short_help="Explore a capture or live traffic in the terminal.")
@click.argument("files", metavar="[FILE...]", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@capture_options
@shared("-c", "count", metavar="COUNT", type=click.IntRange(1))
@click.option("-w", "target", metavar="FILE", help="On quitting, save the marked or shown packets.")
@click.option(
    "--map",
    "map_files",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="Draw the walls from this map, if the capture lacks it.",
)
@force_option
@shared("--with-context", is_flag=True)
@shared("--scrub", is_flag=True)
@display_options
def browse(
    files: tuple[str, ...],
    interface: str | None,
    bpf: str | None,
    promiscuous: bool,
    count: int | None,
    target: str | None,
    map_files: tuple[Path, ...],
    force: bool,
    scrub: bool,
    with_context: bool,
    display: Display,
) -> None:
    """Explore the packets, fields, bytes and players of a capture or an interface.

    `-` is standard input. Inside, ? lists the keys and q quits.
    """
    if bool(files) == bool(interface):
        raise click.UsageError("give either capture files or an interface, as in `-i any`")
    if files and (bpf or promiscuous):
        raise click.UsageError("-f and --promiscuous go with -i; a file is filtered with -Y")
    if not display.terminal.is_capable:
        raise click.UsageError(NO_TERMINAL)
    if target == "-":
        raise click.UsageError("-w needs a file, since the browser is on standard output")
    destination = None if target is None else checked_target(target, files, force)

    from twdissect.browser.inputs import Capture, InputRecording
    from twdissect.browser.session import BrowserSession
    from twdissect.outputs.export.demos import read_map

    maps, time_format = [*map(read_map, map_files)], display.options.time_format
    capture = Capture(
        display.settings, display.counters, time_format, count or math.inf, maps, scrub, with_context
    )
    history_file = Path(click.get_app_dir("twdissect"), "filter_history")
    expression = click.get_current_context().params["expression"] or ""

    def close() -> None:
        session.close(STOPPING_SECONDS)
        if (destination or display.options.view in PRINTED_VIEWS) and not (
            session.marks or session.is_complete
        ):
            session.warn("the packet list was not complete yet, so later packets are missing")
        if destination:
            session.save(session.chosen(), destination)

    with ExitStack() as running:
        if interface:
            from twdissect.capture.live import Sniffer

            recording = InputRecording(interface)
            sniffer = Sniffer(interface, bpf=bpf, promiscuous=promiscuous, save_to=cast(BinaryIO, recording))
            capture.datagrams = running.enter_context(sniffer).read(display.counters)
            capture.name, capture.originals = interface, [recording]
            capture.count_drops = lambda: sniffer.dropped
        else:
            capture.open_files(in_time_order(files))
        session = BrowserSession(capture, expression, history_file)
        running.callback(session.close, STOPPING_SECONDS)
        browser = _run(session, display, close)
    if dropped := capture.count_drops():
        session.warn(f"the kernel dropped {counted(dropped, 'packet')}")
    try:
        close()
    finally:
        for text in session.last_words:
            display.terminal.warn(text)
    if display.options.view in PRINTED_VIEWS:
        with display.terminal.output() as stream:
            printer = open_view(display.options, stream)
            for packet in map(session.replay.packet, session.chosen()):
                printer.write([packet], [packet])
    if browser.return_code:
        raise _crash_report(browser.crash)
    if browser.is_stopped:
        raise Interrupted
    if session.background.errors:
        raise session.background.errors[0]
    if not session.rows and session.loader.is_complete:
        display.report()
    display.severities.seen.update(trouble for trouble, count in session.rows.troubles.items() if count)
    display.finish()


def _run(session: "BrowserSession", display: Display, when_terminal_is_gone: Callable[[], None]) -> "Browser":
    sys.setswitchinterval(THREAD_TURN_SECONDS)
    # Textual would keep to these, and not to --color and the window.
    for name in ("NO_COLOR", "COLUMNS", "LINES"):
        os.environ.pop(name, None)
    if not display.terminal.has_color:
        os.environ["NO_COLOR"] = "1"  # Textual has no other switch

    from twdissect.browser.app import Browser

    loader, background, options = session.loader, session.background, display.options
    background.ui_is_idle.clear()  # until the first rows are drawn
    loader.start()
    deadline = time.monotonic() + (LIVE_WAIT_SECONDS if session.capture.size is None else FILE_WAIT_SECONDS)
    while not (loader.steps or loader.is_done) and time.monotonic() < deadline:
        loader.join(0.005)
    if background.errors and not session.rows:
        raise background.errors[0]
    browser = Browser(session, "" if options.dumps_hex else options.view, options.lists_items)
    signals.defer(browser.stop)
    keep_heap_compact()
    gc.set_threshold(10_000, 10, 5)  # Textual leaves cycles behind whenever it draws
    gc.freeze()  # or each full collection would walk Scapy and Textual, for as long as a key may take
    # Textual draws on `sys.__stderr__`. To `sys.stderr` it reports a crash, with every local variable.
    with whole_terminal(when_terminal_is_gone), redirect_stderr(io.StringIO()):
        browser.run()
    if session.saving and not session.saving.is_done:
        display.terminal.warn("a file is still being saved; press Ctrl-C twice to give it up")
    return browser


def _crash_report(error: BaseException | None) -> click.ClickException:
    """Says where, but leaves the exception's own text out: that may quote a packet's secret."""
    lines = traceback.format_tb(error.__traceback__) if error else []
    return click.ClickException(
        f"the browser has crashed with {type(error).__name__}\n{''.join(lines)}".rstrip()
    )
