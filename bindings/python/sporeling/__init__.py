"""An eager tensor runtime with tape autograd that runs MindSpore programs."""

import atexit as _atexit
import os as _os
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING

# First, since it adds to each module as that is imported.
from sporeling._facade import _importing

# isort: split
# What `__all__` leaves out is public to pyright only in the form `name as name`.
from sporeling import (
    _core, common as common, communication as communication, context as context, nn as nn,
    ops as ops, parallel as parallel, runtime as runtime,
)  # fmt: skip
from sporeling._autograd.compiling import (
    JitConfig, Symbol, enable_dynamic, jit, jit_class, lazy_inline, ms_class, ms_function, mutable,
    no_inline,
)  # fmt: skip
from sporeling._autograd.function import _Function
from sporeling._autograd.batching import vmap
from sporeling._autograd.jacobians import jacfwd, jacrev, jvp, vjp
from sporeling._autograd.queries import get_grad, grad, value_and_grad
from sporeling._autograd.recomputation import recompute
from sporeling._autograd.saving import register_saved_tensors_hooks, saved_tensors_hooks
from sporeling.common import (
    Generator, Int, Parameter, ParameterTuple, RowTensor, Tensor, TensorType, Type, UntypedStorage,
    bfloat16, bool_, byte, cdouble, cfloat, complex64, complex128, default_generator, double,
    dtype_to_nptype, dtype_to_pytype, float16, float32, float64, float_, from_numpy,
    get_py_obj_dtype, get_rng_state, get_seed, half, initial_seed, int8, int16, int32, int64, int_,
    intc, intp, is_tensor, issubclass_, list_, long, manual_seed, number, number_type,
    pytype_to_dtype, set_rng_state, set_seed, short, single, string, tensor_type, tuple_, type_none,
    ubyte, uint, uint8, uint16, uint32, uint64, uintc, uintp, ushort,
)  # fmt: skip
from sporeling.common._dlpack import from_dlpack, to_dlpack
from sporeling.common._modes import _no_grad
from sporeling.common.dtype import bool as bool, float as float, int as int
from sporeling.common.generator import seed
from sporeling.common.tensor import frombuffer, tensor
from sporeling.context import (
    COMPATIBLE, GRAPH_MODE, LAX, PYNATIVE_MODE, STRICT, ParallelMode, get_auto_parallel_context,
    get_context, get_num_threads, reset_auto_parallel_context, set_auto_parallel_context,
    set_context, set_deterministic, set_device, set_num_threads, set_recursion_limit,
)  # fmt: skip
from sporeling.ops.primitive import constexpr
from sporeling.parallel import (
    Layout, build_searched_strategy, get_algo_parameters, merge_sliced_parameter,
    reset_algo_parameters, reshard, set_algo_parameters, shard,
)  # fmt: skip
from sporeling.runtime import (
    dispatch_threads_num, empty_cache, get_current_device, launch_blocking, ms_memory_recycle,
    run_check, set_cpu_affinity, set_memory, synchronize,
)  # fmt: skip

if _TYPE_CHECKING:  # At run time the facade imports these on first use.
    from sporeling import (
        amp as amp, boost as boost, compat as compat, dataset as dataset,
        device_context as device_context, experimental as experimental, golden as golden,
        log as log, mindrecord as mindrecord, mint as mint, notebook as notebook, numpy as numpy,
        onnx as onnx, profiler as profiler, programs as programs, scipy as scipy, train as train,
        utils as utils,
    )  # fmt: skip
    from sporeling.common import dtype
    from sporeling.log import get_level, get_log_config
    from sporeling.mindrecord import FileReader, FileWriter, MindPage
    from sporeling.ops.indexing._sparse_tensors import COOTensor, CSRTensor, SparseTensor
    from sporeling.profiler import Profiler
    from sporeling.programs import export, load
    from sporeling.train import (
        F1, MAE, MSE, ROC, Accuracy, BackupAndRestore, BleuScore, Callback, CheckpointConfig,
        ConfusionMatrix, ConfusionMatrixMetric, ConvertModelUtils, ConvertNetUtils,
        CosineSimilarity, DatasetHelper, Dice, DynamicLossScaleManager, EarlyStopping, Fbeta,
        FixedLossScaleManager, HausdorffDistance, History, LambdaCallback, LearningRateScheduler,
        Loss, LossMonitor, LossScaleManager, MeanSurfaceDistance, Metric, Model, ModelCheckpoint,
        OcclusionSensitivity, Perplexity, Precision, Recall, ReduceLROnPlateau,
        RootMeanSquareDistance, RunContext, SummaryCollector, SummaryRecord, TimeMonitor,
        Top1CategoricalAccuracy, Top5CategoricalAccuracy, TopKCategoricalAccuracy,
        async_ckpt_thread_status, auc, build_train_network, ckpt_to_safetensors,
        connect_network_with_dataset, data_sink, get_metric_fn, get_metrics, load_checkpoint,
        load_checkpoint_async, load_distributed_checkpoint, load_param_into_net, names,
        rank_list_for_transform, rearrange_inputs, safetensors_to_ckpt, save_checkpoint,
        transform_checkpoint_by_rank, transform_checkpoints,
    )  # fmt: skip

