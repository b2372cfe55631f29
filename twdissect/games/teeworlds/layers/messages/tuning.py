"""The physics constants that a server sends its clients.

Source: src/game/tuning.h of Teeworlds 0.6.5 and 0.7.5 and of DDNet 20.1.
"""

from twdissect.fields.field import WireField
from twdissect.fields.value_formats import HUNDREDTHS
from twdissect.games.teeworlds.layers.fields import PackedInt
from twdissect.games.teeworlds.layers.kinds import GameMessage


def _tunings(names: str) -> list[WireField]:
    return [PackedInt(name, HUNDREDTHS).optional() for name in names.split()]


_PHYSICS = _tunings(
    """ground_control_speed ground_control_accel ground_friction ground_jump_impulse air_jump_impulse
    air_control_speed air_control_accel air_friction hook_length hook_fire_speed hook_drag_accel
    hook_drag_speed gravity velramp_start velramp_range velramp_curvature gun_curvature gun_speed
    gun_lifetime shotgun_curvature shotgun_speed shotgun_speeddiff shotgun_lifetime grenade_curvature
    grenade_speed grenade_lifetime laser_reach laser_bounce_delay laser_bounce_num laser_bounce_cost"""
)
_LASER_DAMAGE = PackedInt("laser_damage", HUNDREDTHS).optional().annotated("gone in 0.7")
_CONTACT = _tunings("player_collision player_hooking")
_OF_DDNET = """jetpack_strength shotgun_strength explosion_strength hammer_strength hook_duration
    hammer_fire_delay gun_fire_delay shotgun_fire_delay grenade_fire_delay laser_fire_delay
    ninja_fire_delay hammer_hit_fire_delay ground_elasticity_x ground_elasticity_y"""


class SvTuneParams06(GameMessage, v06=6, name="sv_tune_params"):
    """The server's physics, in hundredths."""

    fields_desc = [*_PHYSICS, _LASER_DAMAGE, *_CONTACT]


class SvTuneParamsDDNet(SvTuneParams06, ddnet=6, name="sv_tune_params"):
    """The server's physics, in hundredths."""

    fields_desc = [SvTuneParams06, *_tunings(_OF_DDNET)]


class SvTuneParams(GameMessage, v07=6):
    """The server's physics, in hundredths. 0.6's laser_damage is gone, so the last two moved up."""

    fields_desc = [
        *_PHYSICS,
        *_CONTACT,
        *(field.unset().annotated("DDNet's") for field in _tunings(_OF_DDNET)),
    ]
