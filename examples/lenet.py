"""Train a small convolutional network through GradOperation.

Without arguments it learns scikit-learn's 8x8 digits. With --data it trains LeNet-5 on a folder of
MNIST-format files, such as Fashion-MNIST.
"""

import argparse

import numpy as np
from tqdm import tqdm

import sporeling as ms
from digits import Split, load_digits
from sporeling import nn, ops

BATCH = 64


def load_mnist(folder: str, usage: str) -> Split:
    rows = ms.dataset.MnistDataset(folder, usage, shuffle=False)
    images, labels = next(rows.batch(len(rows)).create_tuple_iterator(output_numpy=True))
    return images.transpose(0, 3, 1, 2).astype(np.float32) / 255, labels.astype(np.int32)


def small_network() -> nn.Cell:
    return nn.SequentialCell(
        nn.Conv2d(1, 16, 3),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dense(16 * 4 * 4, 10),
    )


def lenet5() -> nn.Cell:
    return nn.SequentialCell(
        nn.Conv2d(1, 6, 5, has_bias=True, weight_init="HeUniform"),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Conv2d(6, 16, 5, pad_mode="valid", has_bias=True, weight_init="HeUniform"),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dense(16 * 5 * 5, 120, weight_init="HeUniform", activation="relu"),
        nn.Dense(120, 84, weight_init="HeUniform", activation="relu"),
        nn.Dense(84, 10),
    )


def train(network: nn.Cell, images: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    steps = len(images) // BATCH
    rates = np.linspace(0.04, 0, epochs * steps, endpoint=False).tolist()
    optimizer = nn.Momentum(network.trainable_params(), rates, momentum=0.9)
    loss_of = nn.WithLossCell(network, nn.CrossEntropyLoss()).set_train().set_grad()
    gradients_of = ops.GradOperation(get_by_list=True)(loss_of, optimizer.parameters)
    for epoch in range(epochs):
        batches = np.random.permutation(len(images))[: steps * BATCH].reshape(steps, BATCH)
        for rows in (progress := tqdm(batches, f"Epoch {epoch + 1}/{epochs}", unit="step")):
            x, y = ms.Tensor(images[rows]), ms.Tensor(labels[rows])
            loss = loss_of(x, y)
            # After set_grad(), this reuses the forward pass above.
            optimizer(gradients_of(x, y))
            progress.set_postfix_str(f"loss {loss:.3f}", refresh=False)


def accuracy(network: nn.Cell, images: np.ndarray, labels: np.ndarray) -> float:
    network.set_train(False)
    return float(np.mean(network(ms.Tensor(images)).argmax(1).asnumpy() == labels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="DIR", help="a folder of MNIST-format files")
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args()

    ms.set_seed(0)
    if options.data:
        network = lenet5()
        training, test = load_mnist(options.data, "train"), load_mnist(options.data, "test")
    else:
        network = small_network()
        training, test = load_digits((1, 8, 8))
    train(network, *training, options.epochs)
    print(f"Test accuracy: {accuracy(network, *test):.1%}")


if __name__ == "__main__":
    main()
