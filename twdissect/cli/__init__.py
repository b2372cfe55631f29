"""The commands. They import Scapy and rich only when they run, so that `--help` is quick."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, NoReturn

import click

from twdissect import __version__
from twdissect.cli.command import WIDTH, write_examples
from twdissect.cli.habits import advice_for_option, implied_command, with_paths_expanded
from twdissect.cli.signals import Interrupted, signals
from twdissect.common.compiled import BUILD
from twdissect.common.errors import CaptureError, PatternTimeout
from twdissect.common.text import reason
from twdissect.common.user_files import LoadError

UNREADABLE_INPUT = 1
COMMANDS = ("read", "browse", "sniff", "decode", "stats", "export", "explain", "headers", "wireshark")

EXAMPLES = """
    twdissect read game.pcap
    twdissect -r game.pcap -Y cl_say -T fields -e frame.number -e cl_say.message
    sudo twdissect sniff -i any --brief
    twdissect read game.pcap --json | jq '.messages[].name'
"""


class _CommandsByName(Mapping[str, click.Command]):
    """Each is in the module of its name, which is imported only for that command."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in COMMANDS:
            raise KeyError(name)
        command: click.Command = getattr(import_module(f"twdissect.cli.{name}"), name)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *more: Any, **kwargs: Any) -> NoReturn:
        """Every failure is one line, without click's usage text before it."""
        if args is None and sys.platform == "win32":
            args = with_paths_expanded(sys.argv[1:])
        try:
            with signals.handled():
                sys.exit(super().main(args, *more, **{**kwargs, "standalone_mode": False}) or 0)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(error.exit_code)
        except click.NoSuchOption as error:
            advice = advice_for_option(error.ctx.info_name if error.ctx else None, error.option_name)
            text = f"there is no {error.option_name} here; {advice}" if advice else error.format_message()
            _fail(text, error.exit_code)
        except click.ClickException as error:
            _fail(error.format_message(), error.exit_code)
        except (click.Abort, Interrupted):
            sys.exit(signals.exit_code)
        except CaptureError as error:
            _fail(str(error), UNREADABLE_INPUT)
        except LoadError as error:
            _fail(str(error), click.UsageError.exit_code)
        except PatternTimeout as error:
            _fail(f"-Y: {error}", click.UsageError.exit_code)
        except OSError as error:
            _fail(f"{error.filename or 'standard output'}: {reason(error)}", UNREADABLE_INPUT)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = (*ctx.help_option_names, "--version", "--", *COMMANDS)
        if args and args[0] not in own and (command := implied_command(args)):
            args = [command, *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_examples(EXAMPLES, formatter)


def _fail(text: str, exit_code: int) -> NoReturn:
    click.echo(f"twdissect: {text}", err=True)
    sys.exit(exit_code)


@click.group(
    cls=_Commands,
    commands=_CommandsByName(),
    context_settings={"help_option_names": ["-h", "--help"], "terminal_width": WIDTH},
)
@click.version_option(__version__, message=f"twdissect %(version)s ({BUILD})")
def main() -> None:
    """Dissect Teeworlds, DDNet and Metin2 traffic, bit by bit."""
