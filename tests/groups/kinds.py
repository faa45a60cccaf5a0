import vidlabel_data as vd

KINDS = {
    "repeat": {"together": {"by": "repeat", "count": 2}},
    "near": {"together": {"by": "time", "count": 3, "within": 10}},
    "apart": {"together": {"by": "time", "count": 2}},
    "crop": {"together": {"by": "crop", "count": 3}, "output_size": (32, 32), "fit": "crop"},
    "camera": {"together": {"by": "camera", "pattern": r"^(s\d)_"}},
}
AUGMENT = [{"RandomResizedCrop": {"size": 24}}, "RandomHorizontalFlip", {"ColorJitter": {"brightness": 0.4}}]


def frames(dataset, **options):
    return vd.FrameDataset(dataset, release="latest", **options)


def clips(dataset, **options):
    return vd.ClipDataset(dataset, release="latest", **{"length": 4, "stride": 2} | options)


def starts(loader):
    """For each group, its members' first frames."""
    count = len(loader.dataset[0])
    return [x for batch in loader for x in batch["frame_index"].view(-1, count, 4)[..., 0].tolist()]
