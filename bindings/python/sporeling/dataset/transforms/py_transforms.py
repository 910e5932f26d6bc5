"""The 1.x path of the general transforms that were written in Python."""

from typing import Any

from sporeling.dataset.transforms import _base, transforms
from sporeling.dataset.transforms.transforms import RandomApply, RandomChoice, RandomOrder

__all__ = ["Compose", "OneHotOp", "RandomApply", "RandomChoice", "RandomOrder"]

OneHotOp = transforms.OneHot


class Compose(transforms.Compose):
    """Applies `transforms` in turn, and returns the outputs as a tuple."""

    @_base.built_in
    def __call__(self, *inputs: object) -> tuple[Any, ...]:
        return _base.run_chain(self.transforms, inputs)
