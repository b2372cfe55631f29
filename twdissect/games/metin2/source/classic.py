"""What the game's source calls the packets and values that we know, where its names are not ours.

By game/src/packet.h and UserInterface/Packet.h of the classic server and client (r40250), which often name
one thing differently. Each list is in order of preference.
"""

# After HEADER_CG_ and the like. Our own name, in upper case, is tried last. Where two packets may have
# the same constant, the one that stands first here has the first pick.
CONSTANTS = {
    "CG": {
        "player_create": "CHARACTER_CREATE",
        "player_destroy": "CHARACTER_DELETE",
        "player_select": "CHARACTER_SELECT",
        "player_move": "MOVE CHARACTER_MOVE",
        "enter_game": "ENTERGAME",
        "pickup": "ITEM_PICKUP",
        "quickslot_delete": "QUICKSLOT_DEL",
        "item_drop_2": "ITEM_DROP2",
        "my_shop": "MYSHOP",
        "admin_command": "TEXT",
        "give_item": "ITEM_GIVE",
        "mark_crc_list": "MARK_CRCLIST",
        "mark_index_list": "MARK_IDXLIST",
        "symbol_upload": "GUILD_SYMBOL_UPLOAD",
        "symbol_crc": "GUILD_SYMBOL_CRC",
    },
    "GC": {
        "move": "CHARACTER_MOVE",
        "login_success4": "LOGIN_SUCCESS_NEWSLOT LOGIN_SUCCESS4 LOGIN_SUCCESS",
        "login_success3": "LOGIN_SUCCESS3 LOGIN_SUCCESS",
        "create_success": "CHARACTER_CREATE_SUCCESS PLAYER_CREATE_SUCCESS",
        "create_failure": "CHARACTER_CREATE_FAILURE PLAYER_CREATE_FAILURE",
        "delete_success": "CHARACTER_DELETE_SUCCESS PLAYER_DELETE_SUCCESS",
        "delete_failure": "CHARACTER_DELETE_WRONG_SOCIAL_ID PLAYER_DELETE_WRONG_SOCIAL_ID",
        "main_character2": "MAIN_CHARACTER2_EMPIRE MAIN_CHARACTER",
        "main_character": "MAIN_CHARACTER_OLD",
        "main_character3": "MAIN_CHARACTER3_BGM",
        "main_character4": "MAIN_CHARACTER4_BGM_VOL",
        "points": "CHARACTER_POINTS PLAYER_POINTS",
        "point_change": "CHARACTER_POINT_CHANGE PLAYER_POINT_CHANGE",
        "item_set": "ITEM_SET2",
        "item_clear": "ITEM_DEL ITEM_SET",
        "ground_add": "ITEM_GROUND_ADD",
        "ground_del": "ITEM_GROUND_DEL",
        "skill_levels": "SKILL_LEVEL_NEW SKILL_LEVEL",
        "old_skill_levels": "SKILL_LEVEL_OLD SKILL_LEVEL",
        "skill_cooldown_end": "SKILL_COOLTIME_END",
        "safebox_money": "SAFEBOX_MONEY_CHANGE",
        "refine2": "REFINE_INFORMATION_NEW REFINE_INFORMATION",
        "refine": "REFINE_INFORMATION_OLD REFINE_INFORMATION",
        "mark_index_list": "MARK_IDXLIST",
        "skill_group": "CHANGE_SKILL_GROUP",
        "special_effect": "SEPCIAL_EFFECT",
        "npc_positions": "NPC_POSITION",
        "target_create": "TARGET_CREATE_NEW",
        "love_point": "LOVE_POINT_UPDATE",
        "symbol_data": "GUILD_SYMBOL_DATA",
        "character_info": "CHAR_ADDITIONAL_INFO",
        "pack_iv": "PANAMA_PACK",
        "pack_keys": "HYBRIDCRYPT_KEYS",
        "pack_sdb": "HYBRIDCRYPT_SDB",
        "channel_status": "RESPOND_CHANNELSTATUS",
        "time_sync_ok": "TIME_SYNC HANDSHAKE_OK",
        "bind_udp": "BINDUDP",
    },
    "GG": {
        "guild_war_map": "GUILD_WAR_ZONE_MAP_INDEX",
        "opcode19": "RELOAD_CRC_LIST",
        "opcode21": "CHECK_CLIENT_VERSION",
        "opcode29": "CHECK_AWAKENESS",
    },
}

