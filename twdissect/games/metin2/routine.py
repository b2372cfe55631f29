"""The packets that --flow folds. Between a client and its servers, all but the steps below are play."""

from twdissect.model.records import Message

_STEPS = frozenset(
    """
    handshake phase key_agreement key_agreement_completed key_challenge key_response key_complete
    login login2 login3 login_secure login_key auth_success login_failure login_success3 login_success4
    empire player_create create_success create_failure player_destroy delete_success delete_failure
    change_name player_select direct_enter main_character main_character2 main_character3 main_character4
    client_version client_version2 enter_game warp hack admin_command mark_login state_checker
    channel_status unknown
    """.split()  # noqa: SIM905
)
_KEEP_ALIVES = ("ping", "pong", "time_sync", "time_sync_ok")


def routine(message: Message) -> str:
    if message.name in _KEEP_ALIVES:
        return "idle"
    if message.kind not in ("CG", "GC") or message.name in _STEPS:
        return ""
    return "" if message.kind == "CG" and message.name in ("chat", "whisper") else "play"
