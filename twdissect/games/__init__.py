"""The list of games. All that is known of a game lies in its folder, behind the class in its `game.py`."""

from twdissect.engine.game import add_game
from twdissect.games.metin2.game import Metin2Game
from twdissect.games.teeworlds.game import TeeworldsGame

add_game(TeeworldsGame())
add_game(Metin2Game())
