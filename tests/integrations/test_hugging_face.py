"""Accelerate and Trainer, as far as one process shows it."""

import json

import pytest
import torch
import transformers
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState, GradientState

import vidlabel_data as vd
from tests.datasets import visited
from vidlabel_data.loading.hugging_face import Trainer

pytestmark = pytest.mark.slow

STEPS = 5


@pytest.fixture(autouse=True)
def no_accelerator_is_left():
    yield
    AcceleratorState._reset_state(reset_partial_state=True)
    GradientState._reset_state()


@pytest.fixture(scope="module")
def loader_with(config):
    clips = vd.load_config(config).dataset("train")
    return lambda **options: vd.make_loader(clips, **{"batch_size": 11, "shuffle": True} | options)


def test_a_prepared_loader_moves_batches_to_the_device(loader_with):
    accelerator = Accelerator(cpu=True)
    PartialState().device = torch.device("meta")
    assert next(iter(accelerator.prepare(loader_with())))["video"].is_meta
    assert next(iter(loader_with()))["video"].is_cpu


def test_accumulated_gradients_are_applied_at_an_epochs_end(loader_with):
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    train, val = accelerator.prepare(loader_with(), loader_with(batch_size=53))
    applied = []
    for _ in range(2):
        for _ in train:
            with accelerator.accumulate():
                applied.append(accelerator.sync_gradients)
            next(iter(val))  # an evaluation in between, broken off
    assert applied == [False, True, False, True, True] * 2
    assert not accelerator.gradient_state.in_dataloader


def test_skip_first_batches_is_refused_and_skip_to_does_its_job(loader_with):
    accelerator = Accelerator(cpu=True)
    loader = accelerator.prepare(loader_with())
    with pytest.raises(vd.ConfigError, match="skip_to"):
        list(accelerator.skip_first_batches(loader, 2))
    loader.set_epoch(1)
    whole = list(loader)
    for step in range(STEPS + 1):
        loader.skip_to(1, step)
        loader.set_epoch(1)
        assert loader.step == step and visited(loader) == visited(whole[step:])
    with pytest.raises(vd.ConfigError, match="an epoch has 5 steps"):
        loader.skip_to(1, STEPS + 1)


def test_ranks_that_accelerate_does_not_know_of_are_refused(loader_with, monkeypatch):
    loader = Accelerator(cpu=True).prepare(loader_with())
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(vd.ConfigError, match="among 2 ranks, but Accelerate runs 1"):
        next(iter(loader))
    assert len(list(loader_with(rank=0, world_size=2))) == 3


class Recorder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.seen = []

    def forward(self, video_id, frame_index):
        self.seen.append(list(zip(video_id, frame_index[:, 0].tolist(), strict=True)))
        return {"loss": self.weight * 1}


def train(folder, loader, checkpoint=None, kind=Trainer, **options):
    options = {"num_train_epochs": 2, "gradient_accumulation_steps": 2, "save_steps": 1} | options
    arguments = transformers.TrainingArguments(folder, use_cpu=True, disable_tqdm=True, **options)
    trainer = kind(Recorder(), arguments, train_dataset=loader)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    return trainer.model.seen


@pytest.fixture
def whole(loader_with, tmp_path):
    return train(tmp_path, loader_with())


def test_trainer_resumes_from_every_checkpoint(loader_with, tmp_path, whole):
    assert len(whole) == 2 * STEPS and whole[:STEPS] != whole[STEPS:]
    for updates, batches in enumerate([2, 4, 5, 7, 9], 1):
        assert train(tmp_path / "again", loader_with(), tmp_path / f"checkpoint-{updates}") == whole[batches:]


def test_trainer_resumes_from_a_checkpoint_without_a_loader_state(loader_with, tmp_path, whole):
    path = tmp_path / "checkpoint-4/trainer_state.json"
    state = json.loads(path.read_text())
    del state["stateful_callbacks"]["vidlabel_data.Loader"]
    path.write_text(json.dumps(state))
    assert train(tmp_path / "again", loader_with(), path.parent) == whole[7:]


def test_the_batch_that_a_device_has_ahead_is_not_lost(loader_with, tmp_path, whole):
    assert train(tmp_path / "ahead", loader_with(device="cpu")) == whole
    assert train(tmp_path / "again", loader_with(device="cpu"), tmp_path / "ahead/checkpoint-1") == whole[2:]
    accelerator = Accelerator(cpu=True)
    assert [accelerator.gradient_state.end_of_dataloader for _ in accelerator.prepare(loader_with(device="cpu"))] == [
        step == STEPS - 1 for step in range(STEPS)
    ]


def test_trainer_resumes_with_other_workers(loader_with, tmp_path, whole):
    rest = train(tmp_path / "again", loader_with(num_workers=2), tmp_path / "checkpoint-4")
    assert sorted(x for batch in rest for x in batch) == sorted(x for batch in whole[7:] for x in batch)


def test_trainer_refuses_a_resume_that_would_lose_samples(loader_with, tmp_path, whole):
    again, checkpoint = tmp_path / "again", tmp_path / "checkpoint-1"
    for loader, options, message in [
        (loader_with(seed=1), {}, "seed was the default and is now 1"),
        (loader_with(batch_size=12), {}, "ignore_data_skip"),
        (loader_with(), {"gradient_accumulation_steps": 1}, "2 batches into epoch 0.* 1 batches into epoch 0"),
    ]:
        with pytest.raises(vd.ConfigError, match=message):
            train(again, loader, checkpoint, **options)
    assert train(again, loader_with(), checkpoint, ignore_data_skip=True)[:STEPS] == whole[:STEPS]


def test_the_plain_trainer_is_told_how_to_resume(loader_with, tmp_path, whole):
    class Plain(transformers.Trainer):
        def get_train_dataloader(self):
            return self.train_dataset

    with pytest.raises(vd.ConfigError, match=r"vidlabel_data\.loading\.hugging_face\.Trainer"):
        train(tmp_path / "again", loader_with(), tmp_path / "checkpoint-1", kind=Plain)


def test_trainer_still_takes_a_dataset(loader_with, tmp_path):
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True, num_train_epochs=1, disable_tqdm=True)
    trainer = Trainer(Recorder(), arguments, vd.collate, train_dataset=loader_with().dataset)
    trainer.train()
    clips = [clip for batch in trainer.model.seen for clip in batch]
    assert len(clips) == len(set(clips)) == 53


def test_evaluation_without_is_padding_is_refused(loader_with, tmp_path):
    def collate(samples):
        return {key: vd.collate(samples)[key] for key in ("video_id", "frame_index")}

    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True)
    trainer = Trainer(Recorder(), arguments, eval_dataset={"val": loader_with(collate_fn=collate)})
    with pytest.raises(vd.ConfigError, match="needs `is_padding`"):
        trainer.evaluate()


def test_a_version_that_lacks_an_inner_part_is_refused_by_name(loader_with, tmp_path, monkeypatch):
    loader = Accelerator(cpu=True).prepare(loader_with())
    monkeypatch.delattr(GradientState, "_add_dataloader")
    with pytest.raises(vd.VidlabelError, match=r"accelerate \S+ lacks '_add_dataloader'.*tested with \(1\.10 to"):
        next(iter(loader))
    monkeypatch.delattr(transformers.Trainer, "_prepare_inputs")
    with pytest.raises(vd.VidlabelError, match=r"transformers \S+ lacks '_prepare_inputs'"):
        train(tmp_path, loader_with())
