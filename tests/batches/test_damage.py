import shutil

import av
import pytest

import vidlabel_data as vd
from tests.datasets import make_dataset, shown, visited


@pytest.fixture
def dataset(tmp_path):
    return make_dataset(tmp_path, {"a": [], "b": [], "c": []})


def frames(dataset, **options):
    return vd.FrameDataset(dataset, release="latest", frames="all", **options)


def ruin_keyframe(path, number):
    with av.open(str(path)) as container:
        packet = [packet for packet in container.demux(video=0) if packet.is_keyframe][number]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)


def test_a_swapped_video_is_refused(dataset, tmp_path):
    shutil.copy(tmp_path / "videos/b.mp4", tmp_path / "videos/a.mp4")
    with pytest.raises(vd.VideoError, match=r"'a'.*sha256"):
        list(vd.make_loader(frames(dataset), num_workers=1))


def test_damage_names_the_video_and_spares_the_sound_frames(dataset, tmp_path):
    ruin_keyframe(tmp_path / "videos/a.mp4", 1)
    loaded = frames(dataset, verify=False)
    assert [shown(loaded[index]["image"]) for index in (11, 24)] == [11, 24]
    with pytest.raises(vd.VideoError, match=r"a\.mp4") as error:
        loaded[15]
    assert "15" in str(error.value)


@pytest.mark.parametrize("options", [{"shuffle": True, "num_workers": 2}, {}, {"collate_fn": lambda x: vd.collate(x)}])
def test_skipping_keeps_the_steps_and_names_the_samples(dataset, tmp_path, options):
    ruin_keyframe(tmp_path / "videos/a.mp4", 1)
    loader = vd.make_loader(frames(dataset, verify=False), batch_size=4, on_error="skip", **options)
    with pytest.warns(vd.VidlabelWarning, match="Skipping samples of 'a'"):
        batches = list(loader)
    assert len(visited(batches, padding=True)) == 180 and len(set(visited(batches))) == 168
    assert sorted((x.video_id, x.frame) for x in loader.skipped) == [("a", frame) for frame in range(12, 24)]
    assert all(shown(image) == n for x in batches for image, n in zip(x["image"], x["frame_index"], strict=True))


@pytest.mark.filterwarnings("ignore::vidlabel_data.VidlabelWarning")
def test_skipping_stops_past_its_share(dataset, tmp_path):
    loaded = frames(dataset, verify=False)
    (tmp_path / "videos/b.mp4").write_bytes(b"")
    with pytest.raises(vd.VideoError, match=r"more than max_skipped.*'b'"):
        list(vd.make_loader(loaded, batch_size=4, on_error="skip"))
    assert len(visited(vd.make_loader(loaded, batch_size=4, on_error="skip", max_skipped=0.5))) == 120
