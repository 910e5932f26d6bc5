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
    "bindings/cpp": r"sporeling/devices/(?!cpu/machinery/parallel\.h)|dnnl|Python\.h|pybind11",
    "bindings/python": r"sporeling/devices/(?!cpu/machinery/parallel\.h)|dnnl",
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


def test_the_cpp_manual_promises_only_what_its_headers_make_public():
    table = (ROOT / "docs/cpp.md").read_text().split("\n## Ops\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(.*)` \| (.*) \|$", table, re.MULTILINE)
    assert len(rows) > 15
    for header, names in rows:
        (path,) = ROOT.glob(
            header.replace("/", "/**/") if "/" in header else f"bindings/cpp/{header}"
        )
        source = path.read_text()
        public = re.sub(r"(?s)namespace (op|detail) \{.*?\}  // namespace \1", "", source)
        declared = re.findall(r"^\w.*?(\w+)\(", public, re.MULTILINE)
        assert set(re.findall(r"`(\w+)`", names)) <= set(declared), header
