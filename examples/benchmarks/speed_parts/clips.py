"""One clip from each short video, as for Kinetics, beside TorchCodec with torchvision."""

import itertools
import time
from functools import partial

import torch
from torchvision.transforms import v2

import vidlabel_data as vd
from speed_parts.setup import CLIP, CLIP_BATCH, RECIPE, SHORT_SIZE, SIZE, Setup, has_option, paths_of, timed_epoch
from speed_parts.table import Table

PEER = "TorchCodec with torchvision"
CROP, FLIP = v2.RandomResizedCrop(**RECIPE[0]["RandomResizedCrop"]), v2.RandomHorizontalFlip()


def clips(setup: Setup):
    """One 16x4 clip from each 10 s video at 340x256, with the recipe."""
    ours = setup.short_clips(augment=RECIPE)
    paths = dict(zip(setup.short.video_ids, paths_of(setup.short), strict=True))
    # A clip's cost depends on how far it lies from a keyframe, so the peer reads the very same ones.
    batches = vd.make_loader(ours, shuffle=True)
    starts = [(paths[batch["video_id"][0]], int(batch["frame_index"][0, 0])) for batch in batches]
    contenders = {
        PEER: partial(_peer_epoch, _with_torchvision, starts),
        "TorchCodec, cropping in the decoder": partial(_peer_epoch, _in_decoder, starts),
        "ours": partial(timed_epoch, ours, "Clips"),
    }
    _peer_epoch(_with_torchvision, starts[:1])  # loading its libraries is not timed
    if has_option("cache_format"):
        cached = setup.short_clips(augment=RECIPE, **setup.new_cache("compact"))
        timed_epoch(cached)  # every round is this epoch again, so it fills all that they read
        contenders["ours, from a warm compact cache"] = partial(timed_epoch, cached, "Clips")
    yield Table("One clip from each 10 s video", contenders, PEER)


def _peer_epoch(read, starts):
    torch.manual_seed(0)
    since, samples = time.process_time(), itertools.starmap(read, starts)
    while batch := list(itertools.islice(samples, CLIP_BATCH)):
        torch.stack(batch)
    return {"Clips per CPU second": len(starts) / (time.process_time() - since)}


def _decode(path, start, transforms=()):
    """Approximate seeks and one batched call. The frames stay uint8 and channels-last, torchvision's fastest form."""
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(str(path), seek_mode="approximate", num_ffmpeg_threads=1, transforms=transforms)
    return decoder.get_frames_in_range(start, start + (CLIP["length"] - 1) * CLIP["stride"] + 1, CLIP["stride"]).data


def _with_torchvision(path, start):
    return FLIP(CROP(_decode(path, start)))


def _in_decoder(path, start):
    """TorchCodec has no resized crop, but its random crop of a drawn size and its resize make one."""
    from torchcodec.transforms import RandomCrop, Resize

    drawn = CROP.make_params([torch.empty((3, *SHORT_SIZE[::-1]), dtype=torch.uint8)])
    return FLIP(_decode(path, start, [RandomCrop((drawn["height"], drawn["width"])), Resize(SIZE)]))
