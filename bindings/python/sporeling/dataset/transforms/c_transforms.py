"""The 1.x path of the general transforms."""

from sporeling.dataset.transforms.transforms import *
