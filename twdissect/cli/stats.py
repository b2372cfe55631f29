"""`twdissect stats`: a summary of a capture."""

import click

from twdissect.capture.records import IDLE
from twdissect.cli.command import Command
from twdissect.cli.options import dissection_options, files_argument, terminal_options
from twdissect.cli.run import Run
from twdissect.cli.terminal import Terminal
from twdissect.errors import CaptureError
from twdissect.settings import Settings

EXAMPLES = """
    twdissect stats game.pcap
    twdissect stats game.pcap --json | jq -r '.connections[].ending'
"""


@click.command(cls=Command, epilog=EXAMPLES, short_help="Sum up a capture: connections, bytes, loss, notes.")
@files_argument
@click.option("--json", "is_json", is_flag=True, help="One JSON object.")
@click.option("-a", "--all", "shows_all", is_flag=True, help="Cut no table short.")
@dissection_options
@terminal_options
def stats(
    files: tuple[str, ...], is_json: bool, shows_all: bool, settings: Settings, terminal: Terminal
) -> None:
    """Sum up a capture: who played, how each connection ended, what took the bytes, and what went wrong.

    `-` is standard input; Ctrl-C then prints what has come so far.
    """
    from twdissect.views.stats.counter import CaptureCounter

    counter = CaptureCounter()
    run = Run(settings, terminal, counter.announce)

    def show() -> None:
        if is_json:
            with terminal.output(pages=False) as stream:
                stream.write(counter.report(run.census).json_line())
        elif run.found:
            from twdissect.views.stats.report_text import print_report, sparkline_width

            with terminal.console() as console:
                print_report(counter.report(run.census, sparkline_width(console.width)), console, shows_all)

    try:
        with run.reading(files, prints_meanwhile=False) as packets:
            for packet in packets:
                if packet is not IDLE:
                    counter.add(packet)
    except (CaptureError, KeyboardInterrupt):
        if run.census.frames:
            show()
        raise
    show()
    if not run.found:
        run.report()
