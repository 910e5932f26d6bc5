"""Transforms that rotate, shear and change the perspective."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._random import stream
from sporeling.dataset.transforms._values import Picture, PilImage, is_pil
from sporeling.dataset.vision._forms import Fill, Range, color, span, span_around
from sporeling.dataset.vision._image import ImageTransform, pillow
from sporeling.dataset.vision._kinds import Inter, get_image_size
from sporeling.dataset.vision._pixels import warped
from sporeling.dataset.vision._resize import pillow_filter

_TAPS = {Inter.NEAREST: 1, Inter.BILINEAR: 2, Inter.BICUBIC: 4, Inter.PILCUBIC: 4}


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def _turn(degrees: float) -> np.ndarray:
    """Clockwise, since rows count downwards."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]).round(15)


class _Warp(ImageTransform):
    """`_draw` gives the 3 x 3 matrix that moves a point (x, y, 1), and the output's size."""

    def __init__(self, resample: Inter, fill_value: Fill = 0) -> None:
        check.typed(self, "resample", resample, Inter)
        smooth = {Inter.AREA: Inter.BILINEAR, Inter.ANTIALIAS: Inter.BICUBIC}
        self.resample, self.fill_value = smooth.get(resample, resample), color(self, fill_value)

    def _fill(self, image: PilImage) -> int | tuple[int, ...]:
        return self.fill_value if len(image.getbands()) > 2 else self.fill_value[0]

    def _warp(self, image: Picture, matrix: np.ndarray, height: int, width: int) -> Picture:
        back = np.linalg.inv(matrix)
        if not is_pil(image):  # There a pixel's index stands for its middle, not for its corner.
            back = _shift(-0.5, -0.5) @ back @ _shift(0.5, 0.5)
            return warped(image, back, _TAPS[self.resample], self.fill_value, height, width)
        method = pillow().Transform["PERSPECTIVE" if matrix[2, :2].any() else "AFFINE"]
        terms, smoothing = (back / back[2, 2]).ravel()[:8].tolist(), pillow_filter(self.resample)
        return image.transform(
            (width, height), method, terms, smoothing, fillcolor=self._fill(image)
        )

    _apply: Callable[..., Picture] = _warp


class RandomRotation(_Warp):
    """Turns anticlockwise by an angle in the range `degrees`, about `center` (x, y) or the middle.

    `expand` enlarges the output to hold the whole image.
    """

    _chooses = "angle"

    def __init__(
        self,
        degrees: float | Range,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Fill = 0,
    ) -> None:
        super().__init__(resample, fill_value)
        self.degrees = span_around(self, "degrees", degrees, 0)
        self.expand = check.typed(self, "expand", expand, bool)
        self.center: Any = center and [check.number(self, "center", place) for place in center]

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        return (stream().uniform(*self.degrees),)

    def _apply(self, image: Picture, angle: float) -> Picture:
        if is_pil(image):
            smoothing, fill = pillow_filter(self.resample), self._fill(image)
            return image.rotate(angle, smoothing, self.expand, self.center, fillcolor=fill)
        height, width = get_image_size(image)
        turn = _turn(-angle)
        x, y = width / 2, height / 2
        back = _shift(-x, -y)
        if self.expand:
            width, height = (abs(turn[:2, :2]) @ (width, height)).round().astype(int).tolist()
            return self._warp(image, _shift(width / 2, height / 2) @ turn @ back, height, width)
        if self.center:
            x, y = np.add(self.center, 0.5)  # from a pixel's index to its middle
        return self._warp(image, _shift(x, y) @ turn @ _shift(-x, -y), height, width)


class Rotate(RandomRotation):
    """Turns anticlockwise by `degrees`."""

    _chooses = ""

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Fill = 0,
    ) -> None:
        super().__init__((degrees, degrees), resample, expand, center, fill_value)


