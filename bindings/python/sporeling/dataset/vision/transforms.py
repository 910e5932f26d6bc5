"""Every image transform."""

from sporeling.dataset.vision._color import (
    AdjustBrightness, AdjustContrast, AdjustGamma, AdjustHue, AdjustSaturation, AdjustSharpness,
    AutoContrast, ConvertColor, Equalize, GaussianBlur, Grayscale, Invert, Posterize,
    RandomAdjustSharpness, RandomAutoContrast, RandomColor, RandomColorAdjust, RandomEqualize,
    RandomGrayscale, RandomInvert, RandomPosterize, RandomSharpness, RandomSolarize, Solarize,
)  # fmt: skip
from sporeling.dataset.vision._convert import (
    HWC2CHW, Decode, Normalize, NormalizePad, Rescale, ToNumpy, ToPIL, ToTensor, ToType,
)  # fmt: skip
from sporeling.dataset.vision._crop import (
    CenterCrop, Crop, FiveCrop, HorizontalFlip, Pad, PadToSize, RandomCrop, RandomCropDecodeResize,
    RandomHorizontalFlip, RandomResize, RandomResizedCrop, RandomVerticalFlip, Resize, ResizedCrop,
    TenCrop, VerticalFlip,
)  # fmt: skip
from sporeling.dataset.vision._mix import (
    CutMixBatch, CutOut, Erase, MixUpBatch, RandomErasing, RandomSelectSubpolicy, UniformAugment,
)  # fmt: skip
from sporeling.dataset.vision._warp import (
    Affine, Perspective, RandomAffine, RandomPerspective, RandomRotation, Rotate,
)  # fmt: skip
from sporeling.dataset.vision.utils import (
    Border, ConvertMode, ImageBatchFormat, Inter, get_image_num_channels, get_image_size,
)  # fmt: skip
