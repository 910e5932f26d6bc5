"""The operators and settings that MindSpore's layers keep as attributes, for their subclasses.

Our layers do not go through them, so each is made when a subclass first reads it.
"""

import functools
import importlib
from collections.abc import Callable, Iterator, MutableMapping
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # This module is imported first of all.
    from sporeling.nn.cell import Cell

# A layer's attribute -> a primitive's name, followed by its arguments. Those that start with a dot
# are attributes of the layer. An entry without a primitive is a single such argument.
_Recipes = dict[str, tuple[object, ...]]


def _plain(primitives: str) -> _Recipes:
    """Return the recipes of operators without arguments, given as `attribute=Primitive`."""
    pairs = (item.partition("=") for item in primitives.split())
    return {name: (primitive or name.title().replace("_", ""),) for name, _, primitive in pairs}


_SLIDING = ".kernel_size", ".stride", ".pad_mode"
_BY_AXIS = _plain("shape expand_dims") | {"squeeze": ("Squeeze", 2)}
_POOL_1D = _plain("shape expand=ExpandDims") | {"squeeze": ("Squeeze", 2)}
_BATCH_NORM = _plain(
    """
    shape square sqrt reshape dtype=DType sub_mean=Sub sub_var=Sub mul_mean=Mul mul_var=Mul
    assign_sub_mean=AssignSub assign_sub_var=AssignSub
    """
) | {"reduce_mean": ("ReduceMean", True)}
_CONVOLUTION = ".out_channels", ".kernel_size", 1, ".pad_mode", ".padding", ".stride", ".dilation"
_TRANSPOSED = ".in_channels", ".out_channels", *_CONVOLUTION[1:], ".group", ".output_padding"

# module -> its classes -> their attributes
INHERITED: dict[str, dict[str, _Recipes]] = {
    "sporeling.nn": {
        "AdaptiveAvgPool1d AdaptiveMaxPool1d AvgPool1d MaxPool1d": _POOL_1D,
        "AdaptiveAvgPool2d": {"adaptive_avgpool2d": ("AdaptiveAvgPool2D", ".output_size")},
        "AdaptiveAvgPool3d": {"adaptive_avg_pool3d": ("AdaptiveAvgPool3D", ".output_size")},
        "AdaptiveMaxPool3d": _plain("adaptive_max_pool3d=AdaptiveMaxPool3D"),
        "AvgPool2d": {"avg_pool": ("AvgPool", *_SLIDING, ".format")},
        "AvgPool3d": {"avg_pool": ("AvgPool3D", *_SLIDING, ".padding", ".ceil_mode")},
        "MaxPool2d": {"max_pool": ("MaxPool", *_SLIDING, ".format")},
        "MaxPool3d": {"max_pool": ("MaxPool3D", *_SLIDING, ".padding")},
        "BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm": _BATCH_NORM,
        "InstanceNorm1d InstanceNorm2d InstanceNorm3d": _plain("shape"),
        "Conv1d Conv1dTranspose": _BY_AXIS,
        "Conv2dTranspose Conv3d Conv3dTranspose": _plain("shape"),
        "Conv2dTranspose": {
            "conv2d_transpose": (
                *("Conv2DTranspose", ".in_channels", ".kernel_size", ".pad_mode", ".padding"),
                *(None, 1, ".stride", ".dilation", ".group"),
            )
        },
        "Conv3d": {"conv3d": ("Conv3D", *_CONVOLUTION, ".group")},
        "Conv3dTranspose": {"conv3d_transpose": ("Conv3DTranspose", *_TRANSPOSED)},
        "Linear": _plain("dense"),
        "Embedding": _plain(
            """
            expand=ExpandDims reshape_flat=Reshape one_hot array_mul=MatMul reshape get_shp=Shape
            concat
            """
        ),
        "EmbeddingLookup": _plain(
            "gatherv2=SparseGatherV2 embeddinglookup=EmbeddingLookup reshape unique shape"
        ),
        "ChannelShuffle": _plain("shape reshape transpose"),
        "CELU": {"celu": ("CeLU", ".alpha")},
        "ELU": {"elu": ("Elu", ".alpha")},
        "FastGelu": _plain("fast_gelu=FastGeLU"),
        "GLU": _plain("sigmoid") | {"dim": (".axis",), "spilt": ("Split", ".axis", 2)},
        "HShrink": {"hshrink": ("HShrink", ".lambd")},
        "HSigmoid": _plain("hsigmoid=HSigmoid"),
        "HSwish": _plain("hswish=HSwish"),
        "LogSigmoid": _plain("mul exp add log rec=Reciprocal"),
        "LogSoftmax": {"log_softmax": ("LogSoftmax", ".axis")},
        "Mish": _plain("mish"),
        "PReLU": _plain("prelu=PReLU"),
        "ReLU6": _plain("relu6=ReLU6"),
        "SeLU": _plain("selu=SeLU"),
        "SoftShrink": {"softshrink": ("SoftShrink", ".lambd")},
        "Softsign": _plain("softsign"),
        "CosineEmbeddingLoss PoissonNLLLoss": _plain("maximum"),
        "DiceLoss MultiClassDiceLoss": _plain("reshape"),
        "FocalLoss": _plain("expand_dims gather_d tile dtype=DType") | {"squeeze": ("Squeeze", 1)},
        "MAELoss": _plain("abs"),
        "SmoothL1Loss": {"smooth_l1_loss": ("SmoothL1Loss", ".beta", ".reduction")},
        "SoftmaxCrossEntropyWithLogits": _plain(
            "one_hot sparse_softmax_cross_entropy=SparseSoftmaxCrossEntropyWithLogits"
        )
        | {"on_value": ("scalar_to_tensor", 1.0), "off_value": ("scalar_to_tensor", 0.0)},
    },
    "sporeling.mint.nn": {
        "BatchNorm1d BatchNorm2d BatchNorm3d": _plain("shape"),
        "Conv1d": _plain("conv1d=Conv1DExt"),
        "Conv2d": _plain("conv2d=Conv2DExt"),
        "Conv3d": _plain("conv3d=Conv3DExt"),
    },
}


