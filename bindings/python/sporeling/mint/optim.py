"""Optimizers with PyTorch's arithmetic."""

from sporeling.experimental import optim as _optim
from sporeling.experimental.optim import SGD, AdamW

__all__ = ["SGD", "Adam", "AdamW", "FusedAdamW"]

FusedAdamW = AdamW


class Adam(_optim.Adam):
    """Steps by the mean gradient over its root mean square, both corrected for their bias."""

    _corrects_first = True
