"""The messages that --flow folds, and what it calls a run of each. All others are steps."""

_NAMES = {
    "play": """
        snap snap_single snap_empty demo_snapshot demo_delta sv_pre_input ping ping_reply
        ping_ex pong_ex sv_chat sv_broadcast sv_kill_msg sv_kill_msg_team sv_emoticon cl_emoticon cl_kill
        sv_weapon_pickup sv_sound_global sv_map_sound_global sv_extra_projectile sv_tune_params sv_game_msg
        sv_team sv_teams_state sv_teams_state_legacy sv_client_info sv_client_drop sv_skin_change
        sv_vote_status sv_your_vote sv_ddrace_time sv_ddrace_time_legacy sv_record sv_record_legacy
        sv_race_finish sv_checkpoint cl_set_spectator_mode cl_show_distance cl_camera_info cl_show_others
        cl_is_ddnet_legacy
    """,
    "inputs": "input input_timing",
    "idle": "keep_alive",
    "map download": "request_map_data map_data",
    "console output": "rcon_line",
    "lists": """
        rcon_cmd_add rcon_cmd_rem rcon_cmd_remove maplist_add maplist_entry_add maplist_entry_rem
        sv_vote_option_add sv_vote_option_list_add sv_command_info sv_command_info_remove
    """,
}
ROUTINE = {name: activity for activity, names in _NAMES.items() for name in names.split()}
