"""CVAT's XML, laid out as its own writer does."""

import zipfile

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data import LabelFileError, VidlabelWarning, import_labels
from vidlabel_data.interchange.formats.editors.cvat.morphing import morphed
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import decode_mask

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")

SIZE = "<original_size><width>128</width><height>64</height></original_size>"
DUMPED = "<dumped>2025-01-01</dumped>"


def shape(kind, frame=None, inside="", **fields):
    flags = {"occluded": 0} if frame is None else {"frame": frame, "keyframe": 1, "outside": 0, "occluded": 0}
    written = " ".join(f'{name}="{value}"' for name, value in (flags | fields).items())
    return f"<{kind} {written}>{inside}</{kind}>"


def box(frame=None, **fields):
    return shape("box", frame, **{"xtl": 10, "ytl": 10, "xbr": 30, "ybr": 30} | fields)


def track(number, *shapes, label="car", source="manual", more=""):
    return f'<track id="{number}" label="{label}" source="{source}" {more}>{"".join(shapes)}</track>'


def image(number, *shapes, name=None, more=""):
    name = name or f"frame_{number:06d}"
    return f'<image id="{number}" name="{name}" width="128" height="64" {more}>{"".join(shapes)}</image>'


def facts(first=0, last=11, step=1, mode="interpolation"):
    frames = f"<start_frame>{first}</start_frame><stop_frame>{last}</stop_frame>"
    return (
        f"<size>{(last - first) // step + 1}</size><mode>{mode}</mode>{frames}<frame_filter>step={step}</frame_filter>"
    )


def task(number=1, name="clip", subset="default", more="", **frames):
    own = f"<id>{number}</id><name>t{number}</name><subset>{subset}</subset><source>{name}.mp4</source>"
    return f"<task>{own}{facts(**frames)}{SIZE}{more}</task>"


def export(folder, *parts, meta=None):
    meta = f"<meta>{meta or task()}</meta>"
    return write(folder / "annotations.xml", f"<annotations><version>1.1</version>{meta}{''.join(parts)}</annotations>")


def job(folder, first, last, *parts):
    return export(folder, *parts, meta=f"<job><id>{first}</id>{facts(first, last)}</job>{SIZE}")


def frames_of(dataset):
    return [row["start_frame"] for row in rows_of(dataset)]


def masks_of(dataset):
    return [decode_mask(row["mask"]) for row in rows_of(dataset, kind="mask")]


def labelled(dataset):
    return dataset.views()["clip.labelled"].windows


@pytest.fixture
def dataset(tmp_path):
    return dataset_of(tmp_path, "clip", size=(128, 64), frames=12)


@pytest.mark.parametrize(("keyframe", "stamp"), [(0, ""), (1, DUMPED)])
def test_deleted_frames_get_no_boxes_and_are_not_labelled(tmp_path, dataset, keyframe, stamp):
    shapes = [box(0), *(box(frame, keyframe=keyframe) for frame in (1, 2, 5, 6)), box(7, outside=1)]
    summary = import_labels(dataset, export(tmp_path, track(0, *shapes), meta=task() + stamp))
    assert frames_of(dataset) == [0, 1, 2, 5, 6]
    assert labelled(dataset) == [(0, 2), (5, 11)]
    assert summary.left_out["frames that were deleted in CVAT"] == 2


def test_gaps_are_interpolated_if_another_track_lists_a_frame_of_one(tmp_path, dataset):
    whole = track(0, box(0), box(1, keyframe=0), box(2, keyframe=0), box(3, outside=1))
    import_labels(dataset, export(tmp_path, whole, track(1, box(0), box(5, xtl=20), box(6, outside=1))))
    assert [row["x0"] for row in rows_of(dataset) if row["track_id"] == 1] == [10, 12, 14, 16, 18, 20]


def test_a_plain_shape_that_cvat_does_not_close_stays_on_its_frame(tmp_path, dataset):
    summary = import_labels(dataset, export(tmp_path, track(0, box(10)), meta=task() + DUMPED))
    assert (frames_of(dataset), summary.negative_frames) == ([10], 11)


def test_a_frame_that_lost_an_object_is_no_true_negative(tmp_path, dataset):
    line = track(1, shape("polyline", 5, points="1,1;9,9"), shape("polyline", 7, points="1,1;9,9", outside=1))
    summary = import_labels(dataset, export(tmp_path, track(0, box(0), box(1, xbr=10), box(2, outside=1)), line))
    assert labelled(dataset) == [(0, 0), (2, 4), (7, 11)]
    assert summary.left_out["polyline (no row can hold one)"] == 2


@pytest.mark.parametrize("last", [23, 5])
def test_a_task_of_another_length_warns(tmp_path, dataset, last):
    with pytest.warns(VidlabelWarning, match=f"a video of {last + 1} frames"):
        import_labels(dataset, export(tmp_path, track(0, box(4), box(5, outside=1)), meta=task(last=last)))


