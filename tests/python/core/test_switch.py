"""Running MindSpore programs: the runner, the import switch and the context."""

import os
import subprocess
import sys

import pytest

import sporeling as ms

PROGRAM = """
import sys
import mindspore
import mindspore.ops.operations.nn_ops as nn_ops
from mindspore import context
from mindspore.common.tensor import Tensor
from mindspore.ops.function.grad import grad
import sporeling

context.set_context(mode=context.GRAPH_MODE, device_target="GPU", save_graphs=False)
assert mindspore is sporeling and nn_ops is sporeling.ops and Tensor is sporeling.Tensor
assert mindspore.__version__ == mindspore.version.__version__ == "2.7.0"
assert mindspore.ops.grad is grad is sporeling.grad
print(__name__, sys.argv[1:], context.get_context("device_target"))
"""


def python(*arguments, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "SPORELING_DEVICE"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("target", [["program.py"], ["-m", "program"]])
def test_runner(tmp_path, target):
    (tmp_path / "program.py").write_text(PROGRAM)
    arguments = ["--device", "x", "-m", "--", "y"]
    result = python("-m", "sporeling", "--device", "CPU", *target, *arguments, cwd=tmp_path)
    assert (result.stdout, result.stderr) == (f"__main__ {arguments} CPU\n", "")


WITH_WORKERS = """
import multiprocessing, os, sys
import mindspore.ops.operations as P
from mindspore import Tensor

def square(x):
    return P.Square()(Tensor(x)).item()

if __name__ == "__main__":
    os.chdir("..")
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(pool.map_async(square, [2, 3]).get(60), os.path.dirname(__file__))
"""


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_script_knows_its_folder_and_its_workers_keep_the_switch(tmp_path, method):
    (tmp_path / "program.py").write_text(WITH_WORKERS)
    result = python("-m", "sporeling", "program.py", method, cwd=tmp_path)
    assert (result.stdout, result.stderr) == (f"[4, 9] {tmp_path}\n", "")


def test_an_absent_device_names_the_remedy(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    assert "SPORELING_DEVICE=CPU" in python("-m", "sporeling", "program.py", cwd=tmp_path).stderr


def test_importing_is_quiet_light_and_shadows_nothing():
    unwanted = "{'mindspore', 'PIL', 'google', 'safetensors', 'mpi4py', 'sporeling.dataset'}"
    result = python("-c", f"import sys, sporeling; print({unwanted} & sys.modules.keys())")
    assert (result.stdout, result.stderr) == ("set()\n", "")


@pytest.mark.parametrize(
    ("module", "wanted"),
    [
        ("", "Tensor float32 dtype set_context Model load_checkpoint Profiler"),
        (".nn", "Dense Adam Accuracy"),
        (".amp", "all_finite auto_mixed_precision FixedLossScaleManager"),
        (".context", "set_context ParallelMode"),
        (".dataset", "MnistDataset"),
        (".train", "Model"),
    ],
)
def test_a_star_import_gives_the_api_and_no_plumbing(module, wanted):
    exec(f"from sporeling{module} import *", names := {})
    assert set(wanted.split()) <= names.keys()
    assert names.keys().isdisjoint("bool float int numpy os check Any refused_names".split())


def test_bad_options():
    with pytest.raises(ValueError, match="no_such_option"):
        ms.set_context(no_such_option=1)
    with pytest.raises(ValueError, match="mode"):
        ms.set_context(mode=7)
    with pytest.raises(NotImplementedError, match="print_file_path"):
        ms.set_context(print_file_path="out.pb")


def test_refused_names_import_and_raise():
    from sporeling import save_mindir

    with pytest.raises(NotImplementedError, match="export"):
        save_mindir(None)


def test_compilation_decorators_run_eagerly():
    @ms.ms_function
    @ms.jit(jit_level="O1")
    @ms.ops.constexpr
    def double(x):
        return x * 2

    assert double(ms.Tensor(2)).item() == 4
