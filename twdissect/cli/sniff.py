"""`twdissect sniff`: dissects live traffic from a network interface."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from twdissect.cli.command import Command
from twdissect.cli.display import Display, display_options
from twdissect.cli.options import Callback, checked_by, checked_target, force_option, ignored, with_options
from twdissect.cli.signals import signals

if TYPE_CHECKING:
    from twdissect.capture.live import Rotation

LONGEST_PERIOD, MOST_FILES = 10**9, 10**6

EXAMPLES = """
    sudo twdissect sniff -i any --brief
    sudo twdissect sniff -i eth0 -f 'udp port 8303' -w game.pcap --duration 60
    sudo twdissect sniff -i eth0 -q -w 'game-%F-%H.pcap' -G 3600
    sudo twdissect sniff -i lo --json -Y sv_chat | jq -r '.messages[].fields'
"""


def _list_interfaces(context: click.Context, parameter: click.Parameter, is_asked: bool) -> None:
    if is_asked and not context.resilient_parsing:
        from twdissect.capture.live import interfaces

        for each in interfaces():
            details = [*each.addresses, each.description, "" if each.up else "(down)"]
            click.echo(f"{each.name:16} {' '.join(filter(None, details))}".rstrip())
        context.exit()


def _complete_interface(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from twdissect.capture.live import interfaces

    return [each.name for each in interfaces() if each.name.startswith(start)]


def _megabytes(size: str) -> float:
    """As in tcpdump, a bare number counts millions of bytes, and k, m and g are powers of 1024."""
    found = re.fullmatch(r"(\d*\.?\d+(?:e-?\d\d?)?)([kmg]?)", size.lower())
    if not (found and float(found[1])):
        raise ValueError(f"{size!r} is not a size; write 100 (millions of bytes), 500k or 2g")
    return float(found[1]) * (1024 ** " kmg".index(found[2]) / 1e6 if found[2] else 1)


def capture_options(command: Callback) -> Callback:
    """Passes `interface`, `bpf` and `promiscuous`."""
    return with_options(
        command,
        click.option(
            "-i",
            "--interface",
            metavar="IFACE",
            shell_complete=_complete_interface,
            help="Listen on this interface; `any` means all of them.",
        ),
        click.option(
            "-D",
            is_flag=True,
            is_eager=True,
            expose_value=False,
            callback=_list_interfaces,
            help="List the interfaces.",
        ),
        click.option("-f", "bpf", metavar="BPF", help="Capture only what passes this tcpdump filter."),
        click.option("--promiscuous", is_flag=True, help="Also capture frames meant for other hosts."),
        ignored("-n", "-l", "-p"),
    )


@click.command(cls=Command, epilog=EXAMPLES, short_help="Dissect live traffic.")
@click.argument("words", metavar="[BPF]...", nargs=-1)
@capture_options
@click.option(
    "-w",
    "save_to",
    metavar="FILE",
    type=click.Path(allow_dash=True, readable=False),
    help="Save all frames that pass -f and --port; `-` is stdout.",
)
@force_option
@click.option("-q", "is_quiet", is_flag=True, help="Show no packets.")
@click.option(
    "-C",
    "megabytes",
    metavar="MB",
    callback=checked_by(_megabytes),
    help="Start a new file after this many megabytes.",
)
@click.option(
    "-G",
    "seconds",
    metavar="SECONDS",
    type=click.IntRange(1, LONGEST_PERIOD),
    help="Start a new file this often; FILE may hold %F or %H.",
)
@click.option(
    "-W",
    "files",
    metavar="COUNT",
    type=click.IntRange(1, MOST_FILES),
    help="Reuse COUNT files with -C; stop after them with -G.",
)
@click.option(
    "-c", "count", metavar="COUNT", type=click.IntRange(1), help="Stop after showing COUNT packets."
)
@click.option("--duration", metavar="SECONDS", type=click.FloatRange(0), help="Stop after this many seconds.")
@display_options
def sniff(
    words: tuple[str, ...],
    interface: str | None,
    bpf: str | None,
    promiscuous: bool,
    save_to: str | None,
    force: bool,
    is_quiet: bool,
    megabytes: float | None,
    seconds: int | None,
    files: int | None,
    count: int | None,
    duration: float | None,
    display: Display,
) -> None:
    """Dissect live traffic, until Ctrl-C. It needs root or CAP_NET_RAW."""
    from twdissect.capture.live import Sniffer

    if interface is None:
        raise click.UsageError("name an interface, as in `-i any`; -D lists the interfaces")
    if words and re.match(r"(filesize|files|duration|interval|packets):", words[0]):
        raise click.UsageError("-b is --brief here; rotate files with -C MB, -G SECONDS and -W COUNT")
    if words and bpf:
        raise click.UsageError("give the capture filter once, after -f or at the end; a display filter is -Y")
    rotation = _checked_rotation(save_to, megabytes, seconds, files, force)
    target = None if rotation or save_to is None else checked_target(save_to, (), force)
    is_quiet = is_quiet or bool(target and target.is_standard_output)
    needs_packets = not is_quiet or display.filter or display.fail_on or display.settings.ports
    sniffer = Sniffer(
        interface,
        bpf=" ".join(words) or bpf,
        promiscuous=promiscuous,
        save_to=rotation or target,
        ports=display.settings.ports,
        duration=duration,
    )
    most = count or math.inf
    with sniffer:
        signals.defer(sniffer.stop)
        display.terminal.warn(f"listening on {interface}")
        if not needs_packets:
            sniffer.record(display.counters, most)
        elif is_quiet:
            display.pipeline.run(sniffer.read(display.counters), display.outputs, most)
        else:
            display.show(sniffer.read(display.counters), False, most)
    if display.counters.frames and needs_packets:
        display.report()
    dropped = "" if sniffer.dropped is None else f", {sniffer.dropped:,} dropped by the kernel"
    shown = "matched" if is_quiet and needs_packets else "shown"
    display.terminal.warn(
        f"{display.counters.frames:,} packets seen, {display.pipeline.shown:,} {shown}{dropped}"
    )
    display.finish()


def _checked_rotation(
    save_to: str | None, megabytes: float | None, seconds: int | None, files: int | None, force: bool
) -> "Rotation | None":
    from twdissect.capture.live import Rotation

    if not (megabytes or seconds):
        if files:
            raise click.UsageError("-W counts the files that -C or -G starts, so it needs -C or -G")
        return None
    if save_to is None or save_to == "-":
        raise click.UsageError("-C and -G need a file to save to, as in `-w game.pcap`")
    return Rotation(Path(save_to), megabytes, seconds, files, force)
