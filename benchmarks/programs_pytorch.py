"""The models of `programs_mindspore`, in PyTorch, with their parameters in the same order."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workload import DecoderSizes, Library, Workload, draw_weight, mobile_blocks, rotary_tables

Pair = tuple[Tensor, Tensor]


class Add(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b


def chain_gradient(length: int) -> Callable[[Tensor, Tensor], Tensor]:
    def gradient(a: Tensor, b: Tensor) -> Tensor:
        y = a.requires_grad_()
        for _ in range(length // 2):
            y = y * b + a
        return torch.autograd.grad(y, a, torch.ones_like(y))[0]

    return gradient


def reverse_sequence(x: Tensor, lengths: Tensor) -> Tensor:
    places, lengths = torch.arange(x.shape[1]), lengths[:, None]
    return x.gather(1, torch.where(places < lengths, lengths - 1 - places, places))


class HandWrittenGRU(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.from_input = nn.Linear(width, 3 * width)
        self.from_state = nn.Linear(width, 3 * width)
        self.head = nn.Linear(width, 10)

    def forward(self, x: Tensor) -> Tensor:
        n = self.width
        state = x.new_zeros(x.shape[1], n)
        for step in range(x.shape[0]):
            a, b = self.from_input(x[step]), self.from_state(state)
            reset = torch.sigmoid(a[:, :n] + b[:, :n])
            update = torch.sigmoid(a[:, n : 2 * n] + b[:, n : 2 * n])
            candidate = torch.tanh(a[:, 2 * n :] + reset * b[:, 2 * n :])
            state = (1 - update) * candidate + update * state
        return self.head(state)


class LSTMClassifier(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width)
        self.head = nn.Linear(width, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0].mean(0))


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)
    )


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Flatten(),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )


def conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


def relu() -> nn.Module:
    """In place, as ResNets are usually written in PyTorch."""
    return nn.ReLU(inplace=True)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            inner = outputs // 4
            body = [*conv_norm(inputs, inner, 1), relu(), *conv_norm(inner, inner, 3, stride)]
            body += [relu(), *conv_norm(inner, outputs, 1)]
        else:
            body = [*conv_norm(inputs, outputs, 3, stride), relu(), *conv_norm(outputs, outputs, 3)]
        self.body = nn.Sequential(*body)
        self.shortcut = None
        if inputs != outputs:
            self.shortcut = nn.Sequential(*conv_norm(inputs, outputs, 1, stride))
        self.relu = relu()

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        y += x if self.shortcut is None else self.shortcut(x)
        return self.relu(y)


class ResNet(nn.Module):
    def __init__(self, stem: list[nn.Module], depths: list[int], bottleneck: bool, classes: int):
        super().__init__()
        layers, width = list(stem), 64
        for stage, depth in enumerate(depths):
            outputs = (256 if bottleneck else 64) << stage
            for block in range(depth):
                layers.append(Residual(width, outputs, 2 if stage and not block else 1, bottleneck))
                width = outputs
        self.features = nn.Sequential(*layers)
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.features(x).mean((2, 3)))


def resnet18() -> nn.Module:
    return ResNet([*conv_norm(3, 64, 3), relu()], [2, 2, 2, 2], False, 10)


def resnet50() -> nn.Module:
    # On an even size, ceil_mode places the windows as MindSpore's "same" does.
    stem = [*conv_norm(3, 64, 7, 2), relu(), nn.MaxPool2d(3, 2, ceil_mode=True)]
    return ResNet(stem, [3, 4, 6, 3], True, 1000)


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, inner: int, outputs: int, stride: int) -> None:
        super().__init__()
        widening = [*conv_norm(inputs, inner, 1), nn.ReLU6(True)] if inner > inputs else []
        depthwise = [*conv_norm(inner, inner, 3, stride, inner), nn.ReLU6(True)]
        self.body = nn.Sequential(*widening, *depthwise, *conv_norm(inner, outputs, 1))
        self.adds = inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + x if self.adds else self.body(x)


def mobilenet() -> nn.Module:
    return nn.Sequential(
        *(*conv_norm(3, 32, 3, 2), nn.ReLU6(True)),
        *(InvertedResidual(*sizes) for sizes in mobile_blocks()),
        *(*conv_norm(320, 1280, 1), nn.ReLU6(True)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1280, 1000)),
    )


def tanh_network(inputs: int, outputs: int) -> nn.Module:
    hidden = [layer for size in (inputs, 64, 64) for layer in (nn.Linear(size, 64), nn.Tanh())]
    return nn.Sequential(*hidden, nn.Linear(64, outputs))


def physics_gradients(net: nn.Module) -> Callable[[Tensor, Tensor], object]:
    """Those of the weights, for the residual of Burgers' equation."""

    def gradients(x: Tensor, t: Tensor) -> tuple[Tensor, ...]:
        u = net(torch.cat((x.requires_grad_(), t.requires_grad_()), 1))
        u_x, u_t = torch.autograd.grad(u.sum(), (x, t), create_graph=True)
        (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=True)
        loss = (u_t + u * u_x - 0.01 * u_xx).square().mean()
        return torch.autograd.grad(loss, list(net.parameters()))

    return gradients


