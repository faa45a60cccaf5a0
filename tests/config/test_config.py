import json
import shutil
import warnings

import pytest

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset
from tests.videos import write_video
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection.pinning import pin

CONFIG = """\
# the café's run
dataset: dataset   # beside this file
release: latest    # pinned below
views: ["v-*"]
output_size: [32, 32]
clip: {length: 3}
loader: {batch_size: 2}
splits:
  train: {videos: [007], clip: {stride: 2}, loader: {shuffle: true}}
  val: {videos: [no], short_side: 16}
"""
REGION = {"x": 0, "y": 16, "width": 48, "height": 48}


@pytest.fixture
def dataset(tmp_path):
    views = [{"view_id": f"v-{video}", "video_id": video, "region": REGION} for video in ("007", "no")]
    return make_dataset(tmp_path, {x: [box(2), box(8)] for x in ("007", "no")}, views=views, frames=12)


def write(tmp_path, text=CONFIG):
    path = tmp_path / "run.yaml"
    path.write_bytes(text.encode())
    return path


def pinned(tmp_path):
    pin(ConfigText(path := write(tmp_path)))
    return path


def test_splits_override_the_top_level(dataset, tmp_path):
    config = vd.load_config(write(tmp_path))
    loader, val = config.loader("train", batch_size=1, masks=True), config.dataset("val")
    assert config.splits == ["train", "val"] and not config.is_pinned
    assert (loader.dataset.video_ids, loader.dataset.clip.stride, loader.options.shuffle) == (["007"], 2, True)
    assert next(iter(loader))["masks"].shape[1:] == (32, 32) and loader.batch_size == 1
    assert val.video_ids == ["no"] and val[0]["video"].shape == (3, 3, 16, 16)


@pytest.mark.parametrize("text", [CONFIG, "\ufeff" + CONFIG, CONFIG.replace("\n", "\r\n"), "\ufeff" + CONFIG[17:]])
def test_pinning_changes_nothing_but_the_release(dataset, tmp_path, text):
    lock = pin(ConfigText(path := write(tmp_path, text)))
    assert path.read_bytes().decode() == text.replace("latest", dataset.release("latest").release_id)
    assert lock.splits["val"].videos == 1 and str(tmp_path) not in (tmp_path / "run.lock").read_text()
    assert vd.load_config(path).is_pinned


def test_a_pinned_config_outlives_changes_to_the_dataset(dataset, tmp_path):
    config = vd.load_config(pinned(tmp_path))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        before = list(config.dataset("train"))
    dataset.add_view(vd.View(view_id="v-007", video_id="007", frame_range=(0, 5)), replace=True)
    dataset.add_view(vd.View(view_id="v-new", video_id="007"))
    dataset.add_labels(["bus"])
    dataset.add_annotations([box(4, label="bus")], video_id="007")
    dataset.build()
    metadata = tmp_path / "dataset/videos/007/metadata.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"rotation": 180}))
    with pytest.warns(vd.VidlabelWarning, match="'video 007', 'view v-007'"):
        after = list(config.dataset("train"))
    for one, other in zip(before, after, strict=True):
        assert_same(one, other)


def test_a_pinned_config_outlives_broken_live_files(dataset, tmp_path):
    config = vd.load_config(pinned(tmp_path))
    before = config.dataset("val")[0]
    for name in ("views/v-no.json", "vocab.json"):
        (tmp_path / "dataset" / name).write_text("{")
    with pytest.warns(vd.VidlabelWarning, match="no longer valid"):
        assert_same(config.dataset("val")[0], before)