class RandomAffine(_Warp):
    """Scales, shears and turns (clockwise) about the middle, and then shifts, all at random.

    `translate` is a range of shares of the width, which a range for the height may follow.
    `shear` is an angle or a range along x, which a range along y may follow.
    """

    _chooses = "affine"

    def __init__(
        self,
        degrees: float | Range,
        translate: Range | None = None,
        scale: Range | None = None,
        shear: float | Range | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: Fill = 0,
    ) -> None:
        super().__init__(resample, fill_value)
        if not isinstance(shear, list | tuple):
            shear = span_around(self, "shear", shear or 0, 0)
        self._ranges = [
            span_around(self, "degrees", degrees, 0),
            *self._two_ranges("translate", translate or (0, 0), 1),
            span(self, "scale", scale or (1, 1), 1e-9),
            *self._two_ranges("shear", shear, 180),
        ]

    def _two_ranges(self, name: str, values: Range, limit: float) -> list[tuple[float, float]]:
        check.typed(self, name, values, list, tuple)
        halves = values[:2], values[2:] or (0, 0)
        return [span(self, name, sorted(half), -limit, limit) for half in halves]

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        degrees, across, down, scale, *shear = (stream().uniform(*each) for each in self._ranges)
        along_x, along_y = map(math.radians, shear)
        slant = np.array([[1, -math.tan(along_x), 0], [0, 1, 0], [0, 0, 1]])
        slope = np.array([[1, 0, 0], [-math.tan(along_y), 1, 0], [0, 0, 1]])
        linear = _turn(degrees) @ slope @ slant @ np.diag([scale, scale, 1])
        back = _shift(width * (0.5 + across), height * (0.5 + down))
        return back @ linear @ _shift(-width / 2, -height / 2), height, width


class Affine(RandomAffine):
    """Scales, shears and turns (clockwise) about the middle, and shifts by shares of the size."""

    _chooses = ""

    def __init__(
        self,
        degrees: float,
        translate: Sequence[float],
        scale: float,
        shear: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        fill_value: Fill = 0,
    ) -> None:
        angles = shear if isinstance(shear, list | tuple) else (shear, 0)
        shifts, slants = (np.repeat(values, 2).tolist() for values in (translate, angles))
        super().__init__((degrees, degrees), shifts, (scale, scale), slants, resample, fill_value)


def _homography(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    equations = [
        row
        for (x, y), (u, v) in zip(start, end, strict=True)
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    return np.append(np.linalg.solve(equations, end.ravel()), 1).reshape(3, 3)


class Perspective(_Warp):
    """Moves four points (x, y) from `start_points` to `end_points`, and the rest with them."""

    def __init__(
        self,
        start_points: Sequence[Sequence[int]],
        end_points: Sequence[Sequence[int]],
        interpolation: Inter = Inter.BILINEAR,
    ) -> None:
        super().__init__(interpolation)
        if not np.shape(start_points) == np.shape(end_points) == (4, 2):
            raise TypeError(check.rule(self, "the points must be four pairs (x, y) each"))
        self._matrix = _homography(np.add(start_points, 0.5), np.add(end_points, 0.5))

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        return self._matrix, height, width


class RandomPerspective(_Warp):
    """With probability `prob`, pulls each corner inwards by up to `distortion_scale` of half."""

    _chooses = "perspective"

    def __init__(
        self, distortion_scale: float = 0.5, prob: float = 0.5, interpolation: Inter = Inter.BICUBIC
    ) -> None:
        super().__init__(interpolation)
        self.distortion_scale = check.number(self, "distortion_scale", distortion_scale, 0, 1)
        self.prob = check.number(self, "prob", prob, 0, 1)

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        if stream().random() >= self.prob:
            return ()
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        pulls = np.reshape([stream().uniform(0, self.distortion_scale) for _ in range(8)], (4, 2))
        moved = corners + pulls * (0.5 - corners)
        return _homography(corners * (width, height), moved * (width, height)), height, width

    def _apply(self, image: Picture, *drawn: Any) -> Picture:
        return self._warp(image, *drawn) if drawn else image
