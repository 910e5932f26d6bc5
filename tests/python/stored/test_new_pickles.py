"""New pickles name public paths alone, so that private files may move."""

import importlib
import io
import pickle
import pkgutil

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, nn, ops
from sporeling.experimental import optim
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
    assert private_names(things) == []
    copies = pickle.loads(pickle.dumps(things))
    expected = write.answers(things)
    for name, found in write.answers(copies).items():
        assert (found == expected[name]).all(), name


@pytest.mark.parametrize("level", ["O0", "O1", "O2", "O3", "auto"])
def test_mixed_precision(level):
    net, x = write.network(), Tensor(write.X)
    net.product = ops.MatMul(transpose_b=True)
    ms.amp.auto_mixed_precision(net, level)
    assert private_names(net) == []
    copy = pickle.loads(pickle.dumps(net))
    assert copy(x).tolist() == net(x).tolist()
    assert copy.product(x, x).tolist() == net.product(x, x).tolist()


def test_a_function_in_mixed_precision():
    product = ms.amp.auto_mixed_precision(ops.matmul, "auto")
    assert private_names(product) == []
    assert pickle.loads(pickle.dumps(product))(ops.ones((1, 2)), ops.ones(2)).dtype is ms.float16


def test_optimizers_and_schedulers():
    def weights():
        return write.network().trainable_params()

    groups = [{"params": [w], "lr": [0.1, 0.2]} for w in weights()]
    optimizers = [
        nn.SGD(groups, weight_decay=nn.WarmUpLR(0.1, 2)),
        nn.LARS(nn.Momentum(weights(), 0.1, 0.9)),
        nn.thor(write.network(), 0.1, 0.1, 0.9),
        *(kind(weights()) for kind in (nn.AdaFactor, nn.RMSProp, optim.NAdam, ms.mint.optim.Adam)),
    ]
    for optimizer in optimizers:
        optimizer(tuple(map(ops.ones_like, optimizer.parameters)))
    schedulers = optim.lr_scheduler
    parts = [schedulers.LinearLR(last := optimizers[-1]), schedulers.CyclicLR(last, 0.1, 0.2)]
    parts += [schedulers.SequentialLR(last, parts[:], [2]), schedulers.ReduceLROnPlateau(last)]
    assert private_names([optimizers, parts, ms.boost.GradientAccumulation(2, last)]) == []


def test_a_model_and_its_callbacks_after_a_run(tmp_path):
    net, rows = write.network(), ms.dataset.NumpySlicesDataset((write.X, -write.X)).batch(4)
    optimizer = nn.SGD(net.trainable_params())
    model = ms.Model(net, nn.MSELoss(), optimizer, {"loss", "mae"}, amp_level="O2")
    callbacks = [ms.History(), ms.TimeMonitor(), ms.EarlyStopping(), ms.ReduceLROnPlateau()]
    callbacks += [ms.ModelCheckpoint(directory=tmp_path), ms.BackupAndRestore(tmp_path)]
    model.fit(1, rows, rows, callbacks=callbacks)
    manager = ms.train.callback._CallbackManager(callbacks)
    context = ms.RunContext(ms.train.callback._InternalCallbackParam(cur_step_num=1))
    assert private_names([model, manager, context, ms.amp.DynamicLossScaler(8.0, 2, 2)]) == []


def test_a_metric_keeps_its_counts():
    metric = nn.ConfusionMatrixMetric(metric_name="precision")
    metric.update(np.array([[1, 1], [1, 1]]), np.array([[1, 0], [1, 1]]))
    assert private_names(metric) == []
    assert pickle.loads(pickle.dumps(metric)).eval() == [0.75]


@pytest.mark.parametrize(
    ("former", "present"),
    [
        ("nn.optim._groups:_ScaledDecay", "nn.optim.optimizer:ScaledDecay"),
        ("nn.optim._thor:_Curvature", "nn.optim:Curvature"),
        ("nn.wrap.grad_reducer:_broadcast_once", "nn.wrap.grad_reducer:broadcast_once"),
        ("train.callback._callback:_InternalCallbackParam", "train.callback:RunState"),
    ],
)
def test_the_names_that_db3eda7_stored_lead_to_the_public_ones(former, present):
    stored = b"csporeling.%b\n." % former.replace(":", "\n").encode()
    assert pickle.loads(stored) is pkgutil.resolve_name(f"sporeling.{present}")
