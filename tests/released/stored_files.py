"""The files that the first release wrote, and how today's results are compared with its own."""

import hashlib
import json
from functools import cache
from pathlib import Path

import pytest

import vidlabel_data as vd

STORED = Path(__file__).parent / "stored"
DATASET = STORED / "dataset"


def open_samples(**options):
    """Clips of the stored dataset if there is a `length`, else frames."""
    kind = vd.ClipDataset if "length" in options else vd.FrameDataset
    return kind(DATASET, **{"release": "latest"} | options)


@cache
def recorded(topic):
    """What `record()` of `test_<topic>.py` gave under the first release."""
    return json.loads((STORED / f"{topic}.json").read_text())


def in_brief(values):
    """A long list in a few bytes: a digest, and then its beginning, to make a failure readable."""
    digest = hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]
    return f"{digest} {json.dumps(values, separators=(',', ':')):.30}"


def assert_holds(now, then, where="result"):
    """A dict may have gained keys, and a float may round otherwise. All else is as it was."""
    if isinstance(then, dict):
        assert not (lost := then.keys() - now.keys()), f"{where} has lost {sorted(lost)}"
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}[{key!r}]")
    elif isinstance(then, list):
        assert len(now) == len(then), f"{where} is {now!r}, and was {then!r}"
        for at, value in enumerate(then):
            assert_holds(now[at], value, f"{where}[{at}]")
    else:
        expected = pytest.approx(then, rel=1e-6, abs=1e-6) if isinstance(then, float) else then
        assert now == expected, f"{where} is {now!r}, and was {then!r}"
