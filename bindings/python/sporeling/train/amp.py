"""Running a network in half precision, and building its training step."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from sporeling import _arguments as check
from sporeling import nn, ops
from sporeling._autograd.trees import map_tensors
from sporeling.common import dtype as mstype
from sporeling.common._modes import call_selectively
from sporeling.nn.cell import Cell, cast_floats
from sporeling.nn.wrap.cell_wrapper import LossFn, TrainOneStepCell, WithLossCell
from sporeling.nn.wrap.loss_scale import TrainOneStepWithLossScaleCell
from sporeling.train.loss_scale_manager import DynamicLossScaleManager, LossScaleManager

__all__ = [
    "auto_mixed_precision", "build_train_network", "custom_mixed_precision", "get_black_list",
    "get_white_list",
]  # fmt: skip

_Value = TypeVar("_Value")
_Network = TypeVar("_Network", bound=Callable[..., object])
_Cell = TypeVar("_Cell", bound=Cell)
_Kinds = tuple[type, ...]
_LEVELS = ["O0", "O1", "O2", "O3", "auto"]
_TRAINING_OPTIONS = ["cast_model_type", "keep_batchnorm_fp32", "loss_scale_manager"]


def get_white_list() -> list[type]:
    """Return the Cells and primitives that level O1 runs in half precision."""
    return [
        *(nn.Conv1d, nn.Conv2d, nn.Conv3d),
        *(nn.Conv1dTranspose, nn.Conv2dTranspose, nn.Conv3dTranspose),
        *(nn.Dense, nn.LSTMCell, nn.RNNCell, nn.GRUCell),
        *(ops.Conv2D, ops.Conv3D, ops.Conv2DTranspose, ops.Conv3DTranspose),
        *(ops.Conv2DBackpropInput, ops.MatMul, ops.BatchMatMul, ops.PReLU, ops.ReLU, ops.Ger),
    ]


def get_black_list() -> list[type]:
    """Return the Cells that level O2 keeps in float32."""
    return [nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.LayerNorm]


def _cast(dtype: mstype.Type, value: _Value) -> _Value:
    return map_tensors(functools.partial(cast_floats, dtype), value)


def cast_output(dtype: mstype.Type, cell: Cell, inputs: object, output: _Value) -> _Value:
    """Return `output` with its floats as `dtype`. Bound to a dtype, it is the levels' forward hook.

    >>> import functools
    >>> layer = nn.ReLU()
    >>> _ = layer.register_forward_hook(functools.partial(ms.train.amp.cast_output, ms.float16))
    >>> print(layer(Tensor([1.0])).dtype)
    Float16
    """
    return _cast(dtype, output)


def call_in(inside: mstype.Type, outside: mstype.Type, primitive: Any, *inputs: object) -> object:
    """Call `primitive` with its floats as `inside`, and return them as `outside`, as O1 does.

    >>> print(ms.train.amp.call_in(ms.float16, ms.float32, ops.ReLU(), Tensor([2049.0])))
    [2048.]
    """
    return _cast(outside, primitive(*_cast(inside, inputs)))


# Pickles of db3eda7 have these names.
_cast_output, _call_in = cast_output, call_in


class _Selective(functools.partial[object]):
    def __reduce__(self) -> tuple[Any, ...]:
        return auto_mixed_precision, (self.args[1], "auto", self.args[0])


def _set_apart(cell: Cell, kinds: _Kinds, inside: mstype.Type, outside: mstype.Type) -> None:
    """Make the Cells and primitives of `kinds` work in one dtype and return another."""
    if isinstance(cell, kinds):
        cell.to_float(inside)
        cell.register_forward_hook(functools.partial(cast_output, outside))
        return
    for name, member in list(vars(cell).items()):
        if isinstance(member, kinds) and not isinstance(member, Cell):
            vars(cell)[name] = functools.partial(call_in, inside, outside, member)
    for child in cell.cells():
        _set_apart(child, kinds, inside, outside)


def _trained_parts(cell: Cell) -> list[Cell]:
    """Return the Cell, or if it is a whole training step, the networks in it."""
    if not any(below._updates_weights for _, below in cell.cells_and_names()):
        return [cell]
    children = [] if cell._updates_weights else [c for c in cell.cells() if c.trainable_params()]
    parts = (part for child in children for part in _trained_parts(child))
    return [part.backbone_network if isinstance(part, WithLossCell) else part for part in parts]


def custom_mixed_precision(
    network: _Cell,
    *,
    white_list: Sequence[type] | None = None,
    black_list: Sequence[type] | None = None,
    dtype: mstype.Type = mstype.float16,
) -> _Cell:
    """Make `network` use `dtype` only in `white_list`, or everywhere but in `black_list`.

    The network is changed in place and returned. Its parameters and outputs stay float32.
    """
    check.typed("custom_mixed_precision", "network", network, Cell)
    check.one_of("custom_mixed_precision", "dtype", dtype, [mstype.float16, mstype.bfloat16])
    if (white_list is None) == (black_list is None):
        raise ValueError(check.rule("custom_mixed_precision", "exactly one list must be given"))
    for part in _trained_parts(network):
        if white_list is not None:
            _set_apart(part, tuple(white_list), dtype, mstype.float32)
        else:
            part.to_float(dtype)
            _set_apart(part, tuple(black_list or ()), mstype.float32, dtype)
            part.register_forward_hook(functools.partial(cast_output, mstype.float32))
    return network


def auto_mixed_precision(
    network: _Network, amp_level: str = "O0", dtype: mstype.Type = mstype.float16
) -> _Network:
    """Make `network` use `dtype`: in the white list (O1), outside the black list (O2), or all (O3).

    O0 changes nothing. A Cell is changed in place and returned. The level "auto" also takes a
    function, and goes op by op: matrix products and convolutions compute in `dtype`; exponentials,
    logarithms, powers, sums, norms and softmax in float32; the others in their inputs' dtype.
    """
    op = "auto_mixed_precision"
    if check.one_of(op, "amp_level", amp_level, _LEVELS) == "auto":
        check.one_of(op, "dtype", dtype, [mstype.float16, mstype.bfloat16])
        if not isinstance(network, Cell):
            selective = _Selective(call_selectively, dtype, check.function(op, "network", network))
            return cast(_Network, functools.update_wrapper(selective, network))
        for part in _trained_parts(network):
            part._selective_dtype, part._calls_directly = dtype, False
        return network
    cell = check.typed(op, "network", cast(Cell, network), Cell)
    if amp_level == "O1":
        custom_mixed_precision(cell, white_list=get_white_list(), dtype=dtype)
    elif amp_level != "O0":
        kept = get_black_list() if amp_level == "O2" else []
        custom_mixed_precision(cell, black_list=kept, dtype=dtype)
    return network


def _with_loss(network: Cell, loss_fn: LossFn | None, level: str, options: dict[str, Any]) -> Cell:
    """Set the network's precision, and put the loss behind it."""
    check.one_of("amp", "level", level, _LEVELS)
    for name in options:
        check.one_of("amp", "an option", name, _TRAINING_OPTIONS)
    halved = level in ("O2", "O3")
    dtype = options.get("cast_model_type", mstype.float16 if halved else None)
    if level in ("O1", "auto"):
        auto_mixed_precision(network, level, dtype or mstype.float16)
    elif dtype not in (None, mstype.float32):
        keeps_norms = options.get("keep_batchnorm_fp32", level == "O2")
        auto_mixed_precision(network, "O2" if keeps_norms else "O3", dtype)
    return network if loss_fn is None else WithLossCell(network, loss_fn)


