import pytest

import twdissect
from tests.support import CAPTURES

SAMPLES = ("full_075", "full_ddnet", "loss_ddnet", "serverinfo_ddnet", "token_padding_075", "wrongpw_065")


@pytest.fixture(scope="package")
def captures():
    return {name: list(twdissect.read(CAPTURES / f"{name}.pcap")) for name in SAMPLES}
