"""Train with THOR-style curvature, and count the steps against Momentum on the digits.

Each dense layer keeps the covariance of its inputs and, through InsertGradientOf, that of its
output's gradient. Their inverses, on either side of the weight's gradient, approximate a natural
gradient.
"""

import numpy as np

import sporeling as ms
from digits import load_digits
from sporeling import nn, ops

BATCH = 128
GOAL = 0.96
STEP_LIMIT = 1000


class CurvedDense(nn.Cell):
    """A dense layer whose bias is the last column of its weight."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = ms.Parameter(ops.randn(outputs, inputs + 1) * inputs**-0.5)
        self.input_covariance = ms.Parameter(ops.eye(inputs + 1), requires_grad=False)
        self.gradient_covariance = ms.Parameter(ops.eye(outputs), requires_grad=False)
        self.watch_gradient = ops.InsertGradientOf(self.note_gradient)

    def note_gradient(self, gradient: ms.Tensor) -> ms.Tensor:
        # The loss is a mean, so each row is a sample's gradient divided by the batch size.
        self.gradient_covariance.set_data(gradient.T @ gradient * len(gradient))
        return gradient

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        x = ops.pad(x, (0, 1), value=1)
        if self.training:
            self.input_covariance.set_data(x.T @ x / len(x))
        return self.watch_gradient(x @ self.weight.T)

    def precondition(self, gradient: ms.Tensor, damping: float = 0.05) -> ms.Tensor:
        return (
            damped_inverse(self.gradient_covariance, damping)
            @ gradient
            @ damped_inverse(self.input_covariance, damping)
        )


def damped_inverse(matrix: ms.Tensor, damping: float) -> ms.Tensor:
    root = ops.CusCholeskyTrsm()(matrix + damping * ops.eye(len(matrix)))
    return ops.CusMatrixCombine()(ops.CusBatchMatMul()(root, root))


def steps_to_goal(rate: float, second_order: bool) -> int:
    ms.set_seed(0)
    (images, labels), (test_images, test_labels) = load_digits()
    layers = [CurvedDense(64, 63), CurvedDense(63, 10)]
    network = nn.SequentialCell(layers[0], nn.ReLU(), layers[1])
    optimizer = nn.Momentum(network.trainable_params(), rate, 0.5 if second_order else 0.9)
    gradients_of = ms.grad(
        lambda x, y: ops.cross_entropy(network(x), y), None, optimizer.parameters
    )
    for step in range(1, STEP_LIMIT):
        rows = np.random.choice(len(images), BATCH, replace=False)
        network.set_train()
        gradients = gradients_of(ms.Tensor(images[rows]), ms.Tensor(labels[rows]))
        optimizer(
            tuple(map(CurvedDense.precondition, layers, gradients)) if second_order else gradients
        )
        predictions = network.set_train(False)(ms.Tensor(test_images)).argmax(1)
        if np.mean(predictions.asnumpy() == test_labels) >= GOAL:
            return step
    return STEP_LIMIT


def main() -> None:
    print(f"Steps to {GOAL:.0%} test accuracy, each at the best of four rates:")
    for name, second_order in {"Momentum": False, "Second order": True}.items():
        print(f"{name}: {min(steps_to_goal(rate, second_order) for rate in (0.03, 0.1, 0.3, 1.0))}")


if __name__ == "__main__":
    main()
