"""Transforms for columns of any kind."""

from sporeling.dataset.transforms import py_transforms, transforms
from sporeling.dataset.transforms.transforms import (
    Compose, Concatenate, Duplicate, Fill, Mask, OneHot, PadEnd, RandomApply, RandomChoice,
    RandomOrder, Relational, Slice, TypeCast, Unique,
)  # fmt: skip

__all__ = [
    "Compose", "Concatenate", "Duplicate", "Fill", "Mask", "OneHot", "PadEnd", "RandomApply",
    "RandomChoice", "RandomOrder", "Relational", "Slice", "TypeCast", "Unique", "c_transforms",
    "py_transforms", "transforms",
]  # fmt: skip
