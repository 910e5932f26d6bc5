"""Quantise a trained network to a few bits, then win accuracy back by training it that way."""

import argparse

import numpy as np

import sporeling as ms
from digits import Split, load_digits
from sporeling import nn, ops


class FakeQuant(nn.Cell):
    """Tracks the range of its input while training, and when `enabled` rounds to 2**bits levels."""

    def __init__(self, bits: int) -> None:
        super().__init__()
        self.enabled = False
        self.low = ms.Parameter(ops.zeros(1), requires_grad=False)
        self.high = ms.Parameter(ops.ones(1), requires_grad=False)
        self.track = ops.FakeQuantWithMinMaxUpdate(num_bits=bits, ema=True, ema_decay=0.9)
        self.quantize = ops.FakeQuantWithMinMax(num_bits=bits)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        if self.training and not self.enabled:
            low, high = self.track(x, self.low, self.high)
            self.low.set_data(low)
            self.high.set_data(high)
        return self.quantize(x, self.low, self.high) if self.enabled else x


class QuantDense(nn.Dense):
    def __init__(self, inputs: int, outputs: int, bits: int) -> None:
        super().__init__(inputs, outputs)
        self.quantize_input = FakeQuant(bits)
        self.quantize_weight = FakeQuant(bits)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return ops.dense(self.quantize_input(x), self.quantize_weight(self.weight), self.bias)


def train(network: nn.Cell, data: Split, rate: float, steps: int) -> None:
    optimizer = nn.Adam(network.trainable_params(), np.linspace(rate, 0, steps, False).tolist())
    step = nn.TrainOneStepCell(
        nn.WithLossCell(network, nn.CrossEntropyLoss()), optimizer
    ).set_train()
    for _ in range(steps):
        rows = np.random.choice(len(data[0]), 64)
        step(ms.Tensor(data[0][rows]), ms.Tensor(data[1][rows]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, default=2)
    parser.add_argument("--steps", type=int, default=600)
    options = parser.parse_args()

    ms.set_seed(0)
    training, (images, labels) = load_digits()
    network = nn.SequentialCell(
        QuantDense(64, 64, options.bits), nn.ReLU(), QuantDense(64, 10, options.bits)
    )

    def report(what: str) -> None:
        predictions = network.set_train(False)(ms.Tensor(images)).argmax(1)
        print(f"{what}: {np.mean(predictions.asnumpy() == labels):.1%}")

    train(network, training, 1e-2, options.steps)
    report("Float32")
    for _, cell in network.cells_and_names():
        if isinstance(cell, FakeQuant):
            cell.enabled = True
    report(f"{options.bits} bits")
    train(network, training, 1e-2, options.steps)
    report(f"{options.bits} bits, after quantisation-aware training")


if __name__ == "__main__":
    main()
