"""Checkpoints that each rank has saved its slices to, for another number of ranks."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.context import get_auto_parallel_context
from sporeling.nn.cell import Cell
from sporeling.parallel import _strategy_files
from sporeling.parallel._layout import region
from sporeling.parallel._slices import joined
from sporeling.parallel._strategy_files import Stored
from sporeling.train.serialization import (
    Path,
    load_checkpoint,
    load_param_into_net,
    save_checkpoint,
)

__all__ = [
    "convert_checkpoint_by_rank", "convert_checkpoints", "load_distributed_checkpoint",
    "rank_list_for_convert", "rank_list_for_transform", "transform_checkpoint_by_rank",
    "transform_checkpoints",
]  # fmt: skip

_Strategy = Mapping[str, Stored]


def _read(path: Path | None) -> _Strategy:
    return {} if path is None else _strategy_files.read(path)


def _ranks_of(strategy: _Strategy) -> int:
    return max((math.prod(entry.placement.matrix) for entry in strategy.values()), default=1)


def _are_equal(a: Tensor | str, b: Tensor | str) -> bool:
    if isinstance(a, str) or isinstance(b, str):
        return a == b
    return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())


def _wholes(owner: str, files: Sequence[Path], strategy: _Strategy) -> Iterator[tuple[str, Tensor]]:
    """Yield what the files hold. What the strategy does not name must be the same in all."""
    if len(files) != (ranks := _ranks_of(strategy)):
        rule = f"the number of checkpoints must be that of the {ranks} ranks, but got {len(files)}"
        raise ValueError(check.rule(owner, rule))
    saved = [load_checkpoint(file) for file in files]
    for name in list(saved[0]):
        if lacking := [file for file, own in zip(files, saved, strict=True) if name not in own]:
            raise ValueError(check.rule(owner, f"'{lacking[0]}' lacks '{name}'"))
        slices = [own.pop(name) for own in saved]
        if name in strategy:
            yield name, joined(owner, name, slices, strategy[name])
        elif all(_are_equal(slices[0], other) for other in slices[1:]):
            yield name, slices[0]
        else:
            problem = f"'{name}' is left out, as it differs among the ranks and has no layout"
            warnings.warn(check.rule(owner, problem), stacklevel=1)


def _share(owner: str, name: str, whole: Tensor, strategy: _Strategy, rank: int) -> Tensor:
    if (entry := strategy.get(name)) is None:
        return whole
    counts = list(entry.placement.counts())
    counts[:1] = [count * entry.placement.spread for count in counts[:1]]
    fits = len(counts) == whole.ndim and not any(map(int.__mod__, whole.shape, counts))
    if not fits or entry.field or entry.is_uneven:
        rule = f"'{name}' must fall into {tuple(counts)} equal blocks, but got shape {whole.shape}"
        raise ValueError(check.rule(owner, rule))
    return _core.clone(whole[region(whole.shape, entry.placement.cuts(), rank)])


def load_distributed_checkpoint(
    network: Cell,
    checkpoint_filenames: Sequence[Path] | None = None,
    predict_strategy: Path | Mapping[str, object] | None = None,
    train_strategy_filename: Path | None = None,
    strict_load: bool = False,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    format: str = "ckpt",
    unified_safetensors_dir: Path | None = None,
    dst_safetensors_dir: Path | None = None,
    rank_id: int | None = None,
    output_format: str = "safetensors",
    name_map: Mapping[str, str] | None = None,
    max_process_num: int = 64,
    return_param_dict: bool = False,
) -> bool:
    """Load into `network` the slices that a job has saved, one file for each rank, in their order.

    `train_strategy_filename` says how they were cut, and defaults to the context's 'load_file'.
    The network may be whole or cut in any other way: each parameter takes the part that it holds.
    So `predict_strategy`, which `Model.infer_predict_layout` gives, is not needed. The arguments
    after `format` belong to unified safetensors, which are refused.

    >>> layout = '{"dev_matrix": [2], "tensor_map": [-1, 0]}'
    >>> with open("strategy.json", "w") as file:
    ...     _ = file.write('{"parallel_layout_item": {"weight": %s}}' % layout)
    >>> for rank in range(2):
    ...     ms.save_checkpoint({"weight": Tensor([[rank + 1.0]])}, f"{rank}.ckpt")
    >>> net = nn.Dense(2, 1, has_bias=False)
    >>> ms.load_distributed_checkpoint(net, ["0.ckpt", "1.ckpt"], None, "strategy.json")
    True
    >>> net.weight.tolist()
    [[1.0, 2.0]]
    """
    op = "load_distributed_checkpoint"
    check.unset(
        op,
        dec_key=dec_key,
        unified_safetensors_dir=unified_safetensors_dir,
        dst_safetensors_dir=dst_safetensors_dir,
        name_map=name_map,
        return_param_dict=return_param_dict,
    )
    check.one_of(op, "format", format, ["ckpt"])
    files = check.typed(op, "checkpoint_filenames", checkpoint_filenames, list, tuple) or ()
    path = train_strategy_filename or get_auto_parallel_context("strategy_ckpt_load_file")
    if not path:
        raise ValueError(check.rule(op, "'train_strategy_filename' must name the strategy file"))
    held = check.typed(op, "network", network, Cell).parameters_dict()
    values = {
        name: held[name]._own_part(whole) if name in held else whole
        for name, whole in _wholes(op, files, _read(path))
    }
    load_param_into_net(network, values, strict_load)
    return True


def rank_list_for_transform(
    rank_id: int, src_strategy_file: Path | None = None, dst_strategy_file: Path | None = None
) -> list[int]:
    """Return the ranks whose files `transform_checkpoint_by_rank` needs: all that have saved one.

    >>> ms.rank_list_for_transform(0)
    [0]
    """
    check.integer("rank_list_for_transform", "rank_id", rank_id)
    return list(range(_ranks_of(_read(src_strategy_file))))


def transform_checkpoint_by_rank(
    rank_id: int,
    checkpoint_files_map: Mapping[int, Path],
    save_checkpoint_file_name: Path,
    src_strategy_file: Path | None = None,
    dst_strategy_file: Path | None = None,
) -> None:
    """Write the slices that a rank has by one strategy file, from the checkpoints of another.

    `checkpoint_files_map` has the file of each rank that saved. No strategy file means whole.

    >>> ms.save_checkpoint(nn.Dense(2, 1), "old.ckpt")
    >>> ms.transform_checkpoint_by_rank(0, {0: "old.ckpt"}, "new.ckpt")
    >>> sorted(ms.load_checkpoint("new.ckpt"))
    ['bias', 'weight']
    """
    op, wanted = "transform_checkpoint_by_rank", _read(dst_strategy_file)
    check.integer(op, "rank_id", rank_id, 0, _ranks_of(wanted) - 1)
    files = check.typed(op, "checkpoint_files_map", checkpoint_files_map, dict)
    wholes = _wholes(op, [files[rank] for rank in sorted(files)], _read(src_strategy_file))
    values = {name: _share(op, name, whole, wanted, rank_id) for name, whole in wholes}
    save_checkpoint(values, save_checkpoint_file_name)


def transform_checkpoints(
    src_checkpoints_dir: Path,
    dst_checkpoints_dir: Path,
    ckpt_prefix: str,
    src_strategy_file: Path | None = None,
    dst_strategy_file: Path | None = None,
    process_num: int = 1,
    output_format: str = "ckpt",
) -> None:
    """Cut anew the checkpoints in the folders rank_0, rank_1, ... of a folder, one in each.

    Rank N's goes to `rank_N/<ckpt_prefix>N.ckpt`. No strategy file means whole. It runs in one
    process, which needs no MPI.

    >>> import os
    >>> os.makedirs("old/rank_0")
    >>> ms.save_checkpoint(nn.Dense(2, 1), "old/rank_0/net.ckpt")
    >>> ms.transform_checkpoints("old", "new", "net")
    >>> os.listdir("new/rank_0")
    ['net0.ckpt']
    """
    op, wanted, source = "transform_checkpoints", _read(dst_strategy_file), _read(src_strategy_file)
    files = []
    for rank in range(_ranks_of(source)):
        folder = os.path.join(src_checkpoints_dir, f"rank_{rank}")
        names = os.listdir(folder) if os.path.isdir(folder) else []
        found = sorted(name for name in names if name.endswith((".ckpt", ".safetensors")))
        if len(found) != 1:
            raise ValueError(
                check.rule(op, f"'{folder}' must hold one checkpoint, but got {found}")
            )
        files.append(os.path.join(folder, found[0]))
    wholes = dict(_wholes(op, files, source))
    for rank in range(_ranks_of(wanted)):
        os.makedirs(folder := os.path.join(dst_checkpoints_dir, f"rank_{rank}"), exist_ok=True)
        values = {name: _share(op, name, whole, wanted, rank) for name, whole in wholes.items()}
        save_checkpoint(values, os.path.join(folder, f"{ckpt_prefix}{rank}"), format=output_format)


convert_checkpoint_by_rank = transform_checkpoint_by_rank
convert_checkpoints = transform_checkpoints
rank_list_for_convert = rank_list_for_transform
