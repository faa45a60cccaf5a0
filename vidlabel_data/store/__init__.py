"""The dataset folder: read, write, validate, build, open a release."""

from vidlabel_data.store.compiled import Compiled
from vidlabel_data.store.dataset import Dataset
from vidlabel_data.store.issues import Issue
from vidlabel_data.store.locator import VideoLocator
from vidlabel_data.store.transaction import Transaction
from vidlabel_data.store.verification import verify_video

__all__ = ["Compiled", "Dataset", "Issue", "Transaction", "VideoLocator", "verify_video"]
