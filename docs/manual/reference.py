"""The pages of the API reference: each public namespace, grouped as its source files are."""

import ast
import collections
import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path

import entries
import sporeling as ms

PACKAGE = Path(ms.__file__).parent
# Each of these has a page.
CLASSES = ["Tensor", "Parameter", "nn.Cell", "dataset.Dataset"]
# title -> namespaces
PAGES = {
    "The top level": "ms context runtime log compat",
    "Operators": "ops",
    "Layers and optimizers": "nn",
    "Initializers": "common.initializer",
    "Schedules of rates": "nn.learning_rate_schedule",
    "Distributions": "nn.probability.distribution",
    "mint operators": "mint mint.linalg mint.special",
    "mint layers": "mint.nn mint.nn.functional",
    "Optimizers with groups": "experimental.optim experimental.optim.lr_scheduler mint.optim",
    "NumPy's functions": "numpy numpy.fft",
    "Data": "dataset dataset.config dataset.debug dataset.dataloader mindrecord",
    "Transforms": "dataset.vision dataset.transforms dataset.text",
    "Transforms of 1.x": """
        dataset.vision.c_transforms dataset.vision.py_transforms dataset.transforms.c_transforms
        dataset.transforms.py_transforms
    """,
    "Training and checkpoints": "train amp boost",
    "Communication": "communication communication.comm_func mint.distributed",
    "Debugging and profiling": "notebook profiler",
}
# These have a page for each family, which is a folder of their source.
BY_FAMILY = ("ops", "nn")
INNER_NAMES = ["ms._Function", "ms._no_grad"]

Names = dict[str, object]


def resolve(name: str) -> object:
    return pkgutil.resolve_name(f"sporeling.{name}".replace("sporeling.ms", "sporeling"))


def names_in(namespace: str) -> Names:
    module = resolve(namespace)
    listed = getattr(module, "__all__", None) or dir(module)
    names = [f"{namespace}.{name}" for name in listed if not name.startswith("_")]
    names += [name for name in INNER_NAMES if namespace == "ms"]
    found = {name: resolve(name) for name in sorted(names, key=str.lower)}
    return {
        name: thing
        for name, thing in found.items()
        if callable(thing) and not entries.is_refused(thing) and entries.is_ours(thing)
    }


@functools.cache
def source_files() -> dict[int, Path]:
    """Return the file that defines each object, by its id. Many are made at run time."""
    files: dict[int, Path] = {}
    modules = {m for name, m in sys.modules.items() if name.startswith("sporeling.")}
    paths = {Path(getattr(module, "__file__", None) or ""): module for module in modules}
    for path in sorted(path for path in paths if path.suffix == ".py"):
        defined = vars(paths[path])
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                files[id(defined.get(node.name))] = path
            else:
                for part in ast.walk(node):
                    if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                        files.setdefault(id(defined.get(part.id)), path)
    return files


def title_of(name: str) -> str:
    return name.strip("_").replace("_", " ").capitalize()


def subject(thing: object) -> str:
    path = source_files().get(id(thing))
    return title_of(path.parent.name if path.stem == "__init__" else path.stem) if path else "Other"


def family(namespace: str, thing: object) -> str:
    folder = source_files().get(id(thing), PACKAGE).parent
    inner = folder.is_relative_to(PACKAGE / namespace) and folder != PACKAGE / namespace
    return title_of(folder.relative_to(PACKAGE / namespace).parts[0]) if inner else "Other"


def grouped(names: Names, key: Callable[[object], str]) -> dict[str, Names]:
    groups: dict[str, Names] = collections.defaultdict(dict)
    for name, thing in names.items():
        groups[key(thing)][name] = thing
    return dict(sorted(groups.items(), key=lambda group: (group[0] == "Other", group[0])))


def heading(text: str, line: str) -> str:
    return f"{text}\n{line * len(text)}\n"


def write(folder: Path) -> list[str]:
    """Write the pages under `folder`, and return those for the table of contents."""
    spaces = {space: names_in(space) for page in PAGES.values() for space in page.split()}
    # A class with several names is described under the first. `nn` and `ms` borrow from the others.
    in_order = sorted(spaces, key=lambda space: (space == "ms", space == "nn"))
    everything = [(name, resolve(name)) for name in CLASSES]
    everything += [item for space in in_order for item in spaces[space].items()]
    homes = {id(thing): name for name, thing in reversed(everything) if inspect.isclass(thing)}

    def save(page: str, title: str, *blocks: str) -> str:
        path = folder / "api" / f"{page.lower().replace(' ', '_')}.rst"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([heading(title, "="), *blocks]))
        return f"/{path.relative_to(folder)}"

    def sections(groups: dict[str, Names]) -> list[str]:
        blocks = []
        for title, names in groups.items():
            blocks += [heading(title, "-"), entries.links(names)]
            blocks += [entries.entry(n, v, homes) for n, v in names.items() if n not in CLASSES]
        return blocks

    def with_families(title: str, space: str) -> str:
        overview, children = [], []
        for name, names in grouped(spaces[space], functools.partial(family, space)).items():
            subjects = grouped(names, subject)
            children.append(save(f"{space}/{name}", f"{space}: {name}", *sections(subjects)))
            overview.append(heading(name, "-"))
            overview += [f"{each}\n   {entries.links(group)}" for each, group in subjects.items()]
        tree = ".. toctree::\n   :hidden:\n\n" + "".join(f"   {child}\n" for child in children)
        return save(space, title, tree, *overview)

    pages = [save(name, name, entries.entry(name, resolve(name), homes)) for name in CLASSES]
    for title, namespaces in PAGES.items():
        if namespaces in BY_FAMILY:
            pages.append(with_families(title, namespaces))
        else:
            groups = {space: spaces[space] for space in namespaces.split()}
            pages.append(save(namespaces.split()[0], title, *sections(groups)))
    return pages
