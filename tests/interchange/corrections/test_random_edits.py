"""Random predictions go out, random edits come back, and `reviewed` serves exactly what the edited file holds.

`VIDLABEL_REVIEWS=20 pytest tests/interchange/corrections` tries twenty seeds for each format.
"""

import os
import random
from collections import Counter
from itertools import product

import numpy as np
import pytest

import vidlabel_data as vd
from tests.interchange.corrections import editors
from tests.interchange.corrections.editors import BEHAVIOURS, FRAMES, LABELS, Bout, Thing, predicted
from tests.interchange.helpers import files_of, rows_of

SEEDS = range(int(os.environ.get("VIDLABEL_REVIEWS", "1")))
H5 = pytest.mark.h5py
# The export's format and name, the editor that hands it back, and the parts that objects have.
TRIPS = [
    pytest.param("coco", "out.json", editors.coco, "box points mask track", id="coco"),
    pytest.param("coco", "out.json", editors.coco, "box", id="coco without tracks"),
    pytest.param("cvat_video", "out.xml", editors.cvat_video, "box track", id="cvat"),
    pytest.param("cvat_video", "out.xml", editors.coco, "mask track", id="cvat as coco"),
    pytest.param("cvat_video", "out.xml", editors.coco, "points track", id="skeletons as coco"),
    pytest.param("mot", "out.txt", editors.mot, "box track", id="mot"),
    pytest.param("mot", "out.zip", editors.cvat_video, "box track", id="mot as cvat"),
    pytest.param("sleap_slp", "out.slp", editors.sleap_slp, "points track", id="slp", marks=H5),
    pytest.param("sleap_slp", "out.slp", editors.sleap_slp, "points", id="slp without tracks", marks=H5),
    pytest.param("mosaic-pose-annotations", "out", editors.pose_annotations, "box points track", id="poses"),
    pytest.param("mosaic_tracks", "out", editors.mosaic_tracks, "box points track", id="tables"),
]

pytestmark = pytest.mark.filterwarnings("ignore::vidlabel_data.errors.VidlabelWarning")


def placed(chance, parts, frame, label, track):
    """Anywhere, so that objects often overlap."""
    x, y = chance.uniform(2, 110), chance.uniform(2, 70)
    box = (x, y, x + chance.uniform(20, 45), y + chance.uniform(20, 45))
    points = tuple((x + chance.uniform(1, 19), y + chance.uniform(1, 19)) for _ in range(2) if "points" in parts)
    mask = (int(x) + 2, int(y) + 2, int(x) + chance.randint(5, 18), int(y) + 15) if "mask" in parts else ()
    return Thing(frame, label, track if "track" in parts else None, box, points, mask)


def edited(chance, parts, things, new_track):
    """A track keeps one label, as in CVAT."""
    result, label_of = [], {x.track: x.label for x in things}
    emptied, relabelled, cut = chance.randrange(FRAMES), chance.randrange(6), chance.randrange(2 * FRAMES)
    for x in things:
        luck = chance.random()
        if luck < 0.15 or x.frame == emptied:
            continue
        if luck < 0.3:
            x = placed(chance, parts, *x[:3])
        elif luck < 0.4 and x.points:
            x = x._replace(points=(x.points[0], (x.points[1][0] + 0.3, x.points[1][1])))
        elif luck < 0.5 and "box" in parts:
            x = x._replace(box=(*x.box[:3], x.box[3] + 0.3))
        if x.track in (0, 1) and x.frame >= cut:
            x = x._replace(track=1 - x.track, label=label_of.get(1 - x.track, "cat"))
        if x.track == relabelled or (x.track is None and luck > 0.9):
            x = x._replace(label=LABELS[1 - LABELS.index(x.label)])
        result.append(x)
    return result + [placed(chance, parts, n, "dog", new_track) for n in chance.sample(range(FRAMES), 2)]


def renumbered(chance, things):
    numbers = dict(zip(range(6), chance.sample(range(9), 6), strict=True)) if chance.random() < 0.7 else {}
    return chance.sample([x._replace(track=numbers.get(x.track, x.track)) for x in things], len(things))


def assert_serves(dataset, things, parts):
    dataset.build()
    options = {"masks": "mask" in parts, "keypoints": "points" in parts, "labels": LABELS}
    samples, tracks = list(vd.FrameDataset(dataset, release="latest", pixels="none", reviewed=True, **options)), set()
    assert [int(x["frame_index"]) for x in samples if x["annotated"]] == list(range(FRAMES))
    for frame, sample in enumerate(samples):
        own = [x for x in things if x.frame == frame]
        assert len(sample["boxes"]) == len(own)
        for x in own:
            errors = [abs(sample["boxes"].numpy() - x.box).max(axis=1)] if "box" in parts else []
            errors += [abs(sample["keypoints"].numpy()[..., :2] - x.points).max(axis=(1, 2))] if x.points else []
            errors += [np.array([(mask != x.pixels()).any() for mask in sample["masks"].numpy()])] if x.mask else []
            (at,) = np.flatnonzero(np.max(errors, axis=0) < 0.02)
            assert LABELS[sample["labels"][at]] == x.label
            tracks.add((x.track, int(sample["track_ids"][at])))
    assert len(tracks) == len({x for x, _ in tracks}) == len({x for _, x in tracks})
    assert all((x is None) == (stored < 0) for x, stored in tracks)


