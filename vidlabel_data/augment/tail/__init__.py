"""The pixel-only end of an augmentation: drawn sample by sample, and run on whole batches on any device.

Only `split_tail` and a tail that is not empty need torchvision.
"""

from vidlabel_data.augment.tail.tail import Draws, Tail, split_tail

__all__ = ["Draws", "Tail", "split_tail"]
