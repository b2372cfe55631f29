"""The items that only 0.6 has, or that 0.7 lays out differently.

Source: datasrc/network.py of Teeworlds 0.6.5.
"""

from twdissect.fields.field import optional
from twdissect.fields.value_formats import PLAYER
from twdissect.games.teeworlds.layers.enums import (
    EMOTE,
    GAME_FLAGS_06,
    GAME_STATE_06,
    PLAYER_FLAGS_06,
    POWERUP,
    SOUND,
    TEAM,
    WEAPON,
)
from twdissect.games.teeworlds.layers.fields import PackedInt, PackedName, packed_ints
from twdissect.games.teeworlds.layers.items.common import POSITION, CharacterCore
from twdissect.games.teeworlds.layers.kinds import SnapshotItem

CHARACTER_STATE = [
    *packed_ints("health armor", "0 to 10 for the own or watched tee, else 0"),
    PackedInt("ammo_count").means("shots left, or in 0.7 a ninja's last tick; 0 for others"),
    PackedInt("weapon", WEAPON).means("the weapon in hand"),
    PackedInt("emote", EMOTE).means("the look of the eyes"),
    PackedInt("attack_tick").means("the tick of the last shot or blow"),
]
IDENTITY = [PackedName("name_", 4), PackedName("clan", 3), PackedInt("country")]


class PlayerInput(SnapshotItem, v06=1):
    """The player's keys and aim. `fire` and the weapon switches count presses and releases."""

    fields_desc = optional(
        *packed_ints("direction_ target_x target_y jump fire hook"),
        PackedInt("player_flags", PLAYER_FLAGS_06),
        *packed_ints("wanted_weapon next_weapon prev_weapon"),
    )


class Pickup(SnapshotItem, v06=4):
    """Something to pick up; for a weapon, `subtype` says which."""

    fields_desc = [*POSITION, PackedInt("type", POWERUP), PackedInt("subtype")]


class GameInfo(SnapshotItem, v06=6):
    """The rules and the state of the round."""

    fields_desc = [
        PackedInt("game_flags", GAME_FLAGS_06),
        PackedInt("game_state_flags", GAME_STATE_06),
        *packed_ints("round_start_tick warmup_timer score_limit time_limit round_num round_current"),
    ]


class GameData(SnapshotItem, v06=7):
    """The teams' scores, and who carries each flag."""

    fields_desc = [
        *packed_ints("teamscore_red teamscore_blue"),
        PackedInt("flag_carrier_red", PLAYER),
        PackedInt("flag_carrier_blue", PLAYER),
    ]


class Character(SnapshotItem, v06=9):
    """A living tee; its id is the client's."""

    fields_desc = [CharacterCore, PackedInt("player_flags", PLAYER_FLAGS_06), *CHARACTER_STATE]
    is_per_player = True


class PlayerInfo(SnapshotItem, v06=10):
    """A player's line on the scoreboard."""

    fields_desc = [
        PackedInt("local"),
        PackedInt("client_id", PLAYER),
        PackedInt("team", TEAM),
        *packed_ints("score latency"),
    ]
    is_per_player = True


class ClientInfo(SnapshotItem, v06=11):
    """A player's name and looks, which 0.7 has in the message `sv_client_info`."""

    fields_desc = [*IDENTITY, PackedName("skin", 6), *packed_ints("use_custom_color color_body color_feet")]
    is_per_player = True


class SpectatorInfo(SnapshotItem, v06=12):
    """Whom the spectator follows, and where the camera is."""

    fields_desc = [PackedInt("spectator_id", PLAYER), *POSITION]


class SoundGlobal(SnapshotItem, v06=18):
    """Event: a sound that is heard everywhere."""

    fields_desc = [*POSITION, PackedInt("sound_id", SOUND).annotated("0.7 has no sound_global")]


class DamageInd(SnapshotItem, v06=20):
    """Event: one of the stars that show damage."""

    fields_desc = [*POSITION, PackedInt("angle").means("where the star flies, in 1/256 radians")]
