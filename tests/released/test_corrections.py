"""Where a correction has changed the samples, old states and old order versions go on with the old ones."""

import itertools
import json
from functools import cache

import pytest

import vidlabel_data as vd
from tests.released.stored_files import in_brief, open_samples, recorded

MARKERS = {"exclude": ["long_*"], "output_size": (8, 6), "classes": "markers", "length": 4, "stride": 4}
AT_MARKERS = MARKERS | {"anchor": "marker", "count": 2}
SHUFFLED = {"shuffle": True, "seed": 4}
RUNS = {
    "grid": (MARKERS, {}),
    "grid with jitter": (MARKERS | {"jitter": True}, SHUFFLED),
    "grid with sample weights": (MARKERS, SHUFFLED | {"weights": "by start"}),
    "grid at a rate": (MARKERS | {"stride": 1, "fps": 6}, SHUFFLED | {"balance": True}),
    "at markers": (AT_MARKERS, SHUFFLED),
    "at markers with jitter": (AT_MARKERS | {"jitter": True, "background": 0.2}, SHUFFLED | {"balance": True}),
    "centre": (MARKERS | {"frames": "all", "step": 3, "label_rule": "centre"}, SHUFFLED | {"balance": True}),
    "markers among boxes": ({"exclude": ["long_*"], "output_size": (8, 6), "labels": ["rest"], "length": 4}, SHUFFLED),
}
# The second order version differs from the first where jitter meets balance.
OF_VERSION_2 = {"grid with jitter and balance": (MARKERS | {"jitter": True}, SHUFFLED | {"balance": True})}
ALL = RUNS | OF_VERSION_2

pytestmark = pytest.mark.filterwarnings("ignore:These videos give no sample")


@cache
def dataset_of(run):
    return open_samples(**ALL[run][0])


def loader_of(run, state=None, **options):
    dataset, options = dataset_of(run), ALL[run][1] | options
    if options.get("weights"):
        options["weights"] = dataset.samples.start % 5 + 1
    loader = vd.make_loader(dataset, batch_size=4, **options)
    if state is not None:
        loader.load_state_dict(state)
    return loader


def content(batches):
    return [[x["video_id"], x["frame_index"].tolist(), x["label"].tolist()] for x in batches]


def saved_after(loader, steps):
    return content(itertools.islice(loader, steps)), json.loads(json.dumps(loader.state_dict()))


def outcome(run, **options):
    loader = loader_of(run, **options)
    steps, (_, state) = len(loader), saved_after(loader, 2)
    return {"steps": steps, "state": state, "rest": in_brief(content(loader_of(run, state)))}


def record(runs=RUNS):
    return {run: outcome(run) for run in runs}


def then(run):
    return recorded("corrections" if run in RUNS else "corrections_2")[run]


@pytest.mark.parametrize("run", ALL)
def test_an_old_state_ends_its_epoch_on_the_old_samples_and_the_next_is_corrected(run):
    loader = loader_of(run, then(run)["state"])
    assert len(loader) == then(run)["steps"]
    first, state = saved_after(loader, 1)
    again = loader_of(run, state)
    assert in_brief(first + content(again)) == then(run)["rest"]
    corrected, old = loader_of(run), loader_of(run, order_version=2)
    corrected.set_epoch(1)
    old.set_epoch(1)
    assert len(again) == len(corrected) and content(again) == content(corrected) != content(old)
    assert again.state_dict()["run"]["order version"] == 3


@pytest.mark.parametrize("run", ALL)
def test_an_old_order_version_repeats_the_old_run(run):
    assert outcome(run, order_version=1 if run in RUNS else 2) == then(run)


def test_workers_that_outlive_the_old_epoch_read_both_kinds_of_samples():
    run = "markers among boxes"
    options = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"}
    loader, alone = loader_of(run, then(run)["state"], **options), loader_of(run, then(run)["state"])
    assert [content(loader), content(loader)] == [content(alone), content(alone)]
