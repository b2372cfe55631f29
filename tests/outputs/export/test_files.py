import errno

import pytest

from twdissect.common.new_files import write_whole


def test_a_failed_write_names_its_file_and_leaves_none(tmp_path):
    def blocks():
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=r"dm1\.map"):
        write_whole(tmp_path / "dm1.map", blocks())
    assert list(tmp_path.iterdir()) == []
