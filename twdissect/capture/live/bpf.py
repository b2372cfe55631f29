"""Compiles capture filters (`-f`) to BPF, and attaches them to a Linux packet socket.

Scapy has libpcap compile the user's expression. A cooked socket's filter sees no link header, so loads
from it are turned into ancillary loads, and all others are moved up by its size.
"""

import ctypes
import re
import socket
import struct
from typing import NamedTuple

from twdissect.capture.formats.writing import SNAP_LENGTH
from twdissect.capture.live.backend import bad_filter
from twdissect.capture.net.link import Link
from twdissect.common.errors import CaptureError
from twdissect.common.text import shown_name

SO_ATTACH_FILTER = 26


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
    from scapy.arch.common import compile_filter
    from scapy.error import Scapy_Exception
    from scapy.interfaces import InterfaceProvider, NetworkInterface

    text = expression.encode(errors="replace").decode()
    try:
        if interface is None:
            compiled = compile_filter(text, linktype=link)
        else:  # Scapy opens an interface only if it is not told its type
            names = {"name": interface, "network_name": interface}
            compiled = compile_filter(text, NetworkInterface(InterfaceProvider(), names))
    except ImportError:
        raise CaptureError(
            "a capture filter needs libpcap; install it (libpcap0.8 on Debian), or use --port or -Y"
        ) from None
    except Scapy_Exception as error:
        cause = re.sub(rf"^.*{re.escape(repr(text))} \((.*)\)$", r"\1", str(error))
        if cause.startswith("no VLAN support"):
            raise CaptureError(
                f"capture filter {expression!r}: `vlan` needs -i to name an Ethernet interface"
            ) from None
        raise bad_filter(expression, shown_name(cause)) from None
    code = ctypes.string_at(compiled.bf_insns, compiled.bf_len * INSTRUCTION.size)
    program = map(Instruction._make, INSTRUCTION.iter_unpack(code))
    # Scapy's program would cut frames at 64 KiB.
    return [ACCEPT[0] if each.code == RETURN and each.operand else each for each in program]


def _without_cooked_header(instruction: Instruction, expression: str) -> Instruction:
    if instruction.code not in PACKET_LOADS or instruction.operand >= ANCILLARY:
        return instruction
    if instruction.operand >= COOKED_HEADER_SIZE:
        return instruction._replace(operand=instruction.operand - COOKED_HEADER_SIZE)
    if instruction.code == LOAD_SHORT and instruction.operand in COOKED_FIELDS:
        return Instruction(LOAD, operand=COOKED_FIELDS[instruction.operand])
    raise bad_filter(expression, "this interface has no link header for the filter to test")
