"""Find and outline a rectangle in noise, with a YOLO box head and a Dice segmentation head."""

import argparse

import numpy as np

import sporeling as ms
from sporeling import nn, ops

SIDE, CELL, ANCHOR = 32, 8, 10.0


def draw_scenes(count: int) -> tuple[ms.Tensor, ms.Tensor, ms.Tensor]:
    """Return noisy images, their masks, and boxes as (x, y, width, height) around the centre."""
    boxes = np.concatenate(
        [np.random.uniform(8, 24, (count, 2)), np.random.uniform(6, 14, (count, 2))], 1
    )
    inside = abs(np.arange(SIDE) + 0.5 - boxes[:, :2, None]) < boxes[:, 2:, None] / 2
    masks = (inside[:, 1, :, None] & inside[:, 0, None, :])[:, None]
    images = masks + np.random.normal(0, 0.3, masks.shape)
    return ms.Tensor(images, ms.float32), ms.Tensor(masks, ms.float32), ms.Tensor(boxes, ms.float32)


def decode_boxes(raw: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
    """Turn (batch, 5, rows, columns) into a box and an objectness logit for each grid cell."""
    batch, _, rows, columns = raw.shape
    corners = ops.stack(ops.meshgrid(ops.arange(columns), ops.arange(rows)), -1).reshape(-1, 2)
    offsets, log_sizes, objectness = raw.reshape(batch, 5, -1).mT.split([2, 2, 1], -1)
    centres = (corners + ops.sigmoid(offsets)) * CELL
    return ops.cat([centres, ANCHOR * ops.exp(log_sizes)], -1), objectness[..., 0]


def overlap(a: ms.Tensor, b: ms.Tensor) -> ms.Tensor:
    """Return the intersection over the union of each pair of boxes."""
    low = ops.maximum(a[:, :2] - a[:, 2:] / 2, b[:, :2] - b[:, 2:] / 2)
    high = ops.minimum(a[:, :2] + a[:, 2:] / 2, b[:, :2] + b[:, 2:] / 2)
    shared = ops.relu(high - low).prod(1)
    return shared / (a[:, 2:].prod(1) + b[:, 2:].prod(1) - shared)


def dice(predicted: ms.Tensor, truth: ms.Tensor) -> ms.Tensor:
    return 2 * (predicted * truth).sum(1) / (predicted.sum(1) + truth.sum(1) + 1e-6)


def mined_dice_loss(predicted: ms.Tensor, truth: ms.Tensor, ratio: int = 3) -> ms.Tensor:
    """Count every foreground pixel, and only `ratio` times as many of the worst background ones."""
    ranked, _ = ops.sort(predicted * (1 - truth), 1, descending=True)
    wanted = (ratio * truth.sum(1, keepdims=True)).astype(ms.int32).clamp(1, truth.shape[1])
    counted = ops.logical_or(truth > 0, predicted >= ops.gather_elements(ranked, 1, wanted - 1))
    return 1 - dice(predicted * counted, truth).mean()


class Detector(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Conv2dBnAct(1, 8, 5, has_bn=True, activation="relu")
        self.mask_head = nn.Conv2d(8, 1, 3, has_bias=True)
        halvings = [
            nn.Conv2dBnAct(n, 2 * n, 4, 2, has_bn=True, activation="relu") for n in (8, 16, 32)
        ]
        self.box_head = nn.SequentialCell(*halvings, nn.Conv2d(64, 5, 1, has_bias=True))

    def construct(self, images: ms.Tensor) -> tuple[ms.Tensor, ...]:
        features = self.trunk(images)
        return ops.flatten(ops.sigmoid(self.mask_head(features))), *decode_boxes(
            self.box_head(features)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args().steps

    ms.set_seed(0)
    network = Detector().set_train()

    def loss(images: ms.Tensor, masks: ms.Tensor, truth: ms.Tensor) -> ms.Tensor:
        pixels, boxes, objectness = network(images)
        column, row = (truth[:, :2] // CELL).astype(ms.int32).unbind(1)
        owner = row * (SIDE // CELL) + column
        box_loss = ops.l1_loss(boxes[ops.arange(len(owner)), owner], truth)
        return (
            box_loss
            + ops.cross_entropy(objectness, owner)
            + mined_dice_loss(pixels, ops.flatten(masks))
        )

    optimizer = nn.Adam(network.trainable_params(), np.linspace(1e-2, 0, steps, False).tolist())
    gradients = ms.grad(loss, None, optimizer.parameters)
    for _ in range(steps):
        optimizer(gradients(*draw_scenes(16)))

    images, masks, truth = draw_scenes(200)
    pixels, boxes, objectness = network.set_train(False)(images)
    best = boxes[ops.arange(len(truth)), objectness.argmax(1)]
    print(f"Box overlap: {overlap(best, truth).mean():.2f}")
    print(f"Mask Dice: {dice(pixels.round(), ops.flatten(masks)).mean():.2f}")


if __name__ == "__main__":
    main()
