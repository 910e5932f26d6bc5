"""Transforms for columns of any kind."""

from sporeling.dataset.transforms import c_transforms, py_transforms, transforms
from sporeling.dataset.transforms.transforms import *