# The structs that are not named after their constant, as TPacketGCStun is after HEADER_GC_STUN.
STRUCTS = {
    "CG": {
        "player_create": "TPacketCGPlayerCreate TPacketCGCreateCharacter",
        "player_destroy": "TPacketCGPlayerDelete TPacketCGDestroyCharacter",
        "player_select": "TPacketCGPlayerSelect TPacketCGSelectCharacter",
        "player_move": "TPacketCGMove",
        "enter_game": "TPacketCGEnterGame TPacketCGEnterFrontGame",
        "character_position": "TPacketCGPosition",
        "fly_targeting": "TPacketCGFlyTargeting",
        "add_fly_targeting": "TPacketCGFlyTargeting",
        "item_move": "TPacketCGItemMove",
        "safebox_item_move": "TPacketCGItemMove",
        "mall_checkout": "TPacketCGMallCheckout TPacketCGSafeboxCheckout",
        "symbol_upload": "TPacketCGGuildSymbolUpload TPacketCGSymbolUpload",
        "symbol_crc": "TPacketCGSymbolCRC",
        "give_item": "TPacketCGGiveItem",
        "key_agreement": "TPacketKeyAgreement",
        "handshake": "TPacketCGHandshake TPacketGCHandshake",
        "time_sync": "TPacketCGHandshake TPacketGCHandshake",
    },
    "GC": {
        "character_del": "TPacketGCCharacterDelete",
        "move": "TPacketGCMove",
        "login_success4": "TPacketGCLoginSuccess4 TPacketGCLoginSuccess",
        "create_success": "TPacketGCPlayerCreateSuccess",
        "create_failure": "TPacketGCCreateFailure",
        "delete_success": "TPacketGCDestroyCharacterSuccess",
        "main_character2": "TPacketGCMainCharacter2_EMPIRE TPacketGCMainCharacter",
        "points": "TPacketGCPoints",
        "point_change": "TPacketGCPointChange",
        "item_set": "TPacketGCItemSet2 TPacketGCItemSet",
        "item_clear": "TPacketGCItemDelDeprecated TPacketGCItemDel",
        "safebox_set": "TPacketGCItemSet2 TPacketGCItemSet",
        "mall_set": "TPacketGCItemSet2 TPacketGCItemSet",
        "safebox_del": "TPacketGCItemDel",
        "mall_del": "TPacketGCItemDel",
        "safebox_size": "TPacketGCSafeboxSize TPacketCGSafeboxSize",
        "mall_open": "TPacketGCMallOpen TPacketCGSafeboxSize",
        "safebox_wrong_password": "TPacketGCSafeboxWrongPassword TPacketCGSafeboxWrongPassword",
        "character_position": "TPacketGCPosition packet_position",
        "fly_targeting": "TPacketGCFlyTargeting",
        "add_fly_targeting": "TPacketGCFlyTargeting",
        "skill_levels": "TPacketGCSkillLevelNew TPacketGCSkillLevel",
        "refine2": "TPacketGCRefineInformationNew TPacketGCRefineInformation",
        "skill_group": "TPacketGCChangeSkillGroup",
        "special_effect": "TPacketGCSpecialEffect",
        "symbol_data": "TPacketGCGuildSymbolData",
        "character_info": "TPacketGCCharacterAdditionalInfo",
        "pack_sdb": "TPacketGCPackageSDB TPacketGCHybridSDB",
        "key_agreement": "TPacketKeyAgreement",
        "key_agreement_completed": "TPacketKeyAgreementCompleted",
    },
}

