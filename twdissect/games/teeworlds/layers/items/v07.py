"""The items that only 0.7 has, or that 0.6 lays out differently.

Source: datasrc/network.py of Teeworlds 0.7.5.
"""

from twdissect.fields.composites import Array
from twdissect.fields.field import optional
from twdissect.fields.value_formats import BOOLEAN, PLAYER
from twdissect.games.teeworlds.layers.enums import (
    GAME_FLAGS,
    GAME_STATE_07,
    PICKUP,
    PLAYER_FLAGS_07,
    RACE_FLAGS,
    SKIN_PART,
    SPECTATOR_MODE,
    TEAM,
    TRIGGERED_EVENTS,
)
from twdissect.games.teeworlds.layers.fields import PackedInt, PackedName, packed_ints
from twdissect.games.teeworlds.layers.items import v06
from twdissect.games.teeworlds.layers.items.common import POSITION, CharacterCore
from twdissect.games.teeworlds.layers.kinds import SnapshotItem

SKIN_COLORS = [
    Array(PackedInt("use_custom_colors", BOOLEAN), 6, index=SKIN_PART),
    Array(PackedInt("skin_part_colors"), 6, index=SKIN_PART),
]


class PlayerInput(SnapshotItem, v07=1):
    """The player's keys and aim. `fire` and the weapon switches count presses and releases."""

    fields_desc = optional(
        *packed_ints("direction_ target_x target_y"),
        PackedInt("jump", BOOLEAN),
        PackedInt("fire"),
        PackedInt("hook", BOOLEAN),
        PackedInt("player_flags", PLAYER_FLAGS_07),
        *packed_ints("wanted_weapon next_weapon prev_weapon"),
    )


class Pickup(SnapshotItem, v07=4):
    """Something to pick up."""

    fields_desc = [*POSITION, PackedInt("type", PICKUP)]


class GameData(SnapshotItem, v07=6):
    """The state of the round."""

    fields_desc = [
        PackedInt("game_start_tick"),
        PackedInt("game_state_flags", GAME_STATE_07),
        PackedInt("game_state_end_tick"),
    ]


class GameDataTeam(SnapshotItem, v07=7):
    """The teams' scores."""

    fields_desc = v06.GameData.fields_desc[:2]


class GameDataFlag(SnapshotItem, v07=8):
    """Who carries each flag, and when it was dropped."""

    fields_desc = [*v06.GameData.fields_desc[2:], *packed_ints("flag_drop_tick_red flag_drop_tick_blue")]


class Character(SnapshotItem, v07=10):
    """A living tee; its id is the client's. `triggered_events` stands for 0.6's jump and hook sounds."""

    fields_desc = [
        CharacterCore,
        *v06.CHARACTER_STATE,
        PackedInt("triggered_events", TRIGGERED_EVENTS).means("what happened since the last snapshot"),
    ]
    is_per_player = True


class PlayerInfo(SnapshotItem, v07=11):
    """A player's line on the scoreboard."""

    fields_desc = [PackedInt("player_flags", PLAYER_FLAGS_07), *packed_ints("score latency")]
    is_per_player = True


class SpectatorInfo(SnapshotItem, v07=12):
    """Whom the spectator follows, and where the camera is."""

    fields_desc = [PackedInt("spec_mode", SPECTATOR_MODE), v06.SpectatorInfo]


class DeClientInfo(SnapshotItem, v07=13):
    """A player's name and looks. Only demo files have it."""

    fields_desc = [
        PackedInt("local", BOOLEAN),
        PackedInt("team", TEAM),
        *v06.IDENTITY,
        Array(PackedName("skin_part_names", 6), 6, index=SKIN_PART),
        *SKIN_COLORS,
    ]


class DeGameInfo(SnapshotItem, v07=14):
    """The rules of the match. Only demo files have it."""

    fields_desc = [
        PackedInt("game_flags", GAME_FLAGS),
        *packed_ints("score_limit time_limit match_num match_current"),
    ]


class DeTuneParams(SnapshotItem, v07=15):
    """The server's physics. Only demo files have it."""

    fields_desc = [Array(PackedInt("tune_params"), 32)]


class Damage(SnapshotItem, v07=22):
    """Event: a tee was hurt."""

    fields_desc = [
        *POSITION,
        PackedInt("client_id", PLAYER),
        PackedInt("angle").means("where the blow came from, in 1/256 radians"),
        *packed_ints("health_amount armor_amount", "points lost"),
        PackedInt("self_", BOOLEAN).means("1 if by the tee's own weapon"),
    ]


class PlayerInfoRace(SnapshotItem, v07=23):
    """When a player's race began."""

    fields_desc = [PackedInt("race_start_tick")]
    is_per_player = True


class GameDataRace(SnapshotItem, v07=24):
    """The map's best time, in milliseconds, and how to show times."""

    fields_desc = [*packed_ints("best_time precision"), PackedInt("race_flags", RACE_FLAGS)]
