"""The `>>>` examples of the docstrings run, and print what they say. `-k ops.relu` selects one.

An example starts with the names of `GIVEN`, in an empty folder, with the seed set to 0.
"""

import ast
import collections
import doctest
import importlib
import inspect
import multiprocessing
import os
import pkgutil
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sporeling as ms

BINDINGS = Path(__file__).parents[2] / "bindings"
GIVEN = {"ms": ms, "np": np} | {
    name: getattr(ms, name) for name in "nn ops mint dataset Tensor Parameter".split()
}
# The callables that we provide, by the number of public MindSpore projects that use them.
MOST_USED = (Path(__file__).parent / "most_used.txt").read_text().split()
# MindSpore programs use these in spite of their underscores.
INNER_NAMES = ["_Function", "_no_grad", "nn.loss.loss._Loss"]


def resolve(name):
    return pkgutil.resolve_name(f"sporeling.{name}")


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("sporeling")


def public_modules(package, prefix=""):
    yield prefix, package
    children = {found.name for found in pkgutil.iter_modules(getattr(package, "__path__", []))}
    # A module may also be served under a path that has no file.
    children |= {
        name
        for name, value in vars(package).items()
        if inspect.ismodule(value) and value.__name__.startswith("sporeling._")
    }
    for child in sorted(children):
        if not child.startswith("_"):
            try:
                module = importlib.import_module(f"sporeling.{prefix}{child}")
            except ModuleNotFoundError as error:
                if not error.name.startswith("sporeling."):
                    raise
            else:
                yield from public_modules(module, f"{prefix}{child}.")


def public_objects():
    """Yield each public name with its object. A method comes under the plainest class with it."""
    found = {name: resolve(name) for name in MOST_USED + INNER_NAMES}
    known = set()
    for prefix, module in sorted(public_modules(ms), key=lambda pair: pair[0].count(".")):
        yield prefix.rstrip(".") or "sporeling", module
        for name in dir(module):
            if not name.startswith("_") and callable(member := getattr(module, name)):
                # A plain module also holds what it imports.
                repeated = (name, id(member)) in known and not hasattr(module, "__path__")
                if not repeated and (is_ours(member) or not inspect.isclass(member)):
                    found[prefix + name] = member
                known.add((name, id(member)))
    yield from found.items()
    classes = [(name, value) for name, value in found.items() if inspect.isclass(value)]
    plainest = {}
    for name, cls in sorted(classes, key=lambda pair: len(pair[1].__mro__)):
        for base in filter(is_ours, cls.__mro__):
            if plainest.setdefault(base, cls) is cls:
                for attribute, member in vars(base).items():
                    if not attribute.startswith("_") or attribute.endswith("__"):
                        yield f"{name}.{attribute}", member


def names_by_docstring():
    names = collections.defaultdict(dict)
    for name, thing in public_objects():
        if isinstance(text := getattr(thing, "__doc__", None), str) and ">>>" in text:
            names[inspect.cleandoc(text)][name] = None
    return {text: list(spellings) for text, spellings in names.items()}


EXAMPLES = names_by_docstring()


def failures_of(text, name, folder):
    os.chdir(folder)
    ms.set_seed(0)
    test = doctest.DocTestParser().get_doctest(text, {**GIVEN, "__name__": "help"}, name, None, 0)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    )
    report = []
    if runner.run(test, out=report.append).attempted != text.count(">>>"):
        report.append("A `>>>` was skipped, or does not start a line of code.")
    return "".join(report)


@pytest.mark.parametrize("text", EXAMPLES, ids=lambda text: ",".join(EXAMPLES[text]))
def test_example(text, tmp_path):
    # In a process of its own, so that the context and every other setting are as before afterwards.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        report = child.submit(failures_of, text, EXAMPLES[text][0], tmp_path).result()
    if report:
        pytest.fail(report, pytrace=False)


def examples_in(path):
    if path.suffix in (".cpp", ".h"):
        return re.findall(r'^\s*"?(>>> .*?)(?:\\n"|"[,;)}]*|\)")?$', path.read_text(), re.MULTILINE)
    nodes = ast.walk(ast.parse(path.read_text()))
    texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return [text[text.index(">>>") :] for text in texts if isinstance(text, str) and ">>>" in text]


def test_every_example_in_the_source_is_run():
    run = " ".join(" ".join(EXAMPLES).split())
    sources = [path for path in BINDINGS.rglob("*") if path.suffix in (".py", ".pyi", ".cpp", ".h")]
    unreached = [
        f"{path.relative_to(BINDINGS)}: {example.splitlines()[0]}"
        for path in sources
        for example in examples_in(path)
        if " ".join(example.split()) not in run
    ]
    assert unreached == []


def test_the_most_used_names_have_examples():
    assert len(set(MOST_USED)) == 300
    assert [name for name in MOST_USED if ">>>" not in (resolve(name).__doc__ or "")] == []


def test_a_parameter_shows_its_arguments():
    assert list(inspect.signature(ms.Parameter).parameters)[:2] == ["default_input", "name"]
