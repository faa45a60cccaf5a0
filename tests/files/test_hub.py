"""The Hub's own file system class, with its calls to the Hub answered from a dict."""

import hashlib
from collections import Counter
from types import SimpleNamespace

import pytest
from huggingface_hub import HfApi, HfFileSystem, RepoFile
from huggingface_hub.hf_file_system import HfFileSystemFile

from vidlabel_data.files import remote
from vidlabel_data.files.hashing import hash_bytes, remembered_hash
from vidlabel_data.files.locations import open_binary
from vidlabel_data.files.urls import bucket_of

REPO = "hf://datasets/lab/clips"


@pytest.fixture
def hub(monkeypatch):
    hub = SimpleNamespace(data=b"", counts=Counter())

    def answer(kind):
        def entries(*_, **__):
            hub.counts[kind] += 1
            return [RepoFile(path="u.mp4", size=len(hub.data), oid=hashlib.sha1(hub.data).hexdigest())]

        return entries

    def fetch(_, start, end):
        hub.counts["bytes"] += end - start
        return hub.data[start:end]

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(HfApi, "repo_info", lambda *_, **__: None)
    monkeypatch.setattr(HfApi, "get_paths_info", answer("questions"))
    monkeypatch.setattr(HfApi, "list_repo_tree", answer("listings"))
    monkeypatch.setattr(HfFileSystemFile, "_fetch_range", fetch)
    yield hub
    HfFileSystem.clear_instance_cache()


def test_a_file_costs_one_question_and_only_the_bytes_asked_for(hub):
    hub.data = bytes(range(256)) * (32 << 10)
    with open_binary(f"{REPO}/u.mp4") as file:
        assert (file.read(3), hub.counts["bytes"]) == (b"\0\1\2", remote.FIRST_BLOCK)
        assert b"".join(iter(lambda: file.read(1 << 20), b"")) == hub.data[3:]
    assert hub.counts == {"questions": 1, "bytes": len(hub.data)}


def test_a_new_commit_of_equal_size_gets_its_own_hash(hub):
    for hub.data in (b"one", b"two"):
        assert remembered_hash(f"{REPO}/u.mp4") == hash_bytes(hub.data)


def test_each_repository_is_a_bucket_of_its_own():
    assert bucket_of(f"{REPO}@v1/data") == bucket_of(f"{REPO}/videos/u.mp4") == REPO
    others = ["datasets/lab/clips2", "datasets/other/clips", "buckets/lab/clips", "buckets/lab/x", "lab/clips"]
    assert [bucket_of(f"hf://{x}/u.mp4") for x in others] == [f"hf://{x}" for x in others]
