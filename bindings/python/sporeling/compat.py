"""The switch that makes `import mindspore` give Sporeling."""

import importlib
import importlib.abc
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from sporeling._facade import _importing

__all__ = ["install"]

# Programs choose between the generations' spellings by this, and where those conflict we take 2.7.
_MINDSPORE_VERSION = "2.7.0"
_SWITCH_FOLDER = os.path.join(os.path.dirname(__file__), "_facade", "_switch")


def _our_name(name: str) -> str:
    return "sporeling" + name.removeprefix("mindspore")


class _Redirect(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "mindspore":
            return None
        try:
            importlib.import_module(_our_name(name))
        except ModuleNotFoundError as error:
            if not (error.name or "").startswith("sporeling"):
                raise
            raise ModuleNotFoundError(f"Sporeling has no module '{name}'", name=name) from None
        return importlib.util.spec_from_loader(name, self)

    def exec_module(self, module: ModuleType) -> None:
        # The import returns what it finds here afterwards, and the stand-in is dropped.
        sys.modules[module.__name__] = sys.modules[_our_name(module.__name__)]


def install() -> None:
    """Make `mindspore` and its submodules the very same modules as Sporeling's.

    That holds for this process and those that `multiprocessing` starts. `__version__` then names a
    MindSpore release, and `__sporeling_version__` stays our own.
    """
    present = sys.modules.get("mindspore")
    if present is not None and present.__name__ != "sporeling":
        raise RuntimeError("MindSpore has been imported already. Call install() before that.")
    if not any(isinstance(finder, _Redirect) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Redirect())
    if _SWITCH_FOLDER not in sys.path:
        # The first entry is left to the script's folder, as programs expect.
        sys.path.insert(1, _SWITCH_FOLDER)
    package = importlib.import_module("mindspore")
    vars(package).update(__version__=_MINDSPORE_VERSION, version=package)
    sys.modules["sporeling.version"] = package
    _importing.register_paths()
