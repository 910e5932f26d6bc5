"""The models in MindSpore's API. Sporeling and MindSpore both run this file as it stands."""

import math
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, nn, ops

from workload import DecoderSizes, Library, Workload, draw_weight, mobile_blocks, rotary_tables

Pair = tuple[Tensor, Tensor]


class Add(nn.Cell):
    def construct(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b


def chain_gradient(length: int) -> Callable[[Tensor, Tensor], Tensor]:
    def chain(a: Tensor, b: Tensor) -> Tensor:
        y = a
        for _ in range(length // 2):
            y = y * b + a
        return y

    return ops.GradOperation()(chain)


class HandWrittenGRU(nn.Cell):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.from_input = nn.Dense(width, 3 * width)
        self.from_state = nn.Dense(width, 3 * width)
        self.head = nn.Dense(width, 10)

    def construct(self, x: Tensor) -> Tensor:
        n = self.width
        state = ops.zeros((x.shape[1], n), x.dtype)
        for step in range(x.shape[0]):
            a, b = self.from_input(x[step]), self.from_state(state)
            reset = ops.sigmoid(a[:, :n] + b[:, :n])
            update = ops.sigmoid(a[:, n : 2 * n] + b[:, n : 2 * n])
            candidate = ops.tanh(a[:, 2 * n :] + reset * b[:, 2 * n :])
            state = (1 - update) * candidate + update * state
        return self.head(state)


class LSTMClassifier(nn.Cell):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width)
        self.head = nn.Dense(width, 10)

    def construct(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0].mean(0))


def mlp() -> nn.Cell:
    return nn.SequentialCell(
        nn.Dense(784, 256), nn.ReLU(), nn.Dense(256, 256), nn.ReLU(), nn.Dense(256, 10)
    )


def lenet() -> nn.Cell:
    return nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, pad_mode="valid", has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid", has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2)),
        nn.Flatten(),
        *(nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)),
    )


def conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> list[nn.Cell]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, "pad", kernel // 2, group=groups)
    return [conv, nn.BatchNorm2d(outputs)]


class Residual(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            inner = outputs // 4
            body = [*conv_norm(inputs, inner, 1), nn.ReLU(), *conv_norm(inner, inner, 3, stride)]
            body += [nn.ReLU(), *conv_norm(inner, outputs, 1)]
        else:
            body = [*conv_norm(inputs, outputs, 3, stride), nn.ReLU()]
            body += conv_norm(outputs, outputs, 3)
        self.body = nn.SequentialCell(body)
        self.shortcut = None
        if inputs != outputs:
            self.shortcut = nn.SequentialCell(conv_norm(inputs, outputs, 1, stride))
        self.relu = nn.ReLU()

    def construct(self, x: Tensor) -> Tensor:
        return self.relu(self.body(x) + (x if self.shortcut is None else self.shortcut(x)))


class ResNet(nn.Cell):
    def __init__(self, stem: list[nn.Cell], depths: list[int], bottleneck: bool, classes: int):
        super().__init__()
        layers, width = list(stem), 64
        for stage, depth in enumerate(depths):
            outputs = (256 if bottleneck else 64) << stage
            for block in range(depth):
                layers.append(Residual(width, outputs, 2 if stage and not block else 1, bottleneck))
                width = outputs
        self.features = nn.SequentialCell(layers)
        self.head = nn.Dense(width, classes)

    def construct(self, x: Tensor) -> Tensor:
        return self.head(self.features(x).mean((2, 3)))


def resnet18() -> nn.Cell:
    return ResNet([*conv_norm(3, 64, 3), nn.ReLU()], [2, 2, 2, 2], False, 10)


def resnet50() -> nn.Cell:
    stem = [*conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, pad_mode="same")]
    return ResNet(stem, [3, 4, 6, 3], True, 1000)


class InvertedResidual(nn.Cell):
    def __init__(self, inputs: int, inner: int, outputs: int, stride: int) -> None:
        super().__init__()
        widening = [*conv_norm(inputs, inner, 1), nn.ReLU6()] if inner > inputs else []
        depthwise = [*conv_norm(inner, inner, 3, stride, inner), nn.ReLU6()]
        self.body = nn.SequentialCell([*widening, *depthwise, *conv_norm(inner, outputs, 1)])
        self.adds = inputs == outputs

    def construct(self, x: Tensor) -> Tensor:
        return self.body(x) + x if self.adds else self.body(x)


