"""A PyTorch data loader for labelled video. Names load on first use, so importing this costs no torch."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
