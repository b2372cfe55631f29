"""`twdissect browse`: the terminal browser. Only this command imports Textual."""

import gc
import io
import math
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr
from functools import partial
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
from twdissect.common.errors import CaptureError
from twdissect.common.heap import keep_heap_compact
from twdissect.outputs.views import Printer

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
    help="A map that the capture does not download, for its walls.",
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
    """Explore capture files or live traffic: packets, fields, bytes, and the players.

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

    from twdissect.browser.inputs import Files, InputSaver
    from twdissect.browser.session import BrowserSession
    from twdissect.browser.store.loader import Capture
    from twdissect.browser.store.recording import InputRecording
    from twdissect.outputs.export.demos import read_map

    maps = [*map(read_map, map_files)]
    warnings: list[str] = []
    counters, settings = display.counters, display.settings
    counters.warn = warnings.append
    with ExitStack() as running:
        sniffer = None
        if interface:
            from twdissect.capture.live import Sniffer

            recording = InputRecording(interface)
            sniffer = Sniffer(interface, bpf=bpf, promiscuous=promiscuous, save_to=cast(BinaryIO, recording))
            capture = Capture(interface, running.enter_context(sniffer).read(counters), counters, settings)
            capture = capture._replace(count_drops=partial(getattr, sniffer, "dropped"))
            originals: list[str | InputRecording] = [recording]
        else:
            stored = Files(in_time_order(files))
            capture = Capture(stored.name, stored.read(counters), counters, settings, stored.size)
            originals = stored.originals
        saver = InputSaver(originals, settings, scrub, with_context)
        capture = capture._replace(time_format=display.options.time_format, most=count or math.inf, maps=maps)
        history_file = Path(click.get_app_dir("twdissect"), "filter_history")
        expression = click.get_current_context().params["expression"]
        session = BrowserSession(capture, saver.save, expression or "", warnings, history_file)

        def save() -> None:
            """What -w asks for: the marked packets, or without marks those in the list."""
            if destination:
                frames = {session.rows.frames[index] for index in session.chosen()}
                session.saved.append(saver.save(frames, destination))

        browser = _run(session, display, save)
    for text in dict.fromkeys(warnings):
        display.terminal.warn(text)
    if sniffer and sniffer.dropped:
        display.terminal.warn(f"{sniffer.dropped:,} packets were dropped by the kernel")
    if (target or display.options.view in PRINTED_VIEWS) and not session.marks and not session.is_complete:
        display.terminal.warn("the list was not complete yet; these are its packets so far")
    save()
    _print(session, display)
    if browser.return_code:
        raise _crash_report(browser.crash)
    if browser.is_stopped:
        raise Interrupted
    _finish(session, display)


def _run(session: "BrowserSession", display: Display, save: Callable[[], None]) -> "Browser":
    def when_terminal_is_gone() -> None:
        session.close(STOPPING_SECONDS)
        save()

    sys.setswitchinterval(THREAD_TURN_SECONDS)
    if display.terminal.has_color:
        os.environ.pop("NO_COLOR", None)
    else:
        os.environ["NO_COLOR"] = "1"  # Textual has no other switch
    for name in ("COLUMNS", "LINES"):  # Textual would keep to them, and not to the window
        os.environ.pop(name, None)

    from twdissect.browser.app import Browser

    loader = session.loader
    loader.ui_priority.claim()  # until the first rows are drawn
    loader.start()
    try:
        loader.wait_for_step(0, LIVE_WAIT_SECONDS if session.capture.size is None else FILE_WAIT_SECONDS)
        if isinstance(loader.error, CaptureError) and not session.rows:
            raise loader.error
        browser = Browser(
            session,
            opens_items=display.options.lists_items,
            is_brief=display.options.view == "brief" and not display.options.dumps_hex,
            opens_diagram=display.options.view == "flow",
        )
        signals.defer(browser.stop)
        keep_heap_compact()
        gc.set_threshold(10_000)  # Textual leaves cycles behind whenever it draws
        gc.freeze()  # or each full collection would walk Scapy and Textual, for as long as a key may take
        # Textual draws on `sys.__stderr__`. To `sys.stderr` it reports a crash, with every local variable.
        with whole_terminal(when_terminal_is_gone), redirect_stderr(io.StringIO()):
            browser.run()
        if session.saving and not session.saving.done():
            display.terminal.warn("still saving; Ctrl-C twice gives that up")
    finally:
        session.close(STOPPING_SECONDS)
    return browser


def _crash_report(error: BaseException | None) -> click.ClickException:
    """Says where, but leaves the exception's own text out: that may quote a packet's secret."""
    lines = traceback.format_tb(error.__traceback__) if error else []
    return click.ClickException(
        f"the browser has crashed with {type(error).__name__}\n{''.join(lines)}".rstrip()
    )


def _print(session: "BrowserSession", display: Display) -> None:
    """What was saved, and for --json or -T fields the marked packets, or without marks those in the list."""
    for line in "\n".join(session.saved).splitlines():
        display.terminal.warn(line)
    if display.options.view in PRINTED_VIEWS:
        with display.terminal.output() as stream:
            printer = Printer(display.options, stream)
            for packet in map(session.replay.packet, session.chosen()):
                printer.write([packet], [packet])


def _finish(session: "BrowserSession", display: Display) -> None:
    if session.loader.error:
        raise session.loader.error
    if not session.rows and session.loader.is_complete:
        display.report()
    display.severities.seen.update(session.rows.severities)
    display.finish()
