"""Distances between the outlines of a predicted region and a true one."""

import math

import numpy as np

from sporeling import _arguments as check
from sporeling._extras import require
from sporeling.nn.metrics.metric import Metric, _Batch, rearrange_inputs


class _SurfaceDistance(Metric):
    def __init__(self, distance_metric: str, is_mutual: bool) -> None:
        super().__init__()
        check.typed(self, "distance_metric", distance_metric, str)
        kinds = "euclidean", "chessboard", "taxicab"
        self.distance_metric = check.one_of(self, "distance_metric", distance_metric, kinds)
        self._is_mutual = is_mutual
        self.clear()

    def clear(self) -> None:
        """Forget the images."""
        self._outlines: list[np.ndarray] = []

    @rearrange_inputs
    def update(self, *inputs: _Batch | int) -> None:
        """Take a predicted image of classes, the true one and a class, in place of earlier ones."""
        if len(inputs) != 3:
            raise ValueError(check.rule(self, f"it takes 3 inputs, not {len(inputs)}"))
        label = check.number(self, "the class", inputs[2])
        regions = [self._convert_data(x) == label for x in inputs[:2]]  # type: ignore[arg-type]
        check.one_of(self, "the shape of the labels", regions[1].shape, [regions[0].shape])
        if not (either := regions[0] | regions[1]).any():
            raise ValueError(check.rule(self, f"neither image has the class {inputs[2]}"))
        ndimage = require("scipy.ndimage", "metrics")
        (box,) = ndimage.find_objects(either.view(np.uint8))
        self._outlines = [x[box] ^ ndimage.binary_erosion(x[box]) for x in regions]

    def _distances(self) -> list[np.ndarray]:
        """Return how far each point of the predicted outline is from the true one, and back."""
        if not self._outlines:
            raise RuntimeError(check.rule(self, "there are no samples yet; call 'update' first"))
        if not all(outline.any() for outline in self._outlines):
            return [np.array([math.inf])]
        ndimage = require("scipy.ndimage", "metrics")

        def between(start: np.ndarray, goal: np.ndarray) -> np.ndarray:
            if self.distance_metric == "euclidean":
                return ndimage.distance_transform_edt(~goal)[start]
            return ndimage.distance_transform_cdt(~goal, self.distance_metric)[start]

        ways = self._outlines, self._outlines[::-1]
        return [between(*way) for way in ways[: 1 + self._is_mutual]]


class HausdorffDistance(_SurfaceDistance):
    """The largest distance from a point of either outline to the other, or a `percentile` above 0.

    `directed` measures from the prediction only. It is infinite if one image lacks the class.

    >>> nn.HausdorffDistance()(Tensor([1, 1, 0, 0, 0]), Tensor([0, 1, 1, 1, 1]), 1)
    3.0
    """

    def __init__(
        self,
        distance_metric: str = "euclidean",
        percentile: float | None = None,
        directed: bool = False,
        crop: bool = True,
    ) -> None:
        super().__init__(distance_metric, not check.typed(self, "directed", directed, bool))
        self.percentile = percentile and check.number(self, "percentile", percentile, 0, 100)
        self.directed, self.crop = directed, check.typed(self, "crop", crop, bool)

    def eval(self) -> float:
        """Return the distance."""
        ways = self._distances()
        if not self.percentile or ways[0][0] == math.inf:
            return float(max(x.max() for x in ways))
        return float(max(np.percentile(x, self.percentile) for x in ways))


class MeanSurfaceDistance(_SurfaceDistance):
    """The mean distance from the predicted outline to the true one.

    With `symmetric`, it is the mean of that and of the same measured the other way.

    >>> nn.MeanSurfaceDistance()(Tensor([1, 1, 0, 0, 0]), Tensor([0, 1, 1, 1, 1]), 1)
    0.5
    """

    _power = 1

    def __init__(self, symmetric: bool = False, distance_metric: str = "euclidean") -> None:
        super().__init__(distance_metric, check.typed(self, "symmetric", symmetric, bool))
        self.symmetric = symmetric

    def eval(self) -> float:
        """Return the distance."""
        means = [np.mean(x.astype(float) ** self._power) for x in self._distances()]
        return float(np.mean(means) ** (1 / self._power))


class RootMeanSquareDistance(MeanSurfaceDistance):
    """The root of what `MeanSurfaceDistance` gives for the squares of the distances.

    >>> nn.RootMeanSquareDistance()(Tensor([1, 0, 0]), Tensor([0, 0, 1]), 1)
    2.0
    """

    _power = 2
