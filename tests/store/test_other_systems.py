"""What saving does on Windows and macOS, with their system calls played by stand-ins.

`.ci/platforms` tries the same under Wine.
"""

import errno
import os
import sys
import types

import pytest

from streamlearn.store import atomic


@pytest.mark.parametrize(("is_supported", "expected"), [(True, [51]), (False, [51, "fsync"])])
def test_macos_flushes_the_drive(tmp_path, monkeypatch, is_supported, expected):
    calls = []

    def control(_, command):
        calls.append(command)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setitem(sys.modules, "fcntl", types.SimpleNamespace(fcntl=control, F_FULLFSYNC=51))
    monkeypatch.setattr(atomic, "sys", types.SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    with open(tmp_path / "file", "wb") as file:
        atomic.sync_file(file.fileno())
    assert calls == expected


def test_windows_names_a_file_that_stays_open(tmp_path, monkeypatch):
    def denied(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    (path := tmp_path / "m.sl").write_bytes(b"old")
    monkeypatch.setattr(atomic, "_READER_SECONDS", 0.05)
    monkeypatch.setattr(os, "replace", denied)
    with pytest.raises(PermissionError, match=r"has it open.*m\.sl"), atomic.replacing(path) as new:
        new.write(b"new")
    assert (os.listdir(tmp_path), path.read_bytes()) == (["m.sl"], b"old")
