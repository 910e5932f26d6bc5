"""Layers with the signatures of PyTorch."""

from sporeling.mint.nn import functional
from sporeling.mint.nn._activations import (
    ELU, GELU, GLU, SELU, Hardshrink, Hardsigmoid, Hardswish, Hardtanh, LogSigmoid, LogSoftmax,
    Mish, PReLU, ReLU6, SiLU, Sigmoid, Softmax, Softshrink, Tanh, Threshold,
)  # fmt: skip
from sporeling.mint.nn._convolution import Conv1d, Conv2d, Conv3d, ConvTranspose2d
from sporeling.mint.nn._layers import (
    AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveMaxPool1d, AvgPool1d, AvgPool2d, AvgPool3d,
    Dropout, Dropout2d, Embedding, Flatten, Fold, MaxPool2d, MaxUnpool2d, Unfold, Upsample,
    UpsamplingBilinear2d, UpsamplingNearest2d,
)  # fmt: skip
from sporeling.mint.nn._losses import (
    BCELoss, BCEWithLogitsLoss, CosineEmbeddingLoss, CrossEntropyLoss, KLDivLoss, L1Loss, MSELoss,
    NLLLoss, SmoothL1Loss,
)  # fmt: skip
from sporeling.mint.nn._normalization import (
    BatchNorm1d, BatchNorm2d, BatchNorm3d, GroupNorm, LayerNorm, SyncBatchNorm,
)  # fmt: skip
from sporeling.nn import (
    AdaptiveAvgPool3d, AdaptiveMaxPool2d, Cell, ConstantPad1d, ConstantPad2d, ConstantPad3d,
    Identity, Linear, PixelShuffle, ReLU, ReflectionPad1d, ReflectionPad2d, ReflectionPad3d,
    ReplicationPad1d, ReplicationPad2d, ReplicationPad3d, SoftMarginLoss, ZeroPad1d, ZeroPad2d,
    ZeroPad3d,
)  # fmt: skip

__all__ = [
    "ELU", "GELU", "GLU", "SELU", "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d", "AdaptiveMaxPool2d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "BCELoss",
    "BCEWithLogitsLoss", "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "Cell", "ConstantPad1d",
    "ConstantPad2d", "ConstantPad3d", "Conv1d", "Conv2d", "Conv3d", "ConvTranspose2d",
    "CosineEmbeddingLoss", "CrossEntropyLoss", "Dropout", "Dropout2d", "Embedding", "Flatten",
    "Fold", "GroupNorm", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "Identity",
    "KLDivLoss", "L1Loss", "LayerNorm", "Linear", "LogSigmoid", "LogSoftmax", "MSELoss",
    "MaxPool2d", "MaxUnpool2d", "Mish", "NLLLoss", "PReLU", "PixelShuffle", "ReLU", "ReLU6",
    "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d",
    "ReplicationPad3d", "SiLU", "Sigmoid", "SmoothL1Loss", "SoftMarginLoss", "Softmax",
    "Softshrink", "SyncBatchNorm", "Tanh", "Threshold", "Unfold", "Upsample",
    "UpsamplingBilinear2d", "UpsamplingNearest2d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
    "functional",
]  # fmt: skip