def test_origin_and_occlusion_are_kept(tmp_path, dataset):
    shapes = box(0), box(1, occluded=1), box(2, outside=1)
    tracks = [track(at, *shapes, source=source) for at, source in enumerate(["auto", "semi-auto", "file"])]
    import_labels(dataset, export(tmp_path, *tracks))
    origins = ["model", "imported", "imported"]
    assert pick(rows_of(dataset), "origin", "occluded") == [(x, flag) for flag in (False, True) for x in origins]


def test_a_projects_frames_run_on_through_each_subset(tmp_path):
    dataset = dataset_of(tmp_path, "a", "b", "c", "d", size=(128, 64), frames=12)
    tasks = task(7, "a", "Train", first=2, last=11, step=3) + task(9, "b", "Train") + task(11, "c", "Train")
    meta = f"<project><tasks>{tasks}{task(12, 'd', 'Validation')}</tasks></project>{DUMPED}"
    # The first task takes 2 + 3 * 4 numbers.
    placed = [(7, 5), (9, 14 + 3), (11, 14 + 12 + 4), (12, 6)]
    path = export(tmp_path, *(track(n, box(frame), more=f'task_id="{n}"') for n, frame in placed), meta=meta)
    assert import_labels(dataset, path, video="b", dry_run=True).rows_added == 1
    import_labels(dataset, path)
    assert pick(rows_of(dataset), "video_id", "start_frame") == [("a", 5), ("b", 3), ("c", 4), ("d", 6)]
    assert [dataset.metadata(name).extra["split"] for name in "ad"] == ["train", "val"]
    with pytest.raises(LabelFileError, match="frame 3 is not among those of the task 't9'"):
        import_labels(dataset, export(tmp_path, track(0, box(3), more='task_id="9"'), meta=meta))


def test_a_projects_tasks_may_share_a_video(tmp_path, dataset):
    tasks = task(1, subset="Test", last=3) + task(2, subset="Test", first=4, last=7) + task(3, subset="Train", first=8)
    dot = shape("ellipse", label="car", cx=9, cy=9, rx=2, ry=2)
    images = [image(frame, dot, more=f'task_id="{n}"') for n, frame in ((1, 3), (2, 4 + 5), (3, 8))]
    with pytest.warns(VidlabelWarning, match="'Test', 'Train', so it gets no split"):
        import_labels(dataset, export(tmp_path, *images, meta=f"<project><tasks>{tasks}</tasks></project>"))
    assert pick(rows_of(dataset, kind="mask"), "start_frame", "track_id") == [(3, 0), (5, 1), (8, 2)]


def test_each_job_is_imported_and_replaced_on_its_own(tmp_path, dataset):
    first = job(tmp_path / "1", 0, 4, track(0, box(1), box(2, outside=1)))
    second = job(tmp_path / "2", 6, 11, track(0, box(7), box(8, outside=1)))
    import_labels(dataset, [first, second], video="clip")
    assert pick(rows_of(dataset), "start_frame", "track_id") == [(1, 0), (7, 1)]
    assert import_labels(dataset, first, video="clip").left_out["already imported"] == 1
    job(tmp_path / "2", 6, 11, track(0, box(9), box(10, outside=1)))
    with pytest.raises(LabelFileError, match=r"on frames 6 to 11 .* --replace"):
        import_labels(dataset, second, video="clip")
    assert import_labels(dataset, second, video="clip", replace=True).replaced == 1
    assert (frames_of(dataset), labelled(dataset)) == ([1, 9], [(0, 4), (6, 11)])
    import_labels(dataset, export(tmp_path, track(0, box(3), box(4, outside=1))), replace=True)
    assert frames_of(dataset) == [3]


def test_a_job_replaces_its_part_of_the_task(tmp_path, dataset):
    import_labels(dataset, export(tmp_path, track(0, box(4), box(8, outside=1))))
    import_labels(dataset, job(tmp_path, 6, 11, track(0, box(11))), video="clip", replace=True)
    assert frames_of(dataset) == [4, 5, 11]


def test_rows_have_the_digest_that_the_first_release_gave_them(tmp_path, dataset):
    noted = box(1, inside='<attribute name="colour">red</attribute>', rotation=30)
    import_labels(dataset, export(tmp_path, track(3, box(0), noted, box(4, occluded=1, xtl=17), box(6, outside=1))))
    assert {row["source"][:-2] for row in rows_of(dataset)} == {"annotations.xml#b8258de6fe"}


