"""How a command's help reads: one screen, with examples at its end."""

import textwrap

import click

from twdissect.cli.options import SharedOption

WIDTH = 80


class Command(click.Command):
    """Its `epilog` is example command lines, one to a line."""

    describes_shared_options = False

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        described, named = [], []
        for option in self.params:
            if isinstance(option, click.Option) and option.hidden:
                continue
            if isinstance(option, SharedOption) and not self.describes_shared_options:
                named.append(option.opts[0])
            elif isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                described.append((record[0], option.help or ""))
        formatter.write_paragraph()
        with formatter.indentation():
            if described:
                formatter.write_dl(described)
            if named:
                text = f"As for `read`: {' '.join(named)}"
                indent = " " * formatter.current_indent
                lines = textwrap.wrap(
                    text, WIDTH - len(indent), subsequent_indent="  ", break_on_hyphens=False
                )
                formatter.write("".join(f"{indent}{line}\n" for line in lines))

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_examples(self.epilog or "", formatter)


def write_examples(examples: str, formatter: click.HelpFormatter) -> None:
    formatter.write_paragraph()
    formatter.write("Examples:\n" + textwrap.indent(textwrap.dedent(examples).strip(), "  ") + "\n")
