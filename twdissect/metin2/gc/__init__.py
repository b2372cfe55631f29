"""Server to client: every GC packet, under one name."""

from twdissect.metin2.gc.characters import *  # noqa: F403
from twdissect.metin2.gc.items import *  # noqa: F403
from twdissect.metin2.gc.login import *  # noqa: F403
from twdissect.metin2.gc.quests import *  # noqa: F403
from twdissect.metin2.gc.social import *  # noqa: F403
from twdissect.metin2.gc.world import *  # noqa: F403
