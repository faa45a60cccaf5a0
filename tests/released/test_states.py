"""A state that the first release saved goes on with the batches that the first release would have given."""

import itertools
import json
from functools import cache

import pytest

import vidlabel_data as vd
from tests.released.stored_files import STORED, in_brief, open_samples, recorded
from tests.released.test_orders import FEW, content, on_each_rank, with_draws

FRAMES = FEW | {"frames": "all", "step": 3}
JITTER = FEW | {"frames": "all", "length": 2, "step": 6, "jitter": True}
SHUFFLED = {"shuffle": True, "seed": 4}
ONE = {"batch_size": 4}
OTHER = {"batch_size": 3, "world_size": 2, "memory": 2000}
WORKERS = {"batch_size": 2, "num_workers": 2, "multiprocessing_context": "fork"}
# The dataset, the options that a state fixes, and the legs of epoch 2 before it was saved: a layout and its steps.
RUNS = {
    "mid-epoch": (FRAMES, SHUFFLED, [(ONE, 3)]),
    "not begun": (FRAMES, SHUFFLED, [(ONE, 0)]),
    "finished": (FRAMES, SHUFFLED, [(ONE, 11)]),
    "in sequence": (FRAMES, {}, [(ONE, 3)]),
    "uniform": (FRAMES, {"shuffle": "uniform"}, [(OTHER, 2)]),
    "workers": (FRAMES, SHUFFLED, [(WORKERS, 5)]),
    "three legs": (FRAMES, SHUFFLED, [(WORKERS | {"world_size": 3}, 1), (OTHER | {"drop_last": True}, 2), (ONE, 2)]),
    "short epoch": (FRAMES, SHUFFLED | {"samples_per_epoch": 25}, [(OTHER, 2)]),
    "balance": (FRAMES, SHUFFLED | {"balance": True, "weights": {"rest": 2}}, [(ONE, 4)]),
    "jitter": (JITTER, SHUFFLED, [(OTHER, 1), (ONE, 1)]),
    "jitter and sample weights": (JITTER, SHUFFLED | {"weights": "by index"}, [(ONE, 2)]),
    "jitter and balance at markers": (
        FEW | {"anchor": "marker", "count": 3, "jitter": True},
        SHUFFLED | {"balance": True},
        [(ONE, 2)],
    ),
    "views": ({"views": ["*"], "output_size": (8, 6), "length": 2, "step": 16}, SHUFFLED, [(ONE, 2)]),
    "every kind of video": ({"output_size": (8, 6), "anchor": "video", "count": 2, "frames": "all"}, {}, [(ONE, 1)]),
    # A state holds an option's value up to 119 characters, and from there on its digest.
    "long option": (FRAMES | {"class_map": {"rest": "r" * 94, "jump": "j"}}, {}, [(ONE, 9)]),
    "longer option": (FRAMES | {"class_map": {"rest": "r" * 95, "jump": "j"}}, {}, [(ONE, 9)]),
}
# New epochs under these options were corrected. An old state still ends its epoch on the old samples.
CORRECTED = {
    "short epoch in sequence": (FRAMES, {"samples_per_epoch": 25}, [(ONE, 2)]),
    "short epoch in sequence, two legs": (JITTER, {"samples_per_epoch": 19}, [(OTHER, 1), (ONE, 1)]),
    "jitter and balance": (JITTER, SHUFFLED | {"balance": True}, [(ONE, 2)]),
    "jitter and class weights": (JITTER, SHUFFLED | {"weights": {"jump": 6, "rest": 0.5}}, [(OTHER, 1)]),
}
ALL = RUNS | CORRECTED
WITH_NEXT_EPOCH = {"mid-epoch", "finished", "three legs", "short epoch", "jitter and sample weights"}


@cache
def dataset_of(run):
    return open_samples(**ALL[run][0], transform=with_draws)


def loaders_of(run, layout, state=None):
    loaders = on_each_rank(vd.make_loader, dataset_of(run), ALL[run][1] | layout)
    for loader in loaders:
        if state is None:
            loader.set_epoch(2)
        else:
            loader.load_state_dict(state)
    return loaders


def saved_after(loader, steps):
    """The batches of so many steps, and the state after them as it comes back from a file."""
    return content(itertools.islice(loader, steps)), json.loads(json.dumps(loader.state_dict()))


