"""Mistakes that people make in a first client, each with the words that should name it."""

from benchmarks.fault_lab.mutations import body, left_out, message_id, not_vital, own_id, sequence
from benchmarks.fault_lab.packets import JOIN
from tests.support.buggy_client import OWN_TOKEN, Bug
from twdissect.layers import Chunk06, Chunk07, v06, v07


def sets(**changes):
    return lambda draft, client: vars(draft).update(changes)


def fields(**changes):
    def apply(draft, client):
        for name, value in changes.items():
            setattr(draft.message, name, value)

    return apply


def header(**changes):
    return lambda draft, client: draft.header.update(changes)


def ack(change):
    return lambda draft, client: draft.header.update(ack=change(client.ack))


def size(change):
    return lambda draft, client: draft.chunk.update(size=1 + len(draft.message) + change)


def first(make):
    """Sends another message before it."""

    def apply(draft, client):
        client.send(make(client))
        draft.chunk["sequence"] += 1

    return apply


def reversed_token(draft, client):
    draft.token = bytes.fromhex(draft.token)[::-1].hex()


def other_chunk_header(draft, client):
    draft.chunk["id"] = own_id(draft, client)
    draft.chunk_layer = Chunk06 if client.dialect == "0.7" else Chunk07


def other_versions_id(draft, client):
    draft.chunk["id"] = (14 if client.dialect == "0.7" else 18) << 1 | 1


def compression_flag(is_compressed):
    def apply(draft, client):
        flag = 0x10 if client.dialect == "0.7" else 0x80
        draft.header["flags"] = ["compression"] * is_compressed
        draft.edit = lambda data: bytes([data[0] ^ flag]) + data[1:]

    return apply


def too_early(draft, client):
    first(lambda client: client.layers.ClSay(message=f"early by {client.own[1]}"))(draft, client)


def long_chat(length):
    def apply(draft, client):
        draft.message.message, draft.header["flags"] = "z" * length, []
        draft.chunk["size"] = (1 + len(draft.message)) % (4096 if client.dialect == "0.7" else 1024)

    return apply


def servers_chat(draft, client):
    draft.message = (v07 if client.dialect == "0.7" else v06).SvChat(message=draft.message.message)


BUGS = [
    # The handshake and its tokens
    Bug("token request unpadded", "token", fields(padding=b""), "bytes of token and padding", "0.7"),
    Bug("connect with no token", "connect", sets(token="ffffffff"), "connect has no token", "0.7"),
    Bug("connect with its own token", "connect", sets(token=OWN_TOKEN), "token should be", "0.7"),
    Bug("no connect", "connect", left_out, "owes the handshake's connect", "0.7"),
    Bug("no accept", "accept", left_out, "owes the handshake's accept", "ddnet"),
    Bug("accept with a wrong token", "accept", reversed_token, "token should be", "ddnet"),
    Bug("no trailing token", "info*", sets(token=None), "token", "ddnet"),
    Bug("its own token", "info*", sets(token=OWN_TOKEN), "token should be"),
    Bug("token reversed", "ready*", reversed_token, "token should be"),
    # Sequence numbers and acks
    Bug("counts from 0", "info*", sequence(lambda number: number - 1), "sequence number 0, but numbering"),
    Bug("counts from 2", "info*", sequence(lambda number: number + 1), "chunk 1 .* skipped"),
    Bug("never counts", "info*", sequence(lambda number: 1), "sequence 1 was another chunk's"),
    Bug("counts inputs too", "cl_say", sequence(lambda number: number + 4), "chunk 5 .* skipped"),
    Bug("acks 500", "info*", header(ack=500), "the ack is 500"),
    Bug("acks the next chunk", "info*", ack(lambda number: number + 1), "ack is 1,|acknowledged chunk"),
    Bug("acks far ahead in the game", "cl_say*", ack(lambda number: number + 400), "acknowledged chunk"),
    Bug("ack goes back to 0", "cl_say", header(ack=0), "ack goes back"),
    # Headers
    Bug("num_chunks 0", "info", header(num_chunks=0), "num_chunks is 0"),
    Bug("size without the id", "cl_start_info", size(-1), "more bytes follow"),
    Bug("size with the header", "ready", size(3), "claims 4 bytes"),
    Bug("compression flag alone", "info", compression_flag(False), "compressed payload"),
    Bug("compressed without the flag", "info", compression_flag(True), "malformed|token should be"),
    Bug("the other chunk header", "info", other_chunk_header, "malformed"),
    Bug("connless flag", "ready", header(flags=["connless"]), "connless"),
    Bug("too long", "cl_say", long_chat(1450), "longer than 1400", "0.7"),
    Bug("size overflows", "cl_say", long_chat(1100), "overflowed the 10-bit size", "ddnet"),
    # Ids
    Bug("no system bit", "info*", message_id(lambda number: number & ~1), "with the system bit set"),
    Bug("system bit on start info", "cl_start_info", message_id(lambda number: number | 1), "owes cl_start"),
    Bug("id not shifted", "ready", message_id(lambda number: number >> 1), "owes ready"),
    Bug("the other version's id", "ready", other_versions_id, "owes ready"),
    # The join
    *(Bug(f"no {step}", step, left_out, f"owes {step}") for step in JOIN),
    *(Bug(f"{step} not vital", step, not_vital, f"{step} is not vital") for step in JOIN),
    Bug("wrong version", "info", fields(version="0.7"), "network version"),
    Bug("wrong password", "info", fields(password="guess"), "Wrong password"),
    Bug("start info cut short", "cl_start_info", body(lambda data: data[:9]), "cl_start_info ends inside"),
    Bug("colour switch 2", "cl_start_info", fields(use_custom_color=2), "outside 0 to 1", "ddnet"),
    Bug("name in Latin-1", "cl_start_info", fields(name_=b"J\xfcrgen"), "not valid UTF-8", "ddnet"),
    # In the game
    Bug("chat not vital", "cl_say", not_vital, "cl_say is not vital"),
    Bug("chat before entering", "enter_game", too_early, "cl_say comes before"),
    Bug("chat empty", "cl_say", fields(message=" "), "cl_say has no text"),
    Bug("chat unterminated", "cl_say", body(lambda data: data[:-1]), "ends inside message"),
    Bug("chat mode 9", "cl_say", fields(mode=9), "outside 0 to 3", "0.7"),
    Bug("chat mode none", "cl_say", fields(mode=0), "mode of cl_say is none", "0.7", server="teeworlds"),
    Bug("chat team 2", "cl_say", fields(team=2), "outside 0 to 1", "ddnet"),
    Bug("sv_chat for cl_say", "cl_say", servers_chat, "only a server does"),
    Bug("no login", "rcon_auth", left_out, "without a login", uses_console=True),
    Bug("wrong login", "rcon_auth", fields(password="guess"), "without a login", uses_console=True),
    Bug("login not vital", "rcon_auth", not_vital, "rcon_auth is not vital", uses_console=True),
    Bug("command not vital", "rcon_cmd", not_vital, "rcon_cmd is not vital", uses_console=True),
    # Oddities that a server does not mind
    Bug("none", "info", sets(), uses_console=True),
    Bug("input size 42", "input", fields(input_size=42)),
    Bug("input for tick -1", "input", fields(intended_tick=-1)),
    Bug("short login", "rcon_auth", fields(request_commands=None), "", "ddnet", uses_console=True),
    Bug("never compresses", "info*", lambda draft, client: draft.chunk and draft.header.update(flags=[])),
    Bug("bytes after a message", "cl_start_info", body(lambda data: data + b"more")),
]
