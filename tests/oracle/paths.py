"""Checks that every module and name of MindSpore imports, and writes the table that sees to that.

    make oracle ARGS=paths
    .venv/bin/python tests/oracle/paths.py    # Writes `_facade/paths.txt` anew.

The table holds what Sporeling would lack without it: each name with a public module that has the
same object, or else with what kind of thing it is.
"""

import collections
import fnmatch
import importlib
import itertools
import json
import pkgutil
import re
import subprocess
import sys
import tempfile
import textwrap
import types
from pathlib import Path

PYTHON = Path(__file__).parents[2] / ".peers/bin/python"
# Kernel descriptions and programs, which are never imported
UNWALKED = re.compile(
    r"\._op_impl|\._akg|\._extends\.|__main__|\.run_check\.|\.lib\b|\.include|cluster\.|\.tools"
    r"|profiler\.(analysis|parser)|ops_generate|\.scripts"
)
# The inside of the compiler and the profiler, where a pattern stands for all that is not public
UNLISTED = re.compile(
    r"_c_dataengine|_c_mindrecord|_c_expression\.op_enum|graph\._|ops\._vmap|rewrite\.|validator|_pb2$"
    r"|profiler\.(common|dynamic_profile|platform)\.(?!constant)|multitype_ops\._[a-z]+_utils"
    r"|ops\.tensor_method|pyboost_inner_prim|cpp_create_prim|gen_extend_func|mindrecord\.core\."
)
PATTERNS = {
    "_c_expression": ["pyboost_*", "*Prim_"],
    "ops.auto_generate": ["*_op", "*Prim_", "pyboost_*"],
    "ops.auto_generate.gen_ops_def": ["*_op", "*Prim_", "pyboost_*"],
    "ops.auto_generate.gen_ops_prim": ["*_op", "*Prim_", "pyboost_*"],
}
HOMES = """
    . nn ops mint mint.nn mint.nn.functional mint.optim mint.distributed numpy train amp common
    common.dtype common.initializer common.api communication context runtime parallel profiler
    dataset dataset.vision dataset.transforms dataset.text dataset.audio dataset.dataloader
    experimental.optim mindrecord nn.probability.distribution nn.probability.bijector scipy.linalg
    _checkparam log ops.primitive ops.operations _c_expression ops.auto_generate
""".split()
HEADER = """\
# MindSpore 2.10's modules and names that no other rule of the facade gives. A line of names starts
# with a module that has them too (`name=its name there`), or with what kind of thing is refused.
# Written by tests/oracle/paths.py.
"""


def survey():
    """In MindSpore, map each module to its names, and those to a home or a kind."""
    import mindspore

    modules = {"mindspore": mindspore}

    def walk(package):
        for _, name, _ in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            is_native = re.search(r"mindspore\._c_|_ms_|_mindspore_", name)
            if not UNWALKED.search(name) and (name in sys.modules or not is_native):
                try:
                    modules[name] = importlib.import_module(name)
                except ImportError:  # The part of another device
                    continue
                if hasattr(modules[name], "__path__"):
                    walk(modules[name])

    walk(mindspore)
    modules |= {n: x for n, x in sys.modules.items() if n.startswith("mindspore._c_expression.")}
    modules = {name[len("mindspore.") :] or ".": module for name, module in modules.items()}

    names_in = {home: {id(x): n for n, x in vars(modules[home]).items()} for home in HOMES}

    def source(path, name, value):
        is_described = isinstance(value, type | types.FunctionType | types.BuiltinFunctionType)
        origin = str(getattr(value if is_described else type(value), "__module__", None))
        is_constant = origin == "builtins" and not is_described and name.lstrip("_").isupper()
        if name.startswith("__") or not (origin.startswith("mindspore") or is_constant):
            return None
        for home in itertools.takewhile(path.__ne__, HOMES):
            if vars(modules[home]).get(name, source) is value:
                return home
        for home in itertools.takewhile(path.__ne__, HOMES[:-1]):
            if is_described and not (other := names_in[home].get(id(value), "_")).startswith("_"):
                return f"{home}:{other}"
        # What a module only imports for its own use is left out.
        is_own = origin == f"mindspore.{path}" or not is_described
        if not (
            is_own or hasattr(modules[path], "__path__") or path.startswith("_c_") or path in HOMES
        ):
            return None
        if isinstance(value, type) and issubclass(value, mindspore.ops.Primitive):
            return "<operator>"
        if isinstance(value, mindspore.ops.Primitive) and name.endswith(("_", "_op", "_impl")):
            return "<callable>" if path.startswith("ops.auto_generate") else None
        return "<callable>" if callable(value) else "<value>"

    return {
        path: {name: at for name, x in vars(module).items() if (at := source(path, name, x))}
        for path, module in modules.items()
    }


def their_paths(python):
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-I", __file__, "paths.json"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return json.loads(Path(folder, "paths.json").read_text())


def lacking(theirs):
    """Map each module that we lack, or lack names of, to those names."""
    found = {}
    for path, names in theirs.items():
        try:
            module = importlib.import_module(f"sporeling.{path}".rstrip("."))
        except ImportError:
            found[path] = names
            continue
        if missing := {name: at for name, at in names.items() if not hasattr(module, name)}:
            found[path] = missing
    return found


def compare(python):
    """Print what does not import, and return how many modules that concerns."""
    theirs = their_paths(python)
    for path, names in (found := lacking(theirs)).items():
        print(f"LACKING in {path}: {' '.join(names) or 'the module'}")
    print(
        f"{len(theirs)} modules with {sum(map(len, theirs.values()))} names, {len(found)} lacking"
    )
    return len(found)


def write(python):
    from sporeling._facade import _aliases, _paths

    _paths.modules().clear()
    found = lacking(their_paths(python))
    same = {path: target for target, paths in _aliases.ALIASES.items() for path in paths.split()}
    listed = collections.defaultdict(set)
    lines = []
    for path, names in sorted(found.items()):
        patterns = ["*"] if UNLISTED.search(path) else PATTERNS.get(path, [])
        groups = collections.defaultdict(list, {_paths.CALLABLE: list(patterns)})
        # Other paths of one module share their names.
        seen = listed[module := same.get(path, path)]
        names = {name: at for name, at in names.items() if same.get(at, at) != module}
        for name, at in sorted(names.items()):
            if name not in seen and not any(fnmatch.fnmatchcase(name, p) for p in patterns):
                home, _, other = at.partition(":")
                groups[home].append(f"{name}={other}" if other else name)
        seen.update(names)
        lines.append(path)
        for at, members in sorted(groups.items()):
            indent = f"  {at} "
            lines += textwrap.wrap(
                " ".join(members), 100, initial_indent=indent, subsequent_indent=indent
            )
    Path(_paths.TABLE).write_text(HEADER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        Path(sys.argv[1]).write_text(json.dumps(survey()))
    else:
        write(PYTHON)
