"""The models of `programs_pytorch`, under `torch.compile` and in the inference engines."""

import sys
from collections.abc import Callable
from importlib import metadata

import numpy as np
import torch
from torch import Tensor, nn

import programs_pytorch

Engine = Callable[[list[np.ndarray]], list[np.ndarray]]


class Inductor(programs_pytorch.Runtime):
    def compiled(self, op: Callable[..., object]) -> Callable[..., object]:
        torch.compiler.reset()
        if isinstance(op, programs_pytorch.Training):
            op.net.compile()
            return op
        # Freezing folds batch norms and packs weights, as the engines do.
        compiled = torch.compile(
            self.prepare(op), options={"freezing": not torch.is_grad_enabled()}
        )
        # No module, which the worker would give its weights a second time.
        return lambda *inputs: compiled(*inputs)


def in_onnxruntime(model: bytes, threads: int) -> Engine:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    names = [given.name for given in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def in_openvino(model: bytes, threads: int) -> Engine:
    sys.modules["openvino_telemetry"] = None  # Or the import would report itself to its makers.
    import openvino

    # By default it would compute in bfloat16 where the processor can.
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    core = openvino.Core()
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    return lambda inputs: list(request.infer(inputs, share_inputs=True).values())


class Exported(programs_pytorch.Runtime):
    """Exports to ONNX at the first call."""

    def __init__(self, threads: int, engine: str) -> None:
        super().__init__(threads, tuned=False)
        self.version = metadata.version(engine)
        load = {"onnxruntime": in_onnxruntime, "openvino": in_openvino}[engine]
        self.load = lambda model: load(model, threads)

    def compiled(self, op: Callable[..., object]) -> Callable[..., object]:
        module = self.prepare(op)
        if not isinstance(module, nn.Module):
            raise TypeError("it takes only models for inference")
        engines: list[Engine] = []

        def run(*inputs: Tensor) -> list[np.ndarray]:
            if not engines:
                model = torch.onnx.export(module.eval(), inputs).model_proto
                engines.append(self.load(model.SerializeToString()))
            return engines[0]([x.numpy() for x in inputs])

        return run
