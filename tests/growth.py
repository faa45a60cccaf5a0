"""Work counted at n and at 4n. Linear work grows 4 times, and quadratic work up to 16."""

import itertools
import sys
import tempfile
import threading
from pathlib import Path

from tests.videos import write_video


def assert_linear(scene, meter, n, folder, most=5.0):
    """`scene(folder, n)` makes its input, and returns the step that `meter` runs and counts."""
    _, small, large = (meter(scene(Path(tempfile.mkdtemp(dir=folder)), size)) for size in (2, n, 4 * n))  # 2: imports
    assert 0 < large <= most * small


def function_calls(step, within=""):
    """Calls on any thread, from code whose file has `within` in its path."""
    seen = itertools.count()

    def note(frame, event, _):
        if event.endswith("call") and within in frame.f_code.co_filename:
            next(seen)

    for hook in (threading.setprofile, sys.setprofile):
        hook(note)
    try:
        step()
    finally:
        for hook in (sys.setprofile, threading.setprofile):
            hook(None)
    return next(seen)


def calls_within(part):
    """A meter that the linear work elsewhere does not drown."""
    return lambda step: function_calls(step, part)


def summed(monkeypatch, owner, name, amount=lambda *_, **__: 1):
    """A meter that adds up `amount(*arguments)` over the calls of `owner.name`."""

    def meter(step):
        amounts, original = [], getattr(owner, name)

        def counted(*arguments, **options):
            amounts.append(amount(*arguments, **options))
            return original(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(owner, name, counted)
            step()
        return sum(amounts)

    return meter


def clips(folder, count, name="clip{:03}.mp4"):
    """Short videos, each with its own hash: they end in an MP4 `free` box that holds their number."""
    data = write_video(folder / "model.mp4", frames=2, size=(16, 16)).read_bytes()
    paths = [folder / "footage" / name.format(number) for number in range(count)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data + (12).to_bytes(4) + b"free" + number.to_bytes(4))
    return paths