def state_of(run):
    state = None
    for layout, steps in ALL[run][2]:
        _, state = saved_after(loaders_of(run, layout, state)[0], steps)
    return state


def resumed(run, state, is_changed):
    """Under the state's last layout or another: where each rank says it is, and the batches that follow."""
    last = ALL[run][2][-1][0]
    loaders = loaders_of(run, (OTHER if last == ONE else ONE) if is_changed else last, state)
    result = {"place": [[loader.epoch, loader.step] for loader in loaders]}
    result["rest"] = in_brief([content(loader) for loader in loaders])
    if run in WITH_NEXT_EPOCH and not is_changed:
        result["next epoch"] = in_brief([content(loader) for loader in loaders])
    return result


def config_loader():
    return vd.load_config(STORED / "run.yaml").loader("train", transform=with_draws)


def record():
    values = {}
    for run in ALL:
        state = state_of(run)
        values[run] = {"state": state, "same": resumed(run, state, False), "changed": resumed(run, state, True)}
    _, state = saved_after(config_loader(), 2)
    return values | {"config": {"state": state, "rest": in_brief(content(config_loader())[2:])}}


@pytest.mark.filterwarnings("ignore:After the change of ranks")
@pytest.mark.parametrize("layout", ["same", "changed"])
@pytest.mark.parametrize("run", ALL)
def test_a_released_state_goes_on_as_it_would_have(run, layout):
    then = recorded("states")[run]
    assert resumed(run, then["state"], layout == "changed") == then[layout]


@pytest.mark.parametrize("run", ["mid-epoch", "three legs", *CORRECTED])
def test_a_resumed_epoch_can_be_saved_and_resumed_again(run):
    then, layout, ranks = recorded("states")[run], ALL[run][2][-1][0], []
    for rank, loader in enumerate(loaders_of(run, layout, then["state"])):
        first, state = saved_after(loader, 1)
        again = loaders_of(run, layout, state)[rank]
        again.set_epoch(2)  # as training loops do
        ranks.append(first + content(again))
    assert in_brief(ranks) == then["same"]["rest"]


@pytest.mark.parametrize("run", CORRECTED)
def test_order_version_1_repeats_a_released_run_and_its_state(run):
    state = None
    for layout, steps in ALL[run][2]:
        _, state = saved_after(loaders_of(run, layout | {"order_version": 1}, state)[0], steps)
    then = recorded("states")[run]
    assert state == then["state"] and resumed(run, state, False) == then["same"]


def test_a_released_state_of_a_pinned_config_goes_on():
    then, loader = recorded("states")["config"], config_loader()
    loader.load_state_dict(then["state"])
    assert in_brief(content(loader)) == then["rest"]


def test_skipping_to_a_step_is_like_the_released_state():
    (loader,) = loaders_of("mid-epoch", ONE)
    loader.skip_to(2, 3)
    assert in_brief([content(loader)]) == recorded("states")["mid-epoch"]["same"]["rest"]


def test_options_that_only_say_how_to_read_do_not_bind_a_released_state(tmp_path):
    free = {"cache": tmp_path, "cache_size": "1MB", "verify": False, "roots": [STORED], "allow_urls": ["s3://none/"]}
    dataset = open_samples(**FRAMES | free | {"videos": ["bob_1", "ann_[2]"]}, transform=with_draws)
    loader, then = vd.make_loader(dataset, **SHUFFLED, **ONE), recorded("states")["mid-epoch"]
    loader.load_state_dict(then["state"])
    assert in_brief([content(loader)]) == then["same"]["rest"]


@pytest.mark.parametrize(
    ("dataset", "order"),
    [
        ({"step": 4}, {}),
        ({"videos": ["ann_1", "bob_1"]}, {}),
        ({}, {"seed": 5}),
        ({}, {"shuffle": "uniform"}),
        ({}, {"samples_per_epoch": 30}),
        ({}, {"balance": True}),
    ],
)
def test_another_run_refuses_a_released_state(dataset, order):
    loader = vd.make_loader(open_samples(**FRAMES | dataset), **SHUFFLED | order)
    with pytest.raises(vd.ConfigError, match="another run"):
        loader.load_state_dict(recorded("states")["mid-epoch"]["state"])
