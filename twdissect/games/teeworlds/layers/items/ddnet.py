"""The items that DDNet adds. They carry their size, so older servers simply send fewer fields.

Source: datasrc/network.py and src/engine/shared/snapshot.cpp of DDNet 20.1.
"""

from twdissect.fields.composites import Array
from twdissect.fields.value_formats import BOOLEAN, PLAYER
from twdissect.games.teeworlds.layers import enums
from twdissect.games.teeworlds.layers.fields import PackedInt, PackedUuid, packed_ints
from twdissect.games.teeworlds.layers.items import v06
from twdissect.games.teeworlds.layers.items.common import POSITION, Common, Projectile
from twdissect.games.teeworlds.layers.kinds import SnapshotItem

EX_TYPE = 0


class Ex(SnapshotItem, ddnet=EX_TYPE, v07=EX_TYPE):
    """DDNet's key to its own items: the type that has this item's id stands for this UUID."""

    fields_desc = [PackedUuid("uuid")]


class MyOwnObject(SnapshotItem, uuid="my-own-object@heinrich5991.de"):
    """DDNet's example of an extension."""

    fields_desc = [PackedInt("test")]


class MyOwnEvent(MyOwnObject, uuid="my-own-event@heinrich5991.de"):
    """DDNet's example of an extension."""


class DdnetCharacter(SnapshotItem, uuid="character@netobj.ddnet.tw"):
    """What DDNet adds to a tee: its powers, its jumps and whether it is frozen."""

    fields_desc = [
        PackedInt("flags", enums.CHARACTER_FLAGS),
        PackedInt("freeze_end").means("the tick at which it thaws; 0 not frozen, -1 deep frozen"),
        PackedInt("jumps").means("how many jumps it has, the one from the ground included"),
        PackedInt("tele_checkpoint").means("the last teleport checkpoint that it passed"),
        PackedInt("strong_weak_id").means("its place in the order of physics, for strong and weak hook"),
        PackedInt("jumped_total").means("air jumps used"),
        PackedInt("ninja_activation_tick").means("the tick at which it became a ninja"),
        PackedInt("freeze_start").means("the tick at which it froze"),
        *packed_ints("target_x target_y"),
        PackedInt("tune_zone_override").means("the tune zone that holds for it, or -1 for the map's"),
    ]
    is_per_player = True


class DdnetPlayer(SnapshotItem, uuid="player@netobj.ddnet.tw"):
    """What DDNet adds to a player."""

    fields_desc = [
        PackedInt("flags", enums.EX_PLAYER_FLAGS),
        PackedInt("auth_level", enums.AUTH_LEVEL),
        *packed_ints("finish_time_seconds finish_time_millis"),
    ]
    is_per_player = True


class GameInfoEx(SnapshotItem, uuid="gameinfo@netobj.ddnet.tw"):
    """What kind of mod this is, and how the client should predict and draw it."""

    fields_desc = [
        PackedInt("flags", enums.GAME_INFO_FLAGS),
        PackedInt("version"),
        PackedInt("flags2", enums.GAME_INFO_FLAGS_2),
        *packed_ints("min_team_size max_team_size"),
    ]


class DdraceProjectile(SnapshotItem, uuid="projectile@netobj.ddnet.tw"):
    """A projectile for older DDNet clients, with its owner and flags packed in `data`."""

    fields_desc = [
        *POSITION,
        PackedInt("angle").means("its direction, in millionths of a radian"),
        PackedInt("data").means("the owner's client id in bits 0-7, and flags above"),
        PackedInt("type", enums.WEAPON),
        PackedInt("start_tick"),
    ]


class DdnetLaser(SnapshotItem, uuid="laser@netobj.ddnet.tw"):
    """A laser, door or dragger beam."""

    fields_desc = [
        *packed_ints("to_x to_y from_x from_y start_tick"),
        PackedInt("owner", PLAYER),
        PackedInt("type", enums.LASER_TYPE),
        *packed_ints("switch_number subtype"),
        PackedInt("flags", enums.LASER_FLAGS),
    ]


class DdnetProjectile(SnapshotItem, uuid="ddnet-projectile@netobj.ddnet.tw"):
    """A projectile with its owner and its effects."""

    fields_desc = [
        Projectile,
        PackedInt("owner", PLAYER),
        *packed_ints("switch_number tune_zone"),
        PackedInt("flags", enums.PROJECTILE_FLAGS),
    ]


class DdnetPickup(SnapshotItem, uuid="pickup@netobj.ddnet.tw"):
    """A pickup that a switch may turn off."""

    fields_desc = [v06.Pickup, PackedInt("switch_number"), PackedInt("flags", enums.PICKUP_FLAGS)]


class DdnetSpectatorInfo(SnapshotItem, uuid="spectator-info@netobj.ddnet.org"):
    """The camera of the player being watched."""

    fields_desc = [
        PackedInt("has_camera_info", BOOLEAN),
        *packed_ints("zoom deadzone follow_factor spectator_count"),
    ]


class SpectatorCount(SnapshotItem, uuid="spectator-count@netobj.ddnet.org"):
    """How many watch the player."""

    fields_desc = [PackedInt("num_spectators")]


class SpecChar(Common, uuid="spec-char@netobj.ddnet.tw"):
    """Where a player's tee waits while they spectate."""

    is_per_player = True


class SwitchState(SnapshotItem, uuid="switch-state@netobj.ddnet.tw"):
    """Which of the map's switches are on, one bit each, and the next four to time out."""

    fields_desc = [
        PackedInt("highest_switch_number"),
        Array(PackedInt("status"), 8),
        Array(PackedInt("switch_numbers"), 4),
        Array(PackedInt("end_ticks"), 4),
    ]


class EntityEx(SnapshotItem, uuid="entity-ex@netobj.ddnet.tw"):
    """More about the entity with the same id, for older DDNet clients."""

    fields_desc = [*packed_ints("switch_number layer"), PackedInt("entity_class", enums.ENTITY_CLASS)]


class MapBestTime(SnapshotItem, uuid="map-best-time@netobj.ddnet.org"):
    """The best time on this map."""

    fields_desc = packed_ints("map_best_time_seconds map_best_time_millis")


class Birthday(Common, uuid="birthday@netevent.ddnet.org"):
    """Event: confetti for the anniversary of a player's first finish."""


class Finish(Common, uuid="finish@netevent.ddnet.org"):
    """Event: confetti for a finish."""


class MapSoundWorld(SnapshotItem, uuid="map-sound-world@netevent.ddnet.org"):
    """Event: one of the map's own sounds, at a place."""

    fields_desc = [*POSITION, PackedInt("sound_id")]
