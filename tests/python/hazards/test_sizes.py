"""Sizes and positions at the edges: none, out of range, beyond 32 bits and beyond the memory."""

import resource
import subprocess
import sys

import numpy as np
import pytest

import sporeling as ms
from hazards.cases import SIZES, each, evaluate, floats, table
from optable import all_rows
from optable.checks import RUNTIME, make_tensors
from optable.runtime import flat
from sporeling import Parameter, Tensor, ops


def test_a_dtype_without_a_kernel_is_a_type_error_that_names_the_op():
    refused = 0
    for row in all_rows("activations", "arithmetic", "convolution", "kernels", "pooling").values():
        for dtype in {"float64", "float16", "int32", "bool"} - set(row.dtypes):
            try:
                RUNTIME.evaluate(row.spellings[0], make_tensors(row, dtype, row.arrays(dtype)))
            except TypeError as error:
                assert str(error).startswith("For '"), row.spellings[0]
                refused += 1
    assert refused > 100


def test_sums_over_nothing_are_zeros_and_not_recycled_bytes():
    for size in (3, 37, 300):
        ops.ones((size, size))
        assert not (ops.ones((size, 0)) @ ops.ones((0, size))).any()
    assert ops.cat([ops.ones((0, 2)), floats([1, 2])]).tolist() == [[1, 2]]


@each("""
    nn.Dense(3, 4), [(0, 2, 3)], (0, 2, 4)
    nn.BiDense(3, 4, 2), [(0, 3), (0, 4)], (0, 2)
    nn.Conv1d(2, 4, 3), [(0, 2, 5)], (0, 4, 5)
    nn.Conv2d(32, 32, 3, has_bias=True), [(0, 32, 16, 16)], (0, 32, 16, 16)
    nn.Conv3d(2, 4, 3), [(0, 2, 5, 5, 5)], (0, 4, 5, 5, 5)
    nn.Conv2dTranspose(2, 4, 3, 2), [(0, 2, 5, 5)], (0, 4, 10, 10)
    nn.BatchNorm2d(2), [(0, 2, 3, 3)], (0, 2, 3, 3)
    nn.BatchNorm3d(2), [(0, 2, 3, 3, 3)], (0, 2, 3, 3, 3)
    nn.InstanceNorm2d(2), [(0, 2, 3, 3)], (0, 2, 3, 3)
    nn.GroupNorm(2, 4), [(0, 4, 3, 3)], (0, 4, 3, 3)
    nn.LayerNorm((3,)), [(0, 3)], (0, 3)
    nn.LSTM(3, 4, 2, bidirectional=True), [(5, 0, 3)], (5, 0, 8)
    nn.GRU(3, 4, batch_first=True), [(0, 5, 3)], (0, 5, 4)
    nn.Transformer(4, 2, 1, 1, 8), [(5, 0, 4), (3, 0, 4)], (3, 0, 4)
    nn.Embedding(3, 4), [ids], (0, 4)
    nn.PReLU(2), [(0, 2, 3)], (0, 2, 3)
    nn.Flatten(), [(0, 2, 3)], (0, 6)
    nn.Dropout2d(0.5), [(0, 3, 2, 2)], (0, 3, 2, 2)
    nn.PixelShuffle(2), [(0, 4, 2, 2)], (0, 1, 4, 4)
    nn.Upsample((4, 4), mode='bilinear'), [(0, 4, 2, 2)], (0, 4, 4, 4)
    nn.MaxPool2d(2, 2), [(0, 4, 2, 2)], (0, 4, 1, 1)
    nn.AdaptiveAvgPool2d(1), [(0, 4, 2, 2)], (0, 4, 1, 1)
    nn.ReflectionPad2d(1), [(0, 1, 3, 3)], (0, 1, 5, 5)
    nn.CrossEntropyLoss(reduction='none', label_smoothing=0.1), [(0, 3), ids], (0,)
    nn.FocalLoss(reduction='none'), [(0, 3), ids[:, None]], (0,)
    nn.CTCLoss(reduction='none'), [(4, 0, 3), ids[:, None], ids, ids], (0,)
""")
def test_a_batch_of_none_changes_nothing(source):
    layer, inputs, shape = evaluate(source, ids=ops.zeros(0, ms.int32))
    inputs = [ops.zeros(x) if isinstance(x, tuple) else x for x in inputs]
    before = [p.tolist() for p in layer.set_train().get_parameters()]
    y, (of_input, of_weights) = ms.value_and_grad(layer, 0, layer.trainable_params())(*inputs)
    assert (flat(y)[0].shape, of_input.shape) == (shape, inputs[0].shape)
    assert not any(g.any() for g in of_weights)
    assert [p.tolist() for p in layer.get_parameters()] == before


def test_the_instance_norm_operator_keeps_its_statistics_on_a_batch_of_none():
    mean, variance = Parameter(floats(2)), Parameter(floats(3))
    ops.InstanceNorm()(ops.zeros((0, 1, 2, 2)), floats(1), floats(0), mean, variance)
    assert (mean.item(), variance.item()) == (2, 3)


@each("""
    ops.conv2d(x, ops.ones((1, 2, 5, 5)))
    ops.conv2d(x, ops.ones((1, 3, 2, 2)))
    ops.conv2d(x, x, stride=0)
    ops.conv2d(x, x, dilation=0)
    ops.max_pool2d(x, 5)
    P.AvgPool(2, 0)(x)
    nn.BatchNorm2d(3)(x)
    nn.Dense(3, 3)(x)
    ops.softmax(x, 4)
    ops.argmax(x[:0], 0)
""")
def test_bad_geometry_is_refused_in_our_own_words(source):
    with pytest.raises(ValueError, match=r"^For '\w+', (?!.*(dnnl|::|\.cpp))"):
        evaluate(source, x=ops.ones((1, 2, 4, 4)))