def per_sample_gradients(net: nn.Module) -> Callable[[Tensor, Tensor], object]:
    weights = {name: weight.detach() for name, weight in net.named_parameters()}

    def loss(weights: dict[str, Tensor], x: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(torch.func.functional_call(net, weights, x[None]), label[None])

    gradients = torch.func.vmap(torch.func.grad(loss), (None, 0, 0))
    return lambda x, labels: list(gradients(weights, x, labels).values())


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.merge = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.output_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        query, key, value = (
            linear(x).reshape(batch, length, self.heads, -1).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        scores = query @ key.transpose(2, 3) / math.sqrt(width / self.heads)
        attended = self.dropout(scores.softmax(-1)) @ value
        attended = attended.transpose(1, 2).reshape(batch, length, width)
        x = self.attention_norm(x + self.dropout(self.merge(attended)))
        return self.output_norm(x + self.dropout(self.feed_forward(x)))


class Encoder(nn.Module):
    def __init__(self, depth: int, width: int, heads: int = 12) -> None:
        super().__init__()
        self.layers = nn.Sequential(*[EncoderLayer(width, heads) for _ in range(depth)])
        self.head = nn.Linear(width, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layers(x).mean(1))


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


class LlamaBlock(nn.Module):
    """Pre-norm causal attention with rotary positions, and a gated feed-forward layer."""

    def __init__(self, length: int, width: int = 512, heads: int = 8, hidden: int = 1376) -> None:
        super().__init__()
        self.heads = heads
        self.attention_gain = nn.Parameter(torch.ones(width))
        self.output_gain = nn.Parameter(torch.ones(width))
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width, bias=False)
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)
        self.head = nn.Linear(width, 10)
        self.cos, self.sin = map(torch.from_numpy, rotary_tables(length, width // heads))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        projected = self.project(F.rms_norm(x, (width,), self.attention_gain, 1e-6))
        query, key, value = projected.reshape(batch, length, 3, self.heads, -1).permute(
            2, 0, 3, 1, 4
        )
        attended = F.scaled_dot_product_attention(
            rotated(query, self.cos, self.sin),
            rotated(key, self.cos, self.sin),
            value,
            is_causal=True,
        )
        x = x + self.merge(attended.permute(0, 2, 1, 3).reshape(batch, length, width))
        y = F.rms_norm(x, (width,), self.output_gain, 1e-6)
        x = x + self.down(F.silu(self.gate(y)) * self.up(y))
        return self.head(x.mean(1))


class DecoderLayer(nn.Module):
    def __init__(self, sizes: DecoderSizes) -> None:
        super().__init__()
        self.head_width, width = sizes.head_width, sizes.width
        self.attention_gain = nn.Parameter(torch.ones(width))
        self.output_gain = nn.Parameter(torch.ones(width))
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, sizes.key_heads * sizes.head_width, bias=False)
        self.value = nn.Linear(width, sizes.key_heads * sizes.head_width, bias=False)
        self.merge = nn.Linear(width, width, bias=False)
        self.gate = nn.Linear(width, sizes.hidden, bias=False)
        self.up = nn.Linear(width, sizes.hidden, bias=False)
        self.down = nn.Linear(sizes.hidden, width, bias=False)

    def forward(self, x: Tensor, angles: Pair, cache: Pair | None) -> tuple[Tensor, Pair]:
        y = F.rms_norm(x, x.shape[1:], self.attention_gain, 1e-5)
        query, key, value = (
            linear(y).reshape(1, len(x), -1, self.head_width).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        query, key = (rotated(each, *angles) for each in (query, key))
        if cache:
            key, value = torch.cat((cache[0], key), 2), torch.cat((cache[1], value), 2)
        attended = F.scaled_dot_product_attention(
            query, key, value, is_causal=not cache, enable_gqa=True
        )
        x = x + self.merge(attended.transpose(1, 2).reshape(x.shape))
        y = F.rms_norm(x, x.shape[1:], self.output_gain, 1e-5)
        return x + self.down(F.silu(self.gate(y)) * self.up(y)), (key, value)


class Decoder(nn.Module):
    def __init__(self, sizes: DecoderSizes, length: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(sizes.width))
        self.embedding = nn.Embedding(sizes.vocabulary, sizes.width)
        self.layers = nn.ModuleList([DecoderLayer(sizes) for _ in range(sizes.depth)])
        self.head = nn.Linear(sizes.width, sizes.vocabulary, bias=False)
        self.tables = list(map(torch.from_numpy, rotary_tables(length, sizes.head_width)))

    def forward(self, tokens: Tensor, caches: list[Pair]) -> tuple[Tensor, list[Pair]]:
        start = caches[0][0].shape[2] if caches else 0
        angles = [table[start : start + len(tokens)] for table in self.tables]
        x, longer = self.embedding(tokens), []
        for i, layer in enumerate(self.layers):
            x, cache = layer(x, angles, caches[i] if caches else None)
            longer.append(cache)
        return self.head(F.rms_norm(x[-1], x.shape[1:], self.gain, 1e-5)), longer


class NextLogits(nn.Module):
    """Reads the prompt. A call gives the logits after one more token."""

    def __init__(self, prepare: Callable[[nn.Module], nn.Module], prompt: Tensor) -> None:
        super().__init__()
        self.net = prepare(Decoder(DecoderSizes(), len(prompt) + 1))
        self.caches = self.net(prompt, [])[1]

    def forward(self, token: Tensor) -> Tensor:
        return self.net(token, self.caches)[0]


class Training:
    """One step of training a classifier."""

    def __init__(self, runtime: "Runtime", net: nn.Module, optimizer: str) -> None:
        self.net = runtime.prepare(net).train()
        fused = runtime.tuned or None
        # MindSpore's Adam adds eps before the bias correction; this equates the first steps.
        eps = 1e-8 / math.sqrt(1 - 0.999)
        self.optimizer = (
            torch.optim.Adam(net.parameters(), 1e-4, eps=eps, fused=fused)
            if optimizer == "adam"
            else torch.optim.SGD(net.parameters(), 0.01, momentum=0.9, fused=fused)
        )

    def __call__(self, x: Tensor, labels: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss = F.cross_entropy(self.net(x), labels)
        loss.backward()
        self.optimizer.step()
        return loss

    def checked(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of a step without dropout, and how it moved the weights."""
        for module in self.net.modules():
            if isinstance(module, nn.Dropout):
                module.eval()
        before = self.flat_weights()
        loss = self(x, labels)
        self.net.train()
        return loss, self.flat_weights() - before

    def flat_weights(self) -> Tensor:
        return torch.cat([each.detach().reshape(-1) for each in self.net.parameters()])


class SparseTraining:
    """One step of fitting some rows of a large table."""

    def __init__(self, height: int, width: int) -> None:
        drawn = torch.from_numpy(draw_weight(0, np.zeros((height, width), np.float32)))
        self.table = nn.Embedding.from_pretrained(drawn, freeze=False, sparse=True)
        self.optimizer = torch.optim.SparseAdam(self.table.parameters(), 1e-3)

    def __call__(self, ids: Tensor, target: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss = F.mse_loss(self.table(ids), target, reduction="sum")
        loss.backward()
        self.optimizer.step()
        return loss

    def checked(self, ids: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of a step, and how it moved the rows."""
        before = self.table(ids)
        return self(ids, target), self.table(ids) - before


class Runtime:
    """What the worker needs to know of PyTorch.

    Tuned means channels-last weights, fused optimizers and inference mode.
    """

    api = "pytorch"

    def __init__(self, threads: int, tuned: bool) -> None:
        torch.set_num_threads(threads)
        self.tuned, self.version = tuned, str(torch.__version__)
        self.mode = contextlib.ExitStack()
        # The first optimizer imports much more of PyTorch, which is no part of a step's memory.
        torch.optim.SGD([torch.zeros(1)])
        self.lib = Library(F, torch, torch.linalg, torch.fft, torch.special, nn)
        # In `torch` itself, these are retired or mean something else.
        for name in ("cholesky", "cond", "eig", "qr", "solve"):
            setattr(self.lib, name, getattr(torch.linalg, name))

    def public_names(self) -> set[str]:
        return {*vars(self.lib), *vars(Library(Tensor))}

    def enter(self, workload: Workload) -> dict[str, Any]:
        """Take up the workload's autograd mode, and give the names that its source sees."""
        self.mode.close()
        if not workload.gradients:
            self.mode.enter_context(torch.inference_mode() if self.tuned else torch.no_grad())
        self.dtype = getattr(torch, workload.dtype)
        training = functools.partial(Training, self)
        names = {"dtype": self.dtype, "prepare": self.prepare, "lib": self.lib}
        return globals() | names | {"Training": training, "compiled": self.compiled}

    def compiled(self, op: Callable[..., object]) -> Callable[..., object]:
        """`programs_compiled` has the runtimes for which this does more."""
        return op

    @staticmethod
    def gradient(function: Callable[..., Tensor], layer: Any, arriving: Tensor) -> Callable:
        weights = list(layer.parameters()) if isinstance(layer, nn.Module) else []
        arriving = arriving.detach().contiguous()

        def gradient(*inputs: Tensor) -> tuple[Tensor, ...]:
            # As in training. `autograd.grad` may hand back `arriving` itself, which is no gradient
            # that a program could update in place.
            for x in (*inputs, *weights):
                x.requires_grad_().grad = None
            function(*inputs).backward(arriving)
            return tuple(x.grad for x in (*inputs, *weights))

        return gradient

    def prepare(self, op: Any) -> Any:
        if not isinstance(op, nn.Module) or isinstance(op, NextLogits):
            return op
        with torch.no_grad():
            for position, weight in enumerate(op.parameters()):
                weight.copy_(torch.from_numpy(draw_weight(position, self.array(weight))))
        if self.dtype.is_floating_point and self.dtype != torch.float32:
            op.to(self.dtype)
        if self.tuned and not isinstance(op, nn.Conv3d):
            op.to(memory_format=torch.channels_last)
        return op.eval()

    def tensor(self, array: np.ndarray, dtype: str) -> Tensor:
        return torch.tensor(array, dtype=getattr(torch, "int64" if dtype == "index" else dtype))

    def array(self, tensor: Tensor) -> np.ndarray:
        return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)

    def wait(self) -> None:
        pass
