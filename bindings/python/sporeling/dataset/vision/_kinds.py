"""The enumerations of the image transforms, and two questions about an image."""

import enum

from sporeling.dataset.transforms._values import Value, as_array, is_pil


class Inter(enum.IntEnum):
    """Ways to interpolate. ANTIALIAS is Pillow's Lanczos filter, and PILCUBIC its bicubic one.

    >>> nearest = dataset.vision.Resize((1, 4), dataset.vision.Inter.NEAREST)
    >>> nearest(np.array([[1, 9]], np.uint8)).tolist()
    [[1, 1, 9, 9]]
    """

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(str, enum.Enum):
    """Ways to fill a border, named as in `numpy.pad`."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class ImageBatchFormat(enum.IntEnum):
    """The order of the axes in a batch of images."""

    NHWC = 0
    NCHW = 1


class ConvertMode(enum.IntEnum):
    """The conversions of `ConvertColor`."""

    COLOR_BGR2BGRA = COLOR_RGB2RGBA = 0
    COLOR_BGRA2BGR = COLOR_RGBA2RGB = 1
    COLOR_BGR2RGBA = COLOR_RGB2BGRA = 2
    COLOR_RGBA2BGR = COLOR_BGRA2RGB = 3
    COLOR_BGR2RGB = COLOR_RGB2BGR = 4
    COLOR_BGRA2RGBA = COLOR_RGBA2BGRA = 5
    COLOR_BGR2GRAY = 6
    COLOR_RGB2GRAY = 7
    COLOR_GRAY2BGR = COLOR_GRAY2RGB = 8
    COLOR_GRAY2BGRA = COLOR_GRAY2RGBA = 9
    COLOR_BGRA2GRAY = 10
    COLOR_RGBA2GRAY = 11


class AutoAugmentPolicy(str, enum.Enum):
    """The datasets for which `AutoAugment` has a policy.

    >>> dataset.vision.AutoAugmentPolicy.CIFAR10.value
    'cifar10'
    """

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class ImageReadMode(enum.IntEnum):
    """The channels that `read_image` gives: as the file has them, one, or three.

    >>> dataset.vision.ImageReadMode.COLOR.name
    'COLOR'
    """

    UNCHANGED = 0
    GRAYSCALE = 1
    COLOR = 2


class SliceMode(enum.IntEnum):
    """What `SlicePatches` does if the patches do not divide the image: pad it, or drop the rest.

    >>> dataset.vision.SlicePatches(1, 2, dataset.vision.SliceMode.DROP)(np.ones((1, 5)))[1].shape
    (1, 2)
    """

    PAD = 0
    DROP = 1


def get_image_size(image: Value) -> list[int]:
    """Return `[height, width]`."""
    if is_pil(image):
        return [image.height, image.width]
    shape = as_array(image).shape
    if len(shape) < 2:
        raise RuntimeError(f"An image has 2 or more axes, but got the shape {shape}.")
    return list(shape[-3:-1] if len(shape) > 2 else shape)


def get_image_num_channels(image: Value) -> int:
    """Return the number of channels."""
    if is_pil(image):
        return len(image.getbands())
    array = as_array(image)
    return array.shape[-1] if array.ndim > 2 else 1
