"""What wraps the call of a Cell or a function: a graph, a precision, a kept forward."""

import collections
import pickle
import types

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, nn, ops

X = Tensor([1.0, 2.0])


class Runs(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *args, **kwargs):
        return self.function(*args, **kwargs)


@pytest.fixture
def graph_mode():
    ms.set_context(mode=ms.GRAPH_MODE)
    yield
    ms.set_context(mode=ms.PYNATIVE_MODE)


@pytest.fixture(params=["jit", "cell"])
def compiled(request):
    if request.param == "jit":
        return ms.jit
    request.getfixturevalue("graph_mode")
    return Runs


WRAPPERS = {
    "precision": lambda cell: cell.to_float(ms.bfloat16),
    "auto": lambda cell: ms.amp.auto_mixed_precision(cell, "auto"),
    "o2": lambda cell: ms.amp.auto_mixed_precision(cell, "O2"),
    "kept": lambda cell: cell.set_grad(),
    "recompute": lambda cell: cell.recompute(),
    "hook": lambda cell: cell.register_backward_hook(lambda *_: None),
    "bprop": lambda cell: setattr(cell, "bprop", lambda *args: (None,) * 3),
    "graph": lambda cell: ms.set_context(mode=ms.GRAPH_MODE),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("in_query", [False, True])
def test_containers_arrive_as_they_are_and_results_keep_their_class(wrap, in_query):
    pair = collections.namedtuple("Pair", "first second")

    def f(x):
        def construct(*given):
            assert given[0] is history and given[1] is table and type(given[2]) is pair
            given[0].append(x)
            return collections.OrderedDict(y=pair(table["x"] * 2, 3))

        history, table, cell = [x], collections.defaultdict(list, x=x), Runs(construct)
        wrap(cell)
        result = cell(history, table, pair(x, 1))
        assert (type(result), type(result["y"])) == (collections.OrderedDict, pair)
        assert len(history) == 2 and history[0] is table["x"] is x
        return result["y"].first

    try:
        value = ms.value_and_grad(f)(X)[0] if in_query else f(X)
    finally:
        ms.set_context(mode=ms.PYNATIVE_MODE)
    assert value.tolist() == [2, 4]


def test_a_compiled_call_spares_its_inputs_from_subscripts_alone(compiled):
    def f(x, parts, *, total):
        x[0][1] = parts[0][0] = 9
        ops.assign_add(total, 1)
        return x, parts[0]

    x, part, total = ops.zeros((2, 3)).T, ops.zeros(1), ops.zeros(1)
    y, written = compiled(f)(x, (part,), total=total)
    assert (y.tolist(), written.item()) == ([[0, 9], [0, 0], [0, 0]], 9)
    assert not (x.any() or part.any()) and total.item() == 1


def test_the_gradient_of_a_compiled_call_that_sets_its_input(compiled):
    def f(x):
        first = x[0]
        x[0] = x[1] * x[1]
        return x.sum() + 10 * first

    assert ms.grad(lambda x: compiled(f)(x) + 100 * x[0])(X).tolist() == [110, 5]


def test_a_method_that_writes_an_input_reaches_the_callers_history():
    def f(x):
        y = x * 1
        ms.jit(lambda v: v[0].mul_(3))(y[1:])
        return y

    assert [v.tolist() for v in ms.value_and_grad(f)(X)] == [[1, 6], [1, 3]]


def test_a_compiled_call_returns_finished_values(compiled):
    w, plain = Parameter(X), X.copy()
    result = compiled(lambda: (w[0], plain, zip([w], [1], strict=True), (2 * v for v in [w])))()
    w.mul_(0), plain.mul_(0)
    assert (result[0].item(), result[1].tolist()) == (1, [1, 2])
    assert (result[2][0][0].tolist(), result[3][0].tolist()) == ([1, 2], [2, 4])


def test_in_a_graph_half_precision_ends_at_a_cast_and_resumes_in_the_next_cell(graph_mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w, self.next = Parameter(ops.ones((2, 2))), nn.ReLU()

        def construct(self, x):
            wide = ops.cast(x, ms.float32).reshape(1, 2) @ self.w
            return wide.square().mean(), self.next(wide), x @ self.w

    results = Net().to_float(ms.float16)(X * 200)
    assert [y.dtype for y in results] == [ms.float32, ms.float16, ms.float16]
    assert results[0].item() == 360_000


def test_the_auto_level_goes_op_by_op():
    def f(a):
        product = a @ a
        return product, ops.relu(product), product.exp(), product.sum(), a + a

    for network in f, Runs(f):
        results = ms.amp.auto_mixed_precision(network, "auto", ms.bfloat16)(ops.ones((1, 1)))
        assert [y.dtype for y in results] == [ms.bfloat16] * 2 + [ms.float32] * 3


@pytest.mark.parametrize(
    "change",
    [
        lambda outer, other: setattr(other, "scale", 5),
        lambda outer, other: setattr(outer.config, "scale", 5),
        lambda outer, other: outer.scales.__setitem__(0, 5),
        lambda outer, other: other.w.set_data(Tensor(5.0)),
        lambda outer, other: other.read_on_host.fill_(5),
        lambda outer, other: other.array.fill(5),
    ],
)
def test_a_forward_is_kept_until_anything_that_it_read_changes(change):
    other = Runs(lambda x: x * other.scale * other.w * other.shared * other.read_on_host.item())
    other.scale, other.w, other.read_on_host = 1, Parameter(1.0), Tensor(1.0)
    other.array, calls = np.ones(1, np.float32), []
    other.shared = Tensor.from_numpy(other.array)
    outer = Runs(lambda x: calls.append(x) or other(x) * outer.config.scale * outer.scales[0])
    outer.config, outer.scales = types.SimpleNamespace(scale=1), [1]
    outer.set_grad().set_train()(X)
    outer.set_train()
    assert ms.grad(outer)(X).tolist() == [1, 1] and len(calls) == 1
    outer(X)
    change(outer, other)
    assert ms.grad(outer)(X).tolist() == [5, 5]


def test_two_kept_forwards_may_move_the_same_statistics():
    norm = nn.BatchNorm1d(1, momentum=0.5).set_train()
    losses = [Runs(norm).set_grad() for _ in range(2)]
    x = Tensor([[3.0], [5.0]])
    for loss in losses:
        loss(x)
    for loss in losses:
        ms.grad(loss)(x)
    assert norm.moving_mean.item() == 3


def test_an_attribute_error_of_the_users_own_stays_one():
    with pytest.raises(AttributeError, match="no attribute 'rate'"):
        Runs(lambda config: config.rate)(np.ones(1))
    with pytest.raises(TypeError, match="For 'Softmax'"):
        ops.Softmax()(X, 0)


def test_a_kept_forward_follows_the_variables_that_its_code_names(monkeypatch):
    class Net(nn.Cell):
        def construct(self, x):
            return x * scale * X

    net, scale, ones = Net().set_grad(), 1, ops.ones(2)
    net(ones)
    scale = 3
    assert ms.grad(net)(ones).tolist() == [3, 6]
    net(ones)
    monkeypatch.setitem(globals(), "X", 2)
    assert ms.grad(net)(ones).tolist() == [6, 6]


def test_an_error_names_its_layer_by_path_with_no_frames_of_machinery():
    net = Runs(lambda x: net.encoder.layers[1](x))
    net.encoder = nn.Cell()
    net.encoder.layers = nn.CellList([nn.ReLU(), nn.SequentialCell(nn.ReLU(), nn.Dense(3, 1))])
    for _ in range(2):
        with pytest.raises(ValueError) as caught:
            net(X)
        assert str(caught.value).endswith(". In the layer encoder.layers.1.1 (Dense).")
        assert str(caught.value).count("In the layer") == 1
        assert not any(entry.path.name == "cell.py" for entry in caught.traceback)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_an_error_of_the_users_own_gets_the_path_as_a_note():
    with pytest.raises(KeyError) as caught:
        nn.SequentialCell(nn.SequentialCell(Runs({}.__getitem__)))("key")
    assert caught.value.args == ("key",)
    assert caught.value.__notes__ == ["In the layer 0.0 (Runs)."]


def test_a_call_with_keywords_is_kept_too():
    net, x = Runs(lambda x, a, b: ops.dropout(x * a + b)).set_grad(), ops.ones(64)
    y = net(x, a=2, b=0)
    assert ms.grad(net)(x, a=2, b=0).tolist() == y.tolist()
    net(x, a=2, b=0)
    assert not ms.grad(net)(x, b=2, a=0).any()


def test_a_kept_forward_follows_the_attributes_of_its_primitives():
    net = Runs(ops.ReduceSum()).set_grad()
    net(X)
    net.function.add_prim_attr("keep_dims", True)
    assert ms.value_and_grad(net)(X)[0].shape == (1,)
