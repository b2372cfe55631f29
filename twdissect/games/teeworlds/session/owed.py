"""Says at which step a handshake or a join stands, and who owes that step."""

from functools import cache

from twdissect.engine.findings import Side

# Why a step is due; the message that is due; and the one that it follows.
Owed = tuple[str, str, str]

_TEMPLATES = {
    "handshake-request": "the client owes the handshake's {0}",
    "handshake-answer": "the server owes an answer to the client's {1}",
    "request": "the client owes {0}, which follows {1}",
    "valid-request": "the client owes {0}, in a form that the server takes",
    "rest-of-map": "the client owes {0}, or a request_map_data for the rest of the map",
    "whole-map": "the client owes {0}, for it has the whole map",
    "answer": "the server owes {0}, in answer to {1}",
    "ack-and-answer": "the server owes {0}, in answer to {1}, which it has not acknowledged",
}
_NAMES = {"token": "token request", "handshake": "the handshake", "snap": "a first snapshot"}


def is_clients_turn(owed: Owed) -> bool:
    return not owed[0].endswith("answer")


@cache
def worded(owed: Owed) -> tuple[str, tuple[Side, str]]:
    """The step as a clause, and its sender and name."""
    why, due, follows = owed[0], _NAMES.get(owed[1], owed[1]), _NAMES.get(owed[2], owed[2])
    side: Side = "client" if is_clients_turn(owed) else "server"
    name = f"a valid {due}" if why == "valid-request" else due or f"an answer to the {follows}"
    return _TEMPLATES[why].format(due, follows), (side, name)
