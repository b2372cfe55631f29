"""What tshark's and tcpdump's users type: the command that they mean, and what to write for the rest."""

import os
import re
from glob import glob

import click

_STATS = "`twdissect stats FILE` sums up a capture"
_FILE_FILTER = "filter a file with -Y, as in -Y 'udp.port == 8303'"
_CSV = "this prints CSV; save it with `> FILE.csv`"

# By option, or by command and option.
_ADVICE = {
    "-z": _STATS,
    "-q": f"{_STATS}, and -w alone prints no packets",
    "-d": "the games are found on any port; `--as NAME` and `--port N` overrule that",
    "-O": "choose packets with -Y, as in -Y sv_chat, and fields with `-T fields -e NAME`",
    "-R": "write -Y",
    "-2": "no second pass is needed, so leave -2 out",
    "-F": "-w picks the format; convert its file with `editcap -F`",
    "-P": "beside -w, name a view, such as -b",
    "-X": "-x adds a hex dump, and `--load FILE.py` adds layers",
    "-f": _FILE_FILTER,
    "-s": "whole frames are always captured, so leave -s out",
    "-a": "stop after `-c COUNT` packets",
    "-r": "give a capture to `twdissect read FILE`",
    "-i": "listen with `twdissect sniff -i IFACE`",
    "sniff -a": "stop with `--duration SECONDS` or `-c COUNT`, and rotate files with -C, -G and -W",
    "browse -r": "give the file without -r",
    "chat -o": _CSV,
    "positions -o": _CSV,
    "chat --json": "write `twdissect read FILE --json -Y 'sv_chat || chat'`",
    "positions --json": "write `twdissect read FILE --json -Y 'character || move'`",
}
_OTHER_FORMATS = {
    **dict.fromkeys(
        ("json", "jsonraw", "ek", "pdml"), "write --json, which prints an object for each packet"
    ),
    **dict.fromkeys(("text", "tabs", "psml", "ps"), "write -b for a line for each packet, or leave -T out"),
}
_CAPTURES_LIVE = re.compile(r"-[nlpqxVb]*[iD]|--interface")
_TAKE_NO_PATH = ("-Y", "-f", "-e", "-E", "--key", "--define")


def implied_command(arguments: list[str]) -> str | None:
    """The command for a line that begins with an option or a file, as tshark's do."""
    first = arguments[0]
    if not (first.startswith("-") or re.search(r"[./\\]", first) or os.path.isfile(first)):  # noqa: PTH113
        return None
    return "sniff" if any(map(_CAPTURES_LIVE.match, arguments)) else "read"


def advice_for_option(command: str | None, option: str) -> str | None:
    return _ADVICE.get(f"{command} {option}") or _ADVICE.get(option)


def checked_format(name: str) -> str:
    """What -T gave."""
    if name != "fields":
        raise ValueError(f"only `fields` is known; {_OTHER_FORMATS.get(name, 'see also -b and --json')}")
    return name


def advice_for_missing(name: str) -> str | None:
    """For one of several words that is no file, nor looks like one: tshark takes a filter there."""
    if os.path.lexists(name) or re.search(r"^-$|[/\\]|^\S*\.\w+$", name):
        return None
    if name in click.get_current_context().find_root().command.commands:  # type: ignore[attr-defined]
        return f"the command comes before its options, as in `twdissect {name} FILE --json`"
    return _FILE_FILTER


def with_paths_expanded(arguments: list[str]) -> list[str]:
    """Windows' shells leave `~` and `*` to the program. click would expand a filter too."""
    expanded = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        if before in _TAKE_NO_PATH or word.startswith("-"):
            expanded.append(word)
        else:
            path = os.path.expanduser(word)  # noqa: PTH111
            expanded += glob(path, recursive=True) or [path]  # noqa: PTH207
    return expanded
