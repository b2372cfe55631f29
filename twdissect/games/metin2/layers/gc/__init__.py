"""Server to client: every GC packet, under one name.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.games.metin2.layers.gc.characters import *  # noqa: F403
from twdissect.games.metin2.layers.gc.items import *  # noqa: F403
from twdissect.games.metin2.layers.gc.login import *  # noqa: F403
from twdissect.games.metin2.layers.gc.quests import *  # noqa: F403
from twdissect.games.metin2.layers.gc.social import *  # noqa: F403
from twdissect.games.metin2.layers.gc.world import *  # noqa: F403
