"""After any chain of geometric transforms, labels lie on their objects. The pixels are the reference."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.transforms import v2

import vidlabel_data as vd

WIDTH, HEIGHT, FRAMES = 97, 72, 3
SOURCE = torch.tensor([[2.0, 0, 100], [0, 2, 50], [0, 0, 1]])
BILINEAR = {"interpolation": v2.InterpolationMode.BILINEAR}


def painted_clip():
    """Each pixel holds its own x and y, 1 to tell it from a fill, and 1 in the channel of the object on it."""
    video = torch.zeros(FRAMES, 5, HEIGHT, WIDTH)
    video[:, 0], video[:, 1], video[:, 2] = torch.arange(WIDTH) + 0.5, torch.arange(HEIGHT)[:, None] + 0.5, 1
    boxes, masks, keypoints = [], [], []
    for frame in range(FRAMES):
        for track, (x, y) in enumerate([(6 + 9 * frame, 8 + 3 * frame), (66 - 5 * frame, 44 - 8 * frame)]):
            video[frame, 3 + track, y : y + 20, x : x + 26] = 1
            boxes.append([x, y, x + 26, y + 20])
            masks.append(video[frame, 3 + track].byte())
            keypoints.append([[x + 13, y + 5, 2], [x + 5.25, y + 14, 2], [x + 21, y + 14.5, 1], [0, 0, 0]])
    count = len(boxes)
    return {
        "video": video,
        "boxes": torch.tensor(boxes, dtype=torch.float32),
        "masks": torch.stack(masks),
        "keypoints": torch.tensor(keypoints),
        "keypoint_flip": torch.tensor([0, 2, 1, 3]).repeat(count, 1),
        "annotation_ids": torch.arange(count),
        "track_ids": torch.arange(count) % 2,
        "clip_position": torch.arange(count) // 2,
        "source_matrix": SOURCE.repeat(FRAMES, 1, 1),
    }


def moving_rand_augment():
    transform = v2.RandAugment(magnitude=12, **BILINEAR)
    moves = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
    transform._AUGMENTATION_SPACE = {name: transform._AUGMENTATION_SPACE[name] for name in moves}
    return transform


sizes = st.tuples(st.integers(56, 120), st.integers(56, 120))
leaves = st.one_of(
    st.builds(v2.RandomHorizontalFlip, st.just(0.8)),
    st.builds(v2.RandomVerticalFlip, st.just(0.8)),
    st.builds(v2.Resize, sizes),
    st.builds(v2.CenterCrop, sizes),
    st.builds(v2.RandomCrop, sizes, padding=st.sampled_from([None, 5]), pad_if_needed=st.just(True)),
    st.builds(v2.RandomResizedCrop, sizes, scale=st.just((0.4, 1))),
    st.builds(v2.Pad, st.sampled_from([7, [3], [2, 9], [11, 0, 4, 6]])),
    st.builds(v2.RandomZoomOut, side_range=st.just((1, 1.4))),
    st.builds(v2.RandomShortestSize, st.just([64, 90])),
    st.builds(
        v2.RandomRotation,
        st.sampled_from([180, (90, 90), (180, 180)]),
        st.just(BILINEAR["interpolation"]),
        expand=st.booleans(),
        center=st.sampled_from([None, [40, 30]]),
    ),
    st.builds(lambda: v2.RandomAffine(40, (0.3, 0.3), (0.8, 1.3), (-10, 10, -10, 10), **BILINEAR)),
    st.builds(v2.RandomPerspective, st.just(0.3), st.just(1)),
    st.builds(moving_rand_augment),
)
containers = st.sampled_from([v2.Compose, v2.RandomApply, v2.RandomChoice, v2.RandomOrder])
nested = st.builds(lambda kind, inner: kind(inner), containers, st.lists(leaves, min_size=1, max_size=2))
chains = st.lists(st.one_of(leaves, leaves, nested), min_size=1, max_size=4)


def solid(image, reach=2):
    """Where an image is 1, with no edge within `reach` pixels."""
    lacking = torch.nn.functional.pad(1 - image, (reach,) * 4, value=1)
    return torch.nn.functional.max_pool2d(lacking[None], 2 * reach + 1, 1)[0] < 1e-4


def pixel_at(frame, x, y):
    grid = torch.tensor([[[[2 * x / frame.shape[-1] - 1, 2 * y / frame.shape[-2] - 1]]]])
    return torch.nn.functional.grid_sample(frame[None], grid, align_corners=False).flatten()


def centres(where):
    return where.nonzero().flip(1) + 0.5


@settings(max_examples=150)
@given(chains, st.integers(0, 2**31))
def test_labels_lie_on_their_objects_after_any_chain(chain, seed):
    before = painted_clip()
    torch.manual_seed(seed)
    after = vd.Augment(chain, min_visibility=0)(before)
    video, rows = after["video"], after["annotation_ids"].tolist()
    assert all(torch.equal(frame[:3], video[0, :3]) for frame in video)
    assert {len(after[key]) for key in before if key not in ("video", "source_matrix")} == {len(rows)}

    # The pixels say where they came from, and so must `source_matrix`.
    sound = solid(video[0, 2], reach=4)
    back = torch.cat([centres(sound), torch.ones(int(sound.sum()), 1)], dim=1) @ after["source_matrix"][-1].T
    origins = video[0, :2, sound].T
    assert not sound.any() or (back[:, :2] / back[:, 2:] - (origins * 2 + SOURCE[:2, 2])).abs().mean() < 0.2

    for row in range(len(before["boxes"])):
        frame = video[row // 2]
        paint = frame[3 + row % 2]
        if row not in rows:
            assert not solid(paint, reach=1).any()
            continue
        box, mask, points = (after[key][rows.index(row)] for key in ("boxes", "masks", "keypoints"))
        assert mask.shape == paint.shape and mask[paint > 0.95].all() and not mask[paint < 0.02].any()
        inside = centres(paint > 0.75)
        assert (inside >= box[:2] - 0.5).all() and (inside <= box[2:] + 0.5).all()
        if solid(paint).any():
            touched = centres(paint > 0.02)
            assert (touched.amin(0) <= box[:2] + 2).all() and (touched.amax(0) >= box[2:] - 2).all()
        assert_keypoints_hold(points, before["keypoints"][row], frame, sound)


def assert_keypoints_hold(points, originals, frame, sound):
    steps = sound[:-1, :-1]
    across, down = (frame[:2].diff(dim=dim)[:, : steps.shape[0], : steps.shape[1]][:, steps] for dim in (2, 1))
    is_mirrored = (across[0] * down[1] - across[1] * down[0]).sum() < 0
    for point, original in zip(points, originals[[0, 2, 1, 3]] if is_mirrored else originals, strict=True):
        x, y, visibility = point.tolist()
        if visibility == 0:
            shown = (frame[:2, sound].T - original[:2]).norm(dim=1) < 1
            assert (x, y) == (0, 0) and (original[2] == 0 or not shown.any())
            continue
        found = pixel_at(frame, x, y)
        assert found[2] > 0.02
        if sound[min(int(y), len(sound) - 1), min(int(x), sound.shape[1] - 1)]:
            assert visibility == original[2] and (found[:2] - original[:2]).abs().max() < 0.3


def test_a_flip_is_exact_and_swaps_sides_only_when_it_mirrors():
    before = painted_clip()
    flipped = vd.Augment([v2.RandomHorizontalFlip(1)])(before)
    assert flipped["boxes"][0].tolist() == [65, 8, 91, 28]
    assert flipped["keypoints"][0].tolist() == [[78, 13, 2], [70, 22.5, 1], [85.75, 22, 2], [0, 0, 0]]
    assert torch.equal(flipped["masks"], before["masks"].flip(-1))
    turned = vd.Augment([v2.RandomHorizontalFlip(1), v2.RandomVerticalFlip(1)])(before)
    assert turned["keypoints"][0].tolist() == [[78, 59, 2], [85.75, 50, 2], [70, 49.5, 1], [0, 0, 0]]


def test_what_a_crop_took_does_not_return_in_padding():
    after = vd.Augment([v2.CenterCrop((72, 57)), v2.Pad([20, 0], fill=9)])(painted_clip())
    assert after["boxes"][0].tolist() == [20, 8, 32, 28]
    assert after["keypoints"][0].tolist() == [[0, 0, 0], [0, 0, 0], [27, 22.5, 1], [0, 0, 0]]
    assert int(after["masks"][0].sum()) == 12 * 20


def test_a_box_does_not_grow_with_each_rotation():
    before = painted_clip()
    chain = [v2.Pad(30), v2.RandomRotation((30, 30)), v2.RandomRotation((-30, -30))]
    assert vd.Augment(chain)(before)["boxes"].numpy() == pytest.approx(
        np.array(before["boxes"].tolist()) + 30, abs=1e-3
    )


@pytest.mark.parametrize(("min_visibility", "kept"), [(0, [0, 1, 2, 3, 4, 5]), (0.25, [2, 3, 4, 5]), (0.6, [4])])
def test_an_object_needs_a_share_of_its_box(min_visibility, kept):
    after = vd.Augment([v2.CenterCrop((72, 41))], min_visibility=min_visibility)(painted_clip())
    assert after["annotation_ids"].tolist() == kept


def test_an_object_goes_with_its_mask_though_a_corner_of_its_box_stays():
    before = painted_clip()
    before["masks"][0, :, 18:] = 0
    before["masks"][1] = 0  # a box without a mask
    assert vd.Augment([v2.CenterCrop((72, 57))])(before)["annotation_ids"].tolist() == [1, 2, 3, 4, 5]
