"""Transforms for images, as arrays (height, width, channels) or Pillow images."""

from sporeling.dataset.vision import py_transforms, transforms, utils
from sporeling.dataset.vision.transforms import (
    HWC2CHW, AdjustBrightness, AdjustContrast, AdjustGamma, AdjustHue, AdjustSaturation,
    AdjustSharpness, Affine, AutoContrast, Border, CenterCrop, ConvertColor, ConvertMode, Crop,
    CutMixBatch, CutOut, Decode, Equalize, Erase, FiveCrop, GaussianBlur, Grayscale, HorizontalFlip,
    ImageBatchFormat, Inter, Invert, MixUpBatch, Normalize, NormalizePad, Pad, PadToSize,
    Perspective, Posterize, RandomAdjustSharpness, RandomAffine, RandomAutoContrast, RandomColor,
    RandomColorAdjust, RandomCrop, RandomCropDecodeResize, RandomEqualize, RandomErasing,
    RandomGrayscale, RandomHorizontalFlip, RandomInvert, RandomPerspective, RandomPosterize,
    RandomResize, RandomResizedCrop, RandomRotation, RandomSelectSubpolicy, RandomSharpness,
    RandomSolarize, RandomVerticalFlip, Rescale, Resize, ResizedCrop, Rotate, Solarize, TenCrop,
    ToNumpy, ToPIL, ToTensor, ToType, UniformAugment, VerticalFlip, get_image_num_channels,
    get_image_size,
)  # fmt: skip


__all__ = [
    "HWC2CHW", "AdjustBrightness", "AdjustContrast", "AdjustGamma", "AdjustHue", "AdjustSaturation",
    "AdjustSharpness", "Affine", "AutoContrast", "Border", "CenterCrop", "ConvertColor",
    "ConvertMode", "Crop", "CutMixBatch", "CutOut", "Decode", "Equalize", "Erase", "FiveCrop",
    "GaussianBlur", "Grayscale", "HorizontalFlip", "ImageBatchFormat", "Inter", "Invert",
    "MixUpBatch", "Normalize", "NormalizePad", "Pad", "PadToSize", "Perspective", "Posterize",
    "RandomAdjustSharpness", "RandomAffine", "RandomAutoContrast", "RandomColor",
    "RandomColorAdjust", "RandomCrop", "RandomCropDecodeResize", "RandomEqualize", "RandomErasing",
    "RandomGrayscale", "RandomHorizontalFlip", "RandomInvert", "RandomPerspective",
    "RandomPosterize", "RandomResize", "RandomResizedCrop", "RandomRotation",
    "RandomSelectSubpolicy", "RandomSharpness", "RandomSolarize", "RandomVerticalFlip", "Rescale",
    "Resize", "ResizedCrop", "Rotate", "Solarize", "TenCrop", "ToNumpy", "ToPIL", "ToTensor",
    "ToType", "UniformAugment", "VerticalFlip", "c_transforms", "get_image_num_channels",
    "get_image_size", "py_transforms", "transforms", "utils",
]  # fmt: skip
