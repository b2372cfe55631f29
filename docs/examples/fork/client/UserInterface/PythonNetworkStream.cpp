#include "Packet.h"

CMainPacketHeaderMap::CMainPacketHeaderMap()
{
	Set(HEADER_GC_PHASE, TPacketType(sizeof(TPacketGCPhase), STATIC_SIZE_PACKET));
	Set(HEADER_GC_LOTTERY_WINNERS, TPacketType(sizeof(TPacketGCLotteryWinners), DYNAMIC_SIZE_PACKET));
}
