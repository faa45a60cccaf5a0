import hashlib

import pytest

from vidlabel_data.files import hashing
from vidlabel_data.files.atomic import atomic_writer, write_atomically
from vidlabel_data.files.patterns import expand


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    write_atomically(tmp_path / "file", b"old")
    with pytest.raises(KeyError), atomic_writer(tmp_path / "file") as file:
        file.write(b"new")
        raise KeyError
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


def test_a_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    path, calls, original = tmp_path / "file", [], hashing.hash_file
    monkeypatch.setattr(hashing, "hash_file", lambda location: calls.append(location) or original(location))
    for content in (b"one", b"other"):
        path.write_bytes(content)
        hashes = {hashing.remembered_hash(str(path)) for _ in range(3)}
        assert hashes == {"sha256:" + hashlib.sha256(content).hexdigest()}
    assert len(calls) == 2


def test_files_folders_and_patterns(tmp_path):
    for name in ("a [1].mp4", "sub/B.MP4", "sub/._B.MP4", "sub/notes.txt", ".trash/c.mp4"):
        write_atomically(tmp_path / name, b"")

    def names(*arguments):
        found = expand([f"{tmp_path}/{argument}" for argument in arguments], {".mp4"})
        return [path.removeprefix(f"{tmp_path}/") for path in found]

    assert names("") == names("a [1].mp4", "sub", "*.mp4") == ["a [1].mp4", "sub/B.MP4"]
    assert names("**/*.txt") == ["sub/notes.txt"]
    with pytest.raises(FileNotFoundError, match=r"\*\.avi"):
        names("*.avi")