def _maker(recipe: tuple[object, ...]) -> Callable[[object], object]:
    def make(layer: object) -> object:
        first, *arguments = (
            getattr(layer, x[1:]) if isinstance(x, str) and x[0] == "." else x for x in recipe
        )
        if first is not recipe[0]:
            return first
        return getattr(importlib.import_module("sporeling.ops"), str(first))(*arguments)

    return make


class _Derived:
    """Is worked out at each read. Unlike a property, it lets a subclass set its own."""

    def __init__(self, read: Callable[["Cell"], object]) -> None:
        self._read = read

    def __get__(self, cell: "Cell | None", owner: type) -> object:
        return self if cell is None else self._read(cell)


class _Buffers(MutableMapping[str, object]):
    """A live dict of a Cell's buffers."""

    def __init__(self, cell: "Cell") -> None:
        self._cell = cell

    def _present(self) -> dict[str, object]:
        return {name: buffer for name, buffer, _ in self._cell._own_buffers()}

    def __getitem__(self, name: str) -> object:
        return self._present()[name]

    def __setitem__(self, name: str, buffer: object) -> None:
        persistent = name not in _passing_buffers(self._cell)
        self._cell.register_buffer(name, buffer, persistent)  # type: ignore[arg-type]

    def __delitem__(self, name: str) -> None:
        delattr(self._cell, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._present())

    def __len__(self) -> int:
        return len(self._present())


def _passing_buffers(cell: "Cell") -> frozenset[str]:
    return frozenset(name for name, _, persistent in cell._own_buffers() if not persistent)


_OF_EVERY_CELL = {
    "_amp_level": "",
    "_buffers": _Derived(_Buffers),
    "_get_name": lambda cell: cell.cls_name,
    "_has_config_recompute": _Derived(lambda cell: cell._recomputed),
    "_non_persistent_buffers_set": _Derived(_passing_buffers),
}


def offer(module: ModuleType) -> None:
    """Give the layers of `module` their attributes."""
    for name, member in _OF_EVERY_CELL.items() if module.__name__ == "sporeling.nn" else ():
        setattr(module.Cell, name, member)
    for classes, recipes in INHERITED.get(module.__name__, {}).items():
        for kind in (getattr(module, name) for name in classes.split()):
            for name, recipe in recipes.items():
                setattr(kind, name, attribute := functools.cached_property(_maker(recipe)))
                attribute.__set_name__(kind, name)
