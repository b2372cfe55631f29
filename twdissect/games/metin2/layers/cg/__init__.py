"""Client to server: every CG packet, under one name.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.games.metin2.layers.cg.items import *  # noqa: F403
from twdissect.games.metin2.layers.cg.login import *  # noqa: F403
from twdissect.games.metin2.layers.cg.social import *  # noqa: F403
from twdissect.games.metin2.layers.cg.world import *  # noqa: F403
