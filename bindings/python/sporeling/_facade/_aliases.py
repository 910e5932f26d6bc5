"""MindSpore's deeper module paths and second homes for names, all of which lead to ours."""

_IN_ENGINE = "datasets_text datasets_user_defined datasets_vision iterators samplers"
# module -> its other paths, parents first
ALIASES = {
    "common.dtype": "dtype _c_expression.typing",
    "_facade._checkparam": "_checkparam",
    "_facade._private.runtime_core": "_c_expression _extends common._stub_tensor",
    "_autograd.function": "common._grad_function",
    "_autograd.hooks": "common.hook_handle",
    "_autograd.recomputation": "common.recompute",
    "_facade._private.numpy_dtypes": "common.np_dtype",
    "_facade._private.processes": "multiprocessing",
    "runtime": "hal hal.device hal.event hal.memory hal.stream run_check",
    "device_context.ascend": """
        device_context.ascend.device device_context.ascend.op_debug
        device_context.ascend.op_precision device_context.ascend.op_tuning
    """,
    "device_context.cpu": "device_context.cpu.device device_context.cpu.op_tuning",
    "device_context.gpu": """
        device_context.gpu.device device_context.gpu.op_precision device_context.gpu.op_tuning
    """,
    "mint.nn.functional": "mint.functional",
    "parallel": "parallel.parameter_broadcast parallel.shard",
    "nn.wrap._auto_parallel": "parallel.auto_parallel",
    "profiler": "profiler.mstx profiler.profiling profiler.schedule",
    "train": "train.data_sink",
    "_autograd.compiling": """
        common.api common._decorator common.mutable common.lazy_inline common.no_inline
        common.jit_config common.symbol
    """,
    "communication.management": "communication._comm_helper",
    "ops": """
        ops.operations ops.functional ops.function ops.composite ops.auto_generate ops.deprecated
        ops.operations.array_ops ops.operations.math_ops ops.operations.nn_ops
        ops.operations.random_ops ops.operations.image_ops ops.operations.other_ops
        ops.operations.debug_ops ops.operations.linalg_ops ops.operations.comm_ops
        ops.operations.manually_defined ops.composite.base ops.auto_generate.gen_ops_prim
        ops.auto_generate.gen_ops_def ops.function.array_func ops.function.math_func
        ops.function.nn_func ops.function.random_func ops.function.image_func
        ops.function.clip_func ops.function.linalg_func ops.function.other_func
        ops.operations._quant_ops ops.operations.control_ops ops.operations.inner_ops
        ops.operations.sparse_ops ops.operations.spectral_ops ops.operations.custom_ops
        ops.operations.manually_defined.ops_def ops.function.comm_func ops.function.debug_func
        ops.function.grad ops.function.grad.grad_func ops.function.parameter_func
        ops.function.sparse_func ops.function.spectral_func ops.function.vmap_func
        ops.composite.array_ops ops.composite.clip_ops ops.composite.math_ops
        ops.composite.random_ops ops.op_info_register ops._grad ops._grad_experimental
        ops.function.fft_func ops.operations._embedding_cache_ops ops.composite.multitype_ops
        ops.composite.multitype_ops.zeros_like_impl ops.composite.multitype_ops.ones_like_impl
    """,
    "ops.machinery._extension": """
        ops.signature ops.vm_impl_registry ops._primitive_cache ops._register_for_op
        ops._grad.grad_base ops._grad_experimental.grad_base
    """,
    "_facade._grad_ops": "ops.operations._grad_ops",
    "_facade._scalar_ops": "ops.operations._scalar_ops",
    "_facade._sequence_ops": "ops.operations._sequence_ops",
    "ops.linalg._thor": "ops.operations._thor_ops",
    "_facade._inner_ops": "ops.operations._inner_ops",
    "nn": """
        nn.layer nn.layer.activation nn.layer.basic nn.layer.container nn.layer.conv
        nn.layer.embedding nn.layer.normalization nn.layer.pooling nn.layer.rnns nn.layer.math
        nn.layer.image nn.layer.padding nn.layer.transformer nn.loss nn.loss.loss nn.utils
        nn.layer.combined nn.layer.dense nn.layer.quant nn.layer.rnn_cells nn.layer.timedistributed
        nn.layer.channel_shuffle nn.layer.lstm nn.layer.thor_layer nn.grad nn.grad.cell_grad
        nn.sparse nn.utils.init
    """,
    "nn.optim": """
        nn.optim.ada_grad nn.optim.adadelta nn.optim.adafactor nn.optim.adam nn.optim.adamax
        nn.optim.asgd nn.optim.ftrl nn.optim.lamb nn.optim.lars nn.optim.lazyadam nn.optim.momentum
        nn.optim.proximal_ada_grad nn.optim.rmsprop nn.optim.rprop nn.optim.sgd nn.optim.thor
    """,
    "nn.metrics.metric": "train.metrics.metric",
    "nn.metrics": """
        train.metrics
        train.metrics.accuracy train.metrics.auc train.metrics.confusion_matrix train.metrics.dice
        train.metrics.cosine_similarity train.metrics.error train.metrics.fbeta train.metrics.loss
        train.metrics.perplexity train.metrics.precision train.metrics.recall train.metrics.roc
        train.metrics.topk
    """,
    "train.callback": """
        train.callback._backup_and_restore train.callback._early_stop train.callback._history
        train.callback._lambda_callback train.callback._loss_monitor train.callback._time_monitor
        train.callback._lr_scheduler_callback train.callback._reduce_lr_on_plateau
    """,
    "train.model": "train.parallel_utils",
    "train.quant": """
        train.quant.quant train.quant.quant_utils compression compression.common compression.quant
        compression.common.constant compression.quant.qat compression.quant.quant_utils
        compression.quant.quantizer
    """,
    "dataset.audio": "dataset.audio.transforms",
    "dataset.vision": "dataset.transforms.vision",
    "dataset.vision.transforms": """
        dataset.vision.c_transforms dataset.transforms.vision.c_transforms
    """,
    "dataset.transforms.transforms": "dataset.transforms.c_transforms",
    "dataset.vision.py_transforms": "dataset.transforms.vision.py_transforms",
    "dataset": "dataset.core",
    "dataset.engine": """
        dataset.engine.datasets dataset.engine.datasets_standard_format dataset.datasets
    """,
    **{f"dataset.engine.{name}": f"dataset.{name}" for name in _IN_ENGINE.split()},
    "dataset.debug": "dataset.debug.debug_hook dataset.debug.pre_defined_hook",
    "mindrecord": "mindrecord.common mindrecord.common.exceptions mindrecord.mindpage",
    "dataset.text": "dataset.text.transforms",
    "dataset.dataloader": """
        dataset.dataloader.dataloader dataset.dataloader.dataset dataset.dataloader.distributed
        dataset.dataloader.sampler
    """,
    "dataset.config": "dataset.core.config",
}