def index_inputs(row):
    return [name for name, spec in row.inputs.items() if spec.dtype in ("int32", "int64")]


# MindSpore gives those left out a meaning for any integer.
@table(
    "convolution images indexing layer_losses layers losses pooling",
    index_inputs,
    but="EmbeddingLookup( OneHot choose SigmoidCross UpdateCache",
)
def test_an_index_out_of_range_raises_in_every_op(row):
    dtype = row.dtypes[0]
    arrays = row.arrays(dtype)
    for name in index_inputs(row):
        # The second would be 0 if it were cut to 32 bits.
        for bad in (1000, 2**32) if arrays[name].size else ():
            indices = arrays[name].astype(np.int64)
            indices.flat[0] = bad
            tensors = make_tensors(row, dtype, arrays) | {name: Tensor(indices)}
            with pytest.raises((IndexError, ValueError)):
                RUNTIME.evaluate(row.spellings[0], tensors)


@each("""
    x[i]
    x.__setitem__(i, 0)
    ops.gather(x, i, 0)
    nn.Embedding(5, 2)(i)
    mint.nn.Embedding(5, 2)(i)
    ops.cross_entropy(ops.ones((len(i), 5)), i)
    nn.FocalLoss()(ops.ones((len(i), 5)), i[:, None])
""")
def test_one_bad_index_among_many_raises(source):
    for size in SIZES:
        for bad in (5, -6):
            i = ops.zeros(size, ms.int64)
            i[-1] = bad
            with pytest.raises(IndexError, match=f"got {bad}"):
                evaluate(source, x=ops.ones((5, 2)), i=i)


def test_slices_clamp_and_iteration_ends():
    x = floats(1, 2, 3)
    assert (x[-(2**70) : 2**70].tolist(), x[5:].tolist()) == ([1, 2, 3], [])
    assert [v.item() for v in x] == [1, 2, 3]


def test_positions_beyond_32_bits():
    # Pages of zeros that are not written take no memory.
    x = Tensor.from_numpy(np.zeros(2**31 + 8, np.uint8))
    x[-1] = 7
    x[Tensor([2**31 + 1])] = 5
    assert x[2**31 :].tolist() == [0, 5, 0, 0, 0, 0, 0, 7]
    assert (x.view(2, -1)[1, -1].item(), x[Tensor([2**31 + 7])].item()) == (7, 7)
    assert ops.stack([x[:: 2**31 + 1]]).tolist() == [[0, 5]]


IMPOSSIBLE = """
    ops.zeros(M * M)
    ops.ones((2**32, 2**32))
    ops.eye(M)
    ops.arange(M * M)
    ops.linspace(0.0, 1.0, M * M)
    ops.randperm(M * M)
    ops.tile(image, (1, 1, 2**62, 2**62))
    image.repeat_interleave(M * M, 0)
    ops.pad(image, (M, M, M, M), 'replicate')
    ops.pad(image, (2**63 - 1, 2**63 - 1))
    ops.interpolate(image, (M, M), mode='bicubic')
    ops.adaptive_avg_pool2d(image, 2**28)
    ops.conv2d(image, image, pad_mode='pad', padding=M)
    ops.unfold(image, 2, padding=M)
    ops.affine_grid(ops.ones((1, 2, 3)), (1, 1, 2**28, 2**28))
    P.ROIAlign(2, 2, 1.0, 0)(image, floats([0, 0, 0, 1e12, 1e12]))
    ops.one_hot(Tensor([0]), M * M)
    ops.bincount(Tensor([M * M]))
    column + column.T
    column @ column.T
    ops.cdist(column, column)
    ops.combinations(column[:1000, 0], 5)
    ops.unstack(column[0].broadcast_to((M * M,)))
    ops.sort(column.broadcast_to((M, M)))
    column.broadcast_to((M, M)).asnumpy()
    nn.Dense(M, M)
    Tensor([[0.0] * M] * M)
    Tensor([[image] * M] * M)
    ops.ones((1,) * 33)
"""

REFUSING = """
import sys
from hazards.cases import evaluate
from sporeling import ops

names = {"M": 2**20, "image": ops.ones((1, 1, 4, 4)), "column": ops.ones((2**20, 1))}
for source in sys.argv[1:]:
    print(source, flush=True)
    try:
        evaluate(source, **names)
    except (MemoryError, ValueError):
        peak_kilobytes = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
        assert int(peak_kilobytes) < 300_000
    else:
        sys.exit("not refused")
"""


def test_impossible_results_are_refused_before_any_work():
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))

    sources = [line.strip() for line in IMPOSSIBLE.strip().splitlines()]
    done = subprocess.run(
        [sys.executable, "-c", REFUSING, *sources],
        preexec_fn=cap_memory,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout[-100:] + done.stderr


def test_tensors_that_fit_one_by_one_are_refused_together():
    # The system would promise all of this, as no page is touched.
    held = []
    with pytest.raises(MemoryError):
        while len(held) < 1 << 14:
            held.append(ms.mint.empty(1 << 28))
    held.clear()
    assert ops.ones(1 << 20).sum() == 1 << 20
