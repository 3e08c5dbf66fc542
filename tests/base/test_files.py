import os

import pytest

from blr_ref._base.files import write_atomically


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "private").write_bytes(b"old")
    path.chmod(mode)
    write_atomically({path: b"new"})
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", mode)


@pytest.mark.parametrize("name", ["a" * 229, "a" * 255, "é" * 127], ids=["229", "255", "accents"])
def test_the_longest_legal_names_are_written(tmp_path, name):
    write_atomically({tmp_path / name: b"new"})
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]
