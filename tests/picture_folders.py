"""Folders of numbered pictures, each of which shows its own place in the folder."""

from PIL import Image

from tests.videos import draw_frame


def write_pictures(folder, numbers=range(6), name="{:05}.png", first=0, size=(96, 64), **options):
    folder.mkdir(parents=True, exist_ok=True)
    for frame, number in enumerate(numbers, first):
        Image.fromarray(draw_frame(frame, size)).save(folder / name.format(number), **options)
    return folder
