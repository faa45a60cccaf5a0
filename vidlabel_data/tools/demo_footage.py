"""Made-up footage with exact labels: a ball and a block that rest, slide or hop."""

from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

OBJECTS, ACTIONS = ("ball", "block"), ("rest", "slide", "hop")
SIDE = 96  # each object keeps to its own square half of the picture
_ACTION_FRAMES, _ACTIONS_PER_VIDEO, _RADIUS, _SPEED = 32, 6, 12, 2


def write_scene(path: Path, seed: int) -> list[dict[str, Any]]:
    """Write one video, and return its annotation rows."""
    random = np.random.default_rng(seed)
    actions = random.permutation(np.arange(_ACTIONS_PER_VIDEO) % len(ACTIONS))
    velocity = np.array([(0, 0), (_SPEED, 0), (0, _SPEED)])[actions.repeat(_ACTION_FRAMES)]
    room = SIDE - 2 * _RADIUS - 2
    travelled = random.integers(2 * room, size=(2, 1, 2)) + velocity.cumsum(axis=0)
    centres = np.abs(travelled % (2 * room) - room) + _RADIUS + 1  # they bounce off the walls
    centres[1, :, 0] += SIDE

    y, x = np.mgrid[:SIDE, : 2 * SIDE] + 0.5
    floor = random.integers(30, 90, 3) + 12 * ((x // 16 + y // 16) % 2)[..., None]
    colours = random.integers(140, 256, (2, 3))
    common = {"origin": "other", "tool": "vidlabel-data demo"}
    rows = [
        {"kind": "marker", "label": ACTIONS[action], "start_frame": first, "end_frame": first + _ACTION_FRAMES - 1}
        | {"extra": {"caption": f"A ball and a block {ACTIONS[action]}.", "action": velocity[first].tolist()}}
        for first, action in zip(range(0, len(velocity), _ACTION_FRAMES), actions, strict=True)
    ]
    pictures = []
    for frame in range(len(velocity)):
        picture = floor.astype(np.uint8)
        for track, (label, (cx, cy)) in enumerate(zip(OBJECTS, centres[:, frame].tolist(), strict=True)):
            distance = np.hypot(x - cx, y - cy) if label == "ball" else np.maximum(abs(x - cx), abs(y - cy))
            picture[distance < _RADIUS] = colours[track]
            shape = {"label": label, "start_frame": frame, "track_id": track}
            rows.append(shape | {"kind": "box", "box": (cx - _RADIUS, cy - _RADIUS, cx + _RADIUS, cy + _RADIUS)})
            rows.append(shape | {"kind": "mask", "mask": distance < _RADIUS})
        pictures.append(picture)
    _encode(path, pictures)
    return [row | common for row in rows]


def _encode(path: Path, pictures: list[NDArray[np.uint8]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"g": "48", "preset": "veryfast", "crf": "20"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
