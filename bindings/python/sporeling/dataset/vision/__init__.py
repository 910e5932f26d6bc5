"""Transforms for images, as arrays (height, width, channels) or Pillow images."""

from sporeling.dataset.vision import py_transforms, transforms, utils
from sporeling.dataset.vision.transforms import (
    HWC2CHW, AdjustBrightness, AdjustContrast, AdjustGamma, AdjustHue, AdjustSaturation,
    AdjustSharpness, Affine, AutoAugment, AutoAugmentPolicy, AutoContrast, Border,
    BoundingBoxAugment, CenterCrop, ConvertColor, ConvertMode, Crop, CutMixBatch, CutOut, Decode,
    Equalize, Erase, FiveCrop, GaussianBlur, Grayscale, HorizontalFlip, HsvToRgb, ImageBatchFormat,
    ImageReadMode, Inter, Invert, LinearTransformation, MixUp, MixUpBatch, Normalize, NormalizePad,
    Pad, PadToSize, Perspective, Posterize, RandAugment, RandomAdjustSharpness, RandomAffine,
    RandomAutoContrast, RandomColor, RandomColorAdjust, RandomCrop, RandomCropDecodeResize,
    RandomCropWithBBox, RandomEqualize, RandomErasing, RandomGrayscale, RandomHorizontalFlip,
    RandomHorizontalFlipWithBBox, RandomInvert, RandomLighting, RandomPerspective, RandomPosterize,
    RandomResize, RandomResizeWithBBox, RandomResizedCrop, RandomResizedCropWithBBox,
    RandomRotation, RandomSelectSubpolicy, RandomSharpness, RandomSolarize, RandomVerticalFlip,
    RandomVerticalFlipWithBBox, Rescale, Resize, ResizeWithBBox, ResizedCrop, RgbToHsv, Rotate,
    SliceMode, SlicePatches, Solarize, TenCrop, ToNumpy, ToPIL, ToTensor, ToType,
    TrivialAugmentWide, UniformAugment, VerticalFlip, encode_jpeg, encode_png,
    get_image_num_channels, get_image_size, read_file, read_image, write_file, write_jpeg,
    write_png,
)  # fmt: skip


__all__ = [
    "HWC2CHW", "AdjustBrightness", "AdjustContrast", "AdjustGamma", "AdjustHue", "AdjustSaturation",
    "AdjustSharpness", "Affine", "AutoAugment", "AutoAugmentPolicy", "AutoContrast", "Border",
    "BoundingBoxAugment", "CenterCrop", "ConvertColor", "ConvertMode", "Crop", "CutMixBatch",
    "CutOut", "Decode", "Equalize", "Erase", "FiveCrop", "GaussianBlur", "Grayscale",
    "HorizontalFlip", "HsvToRgb", "ImageBatchFormat", "ImageReadMode", "Inter", "Invert",
    "LinearTransformation", "MixUp", "MixUpBatch", "Normalize", "NormalizePad", "Pad", "PadToSize",
    "Perspective", "Posterize", "RandAugment", "RandomAdjustSharpness", "RandomAffine",
    "RandomAutoContrast", "RandomColor", "RandomColorAdjust", "RandomCrop",
    "RandomCropDecodeResize", "RandomCropWithBBox", "RandomEqualize", "RandomErasing",
    "RandomGrayscale", "RandomHorizontalFlip", "RandomHorizontalFlipWithBBox", "RandomInvert",
    "RandomLighting", "RandomPerspective", "RandomPosterize", "RandomResize",
    "RandomResizeWithBBox", "RandomResizedCrop", "RandomResizedCropWithBBox", "RandomRotation",
    "RandomSelectSubpolicy", "RandomSharpness", "RandomSolarize", "RandomVerticalFlip",
    "RandomVerticalFlipWithBBox", "Rescale", "Resize", "ResizeWithBBox", "ResizedCrop", "RgbToHsv",
    "Rotate", "SliceMode", "SlicePatches", "Solarize", "TenCrop", "ToNumpy", "ToPIL", "ToTensor",
    "ToType", "TrivialAugmentWide", "UniformAugment", "VerticalFlip", "c_transforms", "encode_jpeg",
    "encode_png", "get_image_num_channels", "get_image_size", "py_transforms", "read_file",
    "read_image", "transforms", "utils", "write_file", "write_jpeg", "write_png",
]  # fmt: skip
