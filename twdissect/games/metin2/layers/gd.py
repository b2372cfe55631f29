"""From a game core to the database core. Payloads depend on the build, so only --headers gives them fields.

Source: the classic server (r40250), `common/tables.h`.
"""

from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.kinds import GD


class Login(GD, id=1):
    """Checks an account's password."""

    fields_desc = [Bytes("data").secret()]


class Logout(GD, id=2):
    """An account has logged out. The packet has its password."""

    fields_desc = [Bytes("data").secret()]


class PlayerLoad(GD, id=3):
    """Asks for a character."""

    fields_desc = [Bytes("data")]


class PlayerSave(GD, id=4):
    """Stores a character."""

    fields_desc = [Bytes("data")]


class PlayerCreate(GD, id=5):
    """Creates a character."""

    fields_desc = [Bytes("data").secret()]


class PlayerDelete(GD, id=6):
    """Deletes a character."""

    fields_desc = [Bytes("data").secret()]


class LoginKey(GD, id=7):
    """Stores a login key."""

    fields_desc = [Bytes("data").secret()]


class Boot(GD, id=9):
    """Asks for the tables that a core needs to start."""

    fields_desc = [Bytes("data")]


class PlayerCount(GD, id=10):
    """How many players the core has."""

    fields_desc = [Bytes("data")]


class QuestSave(GD, id=11):
    """Stores a character's quest flags."""

    fields_desc = [Bytes("data")]


class SafeboxLoad(GD, id=12):
    """Asks for a safebox, with its password."""

    fields_desc = [Bytes("data").secret()]


class SafeboxSave(GD, id=13):
    """Stores a safebox."""

    fields_desc = [Bytes("data")]


class EmpireSelect(GD, id=15):
    """Stores an account's empire."""

    fields_desc = [Bytes("data")]


class ItemSave(GD, id=30):
    """Stores an item."""

    fields_desc = [Bytes("data")]


class ItemDestroy(GD, id=31):
    """Deletes an item."""

    fields_desc = [Bytes("data")]


class AddAffect(GD, id=32):
    """Stores an effect on a character."""

    fields_desc = [Bytes("data")]


class RemoveAffect(GD, id=33):
    """Deletes an effect on a character."""

    fields_desc = [Bytes("data")]


class AuthLogin(GD, id=100):
    """The auth server announces a login and its keys."""

    fields_desc = [Bytes("data").secret()]


class LoginByKey(GD, id=101):
    """Checks a login key."""

    fields_desc = [Bytes("data").secret()]


class UpdateChannelStatus(GD, id=139):
    """How full the core's channel is."""

    fields_desc = [Bytes("data")]


class RequestChannelStatus(GD, id=140):
    """Asks how full the channels are."""

    fields_desc = [Bytes("data")]


class Setup(GD, id=255):
    """The core's address and maps, and the keys of those logged in on it."""

    fields_desc = [Bytes("data").secret()]
