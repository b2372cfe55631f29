"""From the database core to a game core. Payloads depend on the build, so only --headers gives them fields.

Source: the classic server (r40250), `common/tables.h`.
"""

from twdissect.games.metin2.layers.kinds import DG


class Notice(DG, id=1, payload="public"):
    """A notice for all players."""


class LoginSuccess(DG, id=30, payload="secret"):
    """An account and its characters."""


class LoginNotExist(DG, id=31, payload="public"):
    """There is no such account."""


class WrongPassword(DG, id=33, payload="public"):
    """The password was wrong."""


class LoginAlready(DG, id=34, payload="public"):
    """The account is logged in already."""


class PlayerLoadSuccess(DG, id=35, payload="public"):
    """A character."""


class PlayerLoadFailed(DG, id=36, payload="public"):
    """The character could not be loaded."""


class CreateSuccess(DG, id=37, payload="public"):
    """The character was created."""


class CreateAlready(DG, id=38, payload="public"):
    """The character's name is taken."""


class CreateFailed(DG, id=39, payload="public"):
    """The character was not created."""


class DeleteSuccess(DG, id=40, payload="public"):
    """The character was deleted."""


class DeleteFailed(DG, id=41, payload="public"):
    """The character was not deleted."""


class ItemLoad(DG, id=42, payload="public"):
    """A character's items."""


class Boot(DG, id=43, payload="public"):
    """The tables that a core needs to start."""


class QuestLoad(DG, id=44, payload="public"):
    """A character's quest flags."""


class SafeboxLoad(DG, id=45, payload="public"):
    """A safebox and its items."""


class EmpireSelect(DG, id=49, payload="public"):
    """The account's empire was stored."""


class AffectLoad(DG, id=50, payload="public"):
    """The effects on a character."""


class Time(DG, id=90, payload="public"):
    """The database core's clock."""


class AuthLogin(DG, id=122, payload="public"):
    """Answers `auth_login`."""


class ChannelStatus(DG, id=181, payload="public"):
    """How full the channels are."""


class MapLocations(DG, id=254, payload="public"):
    """Which core has which maps."""


class P2P(DG, id=255, name="p2p", payload="public"):
    """Another core to connect to."""
