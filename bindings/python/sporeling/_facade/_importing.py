"""Gives each of our modules its other paths and names as it is imported."""

import functools
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FunctionType, ModuleType

from sporeling._facade import _paths
from sporeling._facade._aliases import (
    ALIASES,
    BORROWED,
    DEFERRED,
    EXTENDED,
    INNER_OPS,
    LAZY,
    PACKAGES,
    PRIVATE,
    REFUSES_LIKE,
    SHADOWED,
)
from sporeling._facade._former import present_path
from sporeling._facade._habits import HABITS, Habit, names_of
from sporeling._facade._inherited import offer
from sporeling._facade._refused import REFUSED, internal, refusal

_ROOT = "sporeling."
_TARGETS = {path: target for target, paths in ALIASES.items() for path in paths.split()}
_ELSEWHERE = {
    ("ops", "inplace_sigmoid"): ("mint.nn.functional", "sigmoid_"),
    **{("ops", f"{n}_ext"): (at, n) for at, names in EXTENDED.items() for n in names.split()},
    **{(home, n): (at, n) for (home, at), names in BORROWED.items() for n in names.split()},
}
_HOLDS_REFUSALS = {x.rsplit(".", n)[0] for x in REFUSED for n in range(x.count(".") + 1)}
# The private modules that programs reach. On others a `__getattr__` would only slow down reads.
_PRIVATE_HOMES = {*REFUSED, *(_ROOT + path for path in (*ALIASES, *PRIVATE))}
_KNOWN = {*_TARGETS, *ALIASES, *LAZY}


def _load(path: str) -> ModuleType:
    return importlib.import_module((_ROOT + path).rstrip("."))


def _in_table(path: str, name: str) -> object:
    """Return what MindSpore has under `name` at this path or another of the module, or None."""
    homes = path.replace("sporeling", "."), *ALIASES.get(path, "").split()
    for listed in filter(None, map(_paths.modules().get, homes)):
        if (entry := listed.find(name)) is not None:
            source, other = entry
            if source in _paths.KINDS:
                ready = path == "ops" and _load("_facade._mint_primitives").instance(name)
                return ready or internal(name, source)
            return getattr(_load(source), other or name)
    children = (f"{home}.{name}".lstrip(".") for home in homes)
    return next((_load(child) for child in children if child in _paths.modules()), None)


def _publish(module: ModuleType, members: dict[str, object]) -> None:
    """Put `members` in `module`, and have pickles and help name the private ones by it."""
    vars(module).update(members)
    named = [(n, x) for n, x in members.items() if isinstance(x, type | FunctionType)]
    # A member that has several names keeps its own, if that is among them.
    for name, member in sorted(named, key=lambda pair: pair[0] != pair[1].__qualname__):
        if "._" in f"{member.__module__}.{member.__qualname__}":
            member.__module__, member.__qualname__ = module.__name__, name


def _look_up(module: ModuleType, name: str) -> object:
    """Return what `module` does not define, and MindSpore has there."""
    path = module.__name__.removeprefix(_ROOT)
    missing = AttributeError(f"module '{module.__name__}' has no attribute '{name}'")
    if name.startswith("__"):
        raise missing
    if (path, name) in _ELSEWHERE:
        source, member = _ELSEWHERE[path, name]
        return getattr(_load(source), member)
    owner = _ROOT + REFUSES_LIKE[path] if path in REFUSES_LIKE else module.__name__
    if (refused := refusal(owner, name)) is not None:
        return refused
    is_listed = name in vars(module).get("__all__", ())
    for holder in map(_load, DEFERRED[path].split() if is_listed and path in DEFERRED else ()):
        if name in holder.__all__:
            _publish(module, {n: getattr(holder, n) for n in holder.__all__ if n in module.__all__})
            return getattr(holder, name)
    if PathFinder.find_spec(name, vars(module).get("__path__", ())) is not None:
        return importlib.import_module(f"{module.__name__}.{name}")
    for source in INNER_OPS.split() if path == "ops" and name[:1].isupper() else ():
        if hasattr(found := vars(_load(f"_facade.{source}")).get(name), "add_prim_attr"):
            return found
    for home in module.__name__, *(_ROOT + alias for alias in ALIASES.get(path, "").split()):
        child = f"{home}.{name}"
        if child.removeprefix(_ROOT) in _KNOWN or child in _HOLDS_REFUSALS:
            return importlib.import_module(child)
    if (found := _in_table(path, name)) is None:
        raise missing
    return found


def register_paths() -> None:
    """Register the other paths of the modules imported so far, whose parents have been too."""
    package = sys.modules["sporeling"]
    roots = [name for name in ("sporeling", "mindspore") if sys.modules.get(name) is package]
    for path, target in _TARGETS.items():
        parent, _, leaf = (_ROOT + path).rpartition(".")
        if _ROOT + target in sys.modules and parent in sys.modules:
            # A function of the same name, as `ops.function.grad` is, keeps the attribute. An import
            # would overwrite it, unless it found the path already registered.
            module = sys.modules[_ROOT + target]
            sys.modules.update((f"{root}.{path}", module) for root in roots)
            if path not in SHADOWED:
                vars(sys.modules[parent]).setdefault(leaf, module)


def furnish(module: ModuleType) -> None:
    """Add what MindSpore has in this module, and make pickles and help name its members by it."""
    vars(module)["__getattr__"] = functools.cache(functools.partial(_look_up, module))
    if module.__name__.removeprefix(_ROOT) in PACKAGES:
        vars(module).setdefault("__path__", [])
    if module.__name__.removeprefix(_ROOT) in DEFERRED:
        lazy = LAZY if "." not in module.__name__ else ()
        vars(module)["__dir__"] = lambda: sorted({*vars(module), *module.__all__, *lazy})
    listed = vars(module).get("__all__", ()) if "._" not in module.__name__ else ()
    _publish(module, {n: vars(module)[n] for n in listed if n in vars(module)})
    offer(module)
    for owner in (x for x in REFUSED | HABITS if x.startswith(f"{module.__name__}:")):
        cls = getattr(module, owner.partition(":")[2])
        for name in " ".join(REFUSED.get(owner, {}).values()).split():
            setattr(cls, name, refusal(owner, name))
        for name, advice in HABITS.get(owner, {}).items():
            setattr(cls, name, Habit(name, advice))
            cls.__dir__ = names_of


class _FurnishingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        furnish(module)
        if module.__name__.count(".") == 1:
            register_paths()


class _StandIn:
    """Loads a path that has no file: as the module `target`, or as one of refusals alone."""

    def __init__(self, target: str | None) -> None:
        self._target = target

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if self._target is None:
            furnish(module)
        else:
            # The import returns what it finds here afterwards, and the stand-in is dropped.
            sys.modules[module.__name__] = _load(self._target)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(_ROOT):
            return None
        own_path = name.removeprefix(_ROOT)
        spec = None if own_path in _TARGETS else PathFinder.find_spec(name, path)
        if spec is not None and spec.origin is not None:
            if spec.origin.endswith(".py") and ("._" not in name or name in _PRIVATE_HOMES):
                spec.loader = _FurnishingLoader(name, spec.origin)
            return spec
        other = _TARGETS.get(own_path) or present_path(own_path)
        is_known = other or name in _HOLDS_REFUSALS or own_path in _paths.modules()
        return ModuleSpec(name, _StandIn(other), is_package=True) if is_known else None  # type: ignore[arg-type]


sys.meta_path.insert(0, _Finder())
