import pytest

import vidlabel_data as vd
from vidlabel_data.selection import fractions


def video(video_id, content):
    return video_id, f"sha256:{content:x}"


def split_places(videos, group_by):
    ids, hashes = map(list, zip(*videos, strict=True))
    return dict(zip(ids, fractions.split_places(ids, hashes, group_by), strict=True))


def test_places_are_even_and_stay_put_when_videos_are_added():
    videos = [video(f"v{number}", number) for number in range(1000)]
    places = split_places(videos, None)
    assert 760 < sum(place < 0.8 for place in places.values()) < 840
    assert split_places(videos[500:510], None).items() <= places.items()


def test_copies_and_groups_are_never_parted():
    videos = [video("m1_a", 1), video("m1_b", 2), video("m2_a", 3), video("m3_a", 3), video("m3_b", 4)]
    plain, grouped = split_places(videos, None), split_places(videos, r"^(m\d+)_")
    assert plain["m2_a"] == plain["m3_a"] and len(set(plain.values())) == 4
    assert grouped["m1_a"] == grouped["m1_b"] != grouped["m2_a"] == grouped["m3_a"] == grouped["m3_b"]


def test_a_pattern_that_misses_an_id_is_refused():
    with pytest.raises(vd.ConfigError, match="does not match the video id 'x'"):
        split_places([video("x", 1)], "^m")
