"""Each folder includes only those above it, and heavy libraries stay where they are used."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# folder -> what it must not include
FORBIDDEN = {
    "core": r"sporeling/(?!core/)|dnnl|tbb|Python\.h|pybind11|xtensor|xsimd",
    "autograd": r"sporeling/(?!core/|autograd/)|dnnl|tbb|Python\.h|pybind11|xtensor|xsimd",
    "ops": r"sporeling/(?!core/|autograd/|ops/)|dnnl|tbb|Python\.h|pybind11|xtensor|xsimd",
    "devices": r"sporeling/(?!core/|ops/|devices/)|Python\.h|pybind11",
    "bindings/cpp": r"sporeling/devices/(?!cpu/parallel\.h)|dnnl|Python\.h|pybind11",
    "bindings/python": r"sporeling/devices/(?!cpu/parallel\.h)|dnnl",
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
