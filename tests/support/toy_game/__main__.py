"""The command line, with the toy game added."""

from tests.support.toy_game.game import TagGame
from twdissect.engine.game import add_game

add_game(TagGame())

from twdissect.cli import main  # noqa: E402  (a game is added before the commands are made)

main(prog_name="twdissect")
