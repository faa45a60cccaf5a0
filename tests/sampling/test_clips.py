"""Clip windows, against plain loops."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sampling.footage import place
from vidlabel_data.sampling.anchors import NoSamplesError
from vidlabel_data.sampling.spacing import Rate

frame_sets = st.sets(st.integers(0, 79), min_size=2, max_size=8).map(sorted)
window_lists = frame_sets.map(lambda ends: list(zip(ends[::2], ends[1::2], strict=False)))


def all_frames(samples):
    return samples.frames(np.arange(len(samples)), samples.start)


@given(window_lists, st.integers(2, 6), st.integers(1, 5), st.integers(1, 12), st.booleans(), st.none() | frame_sets)
def test_clips_on_the_grid(windows, length, stride, step, pad, annotated):
    expected = []
    for first, last in windows:
        final = last - (length - 1) * stride
        for start in sorted({*range(first, final, step), final}) if final >= first else [first] * pad:
            frames = range(start, start + length * stride, stride)
            if annotated is None or {x for x in frames if x <= last} & {*annotated}:
                expected.append([(min(x, last), x <= last) for x in frames])
    options = {"windows": windows, "annotated": annotated, "short": "pad" if pad else "drop"}
    if not expected:
        with pytest.raises(NoSamplesError):
            place([80], length=length, stride=stride, step=step, **options)
        return
    frames, valid = all_frames(place([80], length=length, stride=stride, step=step, **options))
    assert [list(zip(*clip, strict=True)) for clip in zip(frames.tolist(), valid.tolist(), strict=True)] == expected


@given(
    window_lists,
    st.integers(1, 5),
    st.sampled_from([{"step": 3}, {"anchor": "video", "count": 3}]),
    st.floats(0, 0.999),
)
def test_jitter_keeps_a_clip_in_one_window_and_on_a_label(windows, length, options, chance):
    annotated = [first for first, _ in windows] + [windows[0][1]]
    samples = place([80], windows=windows, annotated=annotated, length=length, stride=2, jitter=True, **options)
    index = np.arange(len(samples))
    clips = samples.frames(index, samples.jitter.starts(index, np.full(len(index), chance)))[0]
    for clip in clips.tolist():
        assert any(first <= clip[0] and clip[-1] <= last for first, last in windows) and {*clip} & {*annotated}
    assert np.isin(clips, samples.frames_used(index)).all()


@given(st.lists(st.integers(20, 90), min_size=20, max_size=40), st.sampled_from([7.3, 13.1, 61.7]), st.integers(0, 19))
def test_a_rate_takes_the_nearest_frames_of_variable_rate_video(gaps_ms, fps, labelled):
    times = np.cumsum([0, *gaps_ms]) / 1000
    spacing = Rate(fps, [times], np.zeros(1, np.int64))
    every = all_frames(place([len(times)], spacing=spacing, length=3, fps=fps, step=1))[0].tolist()
    assert every == [[np.abs(times - times[clip[0]] - k / fps).argmin() for k in range(3)] for clip in every]
    if expected := [clip for clip in every if labelled in clip]:
        options = {"spacing": spacing, "length": 3, "fps": fps, "step": 1, "annotated": [labelled], "short": "drop"}
        assert all_frames(place([len(times)], **options))[0].tolist() == expected
