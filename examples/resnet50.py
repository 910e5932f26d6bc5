"""Classify an image file with ResNet-50 and Microsoft's ImageNet weights."""

import argparse
from typing import Any

import numpy as np
from PIL import Image, ImageOps

import sporeling as ms
from pretrained import load_config, load_weights
from sporeling import nn, ops
from sporeling.dataset import transforms, vision

MODEL = "microsoft/resnet-50"
RENAMES = {
    "^stem": "resnet.embedder.embedder",
    r"^stages\.(\d+)": r"resnet.encoder.stages.\1.layers",
    "^head": "classifier.1",
    "gamma$": "weight",
    "beta$": "bias",
    "moving_mean$": "running_mean",
    "moving_variance$": "running_var",
}


class ConvNorm(nn.Cell):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2)
        self.normalization = nn.BatchNorm2d(outputs)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return self.normalization(self.convolution(x))


class Bottleneck(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        inner = outputs // 4
        self.layer = nn.CellList(
            [
                ConvNorm(inputs, inner, 1),
                ConvNorm(inner, inner, 3, stride),
                ConvNorm(inner, outputs, 1),
            ]
        )
        same_shape = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same_shape else ConvNorm(inputs, outputs, 1, stride)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        narrow, spatial, widen = self.layer
        return ops.relu(widen(ops.relu(spatial(ops.relu(narrow(x))))) + self.shortcut(x))


class ResNet(nn.Cell):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["embedding_size"]
        self.stem = ConvNorm(3, width, 7, 2)
        stages: list[nn.Cell] = []
        for depth, outputs in zip(config["depths"], config["hidden_sizes"], strict=True):
            first = Bottleneck(width, outputs, 2 if stages else 1)
            rest = [Bottleneck(outputs, outputs, 1) for _ in range(depth - 1)]
            stages.append(nn.SequentialCell([first, *rest]))
            width = outputs
        self.stages = nn.SequentialCell(stages)
        self.head = nn.Dense(width, len(config["id2label"]))

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        x = ops.max_pool2d(ops.relu(self.stem(x)), 3, 2, 1)
        return self.head(self.stages(x).mean((2, 3)))


def read_image(path: str) -> np.ndarray:
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    steps = [
        vision.Resize(256, vision.Inter.BICUBIC),
        vision.CenterCrop(224),
        vision.ToTensor(),
        vision.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225], is_hwc=False),
    ]
    (pixels,) = transforms.Compose(steps)(image)
    return pixels[None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    options = parser.parse_args()

    image = ms.Tensor(read_image(options.image))
    config = load_config(options.model)
    network = ResNet(config)
    load_weights(network, options.model, RENAMES)
    probabilities = ops.softmax(network(image)[0])
    for probability, label in zip(*ops.topk(probabilities, 3), strict=True):
        print(f"{probability:6.1%}  {config['id2label'][str(label)]}")


if __name__ == "__main__":
    main()
