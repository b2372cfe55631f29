"""`twdissect stats`: a summary of a capture."""

import click

from twdissect.cli.command import Command
from twdissect.cli.options import (
    checked_target,
    dissection_options,
    files_argument,
    filter_option,
    terminal_options,
    time_option,
)
from twdissect.cli.run import Run
from twdissect.cli.terminal import Terminal
from twdissect.common.errors import CaptureError
from twdissect.engine.pipeline import Output
from twdissect.model.settings import Settings
from twdissect.outputs.theme import Pens

EXAMPLES = """
    twdissect stats game.pcap
    twdissect stats game.pcap -Y 'time_relative > 60 && time_relative < 120'
    twdissect stats game.pcap -t u --html report.html
    twdissect stats game.pcap --json | jq -r '.connections[].ending'
"""


@click.command(
    cls=Command, epilog=EXAMPLES, short_help="Say who played, who lagged, and why a connection broke."
)
@files_argument
@click.option("--json", "is_json", is_flag=True, help="Print one JSON object.")
@click.option("-a", "--all", "shows_all", is_flag=True, help="Show every connection and every table.")
@click.option("--html", "page_path", metavar="FILE", help="Write a page to pass on, with made-up addresses.")
@click.option("--force", is_flag=True, help="With --html: replace a file that exists.")
@filter_option
@time_option
@dissection_options
@terminal_options
def stats(
    files: tuple[str, ...],
    is_json: bool,
    shows_all: bool,
    page_path: str | None,
    force: bool,
    expression: str | None,
    time_format: str,
    settings: Settings,
    terminal: Terminal,
) -> None:
    """Sum up a capture: who played, how each connection ended, what took the bytes, and what went wrong.

    `-` is standard input; Ctrl-C then prints what has come so far.
    """
    from twdissect.outputs.stats.counter import StatsCounter
    from twdissect.outputs.stats.output import StatsOutput

    if page_path is not None and (is_json or shows_all):
        raise click.UsageError(f"--html cannot be combined with {'--json' if is_json else '--all'}")
    if force and page_path is None:
        raise click.UsageError("--force can only be used with --html")
    target = None if page_path is None else checked_target(page_path, files, force)
    run, counter = Run(settings, terminal, expression), StatsCounter(expression)
    has_own_layers = settings.registry.has_own_layers()
    outputs: list[Output] = [StatsOutput(counter)]
    if target:
        from twdissect.outputs.page.joins import JoinDiagrams

        outputs.append(joins := JoinDiagrams(counter))

    def show() -> None:
        if target and counter.has_packets:
            from twdissect.outputs.page.render import page

            target.write([page(counter.report(run.counters), joins, time_format, has_own_layers).encode()])
        elif is_json:
            with terminal.output(pages=False) as stream:
                stream.writelines(counter.report(run.counters).json_pieces())
        elif counter.has_packets:
            from twdissect.outputs.stats.bytes_text import sparkline_width
            from twdissect.outputs.stats.clock import Clock
            from twdissect.outputs.stats.report_text import ReportText

            report, pens = (
                counter.report(run.counters, sparkline_width(terminal.width)),
                Pens(terminal.has_color),
            )
            text = ReportText(report, Clock(report.origin, time_format), terminal.width, has_own_layers)
            with terminal.output() as stream:
                for line in text.everything() if shows_all else text.overview():
                    stream.write("".join(pens[role](part) if role else part for part, role in line) + "\n")

    try:
        run.read(files, outputs, prints=False)
    except (CaptureError, KeyboardInterrupt):
        if run.counters.frames:
            show()
        raise
    show()
    run.report_no_match()
    if not run.pipeline.found:
        run.report_other_traffic()
    if target and not counter.has_packets:
        raise CaptureError(f"{target.name}: is not written, since there are no game packets to report on")