def test_a_polygon_has_the_pixels_that_it_has_in_coco(tmp_path, dataset):
    corners = [100.3, 5.5, 140.2, 30.1, 90.7, 70.9, 110.0, 31.4]
    points = ";".join(f"{x},{y}" for x, y in np.reshape(corners, (-1, 2)))
    import_labels(dataset, export(tmp_path, track(4, shape("polygon", 11, points=points))))
    assert np.array_equal(masks_of(dataset)[0], coco_mask.decode(coco_mask.frPyObjects([corners], 64, 128))[..., 0])
    assert pick(rows_of(dataset), "kind", "track_id") == [("box", 4), ("mask", 4)]


def test_a_painted_mask_runs_along_its_rows(tmp_path, dataset):
    painted = {"left": 126, "top": 5, "width": 3, "height": 2}
    import_labels(dataset, export(tmp_path, track(0, shape("mask", 11, rle="1, 3, 2", **painted))))
    assert np.argwhere(masks_of(dataset)[0]).tolist() == [[5, 127], [6, 126]]
    with pytest.raises(LabelFileError, match="mask on frame 11 is not valid: its runs cover 4 pixels"):
        import_labels(dataset, export(tmp_path, track(0, shape("mask", 11, rle="1, 3", **painted))))


def test_a_group_joins_masks_to_their_track(tmp_path, dataset):
    def dot(number, frame, group):
        painted = {"rle": "0, 1", "left": 12, "top": 12, "width": 1, "height": 1}
        shapes = shape("mask", frame, **painted), shape("mask", frame + 1, outside=1, **painted)
        return track(number, *shapes, more=f'group_id="{group}"')

    boxes = track(
        0, box(0, inside='<attribute name="ignored">true</attribute>'), box(1, outside=1), more='group_id="5"'
    )
    import_labels(dataset, export(tmp_path, boxes, dot(1, 0, 5), dot(2, 3, 9), dot(3, 4, 9), dot(4, 6, 1)))
    rows = rows_of(dataset)
    assert pick(rows, "kind", "x0", "ignore")[:2] == [("box", 10, True), ("mask", 12, None)]
    assert [row["track_id"] for row in rows] == [0, 0, 2, 2, 2, 2, 4, 4]


def test_the_attribute_track_id_links_masks_and_images(tmp_path, dataset):
    def named(number):
        return f'<attribute name="track_id">{number}</attribute>'

    def dot(number, frame, name):
        return track(number, shape("ellipse", frame, named(name), cx=9, cy=9, rx=2, ry=2))

    meta = task() + DUMPED
    import_labels(dataset, export(tmp_path, track(0, box(1)), dot(1, 2, 0), dot(2, 3, 0), dot(3, 4, 7), meta=meta))
    assert [row["track_id"] for row in rows_of(dataset, kind="box")] == [8, 0, 0, 7]
    cars = [box(label="car", inside=named(number)) for number in (5, 0, 0)]
    import_labels(dataset, export(tmp_path, image(0, cars[0]), image(1, *cars)), replace=True)
    assert [row["track_id"] for row in rows_of(dataset)] == [5, None, None, 5]


def test_an_ellipse_turns_clockwise(tmp_path, dataset):
    import_labels(dataset, export(tmp_path, track(0, shape("ellipse", 11, cx=60, cy=32, rx=30, ry=8, rotation=45))))
    (mask,) = masks_of(dataset)
    assert mask.sum() == pytest.approx(np.pi * 30 * 8, rel=0.02)
    assert (mask[32 + 18, 60 + 18], mask[32 - 18, 60 + 18]) == (1, 0)


def test_polygons_move_between_key_shapes(tmp_path, dataset):
    keys = shape("polygon", 9, points="0,0;10,0;10,10;0,10"), shape("polygon", 11, points="20,0;40,0;40,20;20,20")
    import_labels(dataset, export(tmp_path, track(0, *keys)))
    assert rows_of(dataset, kind="mask")[1]["box"] == [10, 0, 25, 15]


def test_a_corner_splits_where_the_next_polygon_has_more():
    square, house = [[0, 0], [8, 0], [8, 8], [0, 8]], [[0, 0], [8, 0], [8, 8], [2, 10], [0, 8]]
    start, end = np.array(square, float), np.array(house, float)
    assert morphed(start, end, 0.5).tolist() == [[0, 0], [8, 0], [8, 8], [1, 9], [0, 8]]
    assert morphed(end, start, 0.5).tolist() == [[0, 0], [8, 0], [8, 8], [1, 9], [0, 8]]
    assert morphed(start, end, 0.1).round(1).tolist() == [[0, 0], [8, 0], [8, 8], [0.1, 8.1]]


