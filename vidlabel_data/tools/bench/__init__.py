"""A loader's speed on the user's own data, where its time goes, and what to change."""

from vidlabel_data.tools.bench.measuring import Bench, bench

__all__ = ["Bench", "bench"]
