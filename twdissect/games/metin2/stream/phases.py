"""Which packets have no place in a phase. They are named, so a fork's own never count as such."""

from typing import Final

LOGIN_PHASES: Final = ("login", "auth")
LOGGED_IN_PHASES: Final = ("select", "loading", "game", "dead")
LOGINS: Final = ("login", "direct_enter", "login2", "login3", "login5_openid", "login_secure", "mark_login")
PLAYING: Final = ("enter_game", "player_move")  # a client that sends these has logged in
SAID: Final = ("chat", "whisper")

# Guild emblems and the channels' status have connections of their own, on which nobody logs in.
BEFORE_LOGIN: Final = frozenset({
    *LOGINS, "auth_success", "key_agreement", "key_agreement_completed", "state_checker", "channel_status",
    "mark_crc_list", "mark_upload", "mark_index_list", "mark_block",
})  # fmt: skip
AROUND_LOGIN: Final = BEFORE_LOGIN | {
    "handshake", "time_sync", "time_sync_ok", "ping", "pong", "phase", "client_version", "client_version2",
    "admin_command", "login_failure", "login_key", "pack_iv", "pack_keys", "pack_sdb",
    "symbol_upload", "symbol_crc",
}  # fmt: skip
IN_THE_WORLD: Final = frozenset({
    "character_add", "character_del", "character_update", "move", "sync_position", "stun", "dead", "points",
    "point_change", "change_speed", "item_clear", "item_set", "item_use", "item_update", "ground_add",
    "ground_del", "quickslot_add", "quickslot_del", "quickslot_swap", "item_ownership",
})  # fmt: skip
_BEFORE_WORLD: Final = ("handshake", *LOGIN_PHASES, "select")
_BETWEEN_LOGIN_AND_WORLD: Final = BEFORE_LOGIN | IN_THE_WORLD
NO_PACKETS: Final[frozenset[str]] = frozenset()


def past(phase: str) -> frozenset[str]:
    """The packets that are over for good."""
    return BEFORE_LOGIN if phase in LOGGED_IN_PHASES else NO_PACKETS


def misplaced(kind: str, phase: str) -> frozenset[str]:
    """The packets that are over, or that need a character in the world while there is none."""
    if kind == "GC" and phase in _BEFORE_WORLD:
        return _BETWEEN_LOGIN_AND_WORLD if phase in LOGGED_IN_PHASES else IN_THE_WORLD
    return past(phase)
