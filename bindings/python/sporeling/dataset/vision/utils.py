"""The enumerations of the image transforms, and the functions of an image or its file."""

from sporeling.dataset.vision._files import (
    encode_jpeg, encode_png, read_file, read_image, write_file, write_jpeg, write_png,
)  # fmt: skip
from sporeling.dataset.vision._kinds import (
    AutoAugmentPolicy, Border, ConvertMode, ImageBatchFormat, ImageReadMode, Inter, SliceMode,
    get_image_num_channels, get_image_size,
)  # fmt: skip

__all__ = [
    "AutoAugmentPolicy", "Border", "ConvertMode", "ImageBatchFormat", "ImageReadMode", "Inter",
    "SliceMode", "encode_jpeg", "encode_png", "get_image_num_channels", "get_image_size",
    "read_file", "read_image", "write_file", "write_jpeg", "write_png",
]  # fmt: skip