# The members behind our fields, without their Hungarian prefix. They count only where we have the field.
MEMBER_NAMES = {
    "affects": "affect_flag",
    "armor": "main_part",
    "attrs": "attr",
    "cell": "pos",
    "code": "private_code",
    "count": "item_count num",
    "crc_file": "crc_magic_cube_file_piece",
    "crc_process": "crc_magic_cube_proc_piece",
    "crcs": "crclist",
    "duration": "elem_duration",
    "file": "filename",
    "flag": "elem_flag",
    "flags": "flag",
    "friend": "companion",
    "from": "cell start_vid pos",
    "gold": "elk",
    "grid": "item_grid",
    "group": "skill_group",
    "guild": "guild_id gid",
    "guild_ids": "guild_id",
    "guild_names": "guild_name",
    "hair": "hair_part",
    "hp_percent": "percent_hp",
    "image": "img_idx",
    "index": "slot_pos slot_position idx",
    "item": "cell item_pos pos arg2 source_pos",
    "leader": "leader_vid leader_pid",
    "login": "name id account",
    "map": "map_index",
    "master": "master_type",
    "message": "msg text",
    "minutes": "play_minutes",
    "mode": "distribute_mode",
    "mount": "mount_vnum",
    "move_speed": "moving_speed",
    "music": "bgm_name",
    "name": "chr_name guild_name target_name user_name account",
    "other": "change_pos pos_to",
    "parts": "part",
    "password": "passwd pwd",
    "pixels": "image",
    "player": "simple_player_infomation",
    "players": "simple_player_information",
    "point": "apply_on elem_apply_on elem_point_idx_apply_on",
    "race": "race_num",
    "rename": "change_name",
    "requester_pid": "request_pid",
    "sender": "name_from",
    "shooter": "shooter_vid",
    "skill": "vnum skill_index type",
    "slot": "display_pos safe_pos mall_pos index pos account_character_index account_character_slot",
    "sockets": "values",
    "sp_cost": "elem_sp_cost",
    "speed": "moving_speed",
    "state": "state_flag",
    "sub": "sub_type",
    "target": "target_vid target_cell target_pos vid_dst",
    "text": "msg buf string",
    "to": "cell_to name_to end_vid change_pos",
    "token": "handshake",
    "type": "slot_type elem_type",
    "unix_time": "time",
    "unused": "dummy",
    "user": "ch_vid",
    "value": "elem_apply_value",
    "victim": "victim_vid vid",
    "vid": "id target_vid",
    "volume": "bgm_vol",
    "window": "window_type",
    "x": "lx",
    "y": "ly",
    "z": "lz",
}

# The client's table names a shorter struct for these than its handler reads.
UNDERSTATED = ("delete_success", "safebox_set", "mall_set")

# The structs of the elements that follow a packet's own struct, by our nested layer.
ELEMENTS = {
    "point": "TPacketGCSyncPositionElement TPacketCGSyncPositionElement",
    "ware": "packet_shop_item TShopItemData",
    "offer": "TShopItemTable",
    "npc": "TNPCPosition",
}

# The tables in the database core's boot packet, as `syserr` names them, and the struct of a row.
BOOT_TABLES = {
    "mob table": "TMobTable",
    "item table": "TItemTable",
    "shop table": "TShopTable",
    "skill table": "TSkillTable",
    "refine table": "TRefineTable",
    "item attr table": "TItemAttrTable",
    "item rare table": "TItemAttrTable",
    "ban word table": "TBanwordTable",
    "land table": "building::TLand",
    "object proto table": "building::TObjectProto",
    "object table": "building::TObject",
    "item id range": "TItemIDRangeTable",
}

# Our nested layers, where a new packet holds their struct.
NESTED = {"TItemPos": "ItemPosition", "TPlayerItemAttribute": "Attribute"}

# The members of these structs are fields of the packet itself in our layers.
INLINED = ("TQuickslot", "TQuickSlot", "TPacketAffectElement")

