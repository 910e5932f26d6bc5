"""An op without a row fails here."""

import contextlib
import importlib
import inspect
import re
from pathlib import Path

import pytest

import sporeling as ms
from optable import all_rows, thin_layers
from optable.checks import check_values, gradients
from optable.runtime import MODULES
from sporeling import _core
from sporeling._facade._refused import _Refusal

TESTS = Path(__file__).parent


class NameCollector:
    def __init__(self):
        self.names = set()

    def before_op(self, name):
        self.names.add(name)

    def after_op(self, name, inputs, outputs):
        pass


def test_every_kernel_is_reached_by_a_row():
    with contextlib.ExitStack() as stack:
        stack.callback(_core.swap_observer, _core.swap_observer(collector := NameCollector()))
        for row in all_rows().values():
            check_values(row, row.dtypes[0])
            if row.grad:
                gradients(row, "float32", row.arrays("float32"))
    # Only a replay makes these, and nothing is replayed under an observer. See test_fusing.py.
    assert set(_core.op_names()) - collector.names == {
        "BatchStatistics",
        "Chain",
        "Followed",
        "Normalize",
        "Reduced",
    }


def public_callables(owner):
    members = {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}
    return {
        name: member
        for name, member in members.items()
        if callable(member) and not isinstance(member, _Refusal)
    }


# namespace -> how tests reach it. "" is a method, or a bare name in a test's own table.
NAMESPACES = {
    "ops": ("ops", "P", "C", "F", ""),
    "ops.operations._grad_ops": ("G",),
    "nn": ("nn", ""),
    "mint": ("mint",),
    "mint.nn": ("mint.nn", ""),
    "mint.nn.functional": ("mint.nn.functional", "F"),
    "numpy": ("mnp",),
    "Tensor": ("",),
}
MENTION = re.compile(r"(?:\b(mint(?:\.nn(?:\.functional)?)?|m?np|_?core|ops|nn|[PCFG])\.)?(\w+)")


def namespace(name):
    return ms.Tensor if name == "Tensor" else importlib.import_module(f"sporeling.{name}")


@pytest.fixture(scope="module")
def sources():
    rows = [*all_rows().values(), *thin_layers.ROWS]
    spellings = [source for row in rows for source in row.spellings]
    return " ".join(spellings + [path.read_text() for path in TESTS.rglob("test_*.py")])


@pytest.fixture(scope="module")
def tested(sources):
    """The identity of each public callable that a row or a test names, under any of its names."""
    mentions = set(MENTION.findall(sources))
    return {
        id(member)
        for name, prefixes in NAMESPACES.items()
        for word, member in public_callables(namespace(name)).items()
        if any((prefix, word) in mentions for prefix in prefixes)
    }


@pytest.mark.parametrize("name", NAMESPACES)
def test_every_public_name_is_in_a_row_or_a_test(name, tested):
    members = public_callables(namespace(name))
    assert [word for word, member in members.items() if id(member) not in tested] == []


def test_functions_of_mint_and_tensor_methods_are_called_by_their_own_names(sources):
    assert public_callables(ms.mint).keys() - re.findall(r"\bmint\.(\w+)\(", sources) == set()
    calls = re.findall(r"(\w*)\.(\w+)\(", sources)
    modules = {*MODULES, "ms", "np", "F", "_core", "functional", "linalg", "special", "random"}
    methods = {name for owner, name in calls if owner not in modules}
    assert public_callables(ms.Tensor).keys() - methods == set()


@pytest.mark.parametrize("name", NAMESPACES)
def test_every_public_name_has_a_signature_and_a_summary(name):
    members = public_callables(namespace(name))
    assert [name for name, member in members.items() if not member.__doc__] == []
    assert all(inspect.signature(member) is not None for member in members.values())
