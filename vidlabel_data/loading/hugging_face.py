"""Hugging Face's `Trainer`, for loaders from `make_loader`. Importing this imports transformers."""

from vidlabel_data.integrations.hugging_face import Trainer

__all__ = ["Trainer"]
