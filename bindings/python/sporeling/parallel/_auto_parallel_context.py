"""The process's parallel mode and its options."""

import copy
import functools
from collections.abc import Callable
from typing import Any, ClassVar

from sporeling import _arguments as check
from sporeling.communication.management import GlobalComm, get_group_size, get_rank


class ParallelMode:
    """How work is split among processes. The two automatic modes run on one process only.

    `STAND_ALONE` is the default. With `DATA_PARALLEL`, each process holds the whole model and reads
    its own share of the data. The members are plain strings.

    >>> ms.ParallelMode.DATA_PARALLEL
    'data_parallel'
    """

    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"
    MODE_LIST: ClassVar = [
        STAND_ALONE,
        DATA_PARALLEL,
        HYBRID_PARALLEL,
        SEMI_AUTO_PARALLEL,
        AUTO_PARALLEL,
    ]


_DEFAULTS: dict[str, Any] = {
    "parallel_mode": ParallelMode.STAND_ALONE,
    "device_num": 1,
    "global_rank": 0,
    "gradients_mean": False,
    "parameter_broadcast": False,
    # The rest are remembered. They tune MindSpore's communication or its automatic modes.
    **dict.fromkeys(
        """
        full_batch enable_parallel_optimizer enable_alltoall enable_all_reduce_fusion auto_pipeline
        pipeline_result_broadcast pipeline_interleave force_fp32_communication sharding_propagation
        optimizer_weight_shard_aggregated_save dump_local_norm dump_device_local_norm
        """.split(),
        False,
    ),
    **dict.fromkeys(["gradient_fp32_sync", "loss_repeated_mean"], True),
    **dict.fromkeys(["pipeline_stages", "pipeline_segments", "grad_accumulation_step"], 1),
    **dict.fromkeys(["strategy_ckpt_load_file", "strategy_ckpt_save_file"], ""),
    **dict.fromkeys(["group_ckpt_save_file", "dump_local_norm_path"], ""),
    **{name: {} for name in ["comm_fusion", "pipeline_config", "parallel_optimizer_config"]},
    "strategy_ckpt_config": {"load_file": "", "save_file": "", "only_trainable_params": True},
    "all_reduce_fusion_config": [],
    "all_reduce_fusion_split_sizes": [],
    "search_mode": "recursive_programming",
    "dataset_strategy": "data_parallel",
    "pipeline_scheduler": "1f1b",
    "communi_parallel_mode": "all_group_parallel",
    "optimizer_weight_shard_size": -1,
}
_OTHER_NAMES = {
    "mirror_mean": "gradients_mean",
    "cast_before_mirror": "gradient_fp32_sync",
    "auto_parallel_search_mode": "search_mode",
    "strategy_search_mode": "search_mode",
    "all_reduce_fusion_split_indices": "all_reduce_fusion_config",
}
_chosen: dict[str, Any] = {}


def _option(owner: str, name: str) -> str:
    if (option := _OTHER_NAMES.get(name, name)) not in _DEFAULTS:
        raise ValueError(check.rule(owner, f"there is no option {name!r}"))
    return option


def _check_option(owner: str, name: str, value: object) -> None:
    if name != "dataset_strategy":
        check.typed(owner, name, value, type(_DEFAULTS[name]))
    if name in ("device_num", "global_rank"):
        check.integer(owner, name, value, _DEFAULTS[name])
    if name == "parallel_mode":
        check.one_of(owner, name, value, ParallelMode.MODE_LIST)
        automatic = value in (ParallelMode.SEMI_AUTO_PARALLEL, ParallelMode.AUTO_PARALLEL)
        if automatic and get_group_size() > 1:
            rule = f"a model cannot be split among processes, as '{value}' asks"
            raise NotImplementedError(check.rule(owner, f"{rule}. Use 'data_parallel'"))


def set_auto_parallel_context(**kwargs: object) -> None:
    """Set `parallel_mode`, `gradients_mean`, `parameter_broadcast` or `device_num`.

    Call it after `communication.init`, and before making the training step or `Model`.
    `gradients_mean` averages the processes' gradients, which are otherwise summed.
    `parameter_broadcast` starts all of them from the weights of rank 0. MindSpore's other options
    are accepted and have no effect.

    >>> ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
    >>> ms.get_auto_parallel_context("gradients_mean")
    True
    """
    owner = "set_auto_parallel_context"
    options = {_option(owner, name): value for name, value in kwargs.items()}
    for name, value in options.items():
        _check_option(owner, name, value)
    _chosen.update(options)


def get_auto_parallel_context(attr_key: str) -> Any:
    """Return an option. After `init`, `device_num` and `global_rank` default to the job's.

    >>> ms.get_auto_parallel_context("parallel_mode"), ms.get_auto_parallel_context("device_num")
    ('stand_alone', 1)
    """
    name = _option("get_auto_parallel_context", attr_key)
    if name in _chosen:
        return _chosen[name]
    if GlobalComm.INITED and name in ("device_num", "global_rank"):
        return get_group_size() if name == "device_num" else get_rank()
    return copy.copy(_DEFAULTS[name])


def reset_auto_parallel_context() -> None:
    """Restore the default of every option.

    >>> ms.set_auto_parallel_context(parallel_mode="data_parallel")
    >>> ms.reset_auto_parallel_context()
    >>> ms.get_auto_parallel_context("parallel_mode")
    'stand_alone'
    """
    _chosen.clear()


class _Accessors:
    """Has `get_x()`, `get_x_is_set()` and `set_x(value)` for each option x."""

    def __getattr__(self, method: str) -> Callable[..., Any]:
        verb, _, name = method.removesuffix("_is_set").partition("_")
        name = _OTHER_NAMES.get(name, name)
        if name not in _DEFAULTS or verb not in ("get", "set"):
            raise AttributeError(f"The parallel context has no method '{method}'.")
        if method.endswith("_is_set"):
            return lambda: name in _chosen
        if verb == "get":
            return lambda group=None: get_auto_parallel_context(name)
        return lambda value, group=None: set_auto_parallel_context(**{name: value})

    reset = staticmethod(reset_auto_parallel_context)


@functools.cache
def auto_parallel_context() -> _Accessors:
    """Return the options as an object with a getter and a setter for each.

    >>> from sporeling.parallel._auto_parallel_context import auto_parallel_context
    >>> auto_parallel_context().set_gradients_mean(True)
    >>> auto_parallel_context().get_gradients_mean()
    True
    """
    return _Accessors()
