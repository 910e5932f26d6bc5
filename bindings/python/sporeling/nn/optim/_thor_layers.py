"""The layers that networks for THOR are built of. `thor` keeps their curvature, as any layer's."""

from sporeling.common._types import Ints
from sporeling.nn.convolution._convolution import Conv2d
from sporeling.nn.elementwise._activations import Activation
from sporeling.nn.indexing._embedding import Embedding, EmbeddingLookup
from sporeling.nn.linalg._dense import Dense
from sporeling.nn.machinery._parameters import Init


class DenseThor(Dense):
    """Dense, with a weight that starts normal and a bias that starts as zeros.

    >>> nn.DenseThor(2, 1, "ones")(ops.ones((1, 2))).tolist()
    [[2.0]]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        activation: Activation = None,
    ) -> None:
        super().__init__(in_channels, out_channels, weight_init, bias_init, has_bias, activation)


class Conv2dThor(Conv2d):
    """Conv2d, with a weight that starts normal and a bias that starts as zeros.

    >>> nn.Conv2dThor(1, 4, 3, 2)(ops.ones((1, 1, 6, 6))).shape
    (1, 4, 3, 3)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
    ) -> None:
        sliding = (kernel_size, stride, pad_mode, padding, dilation)
        weights = (group, has_bias, weight_init, bias_init)
        super().__init__(in_channels, out_channels, *sliding, *weights)


class EmbeddingThor(Embedding):
    """Embedding.

    >>> nn.EmbeddingThor(5, 2)(Tensor([4])).shape
    (1, 2)
    """


class EmbeddingLookupThor(EmbeddingLookup):
    """EmbeddingLookup, whose gradient `thor` rescales as it does an Embedding's.

    >>> nn.EmbeddingLookupThor(5, 2)(Tensor([4])).shape
    (1, 2)
    """
