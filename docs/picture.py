"""Remakes the README's picture: python docs/picture.py docs/breakdown.svg"""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

COLUMNS = 84
ARGUMENTS = ["read", "captures/token_padding_075.pcap", "-Y", "note"]
THEME = TerminalTheme(background=(22, 24, 28), foreground=(222, 222, 222), normal=[(0, 0, 0)] * 8)

shown = subprocess.run(
    [sys.executable, "-m", "twdissect", *ARGUMENTS, "--color", "always"],
    cwd=Path(__file__).parents[1],
    env=os.environ | {"COLUMNS": str(COLUMNS), "PYTHONIOENCODING": "utf-8"},
    capture_output=True,
    encoding="utf-8",
    check=True,
).stdout
console = Console(file=io.StringIO(), record=True, width=COLUMNS)
console.print(Text.from_ansi(shown.rstrip()))
picture = console.export_svg(title=" ".join(["twdissect", *ARGUMENTS]), theme=THEME, unique_id="breakdown")
without_web_fonts = re.sub(r"@font-face \{.*?\}\s*", "", picture, flags=re.DOTALL)
Path(sys.argv[1]).write_text(without_web_fonts.replace("<svg ", '<svg xml:space="preserve" ', 1), "utf-8")
