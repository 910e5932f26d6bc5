"""Every image transform."""

from sporeling.dataset.vision._augment import (
    AutoAugment, RandAugment, TrivialAugmentWide,
)  # fmt: skip
from sporeling.dataset.vision._boxes import (
    BoundingBoxAugment, RandomCropWithBBox, RandomHorizontalFlipWithBBox, RandomResizeWithBBox,
    RandomResizedCropWithBBox, RandomVerticalFlipWithBBox, ResizeWithBBox,
)  # fmt: skip
from sporeling.dataset.vision._color import (
    AdjustBrightness, AdjustContrast, AdjustGamma, AdjustHue, AdjustSaturation, AdjustSharpness,
    AutoContrast, ConvertColor, Equalize, GaussianBlur, Grayscale, Invert, Posterize,
    RandomAdjustSharpness, RandomAutoContrast, RandomColor, RandomColorAdjust, RandomEqualize,
    RandomGrayscale, RandomInvert, RandomLighting, RandomPosterize, RandomSharpness, RandomSolarize,
    Solarize,
)  # fmt: skip
from sporeling.dataset.vision._convert import (
    HWC2CHW, Decode, HsvToRgb, LinearTransformation, Normalize, NormalizePad, Rescale, RgbToHsv,
    ToNumpy, ToPIL, ToTensor, ToType,
)  # fmt: skip
from sporeling.dataset.vision._crop import (
    CenterCrop, Crop, FiveCrop, HorizontalFlip, Pad, PadToSize, RandomCrop, RandomCropDecodeResize,
    RandomHorizontalFlip, RandomResize, RandomResizedCrop, RandomVerticalFlip, Resize, ResizedCrop,
    SlicePatches, TenCrop, VerticalFlip,
)  # fmt: skip
from sporeling.dataset.vision._mix import (
    CutMixBatch, CutOut, Erase, MixUp, MixUpBatch, RandomErasing, RandomSelectSubpolicy,
    UniformAugment,
)  # fmt: skip
from sporeling.dataset.vision._warp import (
    Affine, Perspective, RandomAffine, RandomPerspective, RandomRotation, Rotate,
)  # fmt: skip
from sporeling.dataset.vision.utils import (
    AutoAugmentPolicy, Border, ConvertMode, ImageBatchFormat, ImageReadMode, Inter, SliceMode,
    encode_jpeg, encode_png, get_image_num_channels, get_image_size, read_file, read_image,
    write_file, write_jpeg, write_png,
)  # fmt: skip