def test_a_pinned_project_can_move(dataset, tmp_path_factory, tmp_path):
    before = vd.load_config(pinned(tmp_path)).dataset("val")[0]
    moved = tmp_path_factory.mktemp("elsewhere") / "project"
    shutil.move(tmp_path, moved)
    tmp_path.mkdir()
    assert_same(vd.load_config(moved / "run.yaml").dataset("val", roots=[moved / "videos"])[0], before)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[32, 32]", "[64, 64]", r"output_size was \[32, 32\] and is now \[64, 64\]"),
        ("[007]", "[007, no]", "videos was"),
        ("stride: 2", "stride: 3", "clip was"),
        ("release: ", "release: latest #", "release was 'r"),
        ("  train:", "  other: {}\n  fit:", "the lock has only the splits"),
    ],
)
def test_a_config_that_left_its_lock_is_stopped(dataset, tmp_path, old, new, message):
    path = pinned(tmp_path)
    config = vd.load_config(write(tmp_path, path.read_text().replace(old, new)))
    with pytest.raises(vd.ConfigError, match=message):
        config.dataset(config.splits[0])


def test_paths_and_loader_options_are_not_locked(dataset, tmp_path):
    text = (
        pinned(tmp_path).read_text().replace("batch_size: 2", "batch_size: 1, seed: 3") + "cache: frames\nroots: [.]\n"
    )
    assert len(list(vd.load_config(write(tmp_path, text)).loader("train"))) == 2
    assert (tmp_path / "frames").is_dir()


def test_another_video_file_stops_a_pinned_run(dataset, tmp_path):
    path = pinned(tmp_path)
    write_video(tmp_path / "videos/007.mp4", 12, first=500)
    metadata = tmp_path / "dataset/videos/007/metadata.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"content_hash": "sha256:" + "0" * 64}))
    with pytest.raises(vd.VideoError, match="another video file than the lock"):
        vd.load_config(path).dataset("train", verify=False)


def test_list_files_and_variables(dataset, tmp_path, monkeypatch):
    (tmp_path / "train.txt").write_bytes("\ufeff# held back: no\r\n 007 \r\n\r\n".encode())
    path = write(tmp_path, "dataset: ${DATA}/dataset\nrelease: latest\nvideos: train.txt\n")
    with pytest.raises(vd.ConfigError, match="environment variable DATA"):
        vd.load_config(path)
    monkeypatch.setenv("DATA", str(tmp_path))
    pin(ConfigText(path))
    assert vd.load_config(path).dataset().video_ids == ["007"]
    (tmp_path / "train.txt").write_text("no")
    with pytest.raises(vd.ConfigError, match=r"videos was \['007'\]"):
        vd.load_config(path).dataset()


def test_fractions_divide_the_videos(tmp_path):
    make_dataset(tmp_path, {f"m{number // 2}_{number}": [box(0)] for number in range(16)}, frames=1)
    text = "dataset: dataset\nrelease: latest\ngroup_by: '^m\\d+'\nsplits: {a: {fraction: 0.5}, b: {fraction: 0.5}}"
    one, other = (vd.load_config(write(tmp_path, text)).dataset(name).video_ids for name in "ab")
    assert len(one + other) == 16 and not {x[:2] for x in one} & {x[:2] for x in other}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("output_size", "outputsize", r"run\.yaml: unknown key 'outputsize'. Did you mean 'output_size'"),
        ("shuffle", "shufle", "'splits.train.loader.shufle'. Did you mean 'shuffle'"),
        ("length: 3", "length: 0", "'clip.length' is 0"),
        ("length: 3", "short: drop", "split 'train', clip: 'length' is required"),
        ('["v-*"]', "*-left", "line 4 is not valid YAML"),
        ("views:", "output_size:", "duplicate key"),
        ("release: latest", "", "'release' is required"),
        ("short_side: 16", "fraction: 1.5", "fraction"),
        ("short_side: 16", "release: r1", "names a release"),
        ("loader: {batch_size: 2}", "batch_size: 2", "'batch_size' belongs under 'loader'"),
        ("clip: {stride: 2}", "stride: 2", "split 'train': 'stride' belongs under 'clip'"),
        ("{length: 3}", "{length: 3, step: 2}", "'step' belongs beside 'clip'"),
        ("[32, 32]", "32x32", "'output_size' is '32x32': give the width and the height"),
        ("[32, 32]", "[32, 32]\ncache: true", "'cache' is True: give a folder"),
        ("short_side: 16", "fraction: 80", "'splits.val.fraction' is 80: give a share from 0 to 1"),
        ("{batch_size: 2}", "{memory: 2}", "'loader.memory' is 2: a bare number counts bytes"),
        ("short_side: 16", "cache_size: 100", "cache_size' is 100: a bare number counts bytes"),
        ("short_side: 16", "together: repeat", "together' is 'repeat': give options such as {by: repeat"),
        ("short_side: 16", "together: {by: time, whithin: 3}", "Did you mean 'within'"),
        ("short_side: 16", "audio: 16000", "audio' is 16000: give true, or options such as {rate"),
        ("short_side: 16", "audio: {rat: 16000}", "Did you mean 'rate'"),
        ("short_side: 16", "jitter: all", "jitter' is 'all': give true, false or 'each'"),
        ("length: 3", "length: 3, stride: [1, 2, 4]", r"stride' is \[1, 2, 4\]: give a number from 1"),
        ("short_side: 16", "step: 0x_", "is not valid YAML"),
    ],
)
def test_mistakes_name_the_file_and_the_key(tmp_path, old, new, message):
    with pytest.raises(vd.ConfigError, match=message):
        vd.load_config(write(tmp_path, CONFIG.replace(old, new)))


