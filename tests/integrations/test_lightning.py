"""Lightning's own ways to rebuild, restart and resume a loader. They are the same on one process as on many."""

import pickle

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import BasePredictionWriter, ModelCheckpoint

import vidlabel_data as vd
from tests.datasets import visited

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:::lightning")]

STEPS = 4
VAL_CLIPS = [("c", None, frame) for frame in range(0, 30, 2)]


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.trained, self.evaluations = [], []

    def training_step(self, batch):
        self.trained.append(visited([batch]))
        return self.weight * 1

    def on_validation_start(self):
        self.evaluations.append([])

    def validation_step(self, batch):
        self.evaluations[-1] += visited([batch])

    def predict_step(self, batch):
        return visited([batch])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())

    on_test_start, test_step = on_validation_start, validation_step


@pytest.fixture(scope="module")
def loaders(config):
    train, val = map(vd.load_config(config).dataset, ["train", "val"])
    return lambda **options: (
        vd.make_loader(train, **{"batch_size": 14, "shuffle": True} | options),
        vd.make_loader(val, **{"batch_size": 4} | options),
    )


def trainer(folder, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(accelerator="cpu", default_root_dir=folder, **quiet | options)


def fit(folder, loaders, checkpoint=None, **options):
    model = Recorder()
    trainer(folder, **options).fit(model, *loaders, ckpt_path=checkpoint)
    return model


def test_fit_validate_and_test_see_each_sample_once(loaders, tmp_path):
    train, val = loaders(num_workers=1, persistent_workers=True)
    model = fit(tmp_path, (train, val), max_epochs=2)
    trainer(tmp_path).validate(model, val, verbose=False)
    trainer(tmp_path).test(model, val, verbose=False)
    plain = loaders()[0]
    assert model.trained == [visited([batch]) for _ in range(2) for batch in plain]
    assert model.evaluations == [VAL_CLIPS[:8], *[VAL_CLIPS] * 4]  # the sanity check comes first


@pytest.mark.parametrize("limit", [{"max_epochs": 3}, {"max_steps": 3 * STEPS}], ids=str)
@pytest.mark.parametrize(
    ("saving", "options"),
    [
        ({"every_n_train_steps": 1}, {}),
        ({"save_on_train_epoch_end": True}, {}),
        ({"save_on_train_epoch_end": False}, {"val_check_interval": 2}),
    ],
    ids=["each step", "end of epoch", "after validation"],
)
def test_every_checkpoint_resumes_with_the_batches_left(loaders, tmp_path, saving, options, limit):
    options = options | limit | {"num_sanity_val_steps": 0, "limit_val_batches": 1}
    saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, auto_insert_metric_name=False, **saving)
    whole = fit(tmp_path, loaders(), callbacks=saver, **options).trained
    checkpoints = [path for path in tmp_path.glob("*.ckpt") if STEPS < int(path.stem) <= 2 * STEPS]
    assert len(whole) == 3 * STEPS and checkpoints
    if "max_steps" in limit and saving.get("save_on_train_epoch_end"):
        # Lightning then ends the saved epoch a second time, so its own count jumps from epoch 1 to epoch 3.
        plain = loaders()[0]
        plain.set_epoch(3)
        whole[2 * STEPS :] = [visited([batch]) for batch in plain]
    for path in checkpoints:
        resumed = fit(tmp_path, loaders(), path, enable_checkpointing=False, **options)
        assert resumed.trained == whole[int(path.stem) :], path.name


def test_a_loader_with_a_device_resumes_and_predicts(loaders, tmp_path):
    saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=2)
    whole = fit(tmp_path, loaders(device="cpu"), callbacks=saver, max_epochs=1).trained
    resumed = fit(tmp_path, loaders(device="cpu"), tmp_path / "step=2.ckpt", enable_checkpointing=False, max_epochs=1)
    assert len(whole) == STEPS and resumed.trained == whole[2:]
    batches = trainer(tmp_path).predict(Recorder(), loaders(device="cpu")[1])
    assert [clip for batch in batches for clip in batch] == VAL_CLIPS


def test_an_epoch_that_max_steps_ended_is_not_given_up_in_silence(loaders, tmp_path):
    fit(tmp_path, loaders(), max_steps=2)
    with pytest.warns(vd.VidlabelWarning, match="2 batches into epoch 0, but .* asks for epoch 1"):
        fit(tmp_path, loaders(), next(tmp_path.glob("checkpoints/*")), max_steps=4)


@pytest.mark.parametrize("in_hook", [False, True])
def test_predict_keeps_the_last_batch_and_tells_writers_the_indices(loaders, tmp_path, in_hook):
    class Writer(BasePredictionWriter):
        def write_on_epoch_end(self, trainer, module, predictions, batch_indices):
            self.indices = [index for batch in batch_indices[0] for index in batch]

    class Hooked(Recorder):
        def predict_dataloader(self):
            return loaders(drop_last=True)[1]

    writer = Writer("epoch")
    batches = trainer(tmp_path, callbacks=writer).predict(Hooked(), None if in_hook else loaders(drop_last=True)[1])
    assert [clip for batch in batches for clip in batch] == VAL_CLIPS
    assert writer.indices == list(range(15))


def test_predict_keeps_a_collate_function(loaders, tmp_path):
    model = Recorder()
    model.predict_step = lambda batch: batch
    assert trainer(tmp_path).predict(model, loaders(collate_fn=len)[1]) == [4, 4, 4, 3]


def test_overfit_batches_is_refused_with_the_way_to_do_it(loaders, tmp_path):
    with pytest.raises(vd.ConfigError, match="limit_train_batches"):
        fit(tmp_path, loaders(), overfit_batches=1, max_epochs=1)


def test_a_loader_can_be_sent_to_spawned_ranks(loaders):
    train = loaders()[0]
    assert visited(pickle.loads(pickle.dumps(train))) == visited(train)
