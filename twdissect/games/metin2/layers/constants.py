"""The lengths that several packets share, and that forks like to change.

Source: the classic server (r40250), `common/length.h` and `common/item_length.h`.
"""

from twdissect.fields.lengths import Length

CHARACTER_NAME_MAX_LEN = Length.of("CHARACTER_NAME_MAX_LEN", 24)
LOGIN_MAX_LEN = Length.of("LOGIN_MAX_LEN", 30)
PASSWD_MAX_LEN = Length.of("PASSWD_MAX_LEN", 16)
GUILD_NAME_MAX_LEN = Length.of("GUILD_NAME_MAX_LEN", 12)
SHOP_SIGN_MAX_LEN = Length.of("SHOP_SIGN_MAX_LEN", 32)
CHAT_MAX_LEN = Length.of("CHAT_MAX_LEN", 512)

ITEM_SOCKET_MAX_NUM = Length.of("ITEM_SOCKET_MAX_NUM", 3)
ITEM_ATTRIBUTE_MAX_NUM = Length.of("ITEM_ATTRIBUTE_MAX_NUM", 7)
PLAYER_PER_ACCOUNT = Length.of("PLAYER_PER_ACCOUNT", 4)
POINT_MAX_NUM = Length.of("POINT_MAX_NUM", 255)
SKILL_MAX_NUM = Length.of("SKILL_MAX_NUM", 255)
CHR_EQUIPPART_NUM = Length.of("CHR_EQUIPPART_NUM", 4)
SHOP_HOST_ITEM_MAX_NUM = Length.of("SHOP_HOST_ITEM_MAX_NUM", 40)
DRAGON_SOUL_REFINE_GRID_SIZE = Length.of("DRAGON_SOUL_REFINE_GRID_SIZE", 15)

# Text has room for its final NUL.
NAME_SIZE = CHARACTER_NAME_MAX_LEN + 1
LOGIN_SIZE = LOGIN_MAX_LEN + 1
PASSWORD_SIZE = PASSWD_MAX_LEN + 1
GUILD_NAME_SIZE = GUILD_NAME_MAX_LEN + 1
SIGN_SIZE = SHOP_SIGN_MAX_LEN + 1
CHAT_SIZE = CHAT_MAX_LEN + 1
