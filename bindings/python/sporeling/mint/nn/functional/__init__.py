"""The functions behind `mint.nn`."""

from sporeling.mint._arrangement import flatten
from sporeling.mint.nn.functional._activations import (
    dropout, dropout2d, elu, elu_, gelu, glu, hardtanh, hardtanh_, leaky_relu, log_softmax,
    logsigmoid, mish, relu, relu6, relu_, selu, sigmoid_, silu, softmax, threshold, threshold_,
)  # fmt: skip
from sporeling.mint.nn.functional._arrangement import one_hot, pad
from sporeling.mint.nn.functional._linear import (
    conv1d, conv2d, conv3d, linear, scaled_dot_product_attention,
)  # fmt: skip
from sporeling.mint.nn.functional._losses import (
    binary_cross_entropy, binary_cross_entropy_with_logits, kl_div, nll_loss, smooth_l1_loss,
)  # fmt: skip
from sporeling.mint.nn.functional._normalization import batch_norm, normalize
from sporeling.mint.nn.functional._pooling import (
    adaptive_max_pool1d, avg_pool1d, avg_pool2d, avg_pool3d, interpolate, max_pool2d, max_unpool2d,
    upsample,
)  # fmt: skip
from sporeling.ops.convolution._adaptive_pooling import (
    adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d, adaptive_max_pool2d,
)  # fmt: skip
from sporeling.ops.convolution._convolution import conv_transpose2d
from sporeling.ops.convolution._patches import fold, unfold
from sporeling.ops.elementwise._activations import (
    hardshrink, hardsigmoid, hardswish, prelu, sigmoid, softplus, softshrink, tanh,
)  # fmt: skip
from sporeling.ops.linalg._dense import embedding
from sporeling.ops.losses._classification_losses import cross_entropy
from sporeling.ops.losses._losses import cosine_embedding_loss, l1_loss, mse_loss, soft_margin_loss
from sporeling.ops.normalization._normalization import group_norm, layer_norm
from sporeling.ops.shapes._blocks import pixel_shuffle
from sporeling.ops.vision._image_sampling import grid_sample

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_norm",
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "conv1d", "conv2d", "conv3d",
    "conv_transpose2d", "cosine_embedding_loss", "cross_entropy", "dropout", "dropout2d", "elu",
    "elu_", "embedding", "flatten", "fold", "gelu", "glu", "grid_sample", "group_norm",
    "hardshrink", "hardsigmoid", "hardswish", "hardtanh", "hardtanh_", "interpolate", "kl_div",
    "l1_loss", "layer_norm", "leaky_relu", "linear", "log_softmax", "logsigmoid", "max_pool2d",
    "max_unpool2d", "mish", "mse_loss", "nll_loss", "normalize", "one_hot", "pad", "pixel_shuffle",
    "prelu", "relu", "relu6", "relu_", "scaled_dot_product_attention", "selu", "sigmoid",
    "sigmoid_", "silu", "smooth_l1_loss", "soft_margin_loss", "softmax", "softplus", "softshrink",
    "tanh", "threshold", "threshold_", "unfold", "upsample",
]  # fmt: skip
