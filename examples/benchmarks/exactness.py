"""Which readers give the right length and the right frames? Prints a Markdown table for a folder of videos.

    python examples/benchmarks/exactness.py FOLDER [--reads 8] [--readers vidlabel-data opencv]

The reference is a plain sequential PyAV decode of the first video stream. This package must match it byte for
byte. Other libraries convert colour in their own ways, so their picture is wrong only if it is clearly nearer to
another frame than to the one asked for, or near to none, and any quarter turn is accepted. Each reader runs in a
process of its own, as some crash or hang. A file counts as damaged if the plain decode meets an error after its
first picture.
"""

import argparse
import multiprocessing
import random
import warnings
import zlib
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
from av.stream import Disposition
from peers import READERS
from PIL import Image

from vidlabel_data.versions import AV_OPEN_OPTIONS

OURS = "vidlabel-data"
TIME_LIMIT_S = 120
FAR_FROM_ALL = 0.25  # mean difference of thumbnails, in standard deviations
WITH_A_TABLE = (".mp4", ".m4v", ".mov", ".mkv", ".webm")


@dataclass
class Reference:
    length: int = 0
    is_damaged: bool = False
    checksums: dict[int, int] = field(default_factory=dict)  # of the frames that will be asked for
    thumbnails: list[np.ndarray] = field(default_factory=list)  # of all frames, if a peer takes part


def thumbnail(image):
    """A small grey picture without its brightness and contrast."""
    grey = Image.fromarray(np.ascontiguousarray(image)).convert("L").convert("F")
    small = np.asarray(grey.resize((48, 48), Image.Resampling.BOX))
    return (small - small.mean()) / (small.std() + 1)


def checksum(image):
    return zlib.crc32(np.ascontiguousarray(image))


def video_stream(container):
    """A list of the first video stream, if there is one and FFmpeg has a decoder for it."""
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    return [stream for stream in streams[:1] if stream.codec_context]


def plain_decode(path):
    """Each picture in turn, and None for a packet that fails."""
    with suppress(av.FFmpegError), av.open(str(path), **AV_OPEN_OPTIONS) as container:
        for stream in video_stream(container):
            stream.codec_context.thread_count = 1
            for packet in container.demux(stream):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    yield None


def gigapixels(path):
    """About what a decode would cost, found without one."""
    with suppress(av.FFmpegError), av.open(str(path), **AV_OPEN_OPTIONS) as container:
        for stream in video_stream(container):
            pixels = stream.codec_context.width * stream.codec_context.height
            return pixels * (stream.frames or sum(1 for _ in container.demux(stream))) / 1e9
    return 0


def make_reference(path, reads, with_thumbnails, most_gigapixels):
    """A `Reference`, or why there is none. Frames are drawn during the decode, so that few are converted to RGB."""
    if gigapixels(path) > most_gigapixels:
        return "too long"
    reference, rng, chosen, size = Reference(), random.Random(0), [], None

    def rgb(frame):  # readers scale a change of size back
        return frame.reformat(*size, threads=1).reformat(format="rgb24", threads=1).to_ndarray()

    for frame in plain_decode(path):
        reference.is_damaged |= reference.length > 0 if frame is None else frame.is_corrupt
        if frame is None:
            continue
        if size is None:
            size, turns = (frame.width, frame.height), frame.rotation // 90 * (frame.rotation % 90 == 0)
        if with_thumbnails:
            reference.thumbnails.append(thumbnail(rgb(frame)))
        if (place := rng.randint(0, reference.length)) < reads:
            chosen.append((reference.length, frame))
            chosen[place], chosen[-1] = chosen[-1], chosen[place]
            del chosen[reads:]
        reference.length += 1
    reference.checksums = {number: checksum(np.rot90(rgb(frame), turns)) for number, frame in chosen}
    return reference if reference.length else "without a picture"


def is_nearest(image, frame, thumbnails):
    small = thumbnail(image)
    by_turn = [np.abs(thumbnails - np.rot90(small, turns)).mean(axis=(1, 2)) for turns in range(4)]
    distances = min(by_turn, key=np.min)
    return distances[frame] < FAR_FROM_ALL and distances[frame] <= 1.25 * distances.min() + 1e-4


def judge(reader, path, reference):
    """A verdict, a remark on it, and whether this package took its slow path."""
    warnings.simplefilter("ignore")
    wrong, errors, thumbnails = 0, 0, np.array(reference.thumbnails)
    try:
        video = READERS[reader](path)
        length = len(video)
    except Exception:  # every library has error types of its own
        return "error", "", False
    with closing(video):
        for frame in reference.checksums if length == reference.length else ():
            try:
                image = video.read([frame])[0]
            except Exception:
                errors += 1
                continue
            if reader == OURS:
                wrong += checksum(image) != reference.checksums[frame]
            else:
                wrong += not is_nearest(image, frame, thumbnails)
        is_slow = reader == OURS and video.reader.timeline.slow_reason is not None
    if length != reference.length:
        return "length", f" {length}", is_slow
    if wrong or errors:
        return "wrong" if wrong else "error", f" in {wrong or errors} of {len(reference.checksums)}", is_slow
    return "exact", "", is_slow


def _send(sender, function, arguments):
    sender.send(function(*arguments))


def apart(function, *arguments):
    """The function's result from a process of its own, or "crash" or "hang"."""
    results, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=_send, args=(sender, function, arguments))
    process.start()
    sender.close()
    try:
        return results.recv() if results.poll(TIME_LIMIT_S) else "hang"
    except EOFError:
        return "crash"
    finally:
        process.kill()
        process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reads", type=int, default=8, help="random single frames per file, on one reader")
    parser.add_argument("--readers", nargs="+", choices=list(READERS), default=list(READERS))
    parser.add_argument("--gigapixels", type=float, default=2, help="leave out files with more in all their frames")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    if arguments.readers != [OURS]:
        import torch  # noqa: F401 (once, rather than in each process)

    print("| File | Frames |", " | ".join(arguments.readers), "|")
    print("|---|--:|" + "---|" * len(arguments.readers))
    counts = {reader: Counter() for reader in arguments.readers}
    slow, left_out = Counter(), Counter()
    for path in sorted(path for path in arguments.folder.rglob("*") if path.is_file()):
        reference = apart(make_reference, path, arguments.reads, arguments.readers != [OURS], arguments.gigapixels)
        if isinstance(reference, str):
            left_out[reference] += 1
            continue
        cells, damaged = [], " (damaged)" * reference.is_damaged
        for reader in arguments.readers:
            result = apart(judge, reader, path, reference)
            verdict, remark, is_slow = (result, "", False) if isinstance(result, str) else result
            counts[reader][verdict + damaged * (verdict != "exact")] += 1
            cells.append(verdict + remark + ", slow path" * is_slow)
            if reader == OURS and path.suffix.lower() in WITH_A_TABLE:
                slow[is_slow] += 1
        name = path.relative_to(arguments.folder)
        print(f"| {name}{damaged} | {reference.length} |", " | ".join(cells), "|", flush=True)
    print("| **Total** | |", " | ".join(map(listed, counts.values())), "|")
    if slow:
        print(f"\n{OURS} read {slow[True]} of {slow.total()} MP4, MOV, Matroska and WebM files on its slow path.")
    if left_out:
        print(f"\nLeft out, as there is no plain decode to compare with: {listed(left_out)}.")


def listed(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


if __name__ == "__main__":
    main()