def test_skeletons_become_keypoints_with_their_edges(tmp_path, dataset):
    circles = "".join(
        f'&lt;circle data-node-id="{n}" data-label-name="{x}"/&gt;' for n, x in ((5, "tail"), (2, "nose"))
    )
    labels = f'<label><name>rat</name><svg>&lt;line data-node-from="2" data-node-to="5"/&gt;{circles}</svg></label>'
    labels += "".join(f"<label><name>{x}</name><parent>rat</parent></label>" for x in ("nose", "ear", "tail"))

    def pose(frame, x, outside=0):
        parts = shape("points", label="tail", points=f"{x},40", occluded=1, outside=outside)
        parts += shape("points", label="nose", points="20,20", outside=outside)
        return f'<skeleton frame="{frame}">{parts}{shape("points", label="ear", points="1,1", outside=1)}</skeleton>'

    rat = track(0, pose(0, 40), pose(2, 60, outside=1), label="rat")
    import_labels(dataset, export(tmp_path, rat, meta=task(more=f"<labels>{labels}</labels>")))
    assert [Skeleton.of(label) for label in dataset.vocab.labels] == [Skeleton(("nose", "ear", "tail"), ((0, 2),))]
    assert [row["keypoints"] for row in rows_of(dataset)] == [[[20, 20, 2], [0, 0, 0], [x, 40, 1]] for x in (40, 50)]


def test_one_point_moves_and_a_group_of_points_stays(tmp_path, dataset):
    ball = track(0, shape("points", 9, points="20,20"), shape("points", 11, points="40,20"), label="ball")
    pair = track(1, shape("points", 9, points="20,20;30,30"), shape("points", 11, points="40,20;50,30"))
    import_labels(dataset, export(tmp_path, ball, pair))
    assert [row["keypoints"] for row in rows_of(dataset)[2:4]] == [[[30, 20, 2]], [[20, 20, 2], [30, 30, 2]]]


def test_the_layout_for_images_gives_a_videos_frames_and_tags(tmp_path, dataset):
    tag, square = '<tag label="rain" source="manual"/>', shape("polygon", label="car", points="0,0;9,0;9,9;0,9")
    images = image(0, tag), image(2, tag, box(label="car"), square), image(6, tag), image(8)
    summary = import_labels(dataset, export(tmp_path, *images, meta=task(last=10, step=2)))
    assert list(summary.formats.values()) == ["cvat_images"]
    assert pick(rows_of(dataset, kind="marker"), "start_frame", "end_frame") == [(0, 2), (6, 6)]
    assert set(pick(rows_of(dataset, label="car"), "kind", "start_frame", "x1", "track_id")) == {
        *[("box", 2, 30, None), ("box", 2, 9, 0), ("mask", 2, 9, 0)]
    }
    assert labelled(dataset) == [(frame, frame) for frame in (0, 2, 6, 8)]


def test_pictures_of_one_name_in_two_subsets_stay_apart(tmp_path, dataset):
    for at, subset in enumerate(("Test", "Train")):
        (tmp_path / "images" / subset).mkdir(parents=True)
        Image.new("RGB", (128, 64), (at * 200, 0, 0)).save(tmp_path / "images" / subset / "a.png")
    tasks = task(1, subset="Test", mode="annotation") + task(2, subset="Train", mode="annotation")
    images = [
        image(0, box(label="car", xtl=n), name="a.png", more=f'subset="{subset}" task_id="{n}"')
        for n, subset in ((1, "Test"), (2, "Train"))
    ]
    import_labels(dataset, export(tmp_path, *images, meta=f"<project><tasks>{tasks}</tasks></project>"))
    assert {dataset.metadata(row["video_id"]).extra["split"]: row["x0"] for row in rows_of(dataset)} == {
        "test": 1,
        "train": 2,
    }


def test_a_newer_download_does_not_double_the_rows(tmp_path, dataset):
    def download(day, frame):
        path = tmp_path / f"task_7_annotations_2025_01_0{day}_10_00_00_cvat for video 1.1.zip"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(export(tmp_path, track(0, box(frame))), "annotations.xml")
        return path

    import_labels(dataset, download(1, 10))
    with pytest.raises(LabelFileError, match="--replace"):
        import_labels(dataset, download(2, 11))
    import_labels(dataset, download(2, 11), replace=True)
    assert frames_of(dataset) == [11]


@pytest.mark.parametrize(
    "text", ["<annotation><object/></annotation>", "<Annotations><Annotation Id='1'/></Annotations>", "<svg/>"]
)
def test_other_xml_is_not_claimed(tmp_path, dataset, text):
    with pytest.raises(LabelFileError, match="not recognised"):
        import_labels(dataset, write(tmp_path / "clip.xml", text))


def test_fields_that_may_move_shapes_are_named(tmp_path, dataset):
    with pytest.warns(VidlabelWarning, match="shapes have 'angle'"):
        import_labels(dataset, export(tmp_path, track(0, box(11, angle=30))))
    with pytest.raises(LabelFileError, match="flipped"):
        import_labels(dataset, export(tmp_path, meta=task(more="<flipped>True</flipped>")))
