"""The files that each recipe starts from: tiny, but named and laid out as the real downloads are."""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.interchange.helpers import write
from tests.picture_folders import write_pictures
from tests.videos import write_video


def kinetics():
    """The last video is untrimmed."""
    for number, split in enumerate(("train", "val")):
        write_video(Path(f"k400/{split}/{split}_000010_000020.mp4"), frames=10, rate=1, first=100 * number)
        rows = f"zumba,{split},10,20,{split},0\n"
        write(Path(f"k400/annotations/{split}.csv"), f"label,youtube_id,time_start,time_end,split,is_cc\n{rows}")
    write_video(Path("k400/val/whole.mp4"), frames=120, rate=2, first=50)
    with Path("k400/annotations/val.csv").open("a") as file:
        file.write("zumba,whole,10,20,val,0\n")


def mot_and_yolo():
    for number, name in enumerate(("train/MOT17-02-FRCNN", "train/MOT17-09-FRCNN", "test/MOT17-01-FRCNN")):
        folder = write_pictures(Path("MOT17", name, "img1"), (1, 2), "{:06}.jpg", first=10 * number).parent
        facts = "imDir=img1\nframeRate=30\nseqLength=2\nimWidth=96\nimHeight=64\nimExt=.jpg\n"
        write(folder / "seqinfo.ini", f"[Sequence]\nname={folder.name}\n{facts}")
        if name.startswith("train"):
            write(folder / "gt/gt.txt", "1,1,10,20,30,30,1,1,1.0\n2,1,12,20,30,30,1,1,1.0\n2,2,60,20,9,9,0,8,1.0\n")
    for number, split in enumerate(("train", "val"), 1):
        write_pictures(Path("coco8/images", split), [number], "{:012}.jpg", first=number)
        write(Path("coco8/labels", split, f"{number:012}.txt"), "0 0.5 0.5 0.25 0.25\n")
    write(Path("coco8/data.yaml"), "train: images/train\nval: images/val\nnames:\n  0: person\n")


def davis():
    mask = Image.fromarray(np.pad(np.ones((32, 64), np.uint8), 16))
    mask.putpalette([0, 0, 0, 128, 0, 0])
    for number, (split, name) in enumerate({"train": "bear", "val": "judo"}.items()):
        write_pictures(Path("DAVIS/JPEGImages/480p", name), range(3), "{:05}.jpg", first=10 * number)
        write(Path(f"DAVIS/ImageSets/2017/{split}.txt"), f"{name}\n")
        (folder := Path("DAVIS/Annotations/480p", name)).mkdir(parents=True)
        for frame in range(3):
            mask.save(folder / f"{frame:05}.png")


def mice():
    write_video(Path("cage1.mp4"))
    columns = [
        ("DLC_resnet50", mouse, part, value)
        for mouse in ("individual1", "individual2")
        for part in ("nose", "tail")
        for value in ("x", "y", "likelihood")
    ]
    header = zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True)
    rows = [f"{frame},20,20,1,30,40,1,60,20,1,70,40,1" for frame in range(60)]
    write(Path("cage1DLC_resnet50.csv"), "\n".join([*map(",".join, header), *rows]))
    events = "o,cage1.mp4,2.4,resident,groom,STATE,0,0.8\no,cage1.mp4,2.4,intruder,rear,STATE,1.4,2.2\n"
    header = "Observation id,Media file,Total length,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"
    write(Path("events.csv"), header + events)


def ava():
    write_video(Path("AVA/videos/-5KQ66BBWC4.mp4"), frames=901, rate=1, size=(32, 32), gop=30)
    write(Path("AVA/annotations/ava_train_v2.2.csv"), "-5KQ66BBWC4,0950,0.125,0.25,0.375,0.75,12,1\n")
    write(Path("AVA/annotations/ava_action_list_v2.2.pbtxt"), 'label {\n  name: "stand"\n  label_id: 12\n}\n')


def activitynet():
    write_video(Path("videos/v_--0edUL8zmA.mp4"), frames=40, rate=5)
    entry = {"subset": "training", "duration": 8, "annotations": [{"segment": [1, 5], "label": "Tango"}]}
    write(Path("activity_net.v1-3.min.json"), {"database": {"--0edUL8zmA": entry}})
    captions = {"duration": 8, "timestamps": [[1, 5]], "sentences": ["Two people dance."]}
    write(Path("captions/train.json"), {"v_--0edUL8zmA": captions})


# By page: what makes its files, and the keys that it says a batch has.
RECIPES = {
    "action-recognition": (kinetics, ["video", "label"]),
    "detection": (mot_and_yolo, ["boxes"]),
    "segmentation": (davis, ["masks", "clip_position", "track_ids"]),
    "behaviour": (mice, ["boxes", "label"]),
    "ava": (ava, ["boxes", "track_labels"]),
    "temporal-localisation": (activitynet, ["segments", "segment_labels", "segment_sample_index"]),
    "video-and-text": (activitynet, ["marker.caption"]),
}
