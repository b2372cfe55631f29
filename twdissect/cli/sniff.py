"""`twdissect sniff`: dissects live traffic from a network interface."""

import math
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from twdissect.cli.command import Command
from twdissect.cli.display import Display, display_options
from twdissect.cli.options import number_from

EXAMPLES = """
    sudo twdissect sniff -i any --brief
    sudo twdissect sniff -i eth0 -f 'udp port 8303' -w game.pcap --duration 60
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


@click.command(cls=Command, epilog=EXAMPLES, short_help="Dissect live traffic.")
@click.option(
    "-i",
    "--interface",
    metavar="IFACE",
    shell_complete=_complete_interface,
    help="Where to listen, or `any`.",
)
@click.option(
    "-D",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_interfaces,
    help="List the interfaces.",
)
@click.option("-f", "bpf", metavar="BPF", help="Capture filter, as in tcpdump.")
@click.option(
    "-w", "save_to", metavar="FILE", type=click.Path(path_type=Path), help="Also save every frame as pcap."
)
@click.option(
    "-c", "count", metavar="COUNT", type=number_from(int, 1), help="Stop after showing so many packets."
)
@click.option("--duration", metavar="SECONDS", type=number_from(float, 0), help="Stop after so long.")
@click.option("--promiscuous", is_flag=True, help="Also take frames meant for other hosts.")
@display_options
def sniff(
    interface: str | None,
    bpf: str | None,
    save_to: Path | None,
    count: int | None,
    duration: float | None,
    promiscuous: bool,
    display: Display,
) -> None:
    """Dissect live traffic, until Ctrl-C. It needs root or CAP_NET_RAW."""
    from twdissect.capture.live import Sniffer

    if interface is None:
        raise click.UsageError("name an interface, as in `-i any`; -D lists them")
    if save_to == Path("-"):
        raise click.UsageError("-w needs a file, since the packets are shown on standard output")
    sniffer = Sniffer(interface, bpf=bpf, promiscuous=promiscuous, save_to=save_to, duration=duration)
    with _stopped_by_signals(sniffer.stop), sniffer:
        display.terminal.warn(f"listening on {interface}")
        display.show(display.dissect(sniffer.read(display.census)), pages=False, most=count or math.inf)
    if display.census.frames:
        display.report()
    dropped = "" if sniffer.dropped is None else f", {sniffer.dropped:,} dropped by the kernel"
    display.terminal.warn(f"{display.census.frames:,} packets seen, {display.shown:,} shown{dropped}")
    display.finish()


@contextmanager
def _stopped_by_signals(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal ends the capture in good order; a second interrupts whatever holds that up."""

    def on_signal(*_: object) -> None:
        stop()
        for number in before:
            signal.signal(number, signal.default_int_handler)

    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in before:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
