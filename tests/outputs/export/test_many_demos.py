"""More games than are recorded at once."""

from tests.support import CAPTURES, run
from twdissect.outputs.export import demos


def test_earlier_games_make_room_for_later_ones(monkeypatch, tmp_path):
    captures = [CAPTURES / f"{name}.pcap" for name in ("full_075", "full_ddnet", "loss_ddnet")]

    def exported(folder):
        run("export", "demo", *captures, "-o", folder)
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    expected = exported(tmp_path / "all")
    monkeypatch.setattr(demos, "MAX_RECORDINGS", 1)
    assert len(expected) >= 3
    assert exported(tmp_path / "few") == expected
