"""Solve u'' = -pi**2 sin(pi x) with u(-1) = u(1) = 0 by a physics-informed network.

The loss holds a second derivative of the network, so its gradient is a third.
"""

import argparse
import math

import numpy as np

import sporeling as ms
from sporeling import nn, ops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    steps = parser.parse_args().steps

    ms.set_seed(0)
    u = nn.SequentialCell(nn.Dense(1, 32), nn.Tanh(), nn.Dense(32, 32), nn.Tanh(), nn.Dense(32, 1))
    curvature = ms.grad(ms.grad(u))
    ends = ms.Tensor([[-1.0], [1.0]])

    def loss(x: ms.Tensor) -> ms.Tensor:
        residual = curvature(x) + math.pi**2 * ops.sin(math.pi * x)
        return residual.square().mean() + 10 * u(ends).square().mean()

    optimizer = nn.Adam(u.trainable_params(), np.linspace(1e-2, 0, steps, False).tolist())
    gradients = ms.grad(loss, None, optimizer.parameters)
    for _ in range(steps):
        optimizer(gradients(ops.rand(64, 1) * 2 - 1))

    x = ops.linspace(-1, 1, 101)[:, None]
    print(f"Largest error against sin(pi x): {abs(u(x) - ops.sin(math.pi * x)).max():.4f}")


if __name__ == "__main__":
    main()
