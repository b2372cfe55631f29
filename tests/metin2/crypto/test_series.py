"""The series of sequence bytes, against the digest of two public copies."""

import hashlib

from twdissect.games.metin2.crypto.series import series


def test_the_series():
    digest = "3f6f31964896e712f1f54cb813c7b488b656f700f6ca948ece3313419f876279"
    assert hashlib.sha256(series()).hexdigest() == digest