def mobilenet() -> nn.Cell:
    return nn.SequentialCell(
        *(*conv_norm(3, 32, 3, 2), nn.ReLU6()),
        *(InvertedResidual(*sizes) for sizes in mobile_blocks()),
        *(*conv_norm(320, 1280, 1), nn.ReLU6()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dense(1280, 1000)),
    )


def tanh_network(inputs: int, outputs: int) -> nn.Cell:
    hidden = [layer for size in (inputs, 64, 64) for layer in (nn.Dense(size, 64), nn.Tanh())]
    return nn.SequentialCell(*hidden, nn.Dense(64, outputs))


def physics_gradients() -> Callable[[Tensor, Tensor], object]:
    """Those of the weights, for the residual of Burgers' equation."""
    net = Runtime.prepare(tanh_network(2, 1))

    def speed(x: Tensor, t: Tensor) -> Tensor:
        return net(ops.cat((x, t), 1))

    def residual(x: Tensor, t: Tensor) -> Tensor:
        def slopes(x: Tensor) -> Tensor:
            u, (u_x, u_t) = ms.value_and_grad(speed, (0, 1))(x, t)
            parts.extend((u, u_x, u_t))
            return u_x

        parts: list[Tensor] = []
        u_xx = ms.grad(slopes)(x)
        u, u_x, u_t = parts
        return (u_t + u * u_x - 0.01 * u_xx).square().mean()

    return ms.grad(residual, None, net.trainable_params())


def per_sample_gradients() -> Callable[[Tensor, Tensor], object]:
    net = Runtime.prepare(tanh_network(32, 10))

    def loss(x: Tensor, label: Tensor) -> Tensor:
        return ops.cross_entropy(net(x[None]), label[None])

    return ms.vmap(ms.grad(loss, None, net.trainable_params()))


