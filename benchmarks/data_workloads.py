"""Data pipelines, and each transform on its own. Only Sporeling and MindSpore run them."""

from collections.abc import Iterator

from workload import Workload

_IMPORTS = """
from mindspore.dataset.audio import *
from mindspore.dataset.vision import *
from programs_data import *
"""
_CROP = "RandomCropDecodeResize(224), RandomHorizontalFlip()"
_CIFAR = "RandomCrop(32, 4), RandomHorizontalFlip()"
_RESCALED = "Rescale(1 / 255, 0), Normalize([0.5] * 3, [0.2] * 3), HWC2CHW()"
# name -> the source, its rows, and a list of transforms for each `map`
_PIPELINES = {
    "ImageNet training": (
        "photos",
        1280,
        f"[{_CROP}, RandomColorAdjust(.4, .4, .4), *to_floats()]",
    ),
    "ImageNet evaluation": (
        "photos",
        1280,
        "[Decode(), Resize(256), CenterCrop(224), *to_floats()]",
    ),
    "ImageNet, a map for each step": (
        "photos",
        1280,
        "[Decode()], [RandomResizedCrop(224)], [RandomHorizontalFlip()], "
        "[Normalize(MEAN, STD)], [HWC2CHW()]",
    ),
    "ImageNet with RandAugment": ("photos", 1280, f"[{_CROP}, RandAugment(), *to_floats()]"),
    "CIFAR-10": ("thumbnails", 9984, f"[{_CIFAR}, {_RESCALED}]"),
    "CIFAR-10 at 224 x 224": ("thumbnails", 1920, f"[{_CIFAR}, Resize((224, 224)), {_RESCALED}]"),
}
_MODES = ("NEAREST", "BILINEAR", "BICUBIC")
_CORNERS = "[[0, 0], [223, 0], [223, 223], [0, 223]], [[9, 5], [200, 20], [215, 210], [15, 190]]"
# input -> the transforms that take it, two spaces apart
_TRANSFORMS = {
    "encoded(photo(375, 500))": "Decode()  Decode(True)  RandomCropDecodeResize(224)",
    "encoded(photo(375, 500), 'PNG')": "Decode()",
    "photo(375, 500)": "  ".join(f"Resize(256, Inter.{m})" for m in (*_MODES, "AREA", "PILCUBIC"))
    + """
        RandomResize(256)  RandomResizedCrop(224)  ResizedCrop(9, 9, 300, 300, 224)
        CenterCrop(224)  Crop((9, 9), 224)  RandomCrop(224)
    """,
    "photo(224, 224)": "  ".join(f"Rotate(20, Inter.{mode})" for mode in _MODES)
    + f"""
        HorizontalFlip()  VerticalFlip()  RandomHorizontalFlip(1)  RandomVerticalFlip(1)
        Pad(4)  Pad(4, 9)  Pad(4, 0, Border.REFLECT)  PadToSize(256)  SlicePatches(2, 2)
        RandomRotation(20)  Affine(20, [0, 0], 1.1, 5)  RandomAffine(20)  Perspective({_CORNERS})
        AdjustBrightness(1.2)  AdjustContrast(1.2)  AdjustSaturation(1.2)  AdjustHue(.2)
        AdjustSharpness(1.5)  AdjustGamma(2.)  RandomColorAdjust(.4, .4, .4, .1)  RandomColor()
        RandomSharpness()  RandomAdjustSharpness(2., 1)  RandomLighting()  GaussianBlur(5)
        AutoContrast()  RandomAutoContrast(prob=1)  Equalize()  RandomEqualize(1)  Invert()
        RandomInvert(1)  Posterize(4)  RandomPosterize((2, 6))  Solarize(99)  RandomSolarize()
        ConvertColor(ConvertMode.COLOR_RGB2BGR)  ConvertColor(ConvertMode.COLOR_RGB2GRAY)
        ConvertColor(ConvertMode.COLOR_RGB2RGBA)  GaussianBlur(15)
        Erase(9, 9, 50, 50)  CutOut(50)  AutoAugment()  RandAugment()  TrivialAugmentWide()
        Rescale(.5, 1.)  Normalize(MEAN, STD)  NormalizePad(MEAN, STD)  HWC2CHW()  ToTensor()
        ToType(np.float32)  ToPIL()
    """,
    "photo(224, 224).astype('f4')": """
        HWC2CHW()  Resize(256)  HorizontalFlip()  Normalize(MEAN, STD)
    """,
    "photo(64, 64).transpose(2, 0, 1) / 255": "RandomErasing(1)  RgbToHsv()  HsvToRgb()",
    "Image.fromarray(photo(224, 224))": """
        Resize(256)  RandomResizedCrop(200)  CenterCrop(200)  RandomHorizontalFlip(1)  Pad(4)
        RandomRotation(20)  RandomPerspective(prob=1.)  RandomColorAdjust(.4, .4, .4, .1)
        Grayscale()  RandomGrayscale(1)  FiveCrop(99)  TenCrop(99)  ToTensor()  ToNumpy()
    """,
    "photo(375, 500), np.float32([[9, 9, 99, 99], [200, 99, 80, 90]])": """
        ResizeWithBBox(300)  RandomResizeWithBBox(300)  RandomCropWithBBox(300)
        RandomResizedCropWithBBox(300)  RandomHorizontalFlipWithBBox(1)
        RandomVerticalFlipWithBBox(1)  BoundingBoxAugment(Invert(), 1.)
    """,
    "np.stack([photo(224, 224)] * 8), np.eye(8, dtype='f4')": """
        MixUpBatch()  CutMixBatch(ImageBatchFormat.NHWC)  MixUp(8, 1.)
    """,
    "noise(128000)": """
        Spectrogram()  Spectrogram(512, 400, 160)  MelSpectrogram()  MFCC()  LFCC()
        Resample(16000, 8000)  Resample(44100, 16000)  MuLawEncoding()  MuLawDecoding()
    """,
    "abs(noise(201, 400))": """
        MelScale()  AmplitudeToDB()  DBToAmplitude(1., 1.)  ComputeDeltas()  TimeMasking(True, 40)
        FrequencyMasking(True, 20)  MaskAlongAxis(9, 9, 0., 1)  MaskAlongAxisIID(9, 0., 2)
    """,
    "noise(201, 400, 2)": "ComplexNorm()  Angle()  Magphase()  TimeStretch(fixed_rate=1.2)",
}


def pipelines() -> Iterator[tuple[Workload, int]]:
    """Each pipeline's epoch, and its number of rows."""
    for name, (source, rows, maps) in _PIPELINES.items():
        yield Workload(name, f"{_IMPORTS}Epoch({source}, {rows}, {maps})()", ""), rows


def transforms() -> Iterator[Workload]:
    """Each transform, called on one row."""
    for given, listed in _TRANSFORMS.items():
        # MindSpore writes into the boxes that it is given.
        call = "x, boxes.copy()" if "np.float32" in given else "x, *rest"
        inputs = f"x, *rest = {given},\nboxes = rest and rest[0]\n"
        for transform in filter(None, map(str.strip, listed.replace("\n", "  ").split("  "))):
            yield Workload(f"{transform} of {given}", f"{_IMPORTS}{inputs}{transform}({call})", "")