def correct(dataset, path):
    """Also checks what holds for any file: nothing is erased, a dry run writes nothing, and twice is once."""
    files, rows = files_of(dataset), rows_of(dataset)
    planned = vd.import_labels(dataset, path, corrects=True, dry_run=True).corrections
    assert files_of(dataset) == files
    assert vd.import_labels(dataset, path, corrects=True).corrections == planned
    now, files = {x["annotation_id"]: x for x in rows_of(dataset)}, files_of(dataset)
    assert all(now.pop(x["annotation_id"]) | {"status": x["status"]} == x for x in rows)
    assert {(x["origin"], x["status"]) for x in now.values()} <= {("human", "approved")}
    assert not +vd.import_labels(dataset, path, corrects=True).corrections
    assert files_of(dataset) == files
    return planned


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("format", "name", "editor", "parts"), TRIPS)
def test_objects(tmp_path, format, name, editor, parts, seed):
    chance = random.Random(f"{format} {parts} {seed}")
    places = [(frame, track) for frame, track in product(range(FRAMES), range(3)) if not track or chance.random() < 0.8]
    things = [placed(chance, parts, frame, LABELS[track // 2], track) for frame, track in places]
    dataset = predicted(tmp_path, things)
    exported = vd.export_labels(dataset, tmp_path / name, format=format, images=False).path
    untouched = tmp_path / name if format.startswith("mosaic") else exported
    video = {"video": "v"} if name == "out.txt" else {}
    if name != "out.zip":
        trial = vd.import_labels(dataset, untouched, corrects=True, dry_run=True, **video)
        assert +trial.corrections == {"approved": len(things)}
    trial = vd.import_labels(
        dataset, editor(renumbered(chance, things), tmp_path / "same"), corrects=True, dry_run=True
    )
    assert +trial.corrections == {"approved": len(things)}

    first = edited(chance, parts, things, 3)
    counts = correct(dataset, editor(renumbered(chance, first), tmp_path / "first"))
    assert counts["approved"] + counts["replaced"] + counts["added"] == len(first)
    assert counts["approved"] + counts["replaced"] + counts["rejected"] == len(things)
    assert_serves(dataset, first, parts)

    # The person goes on, and takes back some deletions too.
    taken, label_of = {(x.frame, x.track) for x in first}, {x.track: x.label for x in first}
    back = [x for x in things if x.track == 2 and (x.frame, 2) not in taken and label_of.get(2) == x.label]
    second = edited(chance, parts, first + back, 4)
    correct(dataset, editor(renumbered(chance, second), tmp_path / "second"))
    assert_serves(dataset, second, parts)


def random_bouts(chance, spans):
    return [Bout(*span, chance.choice(BEHAVIOURS), chance.choice([None, 0, 1])) for span in spans]


def frames_of(bouts):
    return {(frame, x.label, x.track) for x in bouts for frame in range(x.first, x.last + 1)}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("name", "editor"), [("out.csv", editors.bouts_csv), ("out", editors.mosaic_labels)])
def test_bouts(tmp_path, name, editor, seed):
    chance, length = random.Random(f"{name} {seed}"), 40

    def spans(count):
        return [(first, first + chance.randrange(8)) for first in chance.sample(range(length - 8), count)]

    bouts = random_bouts(chance, spans(10))
    dataset = predicted(tmp_path, bouts, frames=length)
    vd.export_labels(dataset, tmp_path / name, format=editor.__name__)
    assert (+vd.import_labels(dataset, tmp_path / name, corrects=True, dry_run=True).corrections).keys() == {"approved"}
    for copy in ("first", "second"):
        changes = [{}, {}, {"track": 1}, {"label": "sing"}, None]
        bouts = [x._replace(**change) for x in bouts if (change := chance.choice(changes)) is not None]
        bouts = [x._replace(last=min(x.last + (chance.random() < 0.3), length - 1)) for x in bouts]
        bouts += random_bouts(chance, spans(3))
        correct(dataset, editor(bouts, tmp_path / copy))
        rows = rows_of(dataset, status=["approved", "unreviewed"])
        stored = [Bout(x["start_frame"], x["end_frame"], x["label"], x["track_id"]) for x in rows]
        assert frames_of(stored) == frames_of(bouts) and (name == "out" or Counter(stored) == Counter(bouts))
        dataset.build()
        samples = vd.FrameDataset(dataset, release="latest", pixels="none", reviewed=True, labels=BEHAVIOURS)
        served = {(n, BEHAVIOURS[at]) for n, x in enumerate(samples) for at in np.flatnonzero(x["frame_labels"])}
        assert len(samples) == length and served == {each[:2] for each in frames_of(bouts)}
