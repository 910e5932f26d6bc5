"""The Python package stands in floors that import only downwards, and in no circle."""

import ast
import collections
import functools
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "bindings/python/sporeling"
# From the bottom. Those on one floor do not import each other.
FLOORS = [
    "_core _extras _atomic _damage log",
    "_arguments",
    "common",
    "_autograd communication mindrecord runtime utils",
    "device_context parallel",
    "context",
    "ops",
    "nn numpy dataset scipy",
    "boost experimental train",
    "amp mint notebook",
    "programs",
    "golden onnx profiler",
    "_facade",
    "__init__ __main__",
]
LEVELS = {name: level for level, names in enumerate(FLOORS) for name in names.split()}


def name_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


@functools.cache
def imports():
    """Map each module to those that it imports, in functions and for type checkers too."""
    files = {name_of(path): path for path in PACKAGE.rglob("*.py")}
    known, graph = {*files, "sporeling._core"}, {}
    for module, path in files.items():
        found = graph[module] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, module
                paths = [f"{node.module}.{alias.name}" for alias in node.names]
                found |= {path if path in known else node.module for path in paths}
        found &= known - {module}
    return graph


def test_imports_point_downwards():
    def part(module):
        # `compat` is the facade's public door.
        return [*module.split("."), "__init__"][1].replace("compat", "_facade")

    upward = [
        (module, other)
        for module, others in imports().items()
        for other in others
        if part(module) != part(other) and LEVELS[part(module)] <= LEVELS[part(other)]
    ]
    assert upward == []


def test_no_imports_go_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(imports()).static_order())) > 300


@pytest.mark.parametrize("top", ["autograd", "bindings", "core", "devices", "ops"])
def test_no_folder_is_a_heap(top):
    modules = collections.defaultdict(set)
    for path in (ROOT / top).rglob("*"):
        if path.suffix in (".py", ".h", ".cpp") and path.stem != "__init__":
            modules[path.parent].add(path.stem)
    assert (
        modules and {str(at): len(names) for at, names in modules.items() if len(names) > 25} == {}
    )
