"""Each folder includes only those above it, and heavy libraries stay where they are used."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from sporeling import _core

ROOT = Path(__file__).parents[2]
# folder -> what it must not include
FORBIDDEN = {
    "core": r"sporeling/(?!core/)|dnnl|tbb|Python\.h|pybind11|xtensor|xsimd",
    "autograd": r"sporeling/(?!core/|autograd/)|dnnl|tbb|Python\.h|pybind11|xtensor|xsimd",
    "ops": r"sporeling/(?!core/|autograd/|ops/)|dnnl|tbb|Python\.h|pybind11|xtensor|xsimd",
    "programs": r"sporeling/(?!core/|autograd/|ops/|programs/)|dnnl|tbb|Python\.h|pybind11|xtensor",
    "devices": r"sporeling/(?!core/|ops/|devices/)|Python\.h|pybind11",
    "bindings/cpp": r"sporeling/devices/(?!cpu/machinery/parallel\.h)|dnnl|Python\.h|pybind11",
    # The loops of the image transforms are no ops, and work on NumPy's arrays.
    # Nor are the cards' settings, or HCCL's exchanges.
    "bindings/python": (
        r"sporeling/devices/(?!cpu/(machinery/parallel|simd/vision/pixels)\.h|ascend/(cards|hccl/))"
        r"|dnnl"
    ),
}


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_includes_point_upwards(folder):
    files = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cpp")]
    assert files
    offences = [
        f"{path.relative_to(ROOT)}: {header}"
        for path in files
        for header in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE)
        if re.search(FORBIDDEN[folder], header)
    ]
    assert offences == []


LAYERS = ["core", "autograd", "ops", "programs", "devices"]
# (the folder that calls, the later one that defines) -> the functions, which the first declares
BACK_EDGES = {
    ("core", "devices"): {"detail::register_builtin_devices"},
    ("core", "ops"): {"detail::interpreted_alias"},
    ("autograd", "ops"): {
        f"autograd::algebra::{name}"
        for name in "accumulate add_rows conform copy filled read_view_rule write_view_rule".split()
    },
}


def symbols(objects, kinds):
    listing = subprocess.check_output(["nm", "--demangle", *objects], text=True)
    return set(re.findall(rf"^[0-9a-f ]+ [{kinds}] sporeling::(.*)$", listing, re.MULTILINE))


def test_the_linker_finds_only_the_known_back_edges():
    objects = {layer: [] for layer in LAYERS}
    for unit in json.loads((ROOT / "build/compile_commands.json").read_text()):
        layer = Path(unit["file"]).relative_to(ROOT).parts[0]
        objects.get(layer, []).append(Path(unit["directory"], unit["output"]))
    defined = {layer: symbols(objects[layer], "TDBR") for layer in LAYERS}
    found = {}
    for position, layer in enumerate(LAYERS):
        wanted = symbols(objects[layer], "U")
        for later in LAYERS[position + 1 :]:
            if names := wanted & defined[later]:
                found[layer, later] = {name.partition("(")[0] for name in names}
    assert found == BACK_EDGES


@pytest.mark.parametrize(
    "top",
    ["core", "autograd", "ops", "programs", "devices", "bindings/cpp", "bindings/python/native"],
)
def test_no_cpp_folder_is_a_heap(top):
    modules = {
        path.with_suffix("") for path in (ROOT / top).rglob("*") if path.suffix in (".h", ".cpp")
    }
    assert max(Counter(module.parent for module in modules).values()) <= 25


def manual_section(title):
    return (ROOT / "docs/cpp.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]


def manual_rows(title):
    rows = re.findall(r"^\| `(.*\.h)` \| (.*) \|$", manual_section(title), re.MULTILINE)
    return {header: set(re.findall(r"`(\w+)`", names)) for header, names in rows}


def test_the_cpp_manual_promises_only_what_its_headers_make_public():
    rows = manual_rows("Ops")
    assert len(rows) > 15
    for header, names in rows.items():
        (path,) = ROOT.glob(
            header.replace("/", "/**/") if "/" in header else f"bindings/cpp/{header}"
        )
        source = path.read_text()
        public = re.sub(r"(?s)namespace (op|detail) \{.*?\}  // namespace \1", "", source)
        declared = re.findall(r"^\w.*?(\w+)\(", public, re.MULTILINE)
        assert names <= set(declared), header


# Kernels whose function has another name
FUNCTIONS = dict(
    pair.split("=")
    for pair in """
    AdamRowStep=adam_step Attention=attend Conv=convolution Copy=copy_into CumExtreme=cummax
    DenseCrossEntropy=softmax_cross_entropy Distances=cdist FFT=fourier Geqrf=householder
    LogMatrixDeterminant=slogdet MatrixSolve=solve QuantizedMatMul=quantized_linear Range=arange
    ReduceMax=amax ReduceMean=mean ReduceMin=amin ReduceProd=prod ReduceSum=sum
    ComplexMap=make_complex
    """.split()
)
# What only gradient rules and replay call
INNER_KERNELS = (
    r".*Grad|BatchStatistics|Chain|Followed|MatMulInto|Normalize|Pulls|Reduced|SpreadSamples"
)


def test_each_kernel_has_a_function_in_the_cpp_manual():
    listed = {name.replace("_", "") for names in manual_rows("Ops").values() for name in names}
    kernels = [name for name in _core.op_names() if not re.fullmatch(INNER_KERNELS, name)]
    assert len(kernels) > 150
    assert [x for x in kernels if FUNCTIONS.get(x, x).replace("_", "").lower() not in listed] == []


def test_each_cpp_layer_loss_and_optimizer_is_held_to_its_twin():
    rows = manual_rows("Layers")
    listed = set().union(*(rows[header] for header in rows.keys() - {"cell.h", "initializer.h"}))
    tables = "".join(path.read_text() for path in (ROOT / "tests/cpp").glob("*_twins_test.cpp"))
    assert len(listed) > 50
    assert listed - set(re.findall(r"(\w+)\(", tables)) == set()
