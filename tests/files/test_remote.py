import multiprocessing
import sys

import fsspec
import numpy as np
import pytest

from tests.s3 import s3, s3_server  # noqa: F401
from vidlabel_data.errors import MissingExtraError
from vidlabel_data.files import remote
from vidlabel_data.files.hashing import hash_bytes, remembered_hash
from vidlabel_data.files.locations import exists, open_binary, read_bytes, walk_files
from vidlabel_data.files.patterns import expand

# ruff: noqa: F811

DATA = np.random.default_rng(0).bytes(3 << 20)


@pytest.fixture
def url(s3, tmp_path):
    (tmp_path / "file").write_bytes(DATA)
    return s3.upload(tmp_path / "file", "folder/file.bin")


def test_a_jump_fetches_one_small_block(s3, url):
    with open_binary(url) as file:
        for start in (2_000_000, 5, len(DATA) - 10):
            file.seek(start)
            assert file.read(100) + file.read(100) == DATA[start : start + 200]
        assert (file.read(1), file.seek(-4, 2), file.read()) == (b"", len(DATA) - 4, DATA[-4:])
    assert s3.reads() == [remote.FIRST_BLOCK, remote.FIRST_BLOCK, 10]


def test_reading_straight_on_takes_few_requests_and_no_byte_twice(s3, url):
    with open_binary(url) as file:
        assert b"".join(iter(lambda: file.read(30_000), b"")) == DATA
    assert (len(s3.reads()), s3.bytes_served()) == (5, len(DATA))


def test_a_passing_fault_is_retried_and_a_lasting_one_named(s3, url, monkeypatch):
    monkeypatch.setattr(remote, "RETRY_DELAYS_S", (0, 0))
    over_http = f"{s3.http_url}/folder/file.bin"  # this client has no retries of its own
    s3.fail_next_reads(2)
    assert read_bytes(over_http) == DATA
    s3.fail_next_reads(3)
    with pytest.raises(remote.StorageError, match=r"file\.bin.*503"):
        read_bytes(over_http)
    s3.fail_next_reads(2)
    assert read_bytes(url) == DATA


def test_an_open_file_survives_a_fork(url):
    file = open_binary(url)
    file.read(10)

    def read_on():
        file.seek(1_000_000)
        sys.exit(file.read(10) != DATA[1_000_000:1_000_010])

    child = multiprocessing.get_context("fork").Process(target=read_on, daemon=True)
    child.start()
    child.join(60)
    assert (child.exitcode, file.read(10)) == (0, DATA[10:20])


def test_a_hash_is_remembered_until_the_object_changes(s3, url, tmp_path):
    assert remembered_hash(url) == remembered_hash(url) == hash_bytes(DATA)
    assert s3.bytes_served() == len(DATA)
    (tmp_path / "file").write_bytes(DATA[::-1])
    s3.upload(tmp_path / "file", "folder/file.bin")
    assert remembered_hash(url) == hash_bytes(DATA[::-1])


def test_missing_objects_and_patterns(s3, url):
    assert (exists(url), exists(f"{url}.old")) == (True, False)
    with pytest.raises(FileNotFoundError, match=r"file\.bin\.old"):
        open_binary(f"{url}.old")
    for pattern in (url, f"{s3.url}/folder", f"{s3.url}/*/*.bin"):
        assert expand([pattern], {".bin"}) == [url]


def test_a_missing_package_and_an_unknown_protocol_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(MissingExtraError, match="pip install gcsfs"):
        read_bytes("gs://bucket/file")
    with pytest.raises(remote.StorageError, match="s4://bucket/file"):
        read_bytes("s4://bucket/file")


def test_a_range_of_a_newer_upload_is_refused(s3, url, tmp_path):
    with open_binary(url) as file:
        assert file.read(10) == DATA[:10]
        (tmp_path / "file").write_bytes(DATA[::-1])
        s3.upload(tmp_path / "file", "folder/file.bin")
        file.seek(2_000_000)
        with pytest.raises(remote.FileChangedError):
            file.read(10)


def test_a_folder_that_cannot_be_listed_is_not_empty():
    class Closed(fsspec.AbstractFileSystem):
        def ls(self, path, **_):
            raise PermissionError(path)

    fsspec.register_implementation("closed", Closed, clobber=True)
    with pytest.raises(remote.StorageError, match="credentials"):
        list(walk_files("closed://bucket/videos"))
