import copy
import pickle
import weakref
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
from torch.utils.data import get_worker_info

import vidlabel_data as vd
from vidlabel_data.batches import sharing
from vidlabel_data.batches.sharing import Shared


def tables():
    return {"large": np.arange(100_000), "odd": np.arange(7, dtype=np.int8), "none": np.zeros((0, 3)), "name": "x"}


def test_what_is_sent_to_another_process_is_the_same_memory():
    shared = Shared(tables())
    message = ForkingPickler.dumps(shared)
    received = pickle.loads(message).value
    assert len(message) < 1000 and np.shares_memory(received["large"], shared.value["large"])
    np.testing.assert_equal(received, tables())
    assert not received["large"].flags.writeable


def test_pickle_and_copy_give_a_value_that_stands_alone():
    shared = Shared(tables())
    pickle.loads(ForkingPickler.dumps(shared))
    for other in (pickle.loads(pickle.dumps(shared)), copy.deepcopy(shared)):
        np.testing.assert_equal(other.value, tables())
        assert not np.shares_memory(other.value["large"], shared.value["large"])


def test_without_room_in_shared_memory_each_worker_gets_a_copy(monkeypatch):
    monkeypatch.setattr(sharing, "free_shared_memory", lambda: 1000)
    np.testing.assert_equal(pickle.loads(ForkingPickler.dumps(Shared(tables()))).value, tables())


def test_a_dataset_that_was_read_from_keeps_no_second_copy(street):
    frames = vd.FrameDataset(street, release="latest")
    frames[0]
    private = weakref.ref(frames.selection.labels.objects.box)
    pickle.loads(ForkingPickler.dumps(frames))
    assert private() is None


def boxes_in_worker(samples):
    boxes = get_worker_info().dataset.selection.labels.objects.box
    return boxes.flags.writeable, vd.collate(samples)["boxes"]


@pytest.mark.slow
def test_a_spawned_worker_reads_the_parents_labels(street):
    frames = vd.FrameDataset(street, release="latest", videos="a")
    expected = vd.collate(frames.__getitems__(range(60)))["boxes"]
    options = {"num_workers": 1, "multiprocessing_context": "spawn", "collate_fn": boxes_in_worker}
    ((is_its_own, boxes),) = vd.make_loader(frames, batch_size=60, **options)
    assert not is_its_own and boxes.equal(expected) and frames[59]["boxes"].equal(expected[59:])
