"""New pickles name public paths alone, so that private files may move."""

import importlib
import io
import pickle

import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, nn, ops
from stored import write

NAMESPACES = """
    ops nn mint mint.nn mint.nn.functional numpy train dataset dataset.vision dataset.transforms amp
    common common.initializer experimental.optim communication
""".split()


def private_names(thing):
    """Return our private paths that loading a pickle of `thing` asks for."""
    asked = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            asked.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watching(io.BytesIO(pickle.dumps(thing))).load()
    return sorted(name for name in asked if name.startswith("sporeling") and "._" in name)


@pytest.mark.parametrize("namespace", ["", *NAMESPACES])
def test_public_classes_and_functions(namespace):
    module = importlib.import_module(f"sporeling.{namespace}".rstrip("."))
    members = {name: getattr(module, name) for name in module.__all__}
    found = {name: private_names(x) for name, x in members.items() if callable(x)}
    assert len(found) > 5 and {name: paths for name, paths in found.items() if paths} == {}


def test_values():
    hooked, x = nn.ReLU(), Tensor([[1.0, 2.0]])
    hooked.handle = hooked.register_forward_hook(print)
    things = [x, x.shape, x.max(1), Parameter(x).data, ms.mutable([x]), hooked, ms.tensor_type]
    things += [Tensor(shape=[None], dtype=ms.int8), ms.string, ms.grad, ops.GradOperation()]
    assert private_names(things) == []


def test_all_that_a_release_stores_and_its_behaviour():
    things = write.objects()
    assert (
        private_names(
            {
                name: x
                for name, x in things.items()
                if name not in ("o1", "o2", "adam", "adamw", "schedule")
            }
        )
        == []
    )
    copies = pickle.loads(pickle.dumps(things))
    expected = write.answers(things)
    for name, found in write.answers(copies).items():
        assert (found == expected[name]).all(), name
