"""Whole models to export, most of them from the examples. MindSpore runs this file too.

Each entry gives a network, the shapes of its inputs with None for an open axis, and a function
from a number to inputs of other sizes.
"""

import importlib
import sys
from pathlib import Path

import numpy as np

import sporeling as ms
from sporeling import nn, ops


def example(name):
    folder = str(Path(__file__).parents[3] / "examples")
    sys.path.insert(0, folder)
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(folder)


def floats(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def integers(seed, high, *shape):
    return np.random.default_rng(seed).integers(0, high, shape).astype(np.int32)


class UNet(nn.Cell):
    def __init__(self):
        super().__init__()

        def block(inputs, outputs):
            return nn.SequentialCell(
                nn.Conv2d(inputs, outputs, 3), nn.BatchNorm2d(outputs), nn.ReLU()
            )

        self.first, self.second, self.bottom = block(1, 4), block(4, 8), block(8, 16)
        self.pool = nn.MaxPool2d(2, 2)
        self.widen = nn.Conv2dTranspose(16, 8, 2, 2)
        self.third, self.fourth, self.head = block(16, 8), block(12, 4), nn.Conv2d(4, 2, 1)

    def construct(self, x):
        fine = self.first(x)
        coarse = self.second(self.pool(fine))
        x = self.third(ops.cat([coarse, self.widen(self.bottom(self.pool(coarse)))], 1))
        x = ops.interpolate(x, size=fine.shape[2:], mode="bilinear")
        return ops.softmax(self.head(self.fourth(ops.cat([fine, x], 1))), 1)


class Listener(nn.Cell):
    """A bidirectional LSTM with the outputs of CTC: log-probabilities, and the best path."""

    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(5, 8, 2, bidirectional=True)
        self.head = nn.Dense(16, 6)

    def construct(self, frames):
        scores = ops.log_softmax(self.head(self.lstm(frames)[0]) * 20, -1)
        best = scores.argmax(-1)
        repeats = ops.cat([ops.zeros_like(best[:1]) > 0, best[1:] == best[:-1]], 0)
        return scores, ops.where(repeats, ops.zeros_like(best), best)


class Searcher(nn.Cell):
    def __init__(self):
        super().__init__()
        self.search = example("beam_search").beam_search
        self.model = example("beam_search").Translator()

    def construct(self, source):
        return self.search(self.model, source)


def resnet(full):
    sizes = [256, 512, 1024, 2048] if full else [16, 32]
    config = {"depths": [3, 4, 6, 3] if full else [2, 1], "hidden_sizes": sizes}
    config |= {"embedding_size": sizes[0] // 4, "id2label": range(1000 if full else 5)}
    side = 224 if full else 32
    return (
        example("resnet50").ResNet(config),
        [(None, 3, side, side)],
        lambda n: [floats(n, n, 3, side, side)],
    )


def bert(full):
    width, words = (768, 30522) if full else (16, 50)
    config = {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "vocab_size": words,
        "num_attention_heads": 12 if full else 2,
        "num_hidden_layers": 12 if full else 2,
        "max_position_embeddings": 512,
        "type_vocab_size": 2,
        "layer_norm_eps": 1e-12,
        "hidden_dropout_prob": 0.1,
    }
    return (
        example("bert").Bert(config),
        [(None, None)],
        lambda n: [integers(n, words, n, 5 * n + 2)],
    )


MODELS = {
    "ResNet-50": resnet,
    "BERT": bert,
    "YOLO head": lambda full: (
        example("detection").Detector(),
        [(None, 1, None, None)],
        lambda n: [floats(n, n, 1, 16 * n + 3, 32)],
    ),
    "U-Net": lambda full: (UNet(), [(None, 1, None, None)], lambda n: [floats(n, n, 1, 8, 12 * n)]),
    "LSTM with CTC outputs": lambda full: (
        Listener(),
        [(None, None, 5)],
        lambda n: [floats(n, 7 * n, n, 5)],
    ),
    "beam search": lambda full: (Searcher(), [(None, 6)], lambda n: [integers(n, 11, n, 6)]),
}


def export(name, path, form, full=False):
    """Export a model with its axes open. Returns it, and the function that makes its inputs."""
    ms.set_seed(0)
    net, shapes, make = MODELS[name](full)
    examples = list(map(ms.Tensor, make(1)))
    net.set_inputs(*(ms.Tensor(None, x.dtype, s) for x, s in zip(examples, shapes, strict=True)))
    ms.export(net, *examples, file_name=path, file_format=form)
    return net, make


def assert_agree(actual, expected):
    assert len(actual) == len(expected)
    for found, wanted in zip(actual, expected, strict=True):
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found, wanted, 1e-3, 1e-4 * np.abs(wanted * 1.0).max(initial=0))
