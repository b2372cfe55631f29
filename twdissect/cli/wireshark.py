"""`twdissect wireshark`: installs and removes the plugin, and is the child process that the plugin starts."""

import sys
from pathlib import Path

import click

from twdissect.cli.command import Command
from twdissect.cli.options import SharedOption, dissection_options, show_secrets_option
from twdissect.common.text import shown_name
from twdissect.model.settings import Settings

EXAMPLES = {
    "install": "twdissect wireshark install --headers server/",
    "uninstall": "twdissect wireshark uninstall",
}

_to_option = click.option(
    "--to",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: Path.home() / ".local" / "lib" / "wireshark" / "plugins",
    help="The folder of plugins (~/.local/lib/wireshark/plugins).",
)


class _WiresharkCommands(Command, click.Group):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)


class _Install(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keeps the shared options as they were typed, but with whole paths, for the plugin's child."""
        typed, words = self.make_parser(ctx).parse_args(list(args))[0], []
        for option in self.params:
            given = typed.get(option.name or "") if isinstance(option, SharedOption) else None
            for value in given if isinstance(given, list) else [given]:
                if isinstance(value, str):
                    is_path = isinstance(option.type, click.Path)
                    words.append(f"{option.opts[0]}={Path(value).absolute() if is_path else value}")
        ctx.meta["typed"] = words
        return super().parse_args(ctx, args)


@click.group(
    cls=_WiresharkCommands,
    epilog="\n".join(EXAMPLES.values()),
    short_help="Dissect the games inside Wireshark.",
)
def wireshark() -> None:
    """Dissect the games inside Wireshark and tshark, through a Lua plugin."""


@wireshark.command(cls=_Install, epilog=EXAMPLES["install"], short_help="Write the plugin.")
@_to_option
@dissection_options
def install(folder: Path, settings: Settings) -> None:
    """Write the plugin, which then dissects with the options that are given here."""
    from twdissect.wireshark.plugin import FILE_NAME, Plugin

    if sys.platform == "win32":
        raise click.ClickException("the plugin needs a FIFO, which Windows does not have")
    # With -P, no module comes from the folder in which Wireshark happens to start.
    child = [sys.executable, "-P", "-m", "twdissect", "wireshark", "serve"]
    typed = click.get_current_context().meta["typed"]
    Plugin(settings.registry).install(folder / FILE_NAME, child + typed, is_private=settings.key is not None)
    click.echo(f"Wrote {shown_name(str(folder / FILE_NAME))}. Restart Wireshark to load it.")


@wireshark.command(cls=Command, epilog=EXAMPLES["uninstall"], short_help="Remove the plugin.")
@_to_option
def uninstall(folder: Path) -> None:
    """Remove the plugin."""
    from twdissect.wireshark import plugin

    path = folder / plugin.FILE_NAME
    name = shown_name(str(path))
    click.echo(f"Removed {name}." if plugin.uninstall(path) else f"There is no {name} to remove.")


@wireshark.command(hidden=True)
@click.argument("fingerprint")
@click.option("--items", "has_items", is_flag=True)
@show_secrets_option
@dissection_options
def serve(fingerprint: str, has_items: bool, settings: Settings) -> None:
    """Answer the plugin."""
    from twdissect.wireshark import channel
    from twdissect.wireshark.plugin import Plugin
    from twdissect.wireshark.session import WiresharkSession

    plugin = Plugin(settings.registry)
    if fingerprint != plugin.fingerprint:
        raise click.ClickException("the installed plugin has other fields than this twdissect")
    channel.serve(WiresharkSession(settings, plugin.fields, has_items))
