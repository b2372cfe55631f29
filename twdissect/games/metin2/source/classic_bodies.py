"""What the classic code writes after a sub-header, or to the database, where no single struct says so.

A line reads like a struct's members. A type alone stands for its members, and `A|B` is the first that is
defined. A count is a constant of the fork, an earlier member, or empty for as many as follow.

By game/src/{guild,guild_war,messenger_manager,shopEx,input_main,input_db}.cpp of the classic server.
"""

GROUPS = {
    "guild_member": "TGuildMemberPacketData|TPacketGCGuildSubMember, "
    "char name[CHARACTER_NAME_MAX_LEN+1] if name_flag",
    "guild_grade": "BYTE grade, TGuildGrade|TPacketGCGuildSubGrade",
    "guild_comment": "DWORD id, char name[CHARACTER_NAME_MAX_LEN+1], char text[GUILD_COMMENT_MAX_LEN+1]",
    "guild_name": "DWORD guild, char name[GUILD_NAME_MAX_LEN]",
    "guild_war": "DWORD guild, DWORD enemy",
    "friend": "BYTE connected, BYTE size, char name[size]",
    "shop_tab": "char name[SHOP_TAB_NAME_MAX], BYTE coin_type, "
    "packet_shop_item|TShopItemData wares[SHOP_HOST_ITEM_MAX_NUM]",
}
_FRIEND = "BYTE size, char name[size]"

# By packet, the sub-headers in their classic order. Empty where nothing follows, or our layer has the fields.
SUB_PACKETS: dict[tuple[str, str], dict[str, str]] = {
    ("CG", "exchange"): {},
    ("GC", "exchange"): {},
    ("CG", "shop"): dict.fromkeys(["END", "BUY", "SELL", "SELL2"], ""),
    ("GC", "shop"): {
        **dict.fromkeys(["START", "END", "UPDATE_ITEM", "UPDATE_PRICE", "OK", "NOT_ENOUGH_MONEY"], ""),
        **dict.fromkeys(["SOLDOUT", "INVENTORY_FULL", "INVALID_POS", "SOLD_OUT"], ""),
        "START_EX": "DWORD owner, BYTE count, shop_tab tabs[count]",
        "NOT_ENOUGH_MONEY_EX": "",
    },
    ("CG", "messenger"): dict.fromkeys(["ADD_BY_VID", "ADD_BY_NAME", "REMOVE"], ""),
    ("GC", "messenger"): {
        "LIST": "friend friends[]",
        "LOGIN": _FRIEND,
        "LOGOUT": _FRIEND,
        "REMOVE_FRIEND": _FRIEND,
    },
    ("CG", "guild"): {
        "ADD_MEMBER": "DWORD vid",
        "REMOVE_MEMBER": "DWORD pid",
        "CHANGE_GRADE_NAME": "BYTE grade, char name[9]",
        "CHANGE_GRADE_AUTHORITY": "BYTE grade, BYTE authority",
        "OFFER": "DWORD exp",
        "POST_COMMENT": "",
        "DELETE_COMMENT": "DWORD id",
        "REFRESH_COMMENT": "",
        "CHANGE_MEMBER_GRADE": "DWORD pid, BYTE grade",
        "USE_SKILL": "DWORD skill, DWORD pid",
        "CHANGE_MEMBER_GENERAL": "DWORD pid, bool is_general",
        "GUILD_INVITE_ANSWER": "DWORD guild, bool accept",
        "CHARGE_GSP": "int amount",
        "DEPOSIT_MONEY": "int gold",
        "WITHDRAW_MONEY": "int gold",
    },
    ("GC", "guild"): {
        "LOGIN": "DWORD pid",
        "LOGOUT": "DWORD pid",
        "LIST": "guild_member members[]",
        "GRADE": "BYTE count, guild_grade grades[count]",
        "ADD": "",
        "REMOVE": "DWORD pid",
        "GRADE_NAME": "BYTE grade, char name[GUILD_GRADE_NAME_MAX_LEN+1]",
        "GRADE_AUTH": "BYTE grade, BYTE authority",
        "INFO": "TPacketGCGuildInfo",
        "COMMENTS": "BYTE count, guild_comment comments[count]",
        "CHANGE_EXP": "BYTE level, DWORD exp",
        "CHANGE_MEMBER_GRADE": "DWORD pid, BYTE grade",
        "SKILL_INFO": "BYTE skill_points, BYTE levels[GUILD_SKILL_COUNT], WORD power, WORD max_power",
        "CHANGE_MEMBER_GENERAL": "DWORD pid, bool is_general",
        "GUILD_INVITE": "DWORD guild, char name[]",
        "WAR": "TPacketGCGuildWar",
        "GUILD_NAME": "guild_name guilds[]",
        "GUILD_WAR_LIST": "guild_war wars[]",
        "GUILD_WAR_END_LIST": "guild_war wars[]",
        "WAR_SCORE": "DWORD guild, DWORD enemy, int score",
        "MONEY_CHANGE": "DWORD gold",
    },
}

DATABASE_BODIES = {
    "GD_SETUP": "TPacketGDSetup, TPacketLoginOnSetup logins[]",
    "GD_ITEM_DESTROY": "DWORD id, DWORD owner",
    "GD_ITEM_FLUSH": "DWORD id",
    "GD_QUEST_SAVE": "TQuestTable flags[]",
    "GD_ADD_MONARCH_MONEY": "int empire, int gold",
    "DG_ADD_MONARCH_MONEY": "int empire, int gold",
    "DG_LOGIN_SUCCESS": "TAccountTable",
    "DG_PLAYER_DELETE_SUCCESS": "BYTE slot",
    "DG_ITEM_LOAD": "DWORD count, TPlayerItem items[count]",
    "DG_QUEST_LOAD": "DWORD count, TQuestTable flags[count]",
    "DG_AFFECT_LOAD": "DWORD pid, DWORD count, TPacketAffectElement affects[count]",
    "DG_SAFEBOX_LOAD": "TSafeboxTable, TPlayerItem items[]",
    "DG_MALL_LOAD": "TSafeboxTable, TPlayerItem items[]",
    "DG_EMPIRE_SELECT": "BYTE empire",
    "DG_AUTH_LOGIN": "BYTE result",
    "DG_MAP_LOCATIONS": "BYTE count, TMapLocation locations[count]",
}
# Our names for database packets, where they are not the constant's.
DATABASE_NAMES = {
    "GD_UPDATE_CHANNELSTATUS": "update_channel_status",
    "GD_REQUEST_CHANNELSTATUS": "request_channel_status",
    "DG_RESPOND_CHANNELSTATUS": "channel_status",
    "DG_LOGIN_WRONG_PASSWD": "wrong_password",
    "DG_PLAYER_CREATE_SUCCESS": "create_success",
    "DG_PLAYER_CREATE_ALREADY": "create_already",
    "DG_PLAYER_CREATE_FAILED": "create_failed",
    "DG_PLAYER_DELETE_SUCCESS": "delete_success",
    "DG_PLAYER_DELETE_FAILED": "delete_failed",
}