# Paths whose parent has a function or a class of the same name, which keeps the attribute
SHADOWED = """
    common.lazy_inline common.mutable common.no_inline common.recompute ops.op_info_register
    parallel.parameter_broadcast parallel.shard profiler.mstx profiler.schedule run_check
    train.data_sink
""".split()
# Private modules of ours that have MindSpore's path
PRIVATE = """
    parallel._auto_parallel_context parallel._cost_model_context train.callback._callback
    train.callback._checkpoint train.callback._summary_collector
""".split()
# Modules of one file that have paths below them
PACKAGES = """
    _facade._private.processes _facade._private.runtime_core dataset.debug device_context.ascend
    device_context.cpu device_context.gpu mint.optim nn.probability.distribution onnx runtime
    nn.probability.bijector train.quant train.train_thor
""".split()

# Functions of `mint` that are in `ops` too, with `_ext` after their names.
EXTENDED = {
    "mint": """
        acos acosh addbmm addcmul addmm addmv amax amin arange arccos arccosh arcsin arcsinh arctan
        arctan2 argmax argmin argsort asin asinh atan atan2 baddbmm bernoulli bincount bitwise_and
        bitwise_or bitwise_xor bmm chunk cummin cumsum diag diff einsum float_power frac full
        full_like gather histc index_select inverse isnan isneginf linspace log10 log2 logaddexp
        logsumexp max median meshgrid min mm mul multinomial norm normal ones_like outer pow rand
        rand_like randint randint_like randn randn_like randperm remainder repeat_interleave
        scatter_add sort split stack std std_mean topk trace tril unbind unique var var_mean
        zeros_like
    """,
    "mint.linalg": "matrix_norm vector_norm",
    "mint.nn.functional": """
        adaptive_avg_pool2d avg_pool1d avg_pool2d avg_pool3d batch_norm conv2d cross_entropy dropout
        dropout2d flatten fold glu interpolate kl_div l1_loss leaky_relu log_softmax logsigmoid
        max_pool2d max_unpool2d mish mse_loss nll_loss one_hot pad selu softmax softplus unfold
    """,
}

