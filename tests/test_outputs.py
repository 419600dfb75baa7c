import os
import stat
import subprocess
import sys

import pytest

from densemeans.outputs import atomic_write, private_folder

pytestmark = pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")

WRITER = """
import sys
from densemeans.outputs import atomic_write, private_folder
with atomic_write(sys.argv[1]) as draft, private_folder() as folder:
    draft.write_text("secret")
    (folder / "rows").write_text("secret")
    print(flush=True)
    input()
"""


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def write(path):
    with atomic_write(path) as draft, private_folder():
        draft.write_text("new")


def test_drafts_are_private_and_those_of_a_killed_writer_are_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (out := tmp_path / "out [1].csv").touch(0o600)
    (own := tmp_path / ".20240101.out [1].csv").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, out], **pipes) as writer:
        writer.stdout.readline()
        drafts = set(tmp_path.iterdir()) - {out, own}
        assert sorted(map(mode, drafts)) == [0o600, 0o700]
        write(out)
        assert all(draft.exists() for draft in drafts), "a living writer's drafts must stay"
        writer.kill()
    write(out)
    assert set(tmp_path.iterdir()) == {out, own} and mode(out) == 0o600


@pytest.mark.parametrize("umask", [0o022, 0o077, 0o002])
def test_a_new_file_gets_the_usual_mode(tmp_path, umask):
    before = os.umask(umask)
    try:
        write(tmp_path / "out.csv")
    finally:
        os.umask(before)
    assert mode(tmp_path / "out.csv") == 0o666 & ~umask
