"""Transforms between files, Pillow images and arrays, and those that rescale values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.common._types import DTypeLike
from sporeling.common.tensor import Tensor
from sporeling.dataset.transforms._base import Transform, built_in
from sporeling.dataset.transforms._levels import LevelTransform
from sporeling.dataset.transforms._values import PilImage, Value, as_array, is_pil, numpy_type
from sporeling.dataset.transforms.transforms import TypeCast
from sporeling.dataset.vision._decoding import ImageFile
from sporeling.dataset.vision._image import check_image, pillow
from sporeling.ops.vision._color import HSVToRGB, RGBToHSV

PerChannel = Sequence[float] | np.ndarray


class Decode(Transform):
    """Decodes an image file's bytes into RGB: an array, or a Pillow image with `to_pil`.

    The input is `bytes` or a vector of uint8, and the array is uint8 (H, W, 3). Grey images get
    three channels, and an alpha channel is dropped.

    >>> import io, PIL.Image
    >>> PIL.Image.new("RGB", (6, 4), "red").save(file := io.BytesIO(), "PNG")
    >>> image = dataset.vision.Decode()(file.getvalue())
    >>> image.shape, image[0, 0].tolist()
    ((4, 6, 3), [255, 0, 0])
    """

    def __init__(self, to_pil: bool = False, *, rgb: bool = True) -> None:
        self.to_pil = check.typed(self, "to_pil", to_pil, bool)
        check.one_of(self, "rgb", rgb, [True])

    @built_in
    def __call__(self, *inputs: Value) -> Any:
        (data,) = inputs
        file = ImageFile(self, data)
        pixels = file.read(0, 0, *file.size)
        return pillow().fromarray(pixels) if self.to_pil else pixels


class ToPIL(Transform):
    """Turns an array (H, W) or (H, W, C) into a Pillow image.

    An array with 2 to 4 channels must be uint8. A Pillow image passes unchanged.

    >>> image = dataset.vision.ToPIL()(np.zeros((4, 6, 3), np.uint8))
    >>> image.mode, image.height, image.width
    ('RGB', 4, 6)
    """

    to_pil = True

    @built_in
    def __call__(self, *inputs: Value) -> PilImage:
        (image,) = inputs
        if is_pil(image):
            return image
        array = as_array(image)
        array = array[..., 0] if array.shape[2:] == (1,) else array
        colored = array.shape[2:] in ((2,), (3,), (4,)) and array.dtype == np.uint8
        if array.ndim != 2 and not colored:
            raise TypeError(
                f"For 'ToPIL', the input must be (H, W), or uint8 (H, W, C) with up to 4 channels, "
                f"but got {array.dtype} {array.shape}."
            )
        return pillow().fromarray(array)


class ToNumpy(LevelTransform):
    """Turns a Pillow image into an array."""

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        return stack


class ToType(TypeCast):
    """Converts to `data_type`."""


class HWC2CHW(LevelTransform):
    """Moves the channels to the front. An array (H, W) is left as it is.

    Convolutions take (C, H, W), so this usually ends the transforms of an image.

    >>> dataset.vision.HWC2CHW()(np.zeros((4, 6, 3))).shape
    (3, 4, 6)
    """

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        if stack.ndim not in (3, 4):
            raise self._error(f"the input must be (H, W) or (H, W, C), but got {stack.shape[1:]}")
        return stack if stack.ndim == 3 else np.ascontiguousarray(stack.transpose(0, 3, 1, 2))

    def _channels_after(self, axis: int) -> int | None:
        return -3 if axis == -1 else None


class ToTensor(HWC2CHW):
    """Turns an image into an array (C, H, W), and divides it by 255.

    The input is a Pillow image, or an array (H, W, C) or (H, W). The result is a NumPy array of
    `output_type`, in spite of the name. A `Normalize` after it needs `is_hwc=False`.

    >>> planes = dataset.vision.ToTensor()(np.full((4, 6, 3), 255, np.uint8))
    >>> planes.shape, str(planes.dtype), float(planes.max())
    ((3, 4, 6), 'float32', 1.0)
    """

    def __init__(self, output_type: DTypeLike = np.float32) -> None:
        self.output_type = numpy_type(self, output_type)

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        planes = super()._apply_stack(stack[..., None] if stack.ndim == 3 else stack)
        scaled = np.divide(planes, 255, dtype=np.result_type(self.output_type, np.float32))
        return scaled.astype(self.output_type, copy=False)


class Rescale(LevelTransform):
    """Computes `x * rescale + shift` in float32.

    >>> dataset.vision.Rescale(0.5, -1)(np.array([0, 2, 4], np.uint8)).tolist()
    [-1.0, 0.0, 1.0]
    """

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale = check.number(self, "rescale", rescale)
        self.shift = check.number(self, "shift", shift)

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        result = np.multiply(stack, self.rescale, dtype=np.float32)
        result += self.shift
        return result


class Normalize(LevelTransform):
    """Computes `(x - mean) / std` for each channel, in float32. One value serves all channels.

    The image is (H, W, C), or (C, H, W) with `is_hwc=False`. It is not rescaled first, so `mean`
    and `std` are on the scale of its pixels.

    >>> pixel = np.array([[[10, 20, 30]]], np.uint8)
    >>> dataset.vision.Normalize(mean=[10, 10, 10], std=[1, 2, 4])(pixel).tolist()
    [[[0.0, 5.0, 5.0]]]
    """

    def __init__(self, mean: PerChannel, std: PerChannel, is_hwc: bool = True) -> None:
        check.typed(self, "mean", mean, list, tuple, np.ndarray)
        check.typed(self, "std", std, list, tuple, np.ndarray)
        self.mean = [check.number(self, "mean", value, 0, 255) for value in mean]
        self.std = [check.positive(self, "std", value) for value in std]
        if len(mean) != len(std):
            raise ValueError(check.rule(self, f"'mean' {mean} and 'std' {std} differ in length"))
        self.is_hwc = check.typed(self, "is_hwc", is_hwc, bool)

    def _channels_after(self, axis: int) -> int | None:
        return axis if self.is_hwc == (axis == -1) else None

    def _with_channels(self, stack: np.ndarray) -> np.ndarray:
        check_image(self, stack.shape[1:])
        return np.expand_dims(stack, -1 if self.is_hwc else -3) if stack.ndim == 3 else stack

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        images = self._with_channels(stack)
        channels = images.shape[-1 if self.is_hwc else -3]
        if len(self.mean) not in (1, channels):
            raise self._error(
                f"'mean' has {len(self.mean)} values, but the image {stack.shape[1:]} has "
                f"{channels} channels with is_hwc={self.is_hwc}"
            )
        terms = np.array([self.mean, self.std], np.float32)
        if self.is_hwc:  # whole rows, since NumPy is slow along an axis as short as the channels
            mean, std = np.broadcast_to(terms[:, None], (2, *images.shape[-2:])).copy()
        else:
            mean, std = terms[..., None, None]
        result = np.subtract(images, mean, dtype=np.float32)
        result /= std
        return result.reshape(stack.shape)


class NormalizePad(Normalize):
    """Normalizes, and adds a channel of zeros."""

    def __init__(
        self,
        mean: PerChannel,
        std: PerChannel,
        dtype: str = "float32",
        is_hwc: bool = True,
    ) -> None:
        super().__init__(mean, std, is_hwc)
        self.dtype = check.one_of(self, "dtype", dtype, ["float32", "float16"])

    def _channels_after(self, axis: int) -> None:
        return None

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        images = super()._apply_stack(self._with_channels(stack))
        axis, shape = -1 if self.is_hwc else -3, list(images.shape)
        shape[axis] += 1
        result = np.zeros(shape, self.dtype)
        for channel, plane in enumerate(np.moveaxis(images, axis, 0)):
            np.moveaxis(result, axis, 0)[channel] = plane
        return result


class LinearTransformation(Transform):
    """Flattens an image, subtracts `mean_vector`, and multiplies by a square matrix, as to whiten.

    The result has the image's shape.

    >>> swap = dataset.vision.LinearTransformation(np.array([[0, 1], [1, 0]]), np.array([1, 1]))
    >>> swap(np.array([[[3, 5]]])).tolist()
    [[[4, 2]]]
    """

    def __init__(self, transformation_matrix: np.ndarray, mean_vector: np.ndarray) -> None:
        matrix = check.typed(self, "transformation_matrix", transformation_matrix, np.ndarray)
        self.transformation_matrix = matrix
        self.mean_vector = check.typed(self, "mean_vector", mean_vector, np.ndarray)
        if mean_vector.ndim != 1 or matrix.shape != mean_vector.shape * 2:
            found = f"{matrix.shape} and {mean_vector.shape}"
            raise ValueError(check.rule(self, f"the shapes must be (D, D) and (D,), not {found}"))

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        (image,) = map(as_array, inputs)
        if image.size != len(self.mean_vector):
            rule = f"the image must hold {len(self.mean_vector)} values, but got {image.shape}"
            raise ValueError(check.rule(self, rule))
        centred = image.ravel() - self.mean_vector
        return (centred @ self.transformation_matrix).reshape(image.shape)


class RgbToHsv(Transform):
    """Turns red, green and blue into hue (from 0 to 1), saturation and value, in float64.

    The input is an image (3, H, W), or (H, W, 3) with `is_hwc`, or a batch of them.

    >>> dataset.vision.RgbToHsv(is_hwc=True)(np.array([[[0, 0.5, 0.5]]])).tolist()
    [[[0.5, 1.0, 0.5]]]
    """

    _primitive: Callable[[], Callable[[Tensor], Tensor]] = RGBToHSV

    def __init__(self, is_hwc: bool = False) -> None:
        self.is_hwc = check.typed(self, "is_hwc", is_hwc, bool)

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        (image,), axis = map(as_array, inputs), -1 if self.is_hwc else -3
        if image.ndim not in (3, 4) or image.shape[axis] != 3:
            found = f"{image.shape} with is_hwc={self.is_hwc}"
            raise TypeError(check.rule(self, f"the image must have 3 channels, but got {found}"))
        pixels = Tensor(np.moveaxis(image, axis, -1).astype(np.float64), device="CPU")
        return np.moveaxis(type(self)._primitive()(pixels).asnumpy(), -1, axis).copy()


class HsvToRgb(RgbToHsv):
    """Undoes `RgbToHsv`.

    >>> dataset.vision.HsvToRgb(is_hwc=True)(np.array([[[0.5, 1, 0.5]]])).tolist()
    [[[0.0, 0.5, 0.5]]]
    """

    _primitive = HSVToRGB
