"""The manual's commands and examples are run, and its links followed."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig

import pytest

from tests.support import ROOT, needs
from twdissect.cli import main

PAGES = [ROOT / "README.md", ROOT / "captures" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {
    "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
    "COLUMNS": "100",
    "PYTHONIOENCODING": "utf-8",
}


def blocks(language):
    for page in PAGES:
        for block in re.findall(
            rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
        ):
            yield page, block


def sessions():
    for page, block in blocks("console"):
        for number, text in enumerate(re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]):
            command, _, output = text.partition("\n")
            marks = needs("bash", *["jq"] * ("jq " in command))
            yield pytest.param(command, output, id=f"{page.name} {number} {command[:60]}", marks=marks)


@pytest.fixture
def folder(tmp_path):
    """Looks like the repository's root, and takes what a command writes."""
    for name in ("captures", "docs"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


@pytest.mark.parametrize(("command", "output"), list(sessions()))
def test_a_command_prints_what_the_manual_shows(command, output, folder):
    """A line of `...` stands for any lines."""
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    printed = subprocess.run(["bash", "-c", command], cwd=folder, env=ENVIRONMENT, **merged).stdout
    lines = output.rstrip("\n").splitlines()
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line.rstrip()) + r" *\n" for line in lines)
    assert re.fullmatch(pattern + r"\n*", printed), printed


@pytest.mark.parametrize("code", [pytest.param(code, id=page.name) for page, code in blocks("python")])
def test_python_examples_run(code, folder):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=ENVIRONMENT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_commands_that_need_a_network_or_your_own_files_are_well_formed():
    texts = [block for _, block in blocks("sh")] + [command.epilog for command in main.commands.values()]
    lines = re.findall(r"twdissect ((?:read|sniff|decode|stats|explain) .*)", "\n".join(texts))
    assert len(lines) > 10
    for line in lines:
        words = shlex.split(line, comments=True)
        name, *arguments = words[: next((at for at, word in enumerate(words) if word in "|>"), None)]
        if "--load" not in arguments:
            main.commands[name].make_context(name, arguments)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []


def test_the_readmes_picture_is_todays_output(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs" / "picture.py", tmp_path / "new.svg"], check=True)

    def words(path):
        return re.findall(r">([^<]+)</text>", path.read_text("utf-8"))

    assert words(tmp_path / "new.svg") == words(ROOT / "docs" / "breakdown.svg")
