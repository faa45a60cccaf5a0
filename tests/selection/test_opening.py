"""Opening a release from its table of videos."""

import pickle
import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import vidlabel_data as vd
from tests.datasets import assert_same
from tests.selection.many import (
    IDS,
    SEEN,
    UNINDEXED,
    UNSTEADY,
    UNSTEADY_PTS,
    WAITING,
    count_reads,
    drop_table,
    edit_metadata,
    first_of,
    frames,
    length,
    number_in,
    pinned,
    write,
    write_config,
)
from tests.store.datasets import edit_json
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection import video_table
from vidlabel_data.selection.selection import digest
from vidlabel_data.store import locator
from vidlabel_data.store.video_table import reading
from vidlabel_data.tools.check import check

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")


def epoch(samples, **options):
    return list(vd.make_loader(samples, batch_size=16, num_workers=0, **options))


def test_twenty_videos_are_looked_at_and_those_that_only_their_file_can_time(many, monkeypatch):
    reads, decoded = count_reads(monkeypatch), []
    monkeypatch.setattr(reading, "_times", lambda row, real=reading._times: decoded.append(row) or real(row))
    samples = frames(many)
    assert samples.describe()["counts"]["frames"] == len(samples) == sum(map(length, IDS))
    assert samples.fingerprint and samples.video_ids == IDS and pickle.dumps(samples)
    assert (reads["metadata.json"], reads["view"], len(decoded)) == (21, 0, 20)
    assert number_in(samples[first_of(UNSTEADY) + 3]["image"]) == 83
    assert samples[first_of(UNSTEADY) + 4]["time_s"] == UNSTEADY_PTS[4] / 25
    assert (reads["metadata.json"], len(decoded)) == (22, 21)


