from twdissect.cli import main

main(prog_name="twdissect")
