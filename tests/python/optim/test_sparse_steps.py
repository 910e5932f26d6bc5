"""What each optimizer makes of a RowTensor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sporeling as ms
from sporeling import Parameter, RowTensor, Tensor, _core, mint, nn, ops
from sporeling.experimental import optim

START = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
STEPS = [[4, 1, 4], [2], [], [1, 2, 2]]
LAZY = [
    "nn.LazyAdam(p, 0.1)",
    "nn.LazyAdam(p, [0.1, 0.2, 0.3, 0.4], use_nesterov=True, weight_decay=0.5, loss_scale=4.0)",
    "nn.LazyAdam([{'params': p[:1], 'lr': 0.3, 'weight_decay': 0.1}, {'params': p[1:]}])",
    "nn.LazyAdam([{'params': p, 'grad_centralization': True}], 0.1, weight_decay=0.5)",
    "nn.Adam(p, 0.1, use_lazy=True)",
    "nn.Adam(p, 0.1, use_lazy=True, use_amsgrad=True)",
    "nn.FTRL(p, learning_rate=0.1, l1=0.1, weight_decay=0.5, loss_scale=2.0)",
    "nn.ProximalAdagrad(p, learning_rate=0.1, l1=0.1, l2=0.1)",
]
DENSE = [
    *(f"nn.{name}(p, learning_rate=0.1)" for name in ("Adam", "Adagrad")),
    *(
        f"nn.{name}(p, learning_rate=0.1, weight_decay=0.5)"
        for name in "Adagrad AdamOffload AdamWeightDecay AdaMax Lamb SGD RMSProp Adadelta".split()
    ),
    *(f"nn.{name}(p, weight_decay=0.5)" for name in ("Rprop", "ASGD", "AdaFactor")),
    "nn.Momentum([{'params': p, 'grad_centralization': True}], 0.1, 0.9, 0.5, 2.0)",
    "nn.Adagrad([{'params': p, 'grad_centralization': True}], weight_decay=0.5)",
    "nn.LARS(nn.Momentum(p, 0.1, 0.9, 0.5))",
    "optim.AdamW(p, 0.1)",
    "optim.Adagrad(p, 0.1)",
]


def gradients():
    random = np.random.default_rng(1)
    for ids in STEPS:
        values, dense = random.normal(size=(len(ids), 3)).astype(np.float32), np.zeros_like(START)
        np.add.at(dense, ids, values)
        yield ids, RowTensor(Tensor(np.array(ids, np.int32)), Tensor(values), (6, 3)), dense


def build(source):
    p = [Parameter(Tensor(START), "table"), Parameter([1.0], "bias")]
    return eval(source, {"nn": nn, "optim": optim, "p": p})


def state(optimizer):
    return [x.asnumpy().copy() for x in optimizer.get_parameters()]


@pytest.mark.parametrize("source", DENSE)
def test_the_dense_result(source):
    sparse, dense = build(source), build(source)
    for _, rows, whole in gradients():
        sparse((rows, Tensor([1.0])))
        dense((Tensor(whole), Tensor([1.0])))
    for got, expected in zip(state(sparse), state(dense), strict=True):
        assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("source", LAZY)
def test_a_lazy_step_is_the_dense_one_on_its_rows(source, monkeypatch):
    monkeypatch.delattr(RowTensor, "to_dense")
    sparse, dense = build(source), build(source)
    for ids, rows, whole in gradients():
        before = state(dense)
        sparse((rows, Tensor([1.0])))
        dense((Tensor(whole), Tensor([1.0])))
        others = np.setdiff1d(range(6), ids)
        for x, old in zip(dense.get_parameters(), before, strict=True):
            if x.shape == START.shape:
                x.asnumpy()[others] = old[others]
        for got, expected in zip(state(sparse), state(dense), strict=True):
            assert_allclose(got, expected, rtol=1e-5, atol=1e-6)
    assert_array_equal(sparse.parameters[0].asnumpy()[[0, 3, 5]], START[[0, 3, 5]])


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
@pytest.mark.parametrize(
    ("source", "expected"),
    [  # From MindSpore 2.10 in graph mode
        ("nn.LazyAdam(p, 0.1)", [0.9, 0.8000004, 0.9255866, 1.0]),
        ("nn.Adam(p, 0.1)", [0.8329945, 0.8000004, 0.9255866, 1.0]),
        ("nn.FTRL(p, learning_rate=0.1)", [0.6031424, 0.5341358, 0.6031424, 1.0]),
        ("nn.LazyAdam(p, 0.1, eps=0.1, weight_decay=0.5)", [0.967827, 0.9278249, 0.976059, 1.0]),
        ("nn.Adam(p, 0.1, eps=0.1, weight_decay=0.5)", [0.9462767, 0.9278249, 0.976059, 1.0]),
        ("nn.FTRL(p, learning_rate=0.1, weight_decay=0.5)", [0.6958665, 0.6298336, 0.6958665, 1.0]),
    ],
)
def test_against_mindspore(source, expected, mode):
    net = nn.EmbeddingLookup(4, 1, "ones")
    step = nn.TrainOneStepCell(net, eval(source, {"nn": nn, "p": net.trainable_params()}))
    ms.set_context(mode=mode)
    try:
        step(Tensor([0, 1], ms.int32))
        step(Tensor([2, 1], ms.int32))
    finally:
        ms.set_context(mode=ms.PYNATIVE_MODE)
    assert_allclose(net.embedding_table.asnumpy()[:, 0], expected, rtol=1e-5)


def test_adam_decays_the_rows_that_it_is_given():
    w = Parameter([1.0, 4.0], "w")
    optimizer = nn.Adam([w], 0.1, weight_decay=0.5, loss_scale=2.0)
    optimizer((RowTensor(Tensor([1, 1]), Tensor([2.0, 4.0]), (2,)),))
    assert_allclose(optimizer.moment1[0].asnumpy(), [0, 0.1 * (6 / 2 + 0.5 * 4)], rtol=1e-6)
    assert_allclose(w.asnumpy(), [1, 3.9], rtol=1e-6)


def test_adagrad_adds_the_square_of_the_sum(monkeypatch):
    monkeypatch.delattr(RowTensor, "to_dense")
    optimizer = nn.Adagrad([Parameter(ops.zeros(8), "w")], accum=0.0)
    optimizer((RowTensor(Tensor([7, 7]), Tensor([3.0, 4.0]), (8,)),))
    assert optimizer.accum[0].tolist() == [0] * 7 + [49]


@pytest.mark.parametrize("kind", [nn.LazyAdam, nn.FTRL, nn.Adagrad, nn.SGD])
def test_a_batch_of_nothing_but_padding(kind):
    net = mint.nn.Embedding(4, 2, padding_idx=1, sparse=True)
    optimizer, before = kind(net.trainable_params()), net.weight.tolist()
    (g,) = ms.grad(net, None, optimizer.parameters)(Tensor([1, 1]))
    assert (g.indices.shape, g.values.shape) == ((0,), (0, 2))
    assert ms.amp.all_finite(g)
    optimizer(ops.clip_by_norm(ops.clip_by_global_norm([g]), 1.0, np.inf))
    assert (net.weight.tolist(), optimizer.global_step.item()) == (before, 1)


@pytest.mark.parametrize("dtype", [ms.float32, ms.float64, ms.float16, ms.bfloat16])
@pytest.mark.parametrize(("count", "width"), [(3, 1), (3000, 7), (50, 600)])
@pytest.mark.parametrize("transposed", [False, True])
def test_lazy_adam_at_each_size(count, width, dtype, transposed):
    random = np.random.default_rng(2)
    w = ops.ones((width, 2 * count), dtype).T if transposed else ops.ones((2 * count, width), dtype)
    m, v = (ops.zeros(w.shape, dtype if dtype is ms.float64 else ms.float32) for _ in range(2))
    rows = np.sort(random.permutation(2 * count)[:count])
    g = random.integers(-4, 5, (count, width))
    _core.adam_row_step(w, m, v, Tensor(g, dtype), Tensor(rows), 0.5, 0.5, 0.75, 1e-9, 0, 1, False)
    whole = np.zeros(w.shape)
    whole[rows] = g
    for got, expected in (w, 1 - np.sign(whole) / 2), (m, whole / 2), (v, whole**2 / 4):
        assert_allclose(got.tolist(), expected, rtol=1e-6)


def test_bad_rows_change_nothing():
    optimizer = nn.LazyAdam([w := Parameter([1.0, 1.0], "w")])
    with pytest.raises(ValueError, match=r"LazyAdam.*\(2,\), but got \(3,\)"):
        optimizer((RowTensor(Tensor([0]), Tensor([1.0]), (3,)),))
    g = RowTensor(Tensor([0, 1]), Tensor([1.0, 1.0]), (2,)) * 1
    for indices, error in ([0, 2], IndexError), ([1, 1], ValueError):
        g.indices[:] = Tensor(indices)
        with pytest.raises(error, match="AdamRowStep"):
            optimizer((g,))
    assert w.tolist() == [1, 1]


@pytest.mark.parametrize("level", ["O0", "O2"])
@pytest.mark.parametrize("manager", [None, ms.DynamicLossScaleManager(64.0)])
def test_the_loop_keeps_rows(manager, level, monkeypatch):
    monkeypatch.delattr(RowTensor, "to_dense")
    net = nn.EmbeddingLookup(3, 1, "ones")
    data = ms.dataset.NumpySlicesDataset(
        ([[0], [1]], np.zeros((2, 1, 1), np.float32)), shuffle=False
    )
    optimizer = nn.LazyAdam(net.trainable_params(), 0.1)
    ms.Model(net, nn.MSELoss(), optimizer, amp_level=level, loss_scale_manager=manager).train(
        1, data
    )
    assert_allclose(net.embedding_table.asnumpy()[::2, 0], [0.9, 1], rtol=1e-5)
