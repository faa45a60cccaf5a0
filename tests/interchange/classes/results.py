"""What an import of classes left in a dataset."""

from PIL import Image

from tests.interchange.helpers import pick, rows_of


def labels(data):
    return pick(rows_of(data), "video_id", "label")


def splits(data, key="split"):
    return {video_id: data.metadata(video_id).extra.get(key) for video_id in data.video_ids}


def write_pictures(folder, count):
    folder.mkdir(parents=True)
    for at in range(count):
        Image.new("RGB", (16, 16), (at, len(folder.name), sum(folder.name.encode()) % 256)).save(
            folder / f"{at + 1:05}.png"
        )
