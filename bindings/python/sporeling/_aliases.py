"""MindSpore's deeper module paths, each of which is one of our modules under another name."""

import sys

# module -> its other paths, parents first
_ALIASES = {
    "common.dtype": "dtype",
    "_internals": "_c_expression _extends common._stub_tensor",
    "runtime": "hal",
    "common.api": "common._decorator common.mutable common.lazy_inline",
    "ops": """
        ops.operations ops.functional ops.function ops.composite ops.auto_generate ops.deprecated
        ops.operations.array_ops ops.operations.math_ops ops.operations.nn_ops
        ops.operations.random_ops ops.operations.image_ops ops.operations.other_ops
        ops.operations.debug_ops ops.operations.linalg_ops ops.operations.comm_ops
        ops.operations.manually_defined ops.composite.base ops.auto_generate.gen_ops_prim
        ops.auto_generate.gen_ops_def ops.function.array_func ops.function.math_func
        ops.function.nn_func ops.function.random_func ops.function.image_func
        ops.function.clip_func ops.function.linalg_func ops.function.other_func
        ops.operations._quant_ops
    """,
    "ops._grad_ops": "ops.operations._grad_ops",
    "ops._thor": "ops.operations._thor_ops",
    "ops._inner_ops": "ops.operations._inner_ops",
    "nn": """
        nn.layer nn.layer.activation nn.layer.basic nn.layer.container nn.layer.conv
        nn.layer.embedding nn.layer.normalization nn.layer.pooling nn.layer.rnns nn.layer.math
        nn.layer.image nn.layer.padding nn.layer.transformer nn.loss nn.loss.loss
        nn.layer.combined nn.layer.dense nn.layer.quant nn.layer.rnn_cells nn.layer.timedistributed
    """,
    "nn.optim": """
        nn.optim.ada_grad nn.optim.adadelta nn.optim.adafactor nn.optim.adam nn.optim.adamax
        nn.optim.asgd nn.optim.ftrl nn.optim.lamb nn.optim.lars nn.optim.lazyadam nn.optim.momentum
        nn.optim.proximal_ada_grad nn.optim.rmsprop nn.optim.rprop nn.optim.sgd nn.optim.thor
    """,
}


def install() -> None:
    """Register the paths. Their targets have been imported."""
    for target, paths in _ALIASES.items():
        module = sys.modules[f"sporeling.{target}"]
        for path in paths.split():
            parent, _, leaf = f"sporeling.{path}".rpartition(".")
            sys.modules[f"{parent}.{leaf}"] = module
            # A function of the same name, as `common.mutable` is, keeps the attribute.
            vars(sys.modules[parent]).setdefault(leaf, module)
