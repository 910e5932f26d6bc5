"""Random programs of products, norms and elementwise ops, large enough for each pass of a replay.

A replay of one must give the very bits that plain calls give.
"""

import collections
import random

import numpy as np

import sporeling as ms
from optable.batched import replay_of
from sporeling import Tensor, _core, mint, ops

COUNTS = collections.Counter()
IMAGES = [(2, 40, 15, 17), (1, 96, 14, 14), (5, 33, 9, 13), (3, 8, 30, 25), (1, 3, 2, 2)]
MATRICES = [(300, 70), (2, 130, 64), (21, 800), (1, 300), (4, 5)]
ELEMENTWISE = [
    *["{a} * {b}", "{a} + {b}", "{a} - {b} * 0.5"] * 2,
    *["-{a}", "{a}.square()", "{a} * 3", "{a}.tanh()", "ops.relu({a})", "ops.relu6({a})"],
    *["ops.gelu({a})", "{a} * each", "{a} + {b}.mean(0)", "{a} - {b}.mean(-1, True)"],
    *["ops.where({a} > {b}, {a}, 0.5)", "{a}.half().to({a}.dtype)", "ops.stop_gradient({a})"],
    *["{a}[...]", "{a}.contiguous()", "{a} * state"],
]
WRITES = ["{c}.mul_({a})", "({c}[..., :1].add_(1), {c})[1]", "ops.assign(state, {a}) * 1"]
OF_IMAGES = [
    *["F.batch_norm({a}, means, variances, gain, bias, True)"] * 3,
    "F.conv2d({a}, pointwise, bias)",
    "F.conv2d({a}, square, None, 1, 1)",
    "F.conv2d({a}, depthwise, bias, 1, 1, 1, len(bias))",
    "F.conv2d({a}, pointwise, None, 1, 1)[..., 1:-1, 2:]",
    "F.conv_transpose2d({a}, pointwise)",
]
OF_MATRICES = ["F.linear({a}, dense, bias)", "{a} @ dense", "{a} @ dense[:, :1] * {b}"] * 2


class Network:
    def __init__(self, seed):
        choice = random.Random(seed)
        self.shape = choice.choice(IMAGES + MATRICES)
        self.dtype = choice.choice([ms.float32] * 4 + [ms.float64, ms.float16, ms.bfloat16])
        self.order = choice.choice([0, 0, 1, 1, 2])
        products = OF_IMAGES if len(self.shape) == 4 else OF_MATRICES
        self.lines = ["v0, v1 = x * 1, y * 1"]
        for n in range(2, count := choice.randint(5, 14)):
            form = choice.choice(choice.choices([ELEMENTWISE, products, WRITES], [6, 4, 1])[0])
            a, b, c = (f"v{max(choice.randrange(n) for _ in range(tries))}" for tries in (4, 1, 1))
            self.lines.append(f"v{n} = " + form.format(a=a, b=b, c=c))
        self.results = [f"v{n}" for n in {count - 1, choice.randrange(count)}]

    def __repr__(self):
        return "\n".join([f"{self.shape} {self.dtype} order {self.order}", *self.lines])

    def draw(self, seed, *shape, scale=1.0):
        return Tensor(np.random.default_rng(seed).normal(0, scale, shape), self.dtype)

    def function(self):
        """Each has weights and running statistics of its own, which start alike."""
        is_image = len(self.shape) == 4
        n = self.shape[1 if is_image else -1]
        shapes = {"bias": (n,), "gain": (n,), "each": (n, 1, 1) if is_image else (n,)}
        shapes |= {"pointwise": (n, n, 1, 1), "square": (n, n, 3, 3), "depthwise": (n, 1, 3, 3)}
        shapes = shapes if is_image else {"bias": (n,), "each": (n,), "dense": (n, n)}
        weights = {
            name: ms.Parameter(self.draw(i, *shape, scale=np.prod(shape[1:]) ** -0.5), name)
            for i, (name, shape) in enumerate(shapes.items())
        }
        state = {
            "state": self.draw(9, *self.shape),
            "means": ops.zeros(n),
            "variances": ops.ones(n),
        }
        state = {name: ms.Parameter(x, name, False) for name, x in state.items()}

        def forward(x, y):
            scope = {"ops": ops, "F": mint.nn.functional, "x": x, "y": y, **weights, **state}
            exec("\n".join(self.lines), scope)
            return tuple(scope[name] for name in self.results)

        def slope(x, y):
            return ms.grad(forward)(x, y).square()

        def function(x, y):
            if self.order == 0:
                return [*forward(x, y), *(x * 1 for x in state.values())]
            differentiated = forward if self.order == 1 else slope
            of_x, of_weights = ms.grad(differentiated, 0, list(weights.values()))(x, y)
            return [of_x, *of_weights]

        return function


def check_network(seed):
    network = Network(seed)
    # The last two runs have their memory planned.
    inputs = [[network.draw(2 * i + j, *network.shape) for j in (10, 11)] for i in range(6)]
    plain = network.function()
    plain(*inputs[0])
    try:
        replay = replay_of(network.function(), inputs[0])
    except ValueError as why:
        # A norm's second gradient reads the range of its input, after the statistics have moved.
        assert "after a write" in str(why) and network.order == 2, network
        assert "batch_norm" in repr(network), network
        return

    def note(call):
        COUNTS[call.name] += 1
        return call.proceed()

    for given in inputs[1:]:
        # An interpreter holds the inputs of each call, so then none is overwritten.
        is_counted = given is inputs[1]
        run = lambda given=given: replay.run(given)  # noqa: E731
        found = _core.call_interpreted(note, run, None) if is_counted else run()
        for actual, wanted in zip(found, plain(*given), strict=True):
            assert actual.dtype == wanted.dtype, network
            np.testing.assert_array_equal(
                actual.double().asnumpy(), wanted.double().asnumpy(), f"{seed}: {network}"
            )
