"""Compiles capture filters (`-f`) to BPF, and attaches them to a Linux packet socket.

libpcap compiles the user's expression. A cooked socket's filter sees no link header, so loads from
it are turned into ancillary loads, and all others are moved up by its size.
"""

import ctypes
import os
import socket
import struct
from typing import NamedTuple

from twdissect.capture.formats.writing import SNAP_LENGTH
from twdissect.capture.live.backend import bad_filter
from twdissect.capture.net.link import Link
from twdissect.common.errors import CaptureError
from twdissect.common.text import shown_name

LIBPCAP_NAMES = "libpcap.so.1", "libpcap.so.0.8", "libpcap.so"
SO_ATTACH_FILTER = 26
UNKNOWN_NETMASK = 0xFFFFFFFF
ERROR_BUFFER_SIZE = 256


class Instruction(NamedTuple):
    code: int
    skip_if_true: int = 0
    skip_if_false: int = 0
    operand: int = 0


Program = list[Instruction]

INSTRUCTION = struct.Struct("HBBI")
LOAD, LOAD_SHORT, JUMP_IF_EQUAL, RETURN = 0x20, 0x28, 0x15, 0x06
PACKET_LOADS = frozenset({0x20, 0x28, 0x30, 0x40, 0x48, 0x50, 0xB1})  # absolute, indexed, IP header size

# Ancillary loads (SKF_AD_* in linux/filter.h) read the kernel's metadata about a frame.
ANCILLARY = 0xFFFFF000
ETHERTYPE, PACKET_TYPE, HARDWARE_TYPE = ANCILLARY, ANCILLARY + 4, ANCILLARY + 28
OUTGOING, LOOPBACK_HARDWARE = 4, 772
COOKED_HEADER_SIZE = 16
COOKED_FIELDS = {0: PACKET_TYPE, 2: HARDWARE_TYPE, 14: ETHERTYPE}

ACCEPT = [Instruction(RETURN, operand=SNAP_LENGTH)]
REJECT = [Instruction(RETURN, operand=0)]
REJECT_LOOPBACK_ECHO = [  # loopback shows each packet as it leaves, and again as it arrives
    Instruction(LOAD, operand=HARDWARE_TYPE),
    Instruction(JUMP_IF_EQUAL, skip_if_false=3, operand=LOOPBACK_HARDWARE),
    Instruction(LOAD, operand=PACKET_TYPE),
    Instruction(JUMP_IF_EQUAL, skip_if_false=1, operand=OUTGOING),
    *REJECT,
]


class _BpfProgram(ctypes.Structure):
    _fields_ = [("count", ctypes.c_uint), ("instructions", ctypes.c_void_p)]


def program_for(expression: str | None, interface: str, link: int) -> Program:
    if not expression:
        return REJECT_LOOPBACK_ECHO + ACCEPT
    if link == Link.ETHERNET:
        # The kernel takes off VLAN tags, and libpcap asks it for them only on an open interface.
        return REJECT_LOOPBACK_ECHO + _compile(expression, link, interface if "vlan" in expression else None)
    program = _compile(expression, Link.COOKED)
    return REJECT_LOOPBACK_ECHO + [_without_cooked_header(each, expression) for each in program]


def attach(sock: socket.socket, program: Program) -> None:
    code = ctypes.create_string_buffer(b"".join(INSTRUCTION.pack(*instruction) for instruction in program))
    sock.setsockopt(
        socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code))
    )


def _compile(expression: str, link: int, interface: str | None = None) -> Program:
    libpcap, compiled = _load_libpcap(), _BpfProgram()
    libpcap.pcap_open_dead.restype = libpcap.pcap_open_live.restype = ctypes.c_void_p
    libpcap.pcap_geterr.restype = ctypes.c_char_p
    if interface is None:
        handle = ctypes.c_void_p(libpcap.pcap_open_dead(link, SNAP_LENGTH))
    else:
        error = ctypes.create_string_buffer(ERROR_BUFFER_SIZE)
        handle = ctypes.c_void_p(libpcap.pcap_open_live(os.fsencode(interface), SNAP_LENGTH, 0, 1, error))
        if not handle:
            raise CaptureError(shown_name(error.value.decode(errors="replace")))
    try:
        text, optimise = expression.encode(errors="replace"), True
        if libpcap.pcap_compile(
            handle, ctypes.byref(compiled), text, optimise, ctypes.c_uint(UNKNOWN_NETMASK)
        ):
            cause = libpcap.pcap_geterr(handle).decode(errors="replace")
            if cause.startswith("no VLAN support"):
                raise CaptureError(
                    f"capture filter {expression!r}: `vlan` needs -i to name an Ethernet interface"
                )
            raise bad_filter(expression, shown_name(cause))
        code = ctypes.string_at(compiled.instructions, compiled.count * INSTRUCTION.size)
        libpcap.pcap_freecode(ctypes.byref(compiled))
    finally:
        libpcap.pcap_close(handle)
    return list(map(Instruction._make, INSTRUCTION.iter_unpack(code)))


def _load_libpcap() -> ctypes.CDLL:
    for name in LIBPCAP_NAMES:
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    raise CaptureError(
        "a capture filter needs libpcap; install it (libpcap0.8 on Debian), or use --port or -Y"
    )


def _without_cooked_header(instruction: Instruction, expression: str) -> Instruction:
    if instruction.code not in PACKET_LOADS or instruction.operand >= ANCILLARY:
        return instruction
    if instruction.operand >= COOKED_HEADER_SIZE:
        return instruction._replace(operand=instruction.operand - COOKED_HEADER_SIZE)
    if instruction.code == LOAD_SHORT and instruction.operand in COOKED_FIELDS:
        return Instruction(LOAD, operand=COOKED_FIELDS[instruction.operand])
    raise bad_filter(expression, "this interface has no link header to look into")
