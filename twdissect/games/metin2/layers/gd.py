"""From a game core to the database core. Payloads depend on the build, so only --headers gives them fields.

Source: the classic server (r40250), `common/tables.h`.
"""

from twdissect.games.metin2.layers.kinds import GD


class Login(GD, id=1, payload="secret"):
    """Checks an account's password."""


class Logout(GD, id=2, payload="secret"):
    """An account has logged out. The packet has its password."""


class PlayerLoad(GD, id=3, payload="public"):
    """Asks for a character."""


class PlayerSave(GD, id=4, payload="public"):
    """Stores a character."""


class PlayerCreate(GD, id=5, payload="secret"):
    """Creates a character."""


class PlayerDelete(GD, id=6, payload="secret"):
    """Deletes a character."""


class LoginKey(GD, id=7, payload="secret"):
    """Stores a login key."""


class Boot(GD, id=9, payload="public"):
    """Asks for the tables that a core needs to start."""


class PlayerCount(GD, id=10, payload="public"):
    """How many players the core has."""


class QuestSave(GD, id=11, payload="public"):
    """Stores a character's quest flags."""


class SafeboxLoad(GD, id=12, payload="secret"):
    """Asks for a safebox, with its password."""


class SafeboxSave(GD, id=13, payload="public"):
    """Stores a safebox."""


class EmpireSelect(GD, id=15, payload="public"):
    """Stores an account's empire."""


class ItemSave(GD, id=30, payload="public"):
    """Stores an item."""


class ItemDestroy(GD, id=31, payload="public"):
    """Deletes an item."""


class AddAffect(GD, id=32, payload="public"):
    """Stores an effect on a character."""


class RemoveAffect(GD, id=33, payload="public"):
    """Deletes an effect on a character."""


class AuthLogin(GD, id=100, payload="secret"):
    """The auth server announces a login and its keys."""


class LoginByKey(GD, id=101, payload="secret"):
    """Checks a login key."""


class UpdateChannelStatus(GD, id=139, payload="public"):
    """How full the core's channel is."""


class RequestChannelStatus(GD, id=140, payload="public"):
    """Asks how full the channels are."""


class Setup(GD, id=255, payload="secret"):
    """The core's address and maps, and the keys of those logged in on it."""
