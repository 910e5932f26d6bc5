"""MindSpore's deeper module paths, each of which is one of our modules under another name."""

import sys

# module -> its other paths, parents first
_ALIASES = {
    "common.dtype": "dtype",
    "_internals": "_c_expression _extends common._stub_tensor",
    "_autograd.function": "common._grad_function",
    "_autograd.hooks": "common.hook_handle",
    "_autograd.recomputation": "common.recompute",
    "runtime": "hal",
    "common.api": """
        common._decorator common.mutable common.lazy_inline common.no_inline common.jit_config
        common.symbol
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
    "ops._extension": """
        ops.signature ops.vm_impl_registry ops._primitive_cache ops._register_for_op
        ops._grad.grad_base ops._grad_experimental.grad_base
    """,
    "ops._grad_ops": "ops.operations._grad_ops",
    "ops._scalar_ops": "ops.operations._scalar_ops",
    "ops._sequence_ops": "ops.operations._sequence_ops",
    "ops._thor": "ops.operations._thor_ops",
    "ops._inner_ops": "ops.operations._inner_ops",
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
    "train.metrics": """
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
    "dataset.vision": "dataset.transforms.vision",
    "dataset.vision.c_transforms": "dataset.transforms.vision.c_transforms",
    "dataset.vision.py_transforms": "dataset.transforms.vision.py_transforms",
    "dataset": "dataset.core",
    "dataset.config": "dataset.core.config",
}
_SERVED_LAZILY = ("common.recompute", "ops.op_info_register")


def install() -> None:
    """Register the paths of the modules imported so far. A lazy package calls this again."""
    package = sys.modules["sporeling"]
    roots = [name for name in ("sporeling", "mindspore") if sys.modules.get(name) is package]
    for target, paths in _ALIASES.items():
        if (module := sys.modules.get(f"sporeling.{target}")) is None:
            continue
        for path in paths.split():
            # A function of the same name, as `ops.function.grad` is, keeps the attribute. An import
            # would overwrite it, unless it found the path already registered.
            sys.modules.update((f"{root}.{path}", module) for root in roots)
            parent, _, leaf = f"sporeling.{path}".rpartition(".")
            if path not in _SERVED_LAZILY:
                vars(sys.modules[parent]).setdefault(leaf, module)
