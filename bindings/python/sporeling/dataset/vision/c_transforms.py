"""The 1.x path of the image transforms that worked on arrays."""

from sporeling.dataset.vision.transforms import *
