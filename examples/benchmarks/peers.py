"""This package and its peers behind one small interface, each on one thread and used as its docs advise.

    with closing(READERS["torchcodec"](path, region=(320, 40, 640, 640), size=(224, 224))) as video:
        len(video), video.read([90, 3])  # uint8 RGB (2, 224, 224, 3)

`region` is (x, y, width, height) and `size` is (width, height). Either may be None.
"""

import numpy as np

from vidlabel_data.video import VideoReader


def crop_and_resize(image, region, size):
    import cv2

    cv2.setNumThreads(1)
    if region:
        x, y, width, height = region
        image = image[y : y + height, x : x + width]
    # Bilinear is OpenCV's default and its fastest, though it does not antialias as the other readers do.
    return cv2.resize(image, size) if size else image


class Ours:
    def __init__(self, path, region=None, size=None):
        self.reader, self.region, self.size = VideoReader(path), region, size

    def __len__(self):
        return len(self.reader)

    def read(self, frames):
        return self.reader.read(frames, region=self.region, size=self.size)

    def close(self):
        self.reader.close()


class TorchCodec:
    """Exact seek mode, one batched call, and the crop and resize inside the decoder."""

    def __init__(self, path, region=None, size=None):
        import torch
        from torchcodec.decoders import VideoDecoder
        from torchcodec.transforms import Resize

        torch.set_num_threads(1)
        transforms = [_torchcodec_crop(region)] if region else []
        if size:
            transforms.append(Resize(size[::-1]))
        self.decoder = VideoDecoder(
            str(path), seek_mode="exact", num_ffmpeg_threads=1, dimension_order="NHWC", transforms=transforms
        )

    def __len__(self):
        return len(self.decoder)

    def read(self, frames):
        return self.decoder.get_frames_at(list(frames)).data.numpy()

    def close(self):
        self.decoder = None


def _torchcodec_crop(region):
    """TorchCodec offers centred and random crops. This one has a set place, and runs the same filter."""
    from torchcodec.transforms import CenterCrop

    x, y, width, height = region

    class Crop(CenterCrop):
        def _make_transform_spec(self, input_dims):
            return f"crop, {height}, {width}, {x}, {y}"

    return Crop((height, width))


class Decord:
    """`get_batch`, with the resize inside the decoder unless a crop has to come first."""

    def __init__(self, path, region=None, size=None):
        import torch  # noqa: F401, I001 (before decord, which can otherwise hang)
        import decord

        width, height = size if size and not region else (-1, -1)
        self.reader = decord.VideoReader(str(path), width=width, height=height, num_threads=1)
        self.region, self.size = region, size

    def __len__(self):
        return len(self.reader)

    def read(self, frames):
        images = self.reader.get_batch(list(frames)).asnumpy()
        if not isinstance(frames, range):  # a reader that goes through a file in order is asked again at once
            self.reader.seek(0)  # or its thread decodes on, until it holds the rest of the file in memory
        return np.stack([crop_and_resize(x, self.region, self.size) for x in images]) if self.region else images

    def close(self):
        self.reader = None


class OpenCV:
    """Seeks by frame number, but grabs its way to a frame that is near. Colour is swapped after the resize."""

    NEAR = 32

    def __init__(self, path, region=None, size=None):
        import cv2

        self.cv2, self.region, self.size = cv2, region, size
        self.capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        self.position = 0

    def __len__(self):
        return max(0, int(self.capture.get(self.cv2.CAP_PROP_FRAME_COUNT)))

    def read(self, frames):
        images = {frame: self._image(frame) for frame in sorted(set(frames))}
        return np.stack([images[frame] for frame in frames])

    def _image(self, frame):
        if 0 <= frame - self.position <= self.NEAR:
            for _ in range(frame - self.position):
                self.capture.grab()
        else:
            self.capture.set(self.cv2.CAP_PROP_POS_FRAMES, frame)
        found, image = self.capture.read()
        self.position = frame + 1
        if not found:
            raise IndexError(f"OpenCV gave no frame {frame}")
        return self.cv2.cvtColor(crop_and_resize(image, self.region, self.size), self.cv2.COLOR_BGR2RGB)

    def close(self):
        self.capture.release()


READERS = {"vidlabel-data": Ours, "torchcodec": TorchCodec, "decord": Decord, "opencv": OpenCV}
