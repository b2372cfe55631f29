"""Lets `python -m twdissect` run the command line."""

from twdissect.cli import main

main(prog_name="twdissect")