def test_options_that_do_not_suit_the_clip_are_not_pinned(dataset, tmp_path):
    path = write(tmp_path, CONFIG.replace("{stride: 2}", "{at: -1}"))
    with pytest.raises(vd.ConfigError, match="split 'train': at needs anchor 'frame'"):
        pin(ConfigText(path))
    assert not path.with_suffix(".lock").exists()


def test_an_unknown_split_gets_near_names(tmp_path):
    with pytest.raises(vd.ConfigError, match="Did you mean 'train'"):
        vd.load_config(write(tmp_path)).dataset("trian")


def test_a_lost_lock_is_warned_of(dataset, tmp_path):
    path = pinned(tmp_path)
    (tmp_path / "run.lock").unlink()
    with pytest.warns(UserWarning, match="has no lock.*Restore run.lock"):
        vd.load_config(path).dataset("val")


def test_clip_options_override_as_a_section_or_one_by_one(dataset, tmp_path):
    clip = vd.load_config(write(tmp_path)).loader("train", clip={"length": 2}, short="drop").dataset.clip
    assert (clip.length, clip.stride, clip.short) == (2, 2, "drop")


def test_cache_false_is_no_cache(dataset, tmp_path):
    text = ConfigText(write(tmp_path, CONFIG.replace("short_side: 16", "cache: false") + "cache: frames\n"))
    assert text.split("train").options.cache == str(tmp_path / "frames")
    assert text.split("val").options.cache is None
    assert text.split("train", cache=False).options.cache is None


def test_null_restores_only_its_own_default(tmp_path):
    text = CONFIG.replace("{length: 3}", "{length: 3, stride: 4}\nfollow: {scale: 2}")
    text = text.replace("short_side: 16", "short_side: null, clip: {stride: null}, follow: {scale: null}")
    val = ConfigText(write(tmp_path, text)).split("val")
    assert (val.clip.stride, val.options.follow.scale, val.options.output_size) == (1, 1.5, (32, 32))


def test_a_tilde_that_names_no_user_is_part_of_the_name(tmp_path):
    text = ConfigText(write(tmp_path, CONFIG + "cache: ~frames/x\n"))
    assert text.split("val").options.cache == str(tmp_path / "~frames" / "x")


def test_a_transform_object_in_augment_is_sent_to_transform(tmp_path):
    with pytest.raises(vd.ConfigError, match=r"transform=vd\.Augment"):
        ConfigText(write(tmp_path)).split("val", augment=[lambda pixels: pixels])
