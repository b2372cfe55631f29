"""The items that 0.6 and 0.7 lay out alike.

Source: datasrc/network.py of Teeworlds 0.6.5 and 0.7.5.
"""

from twdissect.fields.value_formats import PLAYER
from twdissect.games.teeworlds.layers.enums import WEAPON, WORLD_SOUND
from twdissect.games.teeworlds.layers.fields import PackedInt, packed_ints
from twdissect.games.teeworlds.layers.kinds import SnapshotItem

POSITION = packed_ints("x y")


class Projectile(SnapshotItem, id=2):
    """A bullet or grenade: where and when it started, and how fast."""

    fields_desc = [
        *POSITION,
        *packed_ints("vel_x vel_y"),
        PackedInt("type", WEAPON).means("the weapon that fired it"),
        PackedInt("start_tick"),
    ]


class Laser(SnapshotItem, id=3):
    """One stretch of a laser beam."""

    fields_desc = [*POSITION, *packed_ints("from_x from_y start_tick")]


class Flag(SnapshotItem, id=5):
    """A team's flag."""

    fields_desc = [*POSITION, PackedInt("team")]


class CharacterCore(SnapshotItem, v06=8, v07=9):
    """A tee's physics at `tick`, from which the client predicts. It is only sent inside `character`."""

    fields_desc = [
        PackedInt("tick").means("the tick that the physics are from; 0 for now"),
        *POSITION,
        *packed_ints("vel_x vel_y", "velocity, in 1/256 units per tick"),
        PackedInt("angle").means("aim, in 1/256 radians, clockwise from the right"),
        PackedInt("direction_"),
        PackedInt("jumped").means("0x1 jump key still held, 0x2 no air jump left"),
        PackedInt("hooked_player", PLAYER).means("the client id that the hook holds, or -1"),
        PackedInt("hook_state").means("-1 back in, 0 idle, 1 to 3 retracting, 4 flying, 5 attached"),
        PackedInt("hook_tick").means("how long the hook has held, in ticks"),
        *packed_ints("hook_x hook_y", "where the hook's tip is, in units"),
        *packed_ints("hook_dx hook_dy", "the hook's direction, as a vector of length 256"),
    ]


class Common(SnapshotItem, v06=13, v07=16):
    """The place of an event. It is only sent inside the others."""

    fields_desc = POSITION


class Explosion(Common, v06=14, v07=17):
    """Event: a grenade exploded."""


class Spawn(Common, v06=15, v07=18):
    """Event: a tee appeared."""


class HammerHit(Common, v06=16, v07=19):
    """Event: a hammer hit a tee."""


class Death(SnapshotItem, v06=17, v07=20):
    """Event: a tee died."""

    fields_desc = [*POSITION, PackedInt("client_id", PLAYER)]


class SoundWorld(SnapshotItem, v06=19, v07=21):
    """Event: a sound at a place. 0.7 no longer sends jumps and hooks this way."""

    fields_desc = [*POSITION, PackedInt("sound_id", WORLD_SOUND)]
