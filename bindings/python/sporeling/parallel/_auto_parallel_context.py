"""The process's parallel mode and its options."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

from sporeling import _arguments as check
from sporeling.communication.management import GlobalComm, _init_listeners, get_group_size, get_rank
from sporeling.parallel._sharding import checked
from sporeling.parallel._splitter import Settings, switch


class ParallelMode:
    """How work is split among processes. The members are plain strings.

    `STAND_ALONE` is the default. With `DATA_PARALLEL`, each process holds the whole model and reads
    its own share of the data. With `SEMI_AUTO_PARALLEL`, the strategies given to `shard` cut the
    model itself. `AUTO_PARALLEL` is the same, and needs `search_mode="sharding_propagation"`.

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
    # `_settings` reads some of the rest. The others only tune MindSpore, and are remembered.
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


def _check_option(owner: str, name: str, value: Any) -> None:
    if name != "dataset_strategy":
        check.typed(owner, name, value, type(_DEFAULTS[name]))
    elif isinstance(value, str):
        check.one_of(owner, name, value, ["data_parallel", "full_batch"])
    else:
        checked(owner, name, value)
    if name in ("device_num", "global_rank"):
        check.integer(owner, name, value, _DEFAULTS[name])
    if name == "parallel_mode":
        check.one_of(owner, name, value, ParallelMode.MODE_LIST)


def _splits(options: Mapping[str, Any]) -> bool:
    automatic = ParallelMode.SEMI_AUTO_PARALLEL, ParallelMode.AUTO_PARALLEL
    return options.get("parallel_mode") in automatic and get_group_size() > 1


def check_options(
    owner: str, given: Mapping[str, object], earlier: Mapping[str, object]
) -> dict[str, object]:
    """Return options under their own names, with those that say the same in other words."""
    options: dict[str, Any] = {_option(owner, name): value for name, value in given.items()}
    for name, value in options.items():
        _check_option(owner, name, value)
    if "dataset_strategy" in options:
        options["full_batch"] = options["dataset_strategy"] == "full_batch"
    elif "full_batch" in options:
        options["dataset_strategy"] = "full_batch" if options["full_batch"] else "data_parallel"
    for key in {"load_file", "save_file"} & options.get("strategy_ckpt_config", {}).keys():
        options[f"strategy_ckpt_{key}"] = options["strategy_ckpt_config"][key]
    every = {**_DEFAULTS, **earlier, **options}
    propagates = every["sharding_propagation"] or every["search_mode"] == "sharding_propagation"
    if _splits(every) and every["parallel_mode"] == ParallelMode.AUTO_PARALLEL and not propagates:
        rule = (
            "there is no search for strategies. Give them to `shard`, and use 'semi_auto_parallel'"
        )
        raise NotImplementedError(check.rule(owner, f"{rule} or 'sharding_propagation'"))
    if _splits(every) and every["pipeline_stages"] > 1:
        raise NotImplementedError(check.rule(owner, "there are no pipeline stages"))
    return options


def _settings() -> Settings:
    get = get_auto_parallel_context
    config = get("parallel_optimizer_config")
    most = config.get("optimizer_weight_shard_size", get("optimizer_weight_shard_size"))
    least_bytes = config.get("parallel_optimizer_threshold", 64) * 1024
    return Settings(
        get("dataset_strategy"),
        get("gradients_mean"),
        get("loss_repeated_mean"),
        (most, least_bytes) if get("enable_parallel_optimizer") else None,
        get("strategy_ckpt_load_file"),
        get("strategy_ckpt_save_file"),
        get("strategy_ckpt_config").get("only_trainable_params", True),
    )


def _choose(options: Mapping[str, object]) -> None:
    options = dict(options)
    _chosen.clear()
    _chosen.update(options)
    switch(_settings() if _splits(_chosen) else None)


@contextlib.contextmanager
def overriding(options: Mapping[str, object]) -> Iterator[None]:
    """Have these options, and the defaults of the others, until the block ends."""
    earlier = dict(_chosen)
    try:
        _choose(options)
        yield
    finally:
        _choose(earlier)


def set_auto_parallel_context(**kwargs: object) -> None:
    """Set `parallel_mode` and its options.

    Call it after `communication.init`, and before making the network and its training step.
    `gradients_mean` averages the processes' gradients, which are otherwise summed.
    `parameter_broadcast` starts all of them from the weights of rank 0. A split model also reads
    `dataset_strategy` or `full_batch`, `loss_repeated_mean`, `enable_parallel_optimizer` with
    `parallel_optimizer_config`, and `strategy_ckpt_config`. The other options have no effect.

    >>> ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
    >>> ms.get_auto_parallel_context("gradients_mean")
    True
    """
    _choose(_chosen | check_options("set_auto_parallel_context", kwargs, _chosen))


_init_listeners.append(set_auto_parallel_context)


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
    _choose({})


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
