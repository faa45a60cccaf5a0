"""MOTChallenge: `frame, id, left, top, width, height, ...`, with frames and ids counted from 1.

Ground truth has a flag, a class and a visibility there. A tracker's results have a score.
"""

import io
import zipfile

from vidlabel_data.interchange.export.items import Item, VideoItems
from vidlabel_data.interchange.export.new_files import only_video, write_files
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.export.text_numbers import decimal
from vidlabel_data.interchange.export.tracks import give_all_a_track
from vidlabel_data.interchange.export.writer import Export, Writer, Written
from vidlabel_data.interchange.formats.objects.mot_dialects import CLASSES


def write(export: Export) -> Written:
    target, suffix = export.target, export.target.suffix.lower()
    is_predicted = any(export.items) and all(item.is_predicted and not item.is_ignored for item in export.items)
    is_truth = not is_predicted or suffix == ".zip" or target.name == "gt.txt"
    labels = [label.name for label in export.labels]
    # TrackEval knows the benchmark's classes by their numbers.
    labels = list(CLASSES) if set(labels) <= set(CLASSES) else labels
    has_classes = is_truth or len(export.labels) > 1
    numbers = {name: number for number, name in enumerate(labels, start=1)} if has_classes else {}
    listing = "".join(" ".join(name.splitlines()) + "\n" for name in labels).encode()
    export.note_made_up_tracks(sum(give_all_a_track(video.items, first=1) for video in export.videos))
    texts = {x.id: "".join(_line(item, numbers, is_truth) for item in x.items).encode() for x in export.videos}

    files, names = {"labels.txt": listing} if has_classes else {}, {}
    if suffix == ".zip":  # as CVAT takes it
        text = texts[only_video(export, "mot").id]
        write_files(target.parent, {target.name: _zipped({"gt/gt.txt": text, "gt/labels.txt": listing})})
    elif suffix in MOT.suffixes:
        write_files(target.parent, files | {target.name: texts[only_video(export, "mot").id]})
    elif is_truth:
        names, files = {video.id: f"{video.id}/gt/gt.txt" for video in export.videos}, {}
        for video in export.videos:
            files |= {f"{video.id}/gt/labels.txt": listing, f"{video.id}/seqinfo.ini": _sequence_info(video)}
    else:
        names = {video.id: f"{video.id}.txt" for video in export.videos}
    if names:
        write_files(target, files | {name: texts[video_id] for video_id, name in names.items()})
    holds: set[Part] = {"box", "track", "ignore" if is_truth else "confidence"}
    export.notes.append("Written as ground truth." if is_truth else "Written as a tracker's results, with scores.")
    unknown = sum(max(x.metadata.frame_count - len(x.frames), 0) for x in export.videos)
    export.note(unknown * is_truth, "Frames with no labels in the file, which MOT's readers take for empty: {}.")
    return Written(target, holds | {"label"} if has_classes else holds, files=names)


def _line(item: Item, classes: dict[str, int], is_truth: bool) -> str:
    x0, y0, x1, y1 = item.box
    values = [item.frame + 1, item.file_track or 0, x0, y0, x1 - x0, y1 - y0]
    if is_truth:
        visibility = item.ours.get("visibility")
        values += [not item.is_ignored, classes[item.label], visibility if isinstance(visibility, int | float) else 1]
        return ",".join(map(decimal, values)) + "\n"
    score = f"{1 if item.confidence is None else item.confidence:.6g}"
    return ",".join([*map(decimal, values), score, f"{classes[item.label]},-1" if classes else "-1,-1,-1"]) + "\n"


def _sequence_info(video: VideoItems) -> bytes:
    width, height = video.metadata.display_size
    facts = {
        "name": video.id,
        "imDir": "img1",
        "frameRate": round(float(video.metadata.fps)),  # readers take only a whole number
        "seqLength": video.metadata.frame_count or video.frames[-1] + 1,
        "imWidth": width,
        "imHeight": height,
        "imExt": ".jpg",
    }
    return ("[Sequence]\n" + "".join(f"{key}={value}\n" for key, value in facts.items())).encode()


def _zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


MOT = Writer("mot", write, (".txt", ".csv", ".zip"), rounding_px=0.02)
