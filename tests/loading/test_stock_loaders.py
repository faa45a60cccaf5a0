"""The datasets and the batch sampler in other people's loaders, and under their subclasses."""

import pickle
from itertools import islice

import pytest
import torch
from torch.utils.data import DataLoader, Subset

import vidlabel_data as vd
from tests.datasets import assert_same, shown, visited


def noisy(sample):
    return sample | {"noise": torch.rand(())}


@pytest.fixture(scope="module")
def clips(street):
    return vd.ClipDataset(street, release="latest", length=2, step=6, jitter=True, transform=noisy)


class Inverted(vd.FrameDataset):
    def __getitem__(self, index):
        sample = super().__getitem__(index)
        return sample | {"image": 255 - sample["image"], "own": torch.rand(())}


def test_a_subclass_changes_batches_too_at_no_more_decoding(street):
    dataset = Inverted(street, release="latest", transform=noisy)
    loader = vd.make_loader(dataset, batch_size=8, shuffle=True)
    batches = list(loader)
    assert loader.report()["measured"]["frames_decoded"] == 180
    for batch in [*batches, next(iter(DataLoader(dataset, batch_size=4, collate_fn=vd.collate)))]:
        assert [shown(255 - image) for image in batch["image"]] == batch["frame_index"].tolist()
        assert not batch["own"].equal(batch["noise"])
    loader.set_epoch(0)
    assert_same(next(iter(loader)), batches[0])


class TwoViews(vd.FrameDataset):
    def __getitem__(self, index):
        one, other = (super(TwoViews, self).__getitem__(index % len(self)) for _ in range(2))
        return {"one": one["noise"], "other": other["noise"]}


def test_a_subclass_that_makes_its_own_sample_keeps_the_draw_and_the_mark_of_padding(street):
    def epoch(kind):
        dataset = kind(street, release="latest", videos="a", transform=noisy)
        return [next(iter(vd.make_loader(dataset, batch_size=9, rank=rank, world_size=7))) for rank in range(7)]

    for own, plain in zip(epoch(TwoViews), epoch(vd.FrameDataset), strict=True):
        assert own["one"].equal(plain["noise"]) and not own["other"].isclose(own["one"]).any()
        assert own["is_padding"].equal(plain["is_padding"])
    assert own["is_padding"].sum() == 3


def test_a_subclass_of_another_length_is_refused(street):
    class Few(vd.FrameDataset):
        def __len__(self):
            return 6

    with pytest.raises(vd.ConfigError, match="Few has the length 6, but the order is planned over its 180"):
        vd.make_loader(Few(street, release="latest"))


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: Subset(x, [3, 4])], ids=["dataset", "subset"])
def test_the_default_collate_says_what_to_use(street, wrap):
    with pytest.raises(vd.ConfigError, match=r"collate_fn=vd\.collate"):
        next(iter(DataLoader(wrap(vd.FrameDataset(street, release="latest")), batch_size=2)))


def test_the_default_collate_still_takes_what_it_can(street):
    dataset = vd.FrameDataset(street, release="latest", views="left")
    assert next(iter(DataLoader(dataset, batch_size=2)))["boxes"].shape == (2, 1, 4)
    assert type(pickle.loads(pickle.dumps(dataset.__getitems__([0])))[0]) is dict


def test_indices_keep_their_draws_however_they_are_batched(clips):
    whole = list(vd.make_loader(clips, batch_size=4, shuffle=True, collate_fn=list))
    indices = pickle.loads(
        pickle.dumps([x for batch in vd.BatchSampler(clips, batch_size=4, shuffle=True) for x in batch])
    )
    samples = [clips[indices[0]], *clips.__getitems__(indices[1:7]), *clips.__getitems__(indices[:6:-1])[::-1]]
    for sample, expected in zip(samples, (x for batch in whole for x in batch), strict=True):
        assert_same(sample, expected)


def test_the_samplers_state_counts_batches_handed_out(clips):
    sampler, resumed = (vd.BatchSampler(clips, batch_size=4, shuffle=True) for _ in range(2))
    batches = iter(sampler)
    list(islice(batches, 3))
    resumed.load_state_dict(sampler.state_dict())
    assert list(resumed) == list(batches) and list(resumed) == list(sampler)


def test_a_stock_loader_whose_iterator_is_replaced_goes_on_through_the_epochs(clips):
    sampler = vd.BatchSampler(clips, batch_size=2, shuffle=True, num_workers=1)
    stock, ours = (
        DataLoader(clips, batch_sampler=sampler, num_workers=1, collate_fn=vd.collate),
        vd.make_loader(clips, batch_size=2, shuffle=True),
    )
    for _ in range(3):
        batches = iter(stock)
        assert visited([next(batches)]) == visited([next(iter(ours))])


@pytest.mark.filterwarnings("ignore:'set_vital' is deprecated")
@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_torchdata_resumes_exactly(clips, workers):
    from torchdata.stateful_dataloader import StatefulDataLoader

    def loader(state=None):
        sampler = vd.BatchSampler(clips, batch_size=4, shuffle=True, num_workers=workers)
        made = StatefulDataLoader(clips, batch_sampler=sampler, num_workers=workers, collate_fn=vd.collate)
        made.load_state_dict(pickle.loads(pickle.dumps(state or {})))
        return made

    def noises(batches):
        return [batch["noise"].tolist() for batch in batches]

    whole = loader()
    list(islice(whole, 1))  # an epoch that is left, whose iterator torchdata keeps until the next has begun
    batches = iter(whole)
    states, epoch = [whole.state_dict()], []
    for batch in batches:
        epoch += noises([batch])
        states.append(whole.state_dict())
    after_the_end, following = whole.state_dict(), noises(whole)
    assert len(epoch) == 9 and epoch != following
    for done in (0, 1, 8, 9):
        resumed = loader(states[done])
        assert noises(resumed) == epoch[done:] and noises(resumed) == following
    assert noises(loader(after_the_end)) == following
