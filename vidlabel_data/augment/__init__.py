"""Random transforms: torchvision moves the pixels, each of its moves is noted, and the labels follow."""
