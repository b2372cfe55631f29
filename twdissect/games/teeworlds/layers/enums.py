"""The games' enums and flag sets, under the names that libtw2 gives them.

Source: datasrc/network.py of Teeworlds 0.6.5 and 0.7.5 and of DDNet 20.1.
"""

from twdissect.fields.value_formats import Flags, Names

# Sounds that 0.6 sends as events. In 0.7 each is a bit of the character's triggered_events.
SOUNDS_MOVED_IN_07 = {
    "player_jump": "ground_jump",
    "hook_attach_ground": "hook_attach_ground",
    "hook_attach_player": "hook_attach_player",
    "hook_noattach": "hook_hit_nohook",
}

SOUND = Names(
    """gun_fire shotgun_fire grenade_fire hammer_fire hammer_hit ninja_fire grenade_explode ninja_hit
    rifle_fire rifle_bounce weapon_switch player_pain_short player_pain_long body_land player_airjump
    player_jump player_die player_spawn player_skid tee_cry hook_loop hook_attach_ground
    hook_attach_player hook_noattach pickup_health pickup_armor pickup_grenade pickup_shotgun
    pickup_ninja weapon_spawn weapon_noammo hit chat_server chat_client chat_highlight ctf_drop
    ctf_return ctf_grab_pl ctf_grab_en ctf_capture menu"""
)
WORLD_SOUND = Names(
    SOUND.names,
    remarks={
        sound: f"0.7 has the bit {bit} in triggered_events for it"
        for sound, bit in SOUNDS_MOVED_IN_07.items()
    },
)
TRIGGERED_EVENTS = Flags(
    "ground_jump air_jump hook_attach_player hook_attach_ground hook_hit_nohook",
    remarks={
        **{
            bit: f"replaces sound {SOUND.number(sound)}, {sound}" for sound, bit in SOUNDS_MOVED_IN_07.items()
        },
        "air_jump": "plays sound 14, player_airjump, which 0.6 works out from jumped",
    },
)

EMOTE = Names("normal pain happy surprise angry blink")
EMOTICON = Names(
    "oop exclamation hearts drop dotdot music sorry ghost sushi splattee deviltee zomg zzz wtf eyes question"
)
WEAPON = Names("hammer pistol shotgun grenade rifle ninja")
TEAM = Names("spectators red blue", start=-1)
GAME_FLAGS = Flags("teams flags survival race")
SERVER_FLAGS = Flags("password timescore")

# 0.6, with the values that DDNet adds: its clients and servers send them to plain 0.6 peers too.
PLAYER_FLAGS_06 = Flags("playing in_menu chatting scoreboard aim spec_cam input_absolute input_manual")
GAME_FLAGS_06 = Flags("teams flags")
GAME_STATE_06 = Flags("gameover suddendeath paused racetime")
POWERUP = Names("health armor weapon ninja armor_shotgun armor_grenade armor_ninja armor_laser")

# 0.7
PLAYER_FLAGS_07 = Flags("admin chatting scoreboard ready dead watching bot aim")  # aim is DDNet's
GAME_STATE_07 = Flags("warmup suddendeath roundover gameover paused startcountdown")
PICKUP = Names("health armor grenade shotgun laser ninja gun hammer")
CHAT_MODE = Names("none all team whisper")
VOTE = Names("unknown start_op start_kick start_spec end_abort end_pass end_fail")
SPECTATOR_MODE = Names("freeview player flagred flagblue")
SKIN_PART = Names("body marking decoration hands feet eyes")
RACE_FLAGS = Flags("hide_killmsg finishmsg_as_chat keep_wanted_weapon")
GAME_MESSAGE = Names(
    """team_swap spec_invalidid team_shuffle team_balance ctf_drop ctf_return team_all
    team_balance_victim ctf_grab ctf_capture game_paused"""
)

# DDNet
CAPABILITIES = Flags("ddnet chattimeoutcode anyplayerflag pingex allowdummy syncweaponinput")
AUTH_LEVEL = Names("no helper mod admin")
SAVE_STATE = Names("pending done fallbackfile warning error")
LASER_TYPE = Names("rifle shotgun door freeze dragger gun plasma")
ENTITY_CLASS = Names(
    """projectile door dragger_weak dragger_normal dragger_strong gun_normal gun_explosive gun_freeze
    gun_unfreeze light pickup"""
)
EX_PLAYER_FLAGS = Flags("afk paused spec")
PROJECTILE_FLAGS = Flags("bounce_horizontal bounce_vertical explosive freeze normalize_vel")
LASER_FLAGS = Flags("no_predict")
PICKUP_FLAGS = Flags("xflip yflip rotate no_predict")
CHARACTER_FLAGS = Flags(
    """solo jetpack collision_disabled endless_hook endless_jump super hammer_hit_disabled
    shotgun_hit_disabled grenade_hit_disabled laser_hit_disabled hook_hit_disabled telegun_gun
    telegun_grenade telegun_laser weapon_hammer weapon_gun weapon_shotgun weapon_grenade weapon_laser
    weapon_ninja movements_disabled in_freeze practice_mode lock_mode team0_mode invincible"""
)
GAME_INFO_FLAGS = Flags(
    """timescore gametype_race gametype_fastcap gametype_fng gametype_ddrace gametype_ddnet
    gametype_block_worlds gametype_vanilla gametype_plus flag_starts_race race unlimited_ammo
    ddrace_record_message race_record_message allow_eye_wheel allow_hook_coll allow_zoom
    bug_ddrace_ghost bug_ddrace_input bug_fng_laser_range bug_vanilla_bounce predict_fng predict_ddrace
    predict_ddrace_tiles predict_vanilla entities_ddnet entities_ddrace entities_race entities_fng
    entities_vanilla dont_mask_entities entities_bw"""
)
GAME_INFO_FLAGS_2 = Flags(
    """allow_x_skins gametype_city gametype_fddrace entities_fddrace hud_health_armor hud_ammo hud_ddrace
    no_weak_hook no_skin_change_for_frozen ddrace_team predict_events supports_128_teams"""
)
