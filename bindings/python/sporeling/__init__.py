"""An eager tensor runtime with tape autograd that runs MindSpore programs."""

import atexit as _atexit
import importlib as _importlib
import inspect as _inspect
import os as _os
from typing import Any as _Any

from sporeling import _core, common, communication, context, nn, ops, parallel, runtime
from sporeling._facade import _aliases
from sporeling._facade import _internals
from sporeling._facade import _refused
from sporeling._autograd.function import _Function
from sporeling._autograd.jacobians import jacfwd, jacrev, jvp, vjp, vmap
from sporeling.common._modes import _no_grad
from sporeling._autograd.queries import get_grad, grad, value_and_grad
from sporeling._autograd.recomputation import recompute
from sporeling.common import *
from sporeling.common._dlpack import from_dlpack, to_dlpack
from sporeling.common.dtype import bool, float, int
from sporeling.common.generator import seed
from sporeling.common.tensor import frombuffer, tensor
from sporeling.context import (
    COMPATIBLE,
    GRAPH_MODE,
    LAX,
    PYNATIVE_MODE,
    STRICT,
    ParallelMode,
    get_auto_parallel_context,
    get_context,
    get_num_threads,
    reset_auto_parallel_context,
    set_auto_parallel_context,
    set_context,
    set_deterministic,
    set_device,
    set_num_threads,
    set_recursion_limit,
)
from sporeling.ops.primitive import constexpr
from sporeling.parallel import (
    build_searched_strategy,
    get_algo_parameters,
    merge_sliced_parameter,
    reset_algo_parameters,
    set_algo_parameters,
)
from sporeling.runtime import (
    dispatch_threads_num,
    empty_cache,
    get_current_device,
    launch_blocking,
    ms_memory_recycle,
    run_check,
    set_cpu_affinity,
    set_memory,
    synchronize,
)

# `compat.install` replaces `__version__` with the MindSpore release that programs should assume.
__version__ = __sporeling_version__ = "0.1.0"

# Imported on first use, to keep `import sporeling` quick: module -> its names at the top level.
_LAZY = {
    "_checkparam": "",
    "amp": "",
    "boost": "",
    "compat": "",
    "dataset": "",
    "experimental": "",
    "log": "get_level get_log_config",
    "mint": "",
    "notebook": "",
    "numpy": "",
    "profiler": "Profiler",
    "scipy": "",
    "train": """
        Accuracy BackupAndRestore Callback CheckpointConfig ConfusionMatrix ConfusionMatrixMetric
        ConvertModelUtils CosineSimilarity DatasetHelper Dice DynamicLossScaleManager EarlyStopping
        F1 Fbeta FixedLossScaleManager History LambdaCallback LearningRateScheduler Loss LossMonitor
        LossScaleManager MAE MSE Metric Model ModelCheckpoint Perplexity Precision ROC Recall
        ReduceLROnPlateau RunContext SummaryCollector SummaryRecord TimeMonitor
        Top1CategoricalAccuracy Top5CategoricalAccuracy TopKCategoricalAccuracy
        async_ckpt_thread_status auc build_train_network connect_network_with_dataset data_sink
        get_metric_fn get_metrics load_checkpoint load_param_into_net names rearrange_inputs
        save_checkpoint
    """,
    "utils": "",
}
_LAZY_NAMES = " ".join(_LAZY.values()).split()


def _is_starred(name: str) -> _Any:
    # A star import must leave Python's own `bool`, `float` and `int` alone.
    hidden = name.startswith("_") or name in ("bool", "float", "int")
    return name == "dtype" or not (hidden or _inspect.ismodule(globals()[name]))


__all__ = list(filter(_is_starred, globals()))
__all__.extend(_LAZY_NAMES)


def __getattr__(name: str) -> _Any:
    for module, names in _LAZY.items():
        if name == module or name in names.split():
            imported = _importlib.import_module(f"{__name__}.{module}")
            return imported if name == module else getattr(imported, name)
    return _refused.refused_names(__name__)(name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY, *_LAZY_NAMES})


_aliases.install()
_atexit.register(_core.hold_kernels)
_os.register_at_fork(before=_core.hold_kernels, after_in_parent=_core.release_kernels)