@pytest.mark.parametrize("is_large", [False, True])
def test_the_table_gives_what_the_documents_do(many, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(reading, "_HELD_BYTES", 0)
        monkeypatch.setattr(video_table, "_REMEMBERED_BYTES", 0)
        monkeypatch.setattr(video_table, "_AT_ONCE", 7)
    options = {"release": "latest", "frames": "all", "length": 2, "fps": 10, "exclude": ["v09"], "fraction": (0, 0.99)}
    quick = pickle.loads(pickle.dumps(vd.ClipDataset(many, **options)))
    batches = epoch(quick, shuffle=True)
    drop_table(many)
    plain = vd.ClipDataset(many, **options)
    assert quick.fingerprint == plain.fingerprint and len(quick.selection.videos.looked_at) < len(quick.video_ids)
    for batch, same in zip(batches, epoch(plain, shuffle=True), strict=True):
        assert_same(batch, same)
        for video_id, clip, numbers in zip(batch["video_id"], batch["video"], batch["frame_index"], strict=True):
            assert list(map(number_in, clip)) == (20 * IDS.index(video_id) + numbers).tolist()


def test_a_state_holds_the_digests_that_it_always_did(many):
    edit_metadata(many, WAITING, content_hash=None)
    edit_metadata(many, UNSTEADY, content_hash=many.metadata(UNSTEADY).content_hash + "\n")
    many.build()
    fingerprint, videos = frames(many).fingerprint, [many.metadata(video_id) for video_id in IDS]
    files = [(x.video_id, x.content_hash, x.rotation, x.frame_count) for x in videos]
    assert fingerprint["video files"] == f"30 with digest {digest(files)}"
    assert fingerprint["keyframes"] == digest([[0, 3]] * 30)


def test_views_stay_live_and_only_those_named_are_read(many, monkeypatch):
    edit_json(many.location(f"views/top-{WAITING}.json"), frame_range=[1, 2])
    many.add_view(vd.View(view_id="top-new", video_id=UNSTEADY))
    many.delete_view(f"top-{SEEN}")
    assert len(frames(many, views=["top-*"])) == len(frames(many)) - length(SEEN) - length(WAITING) + 2 + 6
    reads = count_reads(monkeypatch)
    assert len(frames(many, views=["top-new"])) == 6 and reads["view"] == 1


def test_an_edit_through_this_package_is_noticed_at_opening(many, monkeypatch):
    edit_metadata(many, WAITING, frame_count=3)
    index = many.frame_index(WAITING)
    edit_json(many.location(f"videos/{WAITING}/frame_index.json"), pts=index.pts[:3], keyframes=[0])
    short = many.build().release_id
    assert len(frames(many)) == sum(map(length, IDS)) - 2
    many.index_videos([WAITING])
    reads = count_reads(monkeypatch)
    samples = frames(many, release=short)
    assert (len(samples), reads["metadata.json"]) == (sum(map(length, IDS)), 22)
    assert number_in(samples[first_of(WAITING) + 4]["image"]) == 24
    many.build()  # the first release again, which these edits do not concern
    reads.clear()
    assert frames(many).release_id != short and reads["metadata.json"] == 21


def test_a_small_selection_is_looked_at_whole(many):
    edit_metadata(many, WAITING, rotation=90)
    assert frames(many, videos=IDS[:20])[first_of(WAITING)]["image"].shape == (3, 48, 32)
    for video_id in IDS[:20]:
        Path(many.location(f"footage/{video_id}.mp4")).unlink()
    with pytest.raises(vd.VideoError, match=r"'v00' was not found.* 19 more videos"):
        frames(many, videos=IDS[:20])


FAULTS = {
    "was not found": lambda many: Path(many.location(f"footage/{WAITING}.mp4")).unlink(),
    "rotation was 0 and is now 180": lambda many: edit_metadata(many, WAITING, rotation=180),
    "metadata.json is not valid": lambda many: edit_metadata(many, WAITING, width="wide"),
}


@pytest.mark.parametrize("cache_format", [None, "raw", "compact"])
@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_found_at_first_use_is_never_skipped(many, tmp_path, message, cache_format):
    FAULTS[message](many)
    samples = frames(many, **({"cache": tmp_path / "cache", "cache_format": cache_format} if cache_format else {}))
    with pytest.raises(vd.VideoError, match=message) as raised:
        epoch(samples, on_error="skip")
    assert WAITING in str(raised.value)


def test_check_looks_at_every_video(many):
    edit_metadata(many, WAITING, rotation=180)
    Path(many.location(f"footage/{UNSTEADY}.mp4")).unlink()
    write(many.root, "v10", first=999)
    steps = []
    result = check(ConfigText(write_config(many)), lambda title: nullcontext(lambda *step: steps.append(step)))
    assert [x in error for x, error in zip((WAITING, UNSTEADY, "v10"), result.errors, strict=True)] == [True] * 3
    assert result.splits["all"].videos == 27 and steps == [(done + 1, 30) for done in range(30)]


def test_a_file_replaced_before_its_first_use_stops_the_run_unless_it_is_the_same(many):
    samples = frames(many, verify=False)
    write(many.root, WAITING, first=999)
    (same := Path(many.location(f"footage/{UNSTEADY}.mp4"))).write_bytes(same.read_bytes())
    assert number_in(samples[first_of(UNSTEADY)]["image"]) == 80
    with pytest.raises(vd.VideoError, match="replaced or changed since the dataset was opened"):
        samples[first_of(WAITING)]


@pytest.mark.parametrize("change", ["shifted", "keyframes", "longer", "other file"])
def test_a_table_that_the_file_contradicts_gives_no_wrong_frame(many, change):
    pts, path = np.array(many.frame_index(WAITING).pts), many.location(f"videos/{WAITING}/frame_index.json")
    edit_metadata(many, WAITING, extra={}, duration_s=None)  # as another tool registers a video
    if change == "shifted":
        edit_json(path, pts=(pts + pts[1] - pts[0]).tolist())
    elif change == "keyframes":
        edit_json(path, keyframes=[0, 2, 4])
    elif change == "longer":
        edit_json(path, pts=[*pts.tolist(), int(2 * pts[-1] - pts[-2])])
        edit_metadata(many, WAITING, frame_count=6)
    else:
        write(many.root, WAITING, pts=[0, 2, 3, 4, 5])
    many.build()
    samples, shown = frames(many, verify=False), {}
    assert not samples.selection.videos.was_looked_at(1)
    for frame in reversed(range(5 + (change == "longer"))):
        try:
            shown[frame] = number_in(samples[first_of(WAITING) + frame]["image"])
        except vd.VideoError:
            shown[frame] = None
    readable = {} if change == "other file" else {frame: 20 + frame for frame in range(5)}
    assert {frame: number for frame, number in shown.items() if number is not None} == readable


def test_moved_footage_is_found_without_a_scan(many, tmp_path, monkeypatch):
    moved = shutil.move(many.location("footage"), tmp_path / "moved")
    monkeypatch.setattr(locator, "walk_files", lambda folder: pytest.fail(f"{folder} was scanned"))
    samples = frames(many, roots=[moved])
    assert [number_in(samples[first_of(x)]["image"]) for x in (WAITING, UNINDEXED)] == [20, 140]


def test_a_guess_never_takes_another_videos_file_of_the_same_name_and_size(many, tmp_path):
    pair = {WAITING: "a", "v10": "b"}
    contents = {x: Path(many.location(f"footage/{x}.mp4")).read_bytes() for x in pair}
    for (video_id, folder), swapped in zip(pair.items(), "ba", strict=True):
        padding = 8 + max(map(len, contents.values())) - len(contents[video_id])
        (path := tmp_path / "root" / swapped / "video.mp4").parent.mkdir(parents=True)
        path.write_bytes(contents[video_id] + padding.to_bytes(4) + b"free".ljust(padding - 4))
        facts = vd.Dataset.create(tmp_path / folder).add_video(path).model_dump(include={"content_hash", "extra"})
        edit_metadata(many, video_id, sources=[{"uri": f"/gone/{folder}/video.mp4"}], **facts)
        edit_json(many.location(f"videos/{video_id}/frame_index.json"), content_hash=None)
    many.build()
    samples = frames(many, roots=[tmp_path / "root"], verify=False)
    assert [number_in(samples[first_of(x)]["image"]) for x in pair] == [20, 200]


def test_a_full_cache_keeps_its_own_entries_without_a_look_at_each_video(many, tmp_path, monkeypatch):
    options = {"cache": tmp_path / "cache", "cache_size": "1MB", "output_size": (160, 160)}
    earlier = frames(many, **options)
    for video_id in (WAITING, UNSTEADY):
        earlier[first_of(video_id)]
    later, reads = frames(many, **options), count_reads(monkeypatch)
    entries = set(tmp_path.glob("cache/*/*/*.frames"))
    with pytest.warns(vd.VidlabelWarning, match="is full"):
        for video_id in ("v10", "v13", "v16"):
            later[first_of(video_id)]
    assert entries and entries == set(tmp_path.glob("cache/*/*/*.frames")) and reads["metadata.json"] == 3


def test_a_worker_looks_at_its_videos_itself(many):
    (batch,) = vd.make_loader(frames(many), batch_size=200, num_workers=1, multiprocessing_context="forkserver")
    assert list(map(number_in, batch["image"])) == [20 * k + n for k, x in enumerate(IDS) for n in range(length(x))]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_the_hash_decides_between_a_spoilt_file_and_the_original_under_roots(many, tmp_path, is_recorded):
    spoilt, roots = Path(many.location("footage")), [shutil.copytree(many.location("footage"), tmp_path / "backup")]
    if not is_recorded:
        roots.insert(0, spoilt := spoilt.rename(tmp_path / "mirror"))
    file = spoilt / f"{WAITING}.mp4"
    file.write_bytes(bytes(file.stat().st_size))
    assert number_in(frames(many, roots=roots)[first_of(WAITING)]["image"]) == 20


def set_site(many, video_id, site):
    edit_metadata(many, video_id, extra=many.metadata(video_id).extra | {"site": site})


def test_an_attribute_edited_by_hand_is_never_stale_in_silence(many):
    for video_id in (SEEN, WAITING):
        set_site(many, video_id, 1)
    many.build()
    config = pinned(many, "extra: [video.site]")
    for video_id in (SEEN, WAITING):
        set_site(many, video_id, 2)
    samples = frames(many, extra=["video.site"])
    assert samples[0]["video.site"] == 2
    with pytest.raises(vd.VideoError, match=r"video\.site was 1 and is now 2"):
        samples[first_of(WAITING)]
    assert number_in(frames(many)[first_of(WAITING)]["image"]) == 20
    with pytest.warns(vd.VidlabelWarning, match="'video v00'"):
        samples = config.dataset()
    with pytest.warns(vd.VidlabelWarning, match="'video v01'"):
        assert [samples[first_of(x)]["video.site"] for x in (SEEN, WAITING)] == [1, 1]


def test_the_fraction_of_a_small_release_goes_by_the_live_hashes(many):
    many.build(video_ids=IDS[:20])
    for video_id in IDS[:20]:
        edit_metadata(many, video_id, content_hash=None)
    chosen = frames(many, fraction=(0, 0.5)).video_ids
    drop_table(many)
    assert chosen == frames(many, fraction=(0, 0.5)).video_ids
