"""A pose model that is small enough for one core. Put your own in its place.

The flies are found as the brightest blobs, and a network places the keypoints in a crop around each.
"""

import torch
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation as Layer
from torchvision.transforms.v2.functional import crop, gaussian_blur

ANIMALS, KEYPOINTS = 2, 2
SIDE = 40  # of a crop: the `output_size` of the split `train`
BODY = 10  # about half a fly's length, in the same pixels


class PoseNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Layer(1, 16, stride=2),
            Layer(16, 32, stride=2),
            Layer(32, 32),
            Layer(32, 32, stride=2),
            nn.Flatten(),
            nn.Linear(32 * (SIDE // 8) ** 2, 2 * KEYPOINTS),
        )

    def forward(self, crops: Tensor) -> Tensor:
        """The keypoints (N, K, 2) of the animal in the middle of each crop, in the crop's pixels."""
        return SIDE / 2 + self.layers(crops).unflatten(1, (KEYPOINTS, 2))

    @torch.no_grad()
    def predict(self, image: Tensor) -> dict[str, Tensor]:
        """The animals of a whole image, as `vd.to_source` takes them. Classes count from 1."""
        corners = brightest_blobs(image) - SIDE // 2
        crops = torch.stack([crop(image, y, x, SIDE, SIDE) for x, y in corners.tolist()])
        points = self(crops) + corners[:, None]
        middles = points.mean(dim=1)
        boxes = torch.cat([middles - BODY, middles + BODY], dim=1)
        return {"keypoints": points, "boxes": boxes, "labels": torch.ones(ANIMALS)}


def brightest_blobs(image: Tensor) -> Tensor:
    """x and y of each animal."""
    blurred, found = gaussian_blur(image, 13, sigma=3.0)[0], []
    for _ in range(ANIMALS):
        y, x = divmod(int(blurred.argmax()), blurred.shape[1])
        blurred[max(y - BODY, 0) : y + BODY, max(x - BODY, 0) : x + BODY] = 0
        found.append((x, y))
    return torch.tensor(found)
