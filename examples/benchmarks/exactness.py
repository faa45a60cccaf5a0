"""Which readers give the right length and the right frames? Prints a Markdown table for a folder of videos.

    python examples/benchmarks/exactness.py FOLDER [--reads 8] [--readers vidlabel-data opencv]

The reference is a plain sequential PyAV decode of the first video stream. Libraries convert colour in their
own ways, so a picture is not compared byte for byte: it is wrong only if it is clearly nearer to another frame
than to the one asked for, or near to none. Any quarter turn is accepted. Each reader runs in a process of its
own, as some crash or hang.
"""

import argparse
import multiprocessing
import random
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import av
import numpy as np
from peers import READERS
from PIL import Image

TIME_LIMIT_S = 120
FAR_FROM_ALL = 0.25  # mean difference of thumbnails, in standard deviations


def thumbnail(image):
    """A small grey picture without its brightness and contrast."""
    grey = Image.fromarray(np.ascontiguousarray(image)).convert("L").convert("F")
    small = np.asarray(grey.resize((48, 48), Image.Resampling.BOX))
    return (small - small.mean()) / (small.std() + 1)


def reference_thumbnails(path):
    thumbnails, size = [], None
    with suppress(av.FFmpegError, IndexError), av.open(str(path), metadata_errors="ignore") as container:
        for packet in container.demux(container.streams.video[0]):
            with suppress(av.InvalidDataError):
                for frame in packet.decode():
                    size = size or (frame.width, frame.height)  # readers scale a change of size back
                    thumbnails.append(thumbnail(frame.reformat(*size).to_ndarray(format="rgb24")))
    return np.array(thumbnails)


def is_frame(image, frame, reference):
    small = thumbnail(image)
    by_turn = [np.abs(reference - np.rot90(small, turns)).mean(axis=(1, 2)) for turns in range(4)]
    distances = min(by_turn, key=np.min)
    return distances[frame] < FAR_FROM_ALL and distances[frame] <= 1.25 * distances.min() + 1e-4


def judge(reader, path, frames, reference, verdicts):
    warnings.simplefilter("ignore")
    try:
        with closing(READERS[reader](path)) as video:
            if len(video) != len(reference):
                verdicts.send(f"length {len(video)}")
                return
            wrong = sum(not is_frame(video.read([frame])[0], frame, reference) for frame in frames)
        verdicts.send(f"{wrong} of {len(frames)} wrong" if wrong else "exact")
    except Exception:  # every library has error types of its own
        verdicts.send("error")


def judge_apart(reader, path, frames, reference):
    verdicts, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=judge, args=(reader, path, frames, reference, sender))
    process.start()
    sender.close()
    try:
        return verdicts.recv() if verdicts.poll(TIME_LIMIT_S) else "hang"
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
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")

    print("| File | Frames |", " | ".join(arguments.readers), "|")
    print("|---|--:|" + "---|" * len(arguments.readers))
    rows = []
    for path in sorted(path for path in arguments.folder.rglob("*") if path.is_file()):
        with ProcessPoolExecutor(1) as pool:  # keeps decoder threads out of the process that forks
            reference = pool.submit(reference_thumbnails, path).result()
        if not len(reference):
            continue
        frames = random.Random(0).choices(range(len(reference)), k=arguments.reads)
        rows.append([judge_apart(reader, path, frames, reference) for reader in arguments.readers])
        print(f"| {path.relative_to(arguments.folder)} | {len(reference)} |", " | ".join(rows[-1]), "|", flush=True)
    totals = [f"{column.count('exact')} of {len(rows)}" for column in zip(*rows, strict=True)]
    print("| **Exact** | |", " | ".join(totals), "|")


if __name__ == "__main__":
    main()
