#pragma once
#include "../common/length.h"

enum
{
	HEADER_CG_LOTTERY = 220,

	HEADER_GC_CHARACTER_UPDATE = 19,
	HEADER_GC_LOGIN_SUCCESS_NEWSLOT = 32,
	HEADER_GC_CHAR_ADDITIONAL_INFO = 136,
	HEADER_GC_LOTTERY_WINNERS = 220,
	HEADER_GC_PHASE = 253,
};

enum EPrize : BYTE { PRIZE_NONE, PRIZE_GOLD, PRIZE_MOUNT };

#pragma pack(push, 1)

struct TPacketGCPhase { BYTE header, phase; };

struct TPacketCGLottery
{
	BYTE bHeader;
	char szTicket[TICKET_NAME_MAX_LEN + 1];
	EPrize prize;
	DWORD dwPinCode;
#ifdef ENABLE_LOTTERY_NOTE
	char szNote[16];
#endif
};

struct TPacketGCLotteryWinners
{
	BYTE bHeader;
	WORD wSize;
	BYTE bRound;
};

struct TSimplePlayer
{
	DWORD id;
	char name[CHARACTER_NAME_MAX_LEN + 1];
	BYTE job, level;
	DWORD minutes;
	BYTE st, ht, dx, iq;
	DWORD armor;
	bool rename;
	DWORD hair;
#ifdef ENABLE_SASH
	DWORD sash;
#endif
	BYTE unused[4];
	long x, y, addr;
	WORD port;
	BYTE skill_group;
};

struct TPacketGCLoginSuccess
{
	BYTE header;
	TSimplePlayer players[PLAYER_PER_ACCOUNT];
	DWORD guild_id[PLAYER_PER_ACCOUNT];
	char guild_name[PLAYER_PER_ACCOUNT][GUILD_NAME_MAX_LEN + 1];
	DWORD handle, random_key;
};

struct TPacketGCCharacterAdditionalInfo
{
	BYTE header;
	DWORD vid;
	char name[CHARACTER_NAME_MAX_LEN + 1];
	DWORD parts[LOOK_COUNT];
	BYTE empire;
	DWORD guild, level;
	short alignment;
	BYTE pk_mode;
	DWORD mount;
};

struct TPacketGCCharacterUpdate
{
	BYTE header;
	DWORD vid, parts[LOOK_COUNT];
	BYTE move_speed, attack_speed, state;
	DWORD affects[2], guild;
	short alignment;
	BYTE pk_mode;
	DWORD mount;
};

#pragma pack(pop)
