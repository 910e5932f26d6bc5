"""The 1.x path of the image transforms that worked on Pillow images and on (C, H, W) arrays."""

from sporeling.dataset.vision import _convert, _mix
from sporeling.dataset.vision.transforms import (
    HWC2CHW, AdjustBrightness, AdjustContrast, AdjustGamma, AdjustHue, AdjustSaturation,
    AdjustSharpness, Affine, AutoAugment, AutoAugmentPolicy, AutoContrast, Border,
    BoundingBoxAugment, CenterCrop, ConvertColor, ConvertMode, Crop, CutMixBatch, CutOut, Equalize,
    Erase, FiveCrop, GaussianBlur, Grayscale, HorizontalFlip, HsvToRgb, ImageBatchFormat,
    ImageReadMode, Inter, Invert, LinearTransformation, MixUp, MixUpBatch, Pad, PadToSize,
    Perspective, Posterize, RandAugment, RandomAdjustSharpness, RandomAffine, RandomAutoContrast,
    RandomColor, RandomColorAdjust, RandomCrop, RandomCropDecodeResize, RandomCropWithBBox,
    RandomEqualize, RandomErasing, RandomGrayscale, RandomHorizontalFlip,
    RandomHorizontalFlipWithBBox, RandomInvert, RandomLighting, RandomPerspective, RandomPosterize,
    RandomResize, RandomResizeWithBBox, RandomResizedCrop, RandomResizedCropWithBBox,
    RandomRotation, RandomSelectSubpolicy, RandomSharpness, RandomSolarize, RandomVerticalFlip,
    RandomVerticalFlipWithBBox, Rescale, Resize, ResizeWithBBox, ResizedCrop, RgbToHsv, Rotate,
    SliceMode, SlicePatches, Solarize, TenCrop, ToNumpy, ToPIL, ToTensor, ToType,
    TrivialAugmentWide, UniformAugment, VerticalFlip, encode_jpeg, encode_png,
    get_image_num_channels, get_image_size, read_file, read_image, write_file, write_jpeg,
    write_png,
)  # fmt: skip


class Decode(_convert.Decode):
    """Decodes an image file's bytes into a Pillow image in RGB."""

    def __init__(self) -> None:
        super().__init__(to_pil=True)


class Normalize(_convert.Normalize):
    """Computes `(x - mean) / std` for each channel of a (C, H, W) array."""

    def __init__(self, mean: _convert.PerChannel, std: _convert.PerChannel) -> None:
        super().__init__(mean, std, is_hwc=False)


class NormalizePad(_convert.NormalizePad):
    """Normalizes a (C, H, W) array and adds a channel of zeros."""

    def __init__(
        self, mean: _convert.PerChannel, std: _convert.PerChannel, dtype: str = "float32"
    ) -> None:
        super().__init__(mean, std, dtype, is_hwc=False)


class Cutout(_mix.CutOut):
    """Zeroes random squares of a (C, H, W) array."""

    def __init__(self, length: int, num_patches: int = 1) -> None:
        super().__init__(length, num_patches, is_hwc=False)
