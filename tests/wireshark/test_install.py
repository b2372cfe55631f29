import pytest

from tests.support import ROOT, run


def test_install_replaces_its_own_file_and_uninstall_removes_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(ROOT / "docs" / "examples")
    plugin = tmp_path / ".local/lib/wireshark/plugins/twdissect.lua"
    assert str(plugin) in run("wireshark", "install").stdout
    run("wireshark", "install", "--key", "1234abcd5678efgh", "--headers", "fork/server")
    command = plugin.read_text().splitlines()[1]
    assert "--key=1234abcd5678efgh" in command
    assert f"--headers={ROOT / 'docs/examples/fork/server'}" in command
    assert plugin.stat().st_mode & 0o077 == 0
    assert run("wireshark", "uninstall").stdout.startswith("Removed")
    assert [*plugin.parent.iterdir()] == []
    assert run("wireshark", "uninstall").stdout.startswith("There is no")


@pytest.mark.parametrize("command", ["install", "uninstall"])
@pytest.mark.parametrize("is_link", [False, True])
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, command, is_link):
    path = tmp_path / "twdissect.lua"
    path.symlink_to("nowhere") if is_link else path.write_text("-- mine")
    error = run("wireshark", command, "--to", tmp_path, exit_code=1).stderr
    assert error == f"twdissect: {path}: twdissect did not write this file, and leaves it alone\n"
    assert path.is_symlink() if is_link else path.read_text() == "-- mine"
