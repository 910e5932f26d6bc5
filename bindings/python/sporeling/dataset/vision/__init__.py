"""Transforms for images, as arrays (height, width, channels) or Pillow images."""

from sporeling.dataset.vision import c_transforms, py_transforms, transforms, utils
from sporeling.dataset.vision.transforms import *
