"""Golden runs: what the file holds, and which layer a planted fault is reported as."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file

import sporeling as ms
from sporeling import Tensor, golden, nn, ops


class Scale(nn.Cell):
    """Doubles, and has `slope` for its gradient."""

    slope = 2

    def construct(self, x):
        return x * 2

    def bprop(self, x, out, dout):
        return (dout * self.slope,)


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense, self.norm, self.act = nn.Dense(3, 3), nn.BatchNorm1d(3), nn.Tanh()
        self.scale = Scale()
        self.before = self.after = lambda x: x

    def construct(self, x):
        y = self.act(self.norm(self.dense(self.before(x))))
        return x + self.after(self.act(self.scale(y)))


def model():
    return nn.SequentialCell([Block() for _ in range(4)]).set_train()


@pytest.fixture
def path(tmp_path):
    ms.set_seed(0)
    golden.record(model(), tmp_path / "run", ops.randn(8, 3))
    return tmp_path / "run"


def test_the_file_has_each_cells_values_and_gradients(tmp_path):
    net, x = nn.SequentialCell(nn.Dense(3, 2), nn.Tanh()), ops.randn(4, 3)
    golden.record(net, tmp_path / "run", x)
    saved = load_file(tmp_path / "run")
    hidden = x.asnumpy() @ saved["parameter:0.weight"].T + saved["parameter:0.bias"]
    arriving = saved["gradient:output::0:0"] * (1 - np.tanh(hidden) ** 2)
    assert np.std(saved["gradient:output::0:0"]) > 0.1
    assert_allclose(saved["output:0:0:0"], hidden, 1e-5)
    assert_allclose(saved["gradient:input:1:0:0"], arriving, 1e-4)
    assert_allclose(saved["gradient:parameter:0.weight"], arriving.T @ x.asnumpy(), 1e-4)


def test_a_model_like_the_recorded_one_agrees_and_is_left_as_it_was(path):
    net = model()
    before = [x.asnumpy().copy() for x in net.get_parameters()]
    assert golden.compare(net, path) is None
    golden.record(net, path, ops.randn(8, 3))
    for x, expected in zip(net.get_parameters(), before, strict=True):
        assert_array_equal(x.asnumpy(), expected)
    assert not any(cell._has_hooks() for _, cell in net.cells_and_names())


FAULTS = {
    "layer": ("act", nn.Sigmoid(), "2.act", "output 0 of '2.act'"),
    "before": ("before", lambda x: x * 1.01, "2", "input 0 of '2.dense'"),
    "after": ("after", lambda x: x * 1.01, "2", "output 0 of '2'"),
    "nan": ("after", lambda x: x * np.nan, "2", "output 0 of '2'"),
    "shape": ("after", lambda x: ops.stack([x, x]), "2", "output 0 of '2'"),
    "detached": (
        "after",
        ops.stop_gradient,
        "2",
        "the gradient of output 0 of '2.act' in its call 1",
    ),
    "parameter": (
        "dense",
        nn.Dense(3, 3, has_bias=False),
        "2.dense",
        "the parameter '2.dense.bias'",
    ),
}


@pytest.mark.parametrize(("name", "fault", "layer", "tensor"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_reported_as_its_layer(path, name, fault, layer, tensor):
    setattr((net := model())[2], name, fault)
    found = golden.compare(net, path)
    assert (found.layer, found.tensor) == (layer, tensor)


def test_wrong_gradients(path):
    (net := model())[2].scale.slope = 2.02
    assert golden.compare(net, path).layer == "2.scale"
    assert golden.compare(net, path, gradients=False) is None
    assert golden.compare(net, path, rtol=0.05) is None
    assert golden.compare(net, path, skip=["2.scale"]).layer == "2"
    (net := model())[1].dense.weight.requires_grad = False
    assert golden.compare(net, path).tensor == "the gradient of '1.dense.weight'"


def test_a_cut_gradient_is_reported_where_it_is_cut(tmp_path):
    class Passing(nn.Cell):
        def construct(self, x):
            return self.through(x)

    net = nn.SequentialCell(nn.Dense(2, 2), Passing(), nn.Tanh(), nn.Dense(2, 2))
    for recorded, compared in itertools.permutations([ops.stop_gradient, ms.Tensor.clone]):
        net[1].through = recorded
        golden.record(net, tmp_path / "run", ops.ones((1, 2)))
        net[1].through = compared
        found = golden.compare(net, tmp_path / "run")
        assert found.layer == "1" and "a constant" in found.details


def test_the_worst_element_is_named(tmp_path):
    golden.record(nn.Identity(), tmp_path / "run", Tensor([[1.0, -3.0], [-4.0, -np.inf]]))
    found = golden.compare(
        nn.Identity(), tmp_path / "run", call=lambda x: ops.where(x < -9, x, abs(x))
    )
    assert "2 of 4 elements differ" in str(found)
    assert str(found).endswith("The worst is at (1, 0): 4.0, but -4.0 was expected")


def test_without_weights_the_models_own_are_compared(tmp_path):
    net = nn.Dense(2, 2, dtype=ms.bfloat16)
    golden.record(net, tmp_path / "run", ops.ones((1, 2), ms.bfloat16), weights=False)
    assert golden.compare(net, tmp_path / "run") is None
    assert golden.compare(nn.Dense(2, 2, "ones", "ones", dtype=ms.bfloat16), tmp_path / "run")


def test_a_cell_still_fills_the_caches_that_it_is_given(tmp_path):
    class Filling(nn.Cell):
        def construct(self, x, rows, listed):
            rows[0] = x * 2
            listed.append(x * 3)
            return {"sum": x.sum()}

    def call(x):
        rows, listed = ops.zeros((1, 2)), [x]
        return net.inner(x, rows, listed), rows, listed[1]

    net = nn.Cell()
    net.inner = Filling()
    golden.record(net, tmp_path / "run", Tensor([1.0, 2.0]), call=call)
    saved = load_file(tmp_path / "run")
    assert [saved[f"output::0:{i}"].tolist() for i in range(3)] == [3, [[2, 4]], [3, 6]]
    assert golden.compare(net, tmp_path / "run", call=call) is None


def test_bad_input(path):
    with pytest.raises(TypeError, match="must be Tensors, but got ndarray"):
        golden.record(model(), path, np.ones((2, 3)))
    with pytest.raises(TypeError, match="must be a Cell"):
        golden.compare(ops.relu, path)
    ms.save_checkpoint(model(), other := path.with_suffix(".safetensors"))
    with pytest.raises(ValueError, match="must come from 'record'"):
        golden.compare(model(), other)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="cannot be read"):
        golden.compare(model(), path)