def _loss_scale_manager(level: str, options: dict[str, Any]) -> LossScaleManager | None:
    # bfloat16 has the range of float32, and needs no scaling.
    scales = level == "O2" and options.get("cast_model_type", mstype.float16) == mstype.float16
    manager = options.get("loss_scale_manager", DynamicLossScaleManager() if scales else None)
    return check.typed("amp", "loss_scale_manager", manager, LossScaleManager, type(None))


def build_train_network(
    network: Cell,
    optimizer: Cell,
    loss_fn: LossFn | None = None,
    level: str = "O0",
    boost_level: str = "O0",
    **kwargs: object,
) -> Cell:
    """Return a Cell that takes one training step at the precision `level`.

    `cast_model_type`, `keep_batchnorm_fp32` and `loss_scale_manager` override what the level
    implies. O2 in float16 scales the loss dynamically unless the manager is given as None.
    """
    check.typed("build_train_network", "network", network, Cell)
    check.typed("build_train_network", "optimizer", optimizer, Cell)
    if check.one_of("build_train_network", "boost_level", boost_level, _LEVELS[:3]) != "O0":
        check.unset("build_train_network", boost_level=boost_level)
    manager = _loss_scale_manager(level, kwargs)
    network = _with_loss(network, loss_fn, level, kwargs)
    if manager is None:
        return TrainOneStepCell(network, optimizer).set_train()
    if (update_cell := manager.get_update_cell()) is None:
        return TrainOneStepCell(network, optimizer, manager.get_loss_scale()).set_train()
    return TrainOneStepWithLossScaleCell(network, optimizer, update_cell).set_train()
