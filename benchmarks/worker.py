"""The process that holds one runtime and answers the harness: `worker.py RUNTIME THREADS`."""

import ast
import gc
import os
import pickle
import sys
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from workload import Input, Workload

SAMPLED_VALUES = 100_000


class NumPyRuntime:
    api = "numpy"

    def __init__(self) -> None:
        self.version = np.__version__

    def enter(self, workload: Workload) -> dict[str, Any]:
        return {"np": np}

    def tensor(self, array: np.ndarray, dtype: str) -> np.ndarray:
        return array.astype(dtype)

    def array(self, tensor: np.ndarray) -> np.ndarray:
        return tensor

    def wait(self) -> None:
        pass


def start_runtime(name: str, threads: int) -> Any:
    if name == "numpy":
        return NumPyRuntime()
    if name == "llama_cpp":
        import programs_llama_cpp

        return programs_llama_cpp.Runtime(threads)
    if name in ("pytorch-compiled", "onnxruntime", "openvino"):
        from programs_compiled import Exported, Inductor

        return Inductor(threads, True) if name.startswith("pytorch") else Exported(threads, name)
    if name.startswith("pytorch"):
        import programs_pytorch

        return programs_pytorch.Runtime(threads, tuned=name == "pytorch-tuned")
    if name.startswith("sporeling"):
        import sporeling.compat

        sporeling.compat.install()
        sporeling.set_num_threads(threads)
    else:
        import mindspore

        mindspore.device_context.cpu.op_tuning.threads_num(threads)
    import programs_mindspore

    return programs_mindspore.Runtime(traces=name == "sporeling-traced")


def leaves(result: Any) -> Iterator[Any]:
    if isinstance(result, tuple | list):
        for part in result:
            yield from leaves(part)
    else:
        yield result


def sample(array: np.ndarray) -> np.ndarray:
    """A bounded number of values, spread evenly from the first to the last."""
    places = np.linspace(0, array.size - 1, min(array.size, SAMPLED_VALUES)).astype(np.int64)
    return array.flat[places].astype(np.result_type(array, np.float64))


class Program:
    """A workload made ready to run in one runtime."""

    def __init__(self, runtime: Any, workload: Workload) -> None:
        self.runtime, self.workload = runtime, workload
        self.names = runtime.enter(workload)
        for name, given in workload.inputs.items():
            self.names[name] = self.make_input(name, given) if isinstance(given, Input) else given
        *setup, last = ast.parse(getattr(workload, runtime.api)).body
        exec(ast.unparse(ast.Module(setup, [])), self.names)
        for node in ast.walk(last):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Call):
                self.names["op"] = runtime.prepare(eval(ast.unparse(node.func), self.names))
                node.func = ast.Name("op")
                break
        self.expression = ast.unparse(last)
        if workload.variables:
            self.differentiate(", ".join(workload.variables))
        # timeit inlines the expression: a wrapper's call would rival the smallest ops.
        self.timer = timeit.Timer(self.expression, "import gc; gc.enable()", globals=self.names)

    def differentiate(self, variables: str) -> None:
        """Time the gradient too. The cube of the first output is what arrives at it."""
        source = f"lambda {variables}: {self.expression}"
        result = eval(self.expression, self.names)
        if isinstance(result, tuple | list):
            source, result = f"{source}[0]", result[0]
        function, layer = eval(source, self.names), self.names.get("op")
        self.names["gradient"] = self.runtime.gradient(function, layer, result * result * result)
        self.expression = f"gradient({variables})"

    def make_input(self, name: str, given: Input) -> Any:
        dtype = {"value": self.workload.dtype, "index": "index", "mask": "bool"}[given.kind]
        return self.runtime.tensor(given.draw(name, dtype), dtype)

    def result(self) -> list[tuple[tuple[int, ...], np.ndarray]]:
        """The shape and a sample of each output. A callable may offer a `checked` form."""
        op, runtime = self.names.get("op"), self.runtime
        outputs = eval(self.expression, self.names | {"op": getattr(op, "checked", op)})
        arrays = [
            np.asarray(each) if isinstance(each, float | int | np.ndarray) else runtime.array(each)
            for each in leaves(outputs)
        ]
        return [(array.shape, sample(array)) for array in arrays]

    def seconds_per_call(self, calls: int) -> float:
        start = time.perf_counter()
        self.timer.timeit(calls)
        self.runtime.wait()
        return (time.perf_counter() - start) / calls


class Service:
    """The requests that the harness may make."""

    def __init__(self, name: str, threads: int) -> None:
        self.name, self.threads = name, threads

    def start(self) -> str:
        self.runtime = start_runtime(self.name, self.threads)
        gc.freeze()  # So that collecting between workloads does not walk the imported modules.
        return self.runtime.version

    def public_names(self) -> set[str]:
        return self.runtime.public_names()

    def load(self, workload: Workload) -> None:
        self.program = Program(self.runtime, workload)

    def result(self) -> list[tuple[tuple[int, ...], np.ndarray]]:
        return self.program.result()

    def time(self, calls: int) -> float:
        return self.program.seconds_per_call(calls)

    def rehearse(self, threads: int, calls: int) -> tuple[float, list[float]]:
        """The time of some calls in Sporeling, and of their regions by the count of pieces."""
        from sporeling import _core

        def timed() -> tuple[float, list[float]]:
            start = time.perf_counter()
            regions = _core.rehearse(lambda: self.time(calls))
            return time.perf_counter() - start, regions

        _core.set_num_threads(threads)
        best = min(timed() for _ in range(4))
        _core.set_num_threads(self.threads)
        return best

    def unload(self) -> None:
        del self.program
        gc.collect()

    def peak_bytes(self) -> int:
        # getrusage would report the parent's peak where that is higher.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def main() -> None:
    service = Service(sys.argv[1], int(sys.argv[2]))
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a runtime prints must stay out of the replies.
    while sys.stdin.buffer.peek(1):
        request, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = None, getattr(service, request)(*arguments)
        except Exception as error:
            reply = f"{type(error).__name__}: {error}", None
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    main()
