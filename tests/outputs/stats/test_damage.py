import json
import random

import pytest

from tests.support import CAPTURES, run
from tests.support.scripted_games import STATS_SCHEMA

FILE_HEADER, RECORD_HEADER, LINK_TO_UDP = 24, 16, 42


def damaged(name, seed):
    """The capture with some frames dropped, some doubled, and bytes of others changed."""
    chance, data = random.Random(seed), (CAPTURES / f"{name}.pcap").read_bytes()
    kept, at = bytearray(data[:FILE_HEADER]), FILE_HEADER
    while at < len(data):
        record = bytearray(data[at : at + RECORD_HEADER + int.from_bytes(data[at + 8 : at + 12], "little")])
        at += len(record)
        if chance.random() < 0.2:
            record[chance.randrange(RECORD_HEADER + LINK_TO_UDP, len(record))] = chance.randrange(256)
        kept += record * chance.choices((0, 1, 2), (1, 18, 1))[0]
    return bytes(kept)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["full_075", "full_ddnet", "metin2_xtea_session"])
def test_damage_ends_no_run(name, seed, tmp_path):
    data = damaged(name, seed)
    STATS_SCHEMA.validate(json.loads(run("stats", "-", "--json", input=data).stdout))
    for command in (
        ["stats"],
        ["export", "chat"],
        ["export", "positions"],
        ["export", "maps", "-o", tmp_path],
    ):
        result = run(*command, "-", input=data)
        assert result.output.replace("\n", "").isprintable()
