"""Imports the modules named on the command line, in order, and checks the installed Sporeling."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path


def check_contents(package):
    assert package.is_relative_to(Path(sys.prefix).resolve()), package
    names = [path.name for path in package.rglob("*")]
    assert {"_core.pyi", "py.typed"} <= set(names)
    assert len([name for name in names if re.match(r"_core\..*so$", name)]) == 1
    assert [name for name in names if re.search(r"acl_double|\.(h|cpp|a|cmake)$", name)] == []


def check_licences(package):
    files = [path for path in importlib.metadata.files("sporeling") if "licenses" in path.parts]
    texts = " ".join(" ".join(path.read_text().split()) for path in files)
    for words in [
        "Apache License Version 2.0",
        "Mozilla Public License Version 2.0",
        "GNU GENERAL PUBLIC LICENSE Version 3",
        "GCC RUNTIME LIBRARY EXCEPTION",
        "Wenzel Jakob",  # pybind11
        "(oneTBB) Third Party Programs File",
        "libjpeg-turbo Licenses",
        "QuantStack",  # xsimd
    ]:
        assert words in texts, words
    index = next(path for path in files if path.name == "README.md").read_text()
    for library in package.glob("_libs/*.so*"):
        assert library.name.replace("sporeling_", "").partition(".")[0] in index, library


def check_training(ms):
    ms.set_seed(0)
    x = ms.ops.randn(16, 3, 16, 16)
    y = ms.ops.arange(16) % 4
    layers = [ms.nn.Conv2d(3, 16, 5), ms.nn.ReLU(), ms.nn.Flatten(), ms.nn.Dense(4096, 4)]
    net = ms.nn.SequentialCell(layers)
    loss_fn = ms.nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimizer = ms.nn.Adam(net.trainable_params())
    step = ms.value_and_grad(lambda: loss_fn(net(x), y), None, optimizer.parameters)
    losses = []
    for _ in range(30):
        loss, gradients = step()
        optimizer(gradients)
        losses.append(float(loss))
    assert losses[-1] < losses[0] / 10, losses


def check_error(kind, call):
    """An exception has to cross the C++ runtime, and formatting its message uses the locale."""
    try:
        call()
    except kind as error:
        assert "5" in str(error), error
    else:
        raise AssertionError("nothing was raised")


def check_sharing(ms, torch):
    for name in ("float32", "float64", "float16", "bfloat16", "int64", "uint8"):
        theirs = torch.arange(6).to(getattr(torch, name)).reshape(2, 3)
        ours = ms.from_dlpack(theirs.T)
        ours[2, 0] = 20
        assert theirs.tolist() == [[0, 1, 20], [3, 4, 5]], name
        back = torch.from_dlpack(ours[1:])
        assert (back.dtype, back.data_ptr()) == (theirs.dtype, theirs[0, 1].data_ptr()), name
        del theirs, ours
        assert back.tolist() == [[1, 4], [20, 5]], name
    ours = ms.ops.zeros((3,))
    torch.from_dlpack(ours)[1] = 7
    assert ours.tolist() == [0, 7, 0]


def check_missing_extra(ms):
    try:
        ms.notebook.record(ms.ops.exp, ms.Tensor(1.0)).draw()
    except ImportError as error:
        assert "sporeling[notebook]" in str(error), error
    else:
        raise AssertionError("graphviz was installed unasked")


def check_libraries(package):
    """All but the system's own libraries come from the package, and define no name of another."""
    module = next(package.glob("_core.*.so"))
    listing = subprocess.check_output(["ldd", module], text=True)
    assert "not found" not in listing, listing
    for path in re.findall(r"=> (\S+)", listing):
        assert re.match(r"(/usr)?/lib", path) or Path(path).resolve().is_relative_to(package), path

    mapped = set(re.findall(r"/\S+\.so\S*", Path("/proc/self/maps").read_text()))
    allowed = ("/lib", "/usr/lib", *(str(Path(p).resolve()) for p in (sys.prefix, sys.base_prefix)))
    assert [path for path in mapped if not path.startswith(allowed)] == []

    for library in [module, *package.glob("_libs/*.so*")]:
        assert str(library) in mapped, library
        symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
        assert re.findall(r" [^A] (?!sporeling_|PyInit__core)\S+", symbols) == [], library


modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
sporeling = modules["sporeling"]
location = Path(sporeling.__file__).resolve().parent
check_contents(location)
check_licences(location)
check_training(sporeling)
check_error(ValueError, lambda: sporeling.ops.ones((2, 3)) @ sporeling.ops.ones((5, 7)))
check_missing_extra(sporeling)
if torch := modules.get("torch"):
    check_sharing(sporeling, torch)
    assert torch.conv2d(torch.ones(8, 3, 16, 16), torch.ones(8, 3, 3, 3)).mean() == 27
    check_error(RuntimeError, lambda: torch.ones(2, 3) @ torch.ones(5, 7))
check_libraries(location)