# For our enums that forks change: one of their enumerators, and the prefix of all.
ENUMS = {
    "PHASE": ("PHASE_GAME", "PHASE_"),
    "CHAT_TYPE": ("CHAT_TYPE_TALKING", "CHAT_TYPE_"),
    "ENTITY_TYPE": ("CHAR_TYPE_MONSTER", "CHAR_TYPE_"),
    "POINT": ("POINT_LEVEL", "POINT_"),
    "AFFECT": ("AFFECT_MOV_SPEED", "AFFECT_"),
    "WINDOW": ("INVENTORY", ""),
    "SHOP_REPLY": ("SHOP_SUBHEADER_GC_START", "SHOP_SUBHEADER_GC_"),
}
# Our names for enumerators, where they differ.
ENUMERATORS = {
    "talking": "talk",
    "pc": "player",
    "polymorph_pc": "polymorph",
    "att_speed": "attack_speed",
    "mov_speed": "move_speed",
    "reserved_window": "none",
    "dragon_soul_inventory": "dragon_soul",
    "belt_inventory": "belt",
    "update_item": "update",
    "update_price": "price",
    "not_enough_money": "no_money",
    "soldout": "sold_out",
    "invalid_pos": "bad_slot",
    "sold_out": "sold_out_2",
    "start_ex": "tabbed_start",
    "not_enough_money_ex": "no_money_2",
}
# Classic enumerators that our enums leave out, as no client is sent them.
UNNAMED = (
    "client_connecting", "dbclient_connecting", "dbclient", "p2p", "teen", "passpod", "ground",
    "monarch_notice",
)  # fmt: skip

# Packets that the receiver's table lacks, since they have a connection of their own or are never sent.
OUTSIDE_THE_TABLE = {
    "CG": ("direct_enter",),
    "GC": ("mark_block", "mark_index_list", "symbol_data", "pack_iv", "channel_status", "auth_success"),
}
# Packets that several phases handle, by a part of the name of a method that has to.
HANDLED_IN = {
    "GC": {
        "::(Register)?Game(Phase|Handlers)": """phase ping character_update points point_change item_clear
            quickslot_add""",
        "::(Register)?Login(Phase|Handlers)": "phase ping login_success4 login_failure empire",
        "::(Register)?Select(Phase|Handlers)": "phase ping",
        "::LoadingPhase": "phase",
    },
    "CG": {"CInputMain::": "pong time_sync chat whisper", "CInputLogin::": "pong"},
}
# The client's name for a sub-packet's struct, and the member that it reads apart; for others, `owner_vid`.
SUB_STRUCTS = {"TGuildMemberPacketData": ("TPacketGCGuildSubMember", "name")}
# Where the classic sides differ, and play all the same.
STATIC_WITH_TAIL = ("whisper",)
UNHANDLED_SUB_HEADERS = r"(SHOP|Shop).*[_:](OK|SOLD_OUT)\Z"
UNEQUAL_ENUMERATORS = ("POINT_DEF_GRADE", "GROUND", "BELT_INVENTORY")

# Opcodes that the classic source still names, though no player's traffic has them.
_LEFTOVERS = {
    "CG": """PASSPOD_ANSWER NEWCIBN_PASSPOD_ANSWER MATRIX_CARD CHINA_MATRIX_CARD RUNUP_MATRIX_ANSWER HS_ACK
        XTRAP_ACK SMS LOGIN4 LOGIN5_OPENID DUNGEON PVP CRC_REPORT""",
    "GC": """REQUEST_PASSPOD REQUEST_PASSPOD_FAILED NEWCIBN_PASSPOD_REQUEST NEWCIBN_PASSPOD_FAILURE
        MATRIX_CARD CHINA_MATRIX_CARD RUNUP_MATRIX_QUIZ HS_REQUEST XTRAP_CS1_REQUEST AUTH_SUCCESS_OPENID
        UNK_213 ATTACK ITEM_DROP CHARACTER_UPDATE_NEW PARTS ROULETTE ITEM_UNBIND_TIME ALERT MARK_DIFF_DATA""",
    "GG": "BLOCK_EXCEPTION",
}
LEFTOVERS = {(kind, name) for kind, names in _LEFTOVERS.items() for name in names.split()}
