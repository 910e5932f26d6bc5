"""The private modules that pickles of db3eda7 name, and where their classes are now."""

import glob
import os

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_RENAMED = {
    "_autograd.modes": "common._modes",
    "_refused": "_facade._refused",
    "mint._linalg": "mint",
    **{f"dataset.engine._{name}": "dataset.engine" for name in ("batch", "map", "stages")},
    "nn._quantization": "nn",
    "ops._dropped": "ops.control._first_years",
    "ops._recurrent": "ops.sequence._recurrent_layers",
    "ops._mint_primitives": "_facade._mint_primitives",
    "train.metrics._classification": "nn.metrics._classification",
    "train.metrics._means": "nn.metrics._means",
}


def present_path(path: str) -> str | None:
    """Return the module that has taken the place of `path`, if one has."""
    package, _, name = path.partition(".")
    if package in ("ops", "nn") and name.startswith("_") and name.isidentifier():
        # These only moved into the folder of their family.
        for file in glob.glob(f"{package}/*/{name}.py", root_dir=_PACKAGE):
            return file.removesuffix(".py").replace("/", ".")
    return _RENAMED.get(path)
