"""The helpers behind MindSpore's checkpoints, mixed precision and callbacks."""

import enum
from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.train import amp, serialization
from sporeling.train._matching import find_keys
from sporeling.train.callback._callback import _mean_loss

AMP_WHITE_LIST = amp.get_white_list()
AMP_BLACK_LIST = amp.get_black_list()
AmpLevel = enum.Enum("AmpLevel", "AmpO0 AmpO1 AmpO2 AmpO3 AmpAuto", start=0)


def _auto_mixed_precision_rewrite(
    network: Cell,
    dtype: mstype.Type,
    *,
    white_list: Sequence[type] | None = None,
    black_list: Sequence[type] | None = None,
) -> Cell:
    """The same as `custom_mixed_precision`."""
    return amp.custom_mixed_precision(
        network, white_list=white_list, black_list=black_list, dtype=dtype
    )


def _auto_white_list(
    network: Cell, white_list: Sequence[type], dtype: mstype.Type = mstype.float16
) -> Cell:
    """Make only the layers of `white_list` work in `dtype`."""
    return amp.custom_mixed_precision(network, white_list=white_list, dtype=dtype)


def _auto_black_list(
    network: Cell, black_list: Sequence[type], dtype: mstype.Type = mstype.float16
) -> Cell:
    """Make all but the layers of `black_list` work in `dtype`. The results stay in that dtype."""
    amp._set_apart(network.to_float(dtype), tuple(black_list), mstype.float32, dtype)
    return network


def _handle_loss(loss: object) -> object:
    """Return the first of a step's outputs as it is, or else the mean of its only one."""
    if isinstance(loss, tuple | list) and loss and isinstance(loss[0], Tensor):
        return loss[0]
    return _mean_loss(loss)


def _load_dismatch_prefix_params(
    net: Cell, parameter_dict: Mapping[str, Tensor], param_not_load: list[str], strict_load: bool
) -> None:
    """Load those of `param_not_load` that are there under a prefix, and take them off that list."""
    for holding, key in find_keys(net, list(parameter_dict), strict=False):
        if key is not None and holding.name in param_not_load and holding.tensor is not None:
            value = parameter_dict[key]
            holding.write(serialization._converted(key, holding.tensor, value, strict_load))
            param_not_load.remove(holding.name)


def _exec_save(
    ckpt_file_name: str,
    data_list: Mapping[str, tuple[Sequence[int], str, np.ndarray | Tensor]],
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    map_param_inc: bool = False,
    crc_check: bool = False,
    format: str = "ckpt",
) -> None:
    """Save entries that are each given as sizes, the name of a dtype, and elements."""
    dtypes = mstype.bool_, *mstype.int_type, *mstype.uint_type, *mstype.float_type
    kinds = {spell(dtype): dtype for dtype in dtypes for spell in (str, repr)}

    def value(sizes: Sequence[int], kind: str, elements: np.ndarray | Tensor) -> Tensor | str:
        if kind == "str":
            return str(np.asarray(elements).item())
        is_scalar = list(sizes) == [0] and elements.size == 1
        return Tensor(elements, kinds[kind]).reshape(() if is_scalar else sizes)

    entries = {name: value(*entry) for name, entry in data_list.items()}
    options = {"enc_key": enc_key, "crc_check": crc_check, "format": format}
    serialization.save_checkpoint(entries, ckpt_file_name, **options)  # type: ignore[arg-type]


def _parse_ckpt_proto(
    ckpt_file_name: str, dec_key: bytes | None = None, dec_mode: object = None, crc: object = None
) -> SimpleNamespace:
    """Return a checkpoint with the fields of its protobuf message."""

    def record(name: str, value: Tensor | str) -> SimpleNamespace:
        if isinstance(value, str):
            dims, kind, elements = [0], "str", np.array([value])
        else:
            dims, kind = list(value.shape), str(value.dtype)
            elements = _core.buffer_alias(value).asnumpy()
        fields = SimpleNamespace(dims=dims, tensor_type=kind, tensor_content=elements.tobytes())
        return SimpleNamespace(tag=name, tensor=fields)

    values = serialization.load_checkpoint(ckpt_file_name, dec_key=dec_key, crc_check=bool(crc))
    return SimpleNamespace(value=[record(*entry) for entry in values.items()])
