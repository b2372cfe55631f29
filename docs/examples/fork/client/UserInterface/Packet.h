// The made-up fork's client, which has missed a change of TICKET_NAME_MAX_LEN.
#pragma once

enum { HEADER_CG_LOTTERY = 220, HEADER_GC_LOTTERY_WINNERS = 220, HEADER_GC_PHASE = 253 };
enum { TICKET_NAME_MAX_LEN = 24 };

#pragma pack(push, 1)

struct TPacketGCPhase { BYTE header, phase; };

struct TPacketCGLottery
{
	BYTE header;
	char ticket[TICKET_NAME_MAX_LEN + 1];
	BYTE prize;
	DWORD pin_code;
};

struct TPacketGCLotteryWinners
{
	BYTE header;
	WORD size;
	BYTE round;
};

#pragma pack(pop)
