"""Transforms for images, as arrays (height, width, channels) or Pillow images."""

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.dataset.vision import c_transforms, py_transforms, transforms, utils
from sporeling.dataset.vision.transforms import *

__getattr__ = _refused_names(__name__)