# A star import must leave Python's own `bool`, `float` and `int` alone.
__all__ = [
    "COMPATIBLE", "F1", "GRAPH_MODE", "LAX", "MAE", "MSE", "PYNATIVE_MODE", "ROC", "STRICT",
    "Accuracy", "BackupAndRestore", "BleuScore", "COOTensor", "CSRTensor", "Callback",
    "CheckpointConfig", "ConfusionMatrix", "ConfusionMatrixMetric", "ConvertModelUtils",
    "ConvertNetUtils", "CosineSimilarity", "DatasetHelper", "Dice", "DynamicLossScaleManager",
    "EarlyStopping", "Fbeta", "FileReader", "FileWriter", "FixedLossScaleManager", "Generator",
    "HausdorffDistance", "History", "Int", "JitConfig", "LambdaCallback", "Layout",
    "LearningRateScheduler", "Loss", "LossMonitor", "LossScaleManager", "MeanSurfaceDistance",
    "Metric", "MindPage", "Model", "ModelCheckpoint", "OcclusionSensitivity", "ParallelMode",
    "Parameter", "ParameterTuple", "Perplexity", "Precision", "Profiler", "Recall",
    "ReduceLROnPlateau", "RootMeanSquareDistance", "RowTensor", "RunContext", "SparseTensor",
    "SummaryCollector", "SummaryRecord", "Symbol", "Tensor", "TensorType", "TimeMonitor",
    "Top1CategoricalAccuracy", "Top5CategoricalAccuracy", "TopKCategoricalAccuracy", "Type",
    "UntypedStorage", "async_ckpt_thread_status", "auc", "bfloat16", "bool_",
    "build_searched_strategy", "build_train_network", "byte", "cdouble", "cfloat",
    "ckpt_to_safetensors", "complex64", "complex128", "connect_network_with_dataset", "constexpr",
    "data_sink", "default_generator", "dispatch_threads_num", "double", "dtype", "dtype_to_nptype",
    "dtype_to_pytype", "empty_cache", "enable_dynamic", "export", "float16", "float32", "float64",
    "float_", "from_dlpack", "from_numpy", "frombuffer", "get_algo_parameters",
    "get_auto_parallel_context", "get_context", "get_current_device", "get_grad", "get_level",
    "get_log_config", "get_metric_fn", "get_metrics", "get_num_threads", "get_py_obj_dtype",
    "get_rng_state", "get_seed", "grad", "half", "initial_seed", "int8", "int16", "int32", "int64",
    "int_", "intc", "intp", "is_tensor", "issubclass_", "jacfwd", "jacrev", "jit", "jit_class",
    "jvp", "launch_blocking", "lazy_inline", "list_", "load", "load_checkpoint",
    "load_checkpoint_async", "load_distributed_checkpoint", "load_param_into_net", "long",
    "manual_seed", "merge_sliced_parameter", "ms_class", "ms_function", "ms_memory_recycle",
    "mutable", "names", "no_inline", "number", "number_type", "pytype_to_dtype",
    "rank_list_for_transform", "rearrange_inputs", "recompute", "register_saved_tensors_hooks",
    "reset_algo_parameters", "reset_auto_parallel_context", "reshard", "run_check",
    "safetensors_to_ckpt", "save_checkpoint", "saved_tensors_hooks", "seed", "set_algo_parameters",
    "set_auto_parallel_context", "set_context", "set_cpu_affinity", "set_deterministic",
    "set_device", "set_memory", "set_num_threads", "set_recursion_limit", "set_rng_state",
    "set_seed", "shard", "short", "single", "string", "synchronize", "tensor", "tensor_type",
    "to_dlpack", "transform_checkpoint_by_rank", "transform_checkpoints", "tuple_", "type_none",
    "ubyte", "uint", "uint8", "uint16", "uint32", "uint64", "uintc", "uintp", "ushort",
    "value_and_grad", "vjp", "vmap",
]  # fmt: skip

# `compat.install` replaces `__version__` with the MindSpore release that programs should assume.
__version__ = __sporeling_version__ = "0.1.0"


def _html_of(self: Tensor | nn.Cell) -> str | None:
    from sporeling.notebook._display import html_of

    return html_of(self)


for _kind in Tensor, nn.Cell:
    _kind._repr_html_ = _html_of  # type: ignore[union-attr]
_importing.furnish(_sys.modules[__name__])
_importing.register_paths()
_atexit.register(_core.hold_kernels)
_os.register_at_fork(before=_core.hold_kernels, after_in_parent=_core.release_kernels)
