"""From the database core to a game core. Payloads depend on the build, so only --headers gives them fields.

Source: the classic server (r40250), `common/tables.h`.
"""

from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.kinds import DG


class Notice(DG, id=1):
    """A notice for all players."""

    fields_desc = [Bytes("data")]


class LoginSuccess(DG, id=30):
    """An account and its characters."""

    fields_desc = [Bytes("data").secret()]


class LoginNotExist(DG, id=31):
    """There is no such account."""

    fields_desc = [Bytes("data")]


class WrongPassword(DG, id=33):
    """The password was wrong."""

    fields_desc = [Bytes("data")]


class LoginAlready(DG, id=34):
    """The account is logged in already."""

    fields_desc = [Bytes("data")]


class PlayerLoadSuccess(DG, id=35):
    """A character."""

    fields_desc = [Bytes("data")]


class PlayerLoadFailed(DG, id=36):
    """The character could not be loaded."""

    fields_desc = [Bytes("data")]


class CreateSuccess(DG, id=37):
    """The character was created."""

    fields_desc = [Bytes("data")]


class CreateAlready(DG, id=38):
    """The character's name is taken."""

    fields_desc = [Bytes("data")]


class CreateFailed(DG, id=39):
    """The character was not created."""

    fields_desc = [Bytes("data")]


class DeleteSuccess(DG, id=40):
    """The character was deleted."""

    fields_desc = [Bytes("data")]


class DeleteFailed(DG, id=41):
    """The character was not deleted."""

    fields_desc = [Bytes("data")]


class ItemLoad(DG, id=42):
    """A character's items."""

    fields_desc = [Bytes("data")]


class Boot(DG, id=43):
    """The tables that a core needs to start."""

    fields_desc = [Bytes("data")]


class QuestLoad(DG, id=44):
    """A character's quest flags."""

    fields_desc = [Bytes("data")]


class SafeboxLoad(DG, id=45):
    """A safebox and its items."""

    fields_desc = [Bytes("data")]


class EmpireSelect(DG, id=49):
    """The account's empire was stored."""

    fields_desc = [Bytes("data")]


class AffectLoad(DG, id=50):
    """The effects on a character."""

    fields_desc = [Bytes("data")]


class Time(DG, id=90):
    """The database core's clock."""

    fields_desc = [Bytes("data")]


class AuthLogin(DG, id=122):
    """Answers `auth_login`."""

    fields_desc = [Bytes("data")]


class ChannelStatus(DG, id=181):
    """How full the channels are."""

    fields_desc = [Bytes("data")]


class MapLocations(DG, id=254):
    """Which core has which maps."""

    fields_desc = [Bytes("data")]


class P2P(DG, id=255, name="p2p"):
    """Another core to connect to."""

    fields_desc = [Bytes("data")]
