"""The ranges outside which a receiver drops a message.

Source: the `NetIntRange`, `NetEnum` and `NetBool` fields in datasrc/network.py of Teeworlds 0.6.5 and 0.7.5
and of DDNet 16.4 and 20.1, which `CNetObjHandler::SecureUnpackMsg` enforces.
"""

from functools import cache

from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.session.ticks import MAX_TICK
from twdissect.games.teeworlds.snapshots.limits import MAX_INT

Ranges = dict[str, dict[str, tuple[int, int]]]  # by message and field: the lowest and the highest value

_SWITCH, _TEAM, _WEAPON, _EMOTICON, _COUNT = (0, 1), (-1, 1), (0, 5), (0, 15), (0, MAX_INT)


@cache
def ranges(dialect: str, max_clients: int, is_ddnet: bool) -> Ranges:
    """`is_ddnet` says that a peer is DDNet, or may be."""
    player, player_or_none, players = (0, max_clients - 1), (-1, max_clients - 1), (0, max_clients)
    timeout = _COUNT if is_ddnet and dialect != V07 else (0, 60)
    shared: Ranges = {
        "sv_weapon_pickup": {"weapon": _WEAPON},
        "sv_emoticon": {"client_id": player, "emoticon": _EMOTICON},
        "sv_vote_status": dict.fromkeys(("yes", "no", "pass", "total"), players),
        "sv_race_finish": {"client_id": player, "record_personal": _SWITCH, "record_server": _SWITCH},
        "cl_set_team": {"team": _TEAM},
        "cl_emoticon": {"emoticon": _EMOTICON},
        "cl_vote": {"vote": (-1, 1)},
        "cl_show_others": {"show": (0, 2)},
    }
    if is_ddnet:
        shared |= {
            "sv_ddrace_time": {"finish": _SWITCH},
            "sv_ddrace_time_legacy": {"finish": _SWITCH},
            "sv_kill_msg_team": {"team": player, "first": player_or_none},
            "sv_your_vote": {"voted": (-1, 1)},
            "sv_change_info_cooldown": {"wait_until": (0, MAX_TICK)},
            "sv_pre_input": {"owner": player, "intended_tick": (0, MAX_TICK)},
            "sv_save_code": {"state": (0, 4)},
            "cl_show_others_legacy": {"show": _SWITCH},
            "cl_enable_spectator_count": {"enable": _SWITCH},
        }
    if dialect != V07:
        return shared | {
            "sv_chat": {"team": (-2, 3) if is_ddnet else _TEAM, "client_id": player_or_none},
            "sv_kill_msg": {"killer": player, "victim": player, "weapon": (-3, 5)},
            "sv_sound_global": {"sound_id": (0, 40)},
            "sv_vote_option_list_add": {"num_options": (1, 15)},
            "sv_vote_set": {"timeout": timeout},
            "cl_say": {"team": _SWITCH},
            "cl_set_spectator_mode": {"spectator_id": player_or_none},
            "cl_start_info": {"use_custom_color": _SWITCH},
            "cl_change_info": {"use_custom_color": _SWITCH},
        }
    skin = {"use_custom_colors": _SWITCH}
    return shared | {
        "sv_chat": {"mode": (0, 3), "client_id": player_or_none, "target_id": player_or_none},
        "sv_team": {"client_id": player_or_none, "team": _TEAM, "silent": _SWITCH, "cooldown_tick": _COUNT},
        "sv_kill_msg": {"killer": (-2, max_clients - 1), "victim": player, "weapon": (-3, 5)},
        "sv_vote_set": {"client_id": player_or_none, "type": (0, 6), "timeout": timeout},
        "sv_server_settings": {
            **dict.fromkeys(("kick_vote", "spec_vote", "team_lock", "team_balance"), _SWITCH),
            **dict.fromkeys(("kick_min", "player_slots"), players),
        },
        "sv_client_info": {"client_id": player, "local": _SWITCH, "team": _TEAM, "silent": _SWITCH, **skin},
        "sv_game_info": dict.fromkeys(("score_limit", "time_limit", "match_num", "match_current"), _COUNT),
        "sv_client_drop": {"client_id": player, "silent": _SWITCH},
        "sv_race_finish": {**shared["sv_race_finish"], "time": (-1, MAX_INT)},
        "sv_skin_change": {"client_id": player, **skin},
        "cl_say": {"mode": (0, 3), "target": player_or_none},
        "cl_set_spectator_mode": {"spec_mode": (0, 3), "spectator_id": player_or_none},
        "cl_start_info": skin,
        "cl_skin_change": skin,
        "cl_call_vote": {"force": _SWITCH},
    }