# The packages that are imported on first use
LAZY = """
    amp boost compat dataset device_context experimental golden log mindrecord mint notebook
    numpy onnx profiler programs scipy train utils
""".split()
# module -> those that hold what its `__all__` lists and it has not imported, to keep that quick
DEFERRED = {
    "sporeling": "train profiler log mindrecord ops.indexing._sparse_tensors programs",
    "nn": "nn.metrics nn.quantization._observers nn.quantization._layers nn.linalg._sparse",
    "ops": """
        ops.sequence._cached_attention ops.control._custom _autograd.taylor
        ops.indexing._sparse_functions
    """,
}
# (module, a module built on it) -> names of the second that MindSpore has in the first too
BORROWED = {
    ("common", "_autograd.compiling"): """
        JitConfig Symbol enable_dynamic jit jit_class lazy_inline ms_class ms_function mutable
        no_inline
    """,
    ("common", "_autograd.recomputation"): "recompute",
    ("_autograd.compiling", "_facade._private.decorators"): "_function_forbid_reuse deprecated",
    ("_autograd.compiling", "_facade._private.executor"): """
        _cell_graph_executor _executor _pynative_executor
    """,
    ("_c_expression.amp", "_facade._private.training"): "AmpLevel",
    ("_check_jit_forbidden_api", "_facade._private.decorators"): "jit_forbidden_register",
    ("_facade._checkparam", "_facade._private.decorators"): "args_type_check",
    ("_facade._inner_ops", "ops"): "Receive Send",
    ("dataset.text", "_facade._private.data"): "Implementation TextTensorOperation",
    ("dataset", "_facade._private.data"): "Implementation",
    ("dataset.transforms.transforms", "_facade._private.data"): """
        Implementation PyTensorOperation TensorOperation
    """,
    ("parallel", "train._sliced_checkpoints"): """
        convert_checkpoint_by_rank convert_checkpoints load_distributed_checkpoint
        rank_list_for_convert rank_list_for_transform transform_checkpoint_by_rank
        transform_checkpoints
    """,
    ("train.serialization", "train._sliced_checkpoints"): "load_distributed_checkpoint",
    ("ops", "parallel"): "reshard",
    ("log", "_facade._private.decorators"): "_LogActionOnce _get_logger",
    ("nn", "_facade._private.layers"): "_gru_cell _lstm_cell _rnn_relu_cell _rnn_tanh_cell",
    ("ops", "_facade._private.layers"): """
        _check_attn_mask_shape _check_kpm_shape _check_qkv_shape _get_seed _in_projection
        _in_projection_packed _inner_dropout _inner_pad _interploate_ext_make_tuple
        _interpolate_ext_scale_factor_convert_size _set_prim_op_user_data linear
    """,
    ("parallel._transformer.layers", "_facade._private.decorators"): """
        _args_type_validator_check _valid_type_checks _valid_value_checks
    """,
    ("train.amp", "_facade._private.training"): """
        AMP_BLACK_LIST AMP_WHITE_LIST _auto_black_list _auto_mixed_precision_rewrite
        _auto_white_list
    """,
    ("train.callback._callback", "_facade._private.training"): "_handle_loss",
    ("train.serialization", "_facade._private.training"): """
        _exec_save _load_dismatch_prefix_params _parse_ckpt_proto
    """,
    ("common", "_autograd.saving"): "register_saved_tensors_hooks saved_tensors_hooks",
    **{
        (home, "ops.indexing._sparse_tensors"): "COOTensor CSRTensor SparseTensor"
        for home in ("common", "common.sparse_tensor", "common.tensor")
    },
    ("common.tensor", "common.sparse_tensor"): "RowTensor",
    (
        "parallel",
        "train.serialization",
    ): "ckpt_to_safetensors load_checkpoint_async safetensors_to_ckpt",
    ("train", "programs"): "export load",
    ("train.serialization", "programs"): "export load",
    ("common", "context"): "set_recursion_limit",
    ("common", "runtime"): "ms_memory_recycle",
    ("sporeling", "runtime"): """
        max_memory_allocated max_memory_reserved memory_allocated memory_reserved memory_stats
        memory_summary reset_max_memory_allocated reset_max_memory_reserved reset_peak_memory_stats
        set_kernel_launch_capture set_kernel_launch_group
    """,
    ("dataset.engine.datasets_vision", "dataset.engine"): """
        CelebADataset CocoDataset FakeImageDataset ManifestDataset RandomDataset VOCDataset
    """,
}
# `auto_generate` and the public modules of primitives hold many of these too.
INNER_OPS = "_grad_ops _inner_ops _mint_primitives _scalar_ops _sequence_ops"
# module -> the one whose refusals it shares
REFUSES_LIKE = {
    "dataset.engine": "dataset",
    "nn.wrap.cell_wrapper": "nn",
    "nn.wrap.loss_scale": "nn",
}
