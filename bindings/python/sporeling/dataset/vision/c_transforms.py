"""The 1.x path of the image transforms that worked on arrays."""

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.dataset.vision.transforms import *

__getattr__ = _refused_names(__name__)
