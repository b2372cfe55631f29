"""XTEA, against vectors computed with Crypto++."""

import random

import pytest

from twdissect.games.metin2.crypto import xtea


@pytest.mark.parametrize(
    ("key", "plain", "cipher"),
    [
        (b"testtesttesttest", "9678563412010000", "3a068bc75a408ff3"),
        (b"1234abcd5678efgh", "0757524f4e4750574400000000000000", "421d980bf84518841d4833c4c449c4ec"),
        (
            bytes.fromhex("c928b68fff5d0c89356b6287eb9cb881"),
            "000102030405060708090a0b0c0d0e0f",
            "db4a3a16be49afe5ffbbd213f977b25e",
        ),
        (b"JyTxtHljHJlVJHor", "000102030405060708090a0b0c0d0e0f", "b64ad6fc4edf6cd97aaada0cc8f9b2e2"),
    ],
)
def test_xtea_vectors(key, plain, cipher):
    for repeats in 1, 300:
        assert xtea.encrypt(bytes.fromhex(plain * repeats), key).hex() == cipher * repeats
        assert xtea.decrypt(bytes.fromhex(cipher * repeats), key).hex() == plain * repeats


def test_no_carry_crosses_from_one_block_into_the_next():
    chance = random.Random(3)
    blocks = [chance.choice([b"\xff" * 8, bytes(8), chance.randbytes(8)]) for _ in range(200)]
    for key in b"\xff" * 16, chance.randbytes(16):
        for function in xtea.encrypt, xtea.decrypt:
            assert function(b"".join(blocks), key) == b"".join(function(block, key) for block in blocks)
