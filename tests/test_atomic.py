"""Writing over a file that another program holds, with the errors that Windows gives."""

import errno
import os

import pytest

import bayes_ordinal as bo
from bayes_ordinal.atomic import writable, write_whole


def test_a_held_file_is_refused_before_the_work(tmp_path, monkeypatch):
    def denied(path, flags):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    (file := tmp_path / "table.csv").write_bytes(b"old")
    assert writable(file) == file.resolve()
    with monkeypatch.context() as patch, pytest.raises(bo.InputError, match=r"table\.csv.*Excel.*Close it"):
        patch.setattr(os, "open", denied)
        writable(file)
    assert file.read_bytes() == b"old"


def test_a_file_that_cannot_be_replaced_stays_whole(tmp_path, monkeypatch):
    def denied(source, target):
        raise PermissionError(errno.EACCES, "Access is denied", source, None, target)

    (file := tmp_path / "table.csv").write_bytes(b"old")
    monkeypatch.setattr(os, "replace", denied)
    with pytest.raises(bo.InputError, match=r"table\.csv.*Excel.*Close it"):
        write_whole(file, b"new")
    assert {found.name: found.read_bytes() for found in tmp_path.iterdir()} == {"table.csv": b"old"}
