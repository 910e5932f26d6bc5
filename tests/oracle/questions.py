"""What the oracle asks of both runtimes. Answers are plain data, so that they can be pickled."""

import ast
import enum
import importlib
import inspect
import pkgutil
import re
import sys
import warnings
from typing import NamedTuple

import numpy as np

from optable.row import is_float
from optable.runtime import Runtime, flat

__all__ = ["CRASH", "Failure", "Runtime", "answer", "gradients", "public_names", "values"]

REQUIRED = inspect.Parameter.empty


class Failure(NamedTuple):
    classes: list[str]  # the built-in classes of the exception, the most derived first
    message: str


CRASH = Failure(["a crash"], "The process died or hung.")


def answer(runtime, question, *arguments):
    try:
        with warnings.catch_warnings(action="ignore"):
            return question(runtime, *arguments)
    except Exception as error:
        classes = [kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins"]
        return Failure(classes, " ".join(str(error).split()))


def _tensors(runtime, inputs):
    return {name: runtime.ms.Tensor(x, runtime.dtype(dtype)) for name, (x, dtype) in inputs.items()}


def values(runtime, source, inputs):
    """(values, dtype) of each result. `inputs` holds such a pair for each name."""
    results = flat(runtime.evaluate(source, _tensors(runtime, inputs)))
    # An expression that ought to raise may instead give an operator, a layer or None.
    return [runtime.read(x) for x in results if x is not None and not callable(x)]


def gradients(runtime, source, inputs, variables):
    """The gradients of a weighted sum of the floating results, in the form of `values`."""
    ms, tensors = runtime.ms, _tensors(runtime, inputs)

    def weighted_sum(*arguments):
        # Copies, since the op may write to its input.
        copies = {name: x * 1 for name, x in zip(variables, arguments, strict=True)}
        total = ms.Tensor(0.0)
        for i, x in enumerate(runtime.parts(runtime.evaluate(source, tensors | copies))):
            if isinstance(x, ms.Tensor) and is_float(str(x.dtype).lower()):
                weights = np.random.RandomState(i).uniform(0.5, 1.5, x.shape)
                total = total + (x * ms.Tensor(np.asarray(weights), x.dtype)).sum()
        return total

    differentiate = ms.grad(weighted_sum, tuple(range(len(variables))))
    return [runtime.read(x) for x in flat(differentiate(*(tensors[name] for name in variables)))]


def _plain(default):
    if default is REQUIRED:
        return REQUIRED
    if isinstance(default, tuple | list):
        return tuple(map(_plain, default))
    if isinstance(default, enum.Enum):
        return default.name.lower()
    if default is None or isinstance(default, bool | int | float):
        return default
    if type(default).__str__ is object.__str__ and type(default).__repr__ is object.__repr__:
        return type(default).__name__
    return default.__name__ if inspect.isroutine(default) else str(default).lower()


class _DefaultsAsText(dict):
    def __missing__(self, name):
        return _AnyAttribute()


class _AnyAttribute:
    def __getattr__(self, name):
        return name


def _documented_signatures(name, member):
    """The overloads of a native function, which only the headings of its help text give."""
    pattern = rf"^\s*(?:\.\. (?:method|function):: )?(?:\w+\.)*{name}\((.*)\) *-> "
    for parameters in re.findall(pattern, member.__doc__ or "", re.MULTILINE):
        try:
            tree = ast.parse(f"lambda {parameters}: 0", mode="eval")
            yield inspect.signature(eval(compile(tree, name, "eval"), {}, _DefaultsAsText()))
        except SyntaxError:
            continue


def _signatures(name, member, is_method):
    """Each overload as a list of (name, kind, default)."""
    if not callable(member):
        return []
    try:
        signature = inspect.signature(member)
        if is_method and not inspect.ismethod(member):
            signature = signature.replace(parameters=list(signature.parameters.values())[1:])
    except (TypeError, ValueError):
        signature = None
    found = [signature] if signature else []
    if not found or list(signature.parameters) == ["args", "kwargs"]:
        found = list(_documented_signatures(name, member)) or found
    return [[(p.name, p.kind, _plain(p.default)) for p in s.parameters.values()] for s in found]


def _is_own(member, package):
    """False for what a module merely imports."""
    if inspect.ismodule(member):
        return False
    home = getattr(member, "__module__", None) or package
    return home.partition(".")[0] in (package, "builtins", "functools")


def public_names(runtime, path, wanted=None):
    """Map the public or the `wanted` names of a module or a class to their overloads."""
    package = runtime.ms.__name__
    owner = pkgutil.resolve_name(f"{package}.{path}".rstrip("."))
    is_class = inspect.isclass(owner)
    names = [name for name in wanted or dir(owner) if not name.startswith("_")]
    members = {name: getattr(owner, name) for name in names if hasattr(owner, name)}

    def is_static(name):
        return isinstance(inspect.getattr_static(owner, name), staticmethod)

    return {
        name: _signatures(name, member, is_class and not is_static(name))
        for name, member in members.items()
        if wanted or is_class or _is_own(member, package)
    }


def run_model(runtime, path, inputs):
    """The results of a MindIR file, in the form of `values`."""
    net = runtime.ms.nn.GraphCell(runtime.ms.load(path))
    return [runtime.read(x) for x in flat(net(*_tensors(runtime, inputs).values()))]


def export_model(runtime, name, path):
    """Export one of `exporting.models`, and return other inputs with their eager results."""
    for module in "", ".dataset":
        sys.modules[f"sporeling{module}"] = importlib.import_module(runtime.ms.__name__ + module)
    net, _, make = importlib.import_module("exporting.models").MODELS[name](full=True)
    examples = make(2)
    runtime.ms.export(net, *map(runtime.ms.Tensor, examples), file_name=path, file_format="MINDIR")
    inputs = [runtime.ms.Tensor(x.ravel()[::-1].reshape(x.shape).copy()) for x in examples]
    return list(map(runtime.read, inputs)), list(map(runtime.read, flat(net(*inputs))))
