"""Client to server: every CG packet, under one name."""

from twdissect.metin2.cg.items import *  # noqa: F403
from twdissect.metin2.cg.login import *  # noqa: F403
from twdissect.metin2.cg.social import *  # noqa: F403
from twdissect.metin2.cg.world import *  # noqa: F403
