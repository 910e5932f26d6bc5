"""Each routine that the CPU picks for a convolution. Small whole numbers make every sum exact."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np
import pytest

import sporeling as ms
from sporeling import Tensor, _core, ops


@dataclass(frozen=True)
class Layer:
    image: tuple
    channels: int
    window: tuple
    stride: int = 1
    padding: tuple = (0, 0)
    dilation: int = 1
    groups: int = 1

    def arrays(self, dtype=np.float32, draw=lambda rng, shape: rng.integers(-2, 3, shape)):
        """The input, the weight, the bias and the output's gradient."""
        spans = [(size - 1) * self.dilation + 1 for size in self.window]
        room = np.array(self.image[2:]) + sum(self.padding) - spans
        shapes = [
            self.image,
            (self.channels, self.image[1] // self.groups, *self.window),
            (self.channels,),
            (self.image[0], self.channels, *(room // self.stride + 1)),
        ]
        rng = np.random.default_rng(0)
        return [draw(rng, shape).astype(dtype) for shape in shapes]

    def run(self, x, weight, bias, gradient):
        options = (self.stride, self.padding * len(self.window), self.dilation), self.groups
        return [
            _core.convolution(x, weight, bias, *options).asnumpy(),
            _core.conv_input_grad(gradient, weight, x.shape, *options).asnumpy(),
            _core.conv_weight_grad(x, gradient, weight.shape, *options).asnumpy(),
        ]

    def expected(self, *arrays):
        x, weight, bias, gradient = (array.astype(np.float64) for array in arrays)
        padded = np.pad(x, [(0, 0)] * 2 + [self.padding] * len(self.window))
        y, dx, dw = np.zeros_like(gradient), np.zeros_like(padded), np.zeros_like(weight)
        g = gradient.reshape(len(x), self.groups, self.channels // self.groups, -1)
        for tap in np.ndindex(self.window):
            cells = [
                slice(k * self.dilation, k * self.dilation + (n - 1) * self.stride + 1, self.stride)
                for k, n in zip(tap, y.shape[2:], strict=True)
            ]
            seen = padded[(..., *cells)]
            inputs = seen.reshape(len(x), self.groups, weight.shape[1], -1)
            filters = weight[(..., *tap)].reshape(self.groups, -1, weight.shape[1])
            y += (filters @ inputs).reshape(y.shape)
            dx[(..., *cells)] += (filters.swapaxes(1, 2) @ g).reshape(seen.shape)
            dw[(..., *tap)] = (g @ inputs.swapaxes(2, 3)).sum(0).reshape(weight.shape[:2])
        inside = [slice(self.padding[0], self.padding[0] + n) for n in x.shape[2:]]
        return [y + bias.reshape(-1, *[1] * len(self.window)), dx[(..., *inside)], dw]

    def check(self, dtype=np.float32):
        arrays = self.arrays(dtype)
        results = self.run(*map(Tensor, arrays))
        for result, expected in zip(results, self.expected(*arrays), strict=True):
            np.testing.assert_array_equal(result, expected.astype(dtype), err_msg=str(self))


WINOGRAD = Layer((3, 40, 9, 11), 70, (3, 3), padding=(1, 1))
LARGE_TILES = Layer((3, 40, 22, 19), 70, (3, 3), padding=(1, 1))
ONEDNN = Layer((2, 16, 12, 12), 24, (3, 3), padding=(1, 1))
FEW_CHANNELS = Layer((20, 3, 28, 28), 6, (5, 5))
LAYERS = {
    "winograd": WINOGRAD,
    "winograd, unpadded": replace(WINOGRAD, padding=(0, 0)),
    "winograd, widely padded": replace(WINOGRAD, padding=(4, 0)),
    "winograd, in blocks and parts": Layer((4, 32, 30, 31), 32, (3, 3), padding=(1, 1)),
    "winograd, large tiles": LARGE_TILES,
    "winograd, large tiles, unpadded": replace(LARGE_TILES, padding=(0, 0)),
    "onednn": ONEDNN,
    "onednn, 1-D": Layer((3, 20, 90), 33, (4,), stride=2, padding=(1, 2)),
    "onednn, 3-D": Layer((1, 12, 6, 7, 8), 18, (2, 3, 3), padding=(0, 1)),
    "onednn, grouped": Layer((2, 32, 13, 13), 48, (3, 3), stride=2, padding=(1, 1), groups=2),
    "strided, many channels": Layer((2, 24, 11, 11), 80, (3, 3), stride=2, padding=(1, 1)),
    "pointwise": Layer((2, 40, 9, 9), 72, (1, 1)),
    "pointwise, strided": Layer((4, 40, 10, 10), 72, (1, 1), stride=2),
    "pointwise, padded": Layer((4, 40, 3, 3), 72, (1, 1), stride=2, padding=(1, 1)),
    "few channels": FEW_CHANNELS,
    "one channel": Layer((30, 1, 20, 20), 1, (3, 3), padding=(1, 1)),
    "windows of padding alone": replace(ONEDNN, padding=(5, 4)),
    "depthwise": Layer((2, 40, 22, 22), 40, (3, 3), padding=(1, 1), groups=40),
    "depthwise, wide": Layer((2, 37, 15, 15), 37, (7, 7), padding=(3, 3), groups=37),
    "depthwise, gaps": Layer((2, 20, 40, 40), 20, (3, 2), 3, (6, 1), dilation=2, groups=20),
    "depthwise, strided": Layer((5, 150, 12, 13), 150, (3, 3), 2, (1, 1), groups=150),
    "depthwise, 1-D": Layer((2, 70, 300), 70, (4,), padding=(3, 0), groups=70),
    "depthwise, 3-D": Layer((2, 9, 5, 6, 7), 9, (2, 3, 5), 2, (2, 3), groups=9),
    "depthwise, window past the image": Layer((3, 200, 2, 3), 200, (5, 5), 1, (2, 2), groups=200),
    "depthwise, doubling": Layer((2, 20, 22, 22), 40, (3, 3), groups=20),
}
CACHED = {name: LAYERS[name] for name in ("winograd", "onednn", "pointwise", "depthwise")}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_every_route(layer, dtype, set_threads):
    for threads in (1, 3):
        set_threads(threads)
        layer.check(dtype)


@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_float32_rounds_like_a_direct_sum(layer):
    arrays = layer.arrays(draw=lambda rng, shape: rng.standard_normal(shape))
    results = layer.run(*map(Tensor, arrays))
    for result, expected in zip(results, layer.expected(*arrays), strict=True):
        assert np.abs(result - expected).max() < 1e-5 * expected.std()


def test_large_tiles_keep_their_precision_over_many_channels():
    layer = replace(LARGE_TILES, image=(3, 512, 22, 19))
    arrays = layer.arrays(draw=lambda rng, shape: rng.standard_normal(shape))
    result, expected = layer.run(*map(Tensor, arrays))[0], layer.expected(*arrays)[0]
    assert (result - expected).std() < 1.2e-6 * expected.std()


@pytest.mark.parametrize(
    "layer",
    [WINOGRAD, LARGE_TILES, FEW_CHANNELS, LAYERS["depthwise, strided"]],
    ids=["small tiles", "large tiles", "gemm", "depthwise"],
)
def test_our_own_routines_give_the_same_bits_on_any_threads(layer, set_threads):
    tensors = [Tensor(x) for x in layer.arrays(draw=lambda rng, shape: rng.random(shape))]
    set_threads(1)
    alone = layer.run(*tensors)
    set_threads(3)
    for result, expected in zip(layer.run(*tensors), alone, strict=True):
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_large_tiles_round_16_bits_once(dtype):
    arrays = LARGE_TILES.arrays(dtype, lambda rng, shape: rng.standard_normal(shape))
    results = LARGE_TILES.run(*map(Tensor, arrays))
    half_a_unit = float(ml_dtypes.finfo(dtype).eps) / 2
    for result, expected in zip(results, LARGE_TILES.expected(*arrays), strict=True):
        np.testing.assert_allclose(
            result.astype(float), expected, half_a_unit, 1e-5 * expected.std()
        )


@pytest.mark.parametrize("pixel", [0, 1e7], ids=["empty", "outlying"])
def test_an_unusual_pixel_changes_only_the_windows_that_hold_it(pixel):
    arrays = LARGE_TILES.arrays(draw=lambda rng, shape: rng.standard_normal(shape))
    arrays[2][:] = 0
    arrays[0][1, :, 5:10, 6:11] = arrays[3][1, :, 5:10, 6:11] = pixel
    results = LARGE_TILES.run(*map(Tensor, arrays))
    for result, expected in zip(results[:2], LARGE_TILES.expected(*arrays), strict=False):
        errors, sizes = (abs(x).max(1) for x in (result - expected, expected))
        assert (errors <= 1e-5 * sizes).all()


def test_winograd_keeps_infinities():
    arrays = WINOGRAD.arrays(draw=lambda rng, shape: rng.integers(1, 3, shape))
    arrays[0][1, 5, 4, 4] = arrays[3][2, 7, 3, 3] = np.inf
    results = WINOGRAD.run(*map(Tensor, arrays))
    for result, expected in zip(results, WINOGRAD.expected(*arrays), strict=True):
        assert np.isinf(result).any()
        np.testing.assert_array_equal(result, expected)


def test_layers_of_the_same_shapes_have_plans_of_their_own():
    wide = Layer((2, 32, 12, 12), 32, (3, 3), stride=2, padding=(0, 1))
    for layer in [
        wide,
        replace(wide, padding=(1, 0)),
        replace(wide, groups=2),
        replace(wide, dilation=2, padding=(1, 2)),
        replace(wide, dilation=2, padding=(2, 1)),
    ]:
        layer.check()


@pytest.mark.parametrize("layer", CACHED.values(), ids=CACHED)
def test_packed_weights_follow_writes(layer):
    arrays = layer.arrays()
    tensors = [Tensor(array) for array in arrays]
    for _ in range(2):
        expected = layer.expected(*arrays)
        for _ in range(3):
            np.testing.assert_equal(layer.run(*tensors), expected)
        arrays[1][3] += 1
        tensors[1][3] = Tensor(arrays[1][3])


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
@pytest.mark.parametrize("rows", [1, 200])
def test_weights_under_to_float_follow_writes(dtype, rows):
    rng = np.random.default_rng(0)
    weight, x = (rng.integers(-1, 2, (n, 256)).astype(np.float32) for n in (300, rows))
    layer = ms.nn.Dense(256, 300, Tensor(weight), has_bias=False).to_float(dtype)
    for _ in range(2):
        for _ in range(5):
            np.testing.assert_array_equal(layer(Tensor(x)).float().asnumpy(), x @ weight.T)
        gradient = ms.grad(layer, None, layer.weight)(Tensor(x))
        np.testing.assert_array_equal(gradient.asnumpy(), np.tile(x.sum(0), (300, 1)))
        weight[7] = layer.weight[7] = 1


def test_casts_of_one_weight_follow_writes_to_either():
    arrays = WINOGRAD.arrays(np.float16)
    x, _, bias, gradient = map(Tensor, arrays)
    weight = Tensor(arrays[1].astype(np.float32))
    for _ in range(2):
        expected = WINOGRAD.expected(*arrays)
        for _ in range(4):
            cast = _core.cast(weight, np.float16)
            np.testing.assert_equal(WINOGRAD.run(x, cast, bias, gradient), expected)
        cast[...] = 0
        for _ in range(2):
            assert not WINOGRAD.run(x, cast, bias, gradient)[1].any()
        cast = _core.cast(weight, np.float16)
        np.testing.assert_equal(WINOGRAD.run(x, cast, bias, gradient), expected)
        arrays[1][3] += 1
        weight[3] += 1


@pytest.mark.parametrize("layer", CACHED.values(), ids=CACHED)
def test_python_threads_share_plans_and_weights(layer, set_threads):
    set_threads(2)
    arrays = layer.arrays()
    tensors = [Tensor(array) for array in arrays]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: layer.run(*tensors), range(12)))
    np.testing.assert_equal(results, [layer.expected(*arrays)] * 12)


def run_in_new_process(code, **environment):
    subprocess.run(
        [
            sys.executable,
            "-c",
            f"import runpy; globals().update(runpy.run_path({__file__!r}))\n{code}",
        ],
        env=os.environ
        | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        | environment,
        check=True,
        timeout=120,
    )


def test_child_of_a_fork_convolves():
    code = """
ONEDNN.check(), WINOGRAD.check()
child = os.fork()
ONEDNN.check(), WINOGRAD.check()
sys.exit(child and os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    run_in_new_process(code, SPORELING_NUM_THREADS="2")


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_narrower_instruction_sets(isa):
    code = "for layer in LAYERS.values(): layer.check(np.float32), layer.check(np.float64)"
    run_in_new_process(code, SPORELING_ISA=isa)


SKIPPING = {
    "pointwise": Layer((2, 70, 9, 9), 130, (1, 1), stride=2, padding=(1, 2)),
    "strided": Layer((2, 40, 11, 11), 80, (3, 3), stride=2, padding=(1, 1)),
    "dilated": Layer((1, 33, 12, 12), 64, (2, 3), padding=(1, 1), dilation=2),
    "1-D": Layer((3, 200, 40), 150, (5,), padding=(4, 0)),
    "in place of winograd": LARGE_TILES,
}


@pytest.mark.parametrize("density", [0, 0.05, 0.4])
@pytest.mark.parametrize("layer", SKIPPING.values(), ids=SKIPPING)
def test_an_image_that_is_mostly_zeros(layer, density):
    x, *others = layer.arrays()
    x *= np.random.default_rng(1).random(x.shape) < density
    tensors = [Tensor(array) for array in (x, *others)]
    for _ in range(3):  # The weight comes to be packed.
        for result, expected in zip(layer.run(*tensors), layer.expected(x, *others), strict=True):
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("dtype", [ms.float32, ms.float16, ms.float64])
@pytest.mark.parametrize(
    ("image", "filters"),
    [
        ((2, 512, 1, 1), (128, 512, 1, 1)),
        ((1, 256, 3, 3), (300, 256, 1, 1)),
        ((1, 64, 3, 3), (64, 64, 3, 3)),
        ((1, 16, 5, 5), (24, 16, 5, 5)),
        ((1, 128, 14, 14), (128, 128, 3, 3)),
    ],
)
def test_a_weight_gives_the_same_bits_once_it_is_kept_packed(image, filters, dtype):
    rng = np.random.default_rng(0)
    x, weight = (Tensor(rng.standard_normal(shape), dtype) for shape in (image, filters))
    both = ms.value_and_grad(lambda x: ops.conv2d(x, weight).sin())
    first, *later = ([y.asnumpy() for y in both(x)] for _ in range(3))
    for results in later:
        np.testing.assert_equal(results, first)
