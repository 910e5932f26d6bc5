"""The names under which pipelines are imported and pickled."""

import importlib
import pickle
import pickletools

import pytest

from sporeling.dataset import transforms, vision
from stored import pipelines


def test_pickles_name_only_public_paths():
    colors = [vision.AdjustContrast(2), vision.RandomColorAdjust(1, 1, 1), vision.RandomGrayscale()]
    # Up to protocol 3, one opcode holds both the module and the name.
    data = pickle.dumps(pipelines.objects() + colors, 3)
    named = {text for op, text, _ in pickletools.genops(data) if op.name == "GLOBAL"}
    ours = [text.replace(" ", ".") for text in named if text.startswith("sporeling")]
    assert len(ours) > 50
    assert [path for path in ours if "._" in path] == []


@pytest.mark.parametrize(
    "path",
    ["vision.transforms", "vision.c_transforms", "vision.py_transforms", "transforms.c_transforms"],
)
def test_a_star_import_gives_every_transform_and_no_module(path):
    package = vision if path.startswith("vision") else transforms
    expected = set(package.__all__) - {"c_transforms", "py_transforms", "transforms", "utils"}
    exec(f"from sporeling.dataset.{path} import *", found := {})
    assert found.keys() >= expected and found.keys().isdisjoint({"transforms", "utils"})
    assert getattr(package, path.split(".")[1]) is importlib.import_module(
        f"sporeling.dataset.{path}"
    )