class EncoderLayer(nn.Cell):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Dense(width, width)
        self.key = nn.Dense(width, width)
        self.value = nn.Dense(width, width)
        self.merge = nn.Dense(width, width)
        self.attention_norm = nn.LayerNorm((width,), epsilon=1e-5)
        self.feed_forward = nn.SequentialCell(
            nn.Dense(width, 4 * width), nn.GELU(approximate=False), nn.Dense(4 * width, width)
        )
        self.output_norm = nn.LayerNorm((width,), epsilon=1e-5)
        self.dropout = nn.Dropout(p=0.1)

    def construct(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        query, key, value = (
            dense(x).reshape(batch, length, self.heads, -1).transpose(0, 2, 1, 3)
            for dense in (self.query, self.key, self.value)
        )
        scores = ops.matmul(query, key.transpose(0, 1, 3, 2)) / math.sqrt(width / self.heads)
        attended = ops.matmul(self.dropout(ops.softmax(scores, -1)), value)
        attended = attended.transpose(0, 2, 1, 3).reshape(batch, length, width)
        x = self.attention_norm(x + self.dropout(self.merge(attended)))
        return self.output_norm(x + self.dropout(self.feed_forward(x)))


class Encoder(nn.Cell):
    def __init__(self, depth: int, width: int, heads: int = 12) -> None:
        super().__init__()
        self.layers = nn.SequentialCell([EncoderLayer(width, heads) for _ in range(depth)])
        self.head = nn.Dense(width, 10)

    def construct(self, x: Tensor) -> Tensor:
        return self.head(self.layers(x).mean(1))


class LlamaBlock(nn.Cell):
    """Pre-norm causal attention with rotary positions, and a gated feed-forward layer."""

    def __init__(self, length: int, width: int = 512, heads: int = 8, hidden: int = 1376) -> None:
        super().__init__()
        self.heads = heads
        self.attention_gain = ms.Parameter(ops.ones(width))
        self.output_gain = ms.Parameter(ops.ones(width))
        self.project = nn.Dense(width, 3 * width, has_bias=False)
        self.merge = nn.Dense(width, width, has_bias=False)
        self.gate = nn.Dense(width, hidden, has_bias=False)
        self.up = nn.Dense(width, hidden, has_bias=False)
        self.down = nn.Dense(hidden, width, has_bias=False)
        self.head = nn.Dense(width, 10)
        self.cos, self.sin = map(Tensor, rotary_tables(length, width // heads))

    def rotated(self, x: Tensor) -> Tensor:
        return ops.rotary_position_embedding(x, self.cos, self.sin)

    def construct(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        projected = self.project(ops.rms_norm(x, self.attention_gain, 1e-6)[0])
        query, key, value = projected.reshape(batch, length, 3, self.heads, -1).permute(
            2, 0, 3, 1, 4
        )
        attended = ms.mint.nn.functional.scaled_dot_product_attention(
            self.rotated(query), self.rotated(key), value, is_causal=True
        )
        x = x + self.merge(attended.permute(0, 2, 1, 3).reshape(batch, length, width))
        y = ops.rms_norm(x, self.output_gain, 1e-6)[0]
        x = x + self.down(ms.mint.nn.functional.silu(self.gate(y)) * self.up(y))
        return self.head(x.mean(1))


class DecoderLayer(nn.Cell):
    def __init__(self, sizes: DecoderSizes) -> None:
        super().__init__()
        self.head_width, width = sizes.head_width, sizes.width
        self.attention_gain = ms.Parameter(ops.ones(width))
        self.output_gain = ms.Parameter(ops.ones(width))
        self.query = nn.Dense(width, width, has_bias=False)
        self.key = nn.Dense(width, sizes.key_heads * sizes.head_width, has_bias=False)
        self.value = nn.Dense(width, sizes.key_heads * sizes.head_width, has_bias=False)
        self.merge = nn.Dense(width, width, has_bias=False)
        self.gate = nn.Dense(width, sizes.hidden, has_bias=False)
        self.up = nn.Dense(width, sizes.hidden, has_bias=False)
        self.down = nn.Dense(sizes.hidden, width, has_bias=False)

    def construct(self, x: Tensor, angles: Pair, cache: Pair | None) -> tuple[Tensor, Pair]:
        y = ops.rms_norm(x, self.attention_gain, 1e-5)[0]
        query, key, value = (
            dense(y).reshape(1, len(x), -1, self.head_width).swapaxes(1, 2)
            for dense in (self.query, self.key, self.value)
        )
        query, key = (ops.rotary_position_embedding(each, *angles) for each in (query, key))
        if cache:
            key, value = ops.cat((cache[0], key), 2), ops.cat((cache[1], value), 2)
        attended = ms.mint.nn.functional.scaled_dot_product_attention(
            query, key, value, is_causal=not cache, enable_gqa=True
        )
        x = x + self.merge(attended.swapaxes(1, 2).reshape(x.shape))
        y = ops.rms_norm(x, self.output_gain, 1e-5)[0]
        return x + self.down(ms.mint.nn.functional.silu(self.gate(y)) * self.up(y)), (key, value)


class Decoder(nn.Cell):
    def __init__(self, sizes: DecoderSizes, length: int) -> None:
        super().__init__()
        self.gain = ms.Parameter(ops.ones(sizes.width))
        self.embedding = nn.Embedding(sizes.vocabulary, sizes.width)
        self.layers = nn.CellList([DecoderLayer(sizes) for _ in range(sizes.depth)])
        self.head = nn.Dense(sizes.width, sizes.vocabulary, has_bias=False)
        self.tables = list(map(Tensor, rotary_tables(length, sizes.head_width)))

    def construct(self, tokens: Tensor, caches: list[Pair]) -> tuple[Tensor, list[Pair]]:
        start = caches[0][0].shape[2] if caches else 0
        angles = [table[start : start + len(tokens)] for table in self.tables]
        x, longer = self.embedding(tokens), []
        for i, layer in enumerate(self.layers):
            x, cache = layer(x, angles, caches[i] if caches else None)
            longer.append(cache)
        return self.head(ops.rms_norm(x[-1], self.gain, 1e-5)[0]), longer


def next_logits(prompt: Tensor, bits: int) -> Callable[[Tensor], Tensor]:
    """Reads the prompt. The function gives the logits after one more token."""
    net = Runtime.prepare(Decoder(DecoderSizes(), len(prompt) + 1))
    if bits == 16:
        net.to_float(ms.float16)
    elif bits < 16:
        nn.quantize_weights(net, bits)
    caches = net(prompt, [])[1]
    return lambda token: net(token, caches)[0]


class Training:
    """One step of training a classifier."""

    def __init__(self, net: nn.Cell, optimizer: str) -> None:
        self.net = Runtime.prepare(net).set_train()
        weights = net.trainable_params()
        self.optimizer = (
            nn.Adam(weights, 1e-4) if optimizer == "adam" else nn.Momentum(weights, 0.01, 0.9)
        )
        self.criterion = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
        self.gradient = ms.value_and_grad(self.loss, None, self.optimizer.parameters)

    def loss(self, x: Tensor, labels: Tensor) -> Tensor:
        return self.criterion(self.net(x).astype(ms.float32), labels)

    def __call__(self, x: Tensor, labels: Tensor) -> Tensor:
        loss, gradients = self.gradient(x, labels)
        self.optimizer(gradients)
        return loss

    def checked(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of a step without dropout, and how it moved the weights."""
        for _, cell in self.net.cells_and_names():
            if isinstance(cell, nn.Dropout):
                cell.set_train(False)
        before = self.flat_weights()
        loss = self(x, labels)
        self.net.set_train()
        return loss, Tensor(self.flat_weights() - before)

    def flat_weights(self) -> np.ndarray:
        return np.concatenate([each.asnumpy().ravel() for each in self.net.trainable_params()])


class SparseTraining:
    """One step of fitting some rows of a large table."""

    def __init__(self, height: int, width: int) -> None:
        self.table = Runtime.prepare(nn.EmbeddingLookup(height, width, "zeros"))
        optimizer = nn.LazyAdam(self.table.trainable_params(), 1e-3)
        self.step = nn.TrainOneStepCell(nn.WithLossCell(self.table, nn.MSELoss("sum")), optimizer)

    def __call__(self, ids: Tensor, target: Tensor) -> Tensor:
        return self.step(ids, target)

    def checked(self, ids: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of a step, and how it moved the rows."""
        before = self.table(ids)
        return self(ids, target), self.table(ids) - before


class Runtime:
    """What the worker needs to know of this API."""

    api = "mindspore"

    def __init__(self, traces: bool) -> None:
        self.traces = traces
        ms.set_context(mode=ms.PYNATIVE_MODE, device_target="CPU")
        self.version = getattr(ms, "__sporeling_version__", ms.__version__)
        self.one = Tensor(np.ones(1, np.float32))
        self.lib = Library(mint, mint.nn.functional, mint.linalg, mint.nn, nn, ops)

    def public_names(self) -> set[str]:
        return {*vars(self.lib), *vars(Library(Tensor))}

    def enter(self, workload: Workload) -> dict[str, Any]:
        """The names that the workload's source sees."""
        dtype = getattr(ms, workload.dtype)
        names = {"dtype": dtype, "prepare": self.prepare, "compiled": self.compiled}
        return globals() | names | {"lib": self.lib, "traced_anew": self.traced_anew}

    def compiled(self, op: Callable[..., object]) -> Callable[..., object]:
        if not self.traces:
            return op
        op = self.prepare(op)
        traced = ms.jit(lambda *inputs: op(*inputs), capture_mode="trace")
        traced.checked = getattr(op, "checked", traced)
        return traced

    def traced_anew(self, op: Callable[..., object]) -> Callable[..., object]:
        op = self.prepare(op)
        return lambda *inputs: ms.jit(lambda *inputs: op(*inputs), capture_mode="trace")(*inputs)

    @staticmethod
    def gradient(function: Callable[..., Tensor], layer: Any, arriving: Tensor) -> Callable:
        weights = layer.trainable_params() if isinstance(layer, nn.Cell) else []
        query = ops.GradOperation(get_all=True, get_by_list=bool(weights), sens_param=True)
        gradient = query(function, ms.ParameterTuple(weights) if weights else None)
        arriving = arriving.contiguous()
        return lambda *inputs: gradient(*inputs, arriving)

    @staticmethod
    def prepare(op: Any) -> Any:
        if isinstance(op, nn.Cell):
            for position, weight in enumerate(op.trainable_params()):
                drawn = draw_weight(position, Runtime.array(weight))
                weight.set_data(Tensor(drawn).astype(weight.dtype))
        return op

    def tensor(self, array: np.ndarray, dtype: str) -> Tensor:
        if dtype == "bfloat16":
            return Tensor(array).astype(ms.bfloat16)
        return Tensor(array.astype("int32" if dtype == "index" else dtype))

    @staticmethod
    def array(tensor: Tensor) -> np.ndarray:
        if not isinstance(tensor, Tensor):  # What a dataset's transform gives
            return np.asarray(tensor)
        return (tensor.astype(ms.float32) if tensor.dtype == ms.bfloat16 else tensor).asnumpy()

    def wait(self) -> None:
        """MindSpore queues its ops, so wait for one more to come through."""
        ops.add(self.one, self.one).asnumpy()
