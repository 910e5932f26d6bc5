"""What the data pipeline and `Model` add to an epoch of LeNet.

Runs, in turns, an epoch from arrays in memory and the same epoch through MnistDataset, `map` and
`Model.train`. The second includes reading the files, shuffling and all the transforms.

    python benchmarks/pipeline.py FOLDER_OF_MNIST_FILES
"""

import argparse
import statistics
import time

import numpy as np

import sporeling as ms
from sporeling import dataset, nn
from sporeling.dataset import transforms, vision


def lenet():
    return nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Flatten(), nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU()),
        nn.Dense(84, 10),
    )


def batches(options):
    steps = [
        vision.Resize((32, 32)),
        vision.Rescale(1 / 255, 0),
        vision.Normalize([0.1307], [0.3081]),
        vision.HWC2CHW(),
    ]
    rows = dataset.MnistDataset(options.folder, "train", options.samples)
    rows = rows.map(transforms.TypeCast(ms.int32), "label").map(steps, "image")
    return rows.batch(options.batch, drop_remainder=True)


def parts():
    ms.set_seed(1)
    network = lenet()
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    return network, loss, nn.Momentum(network.trainable_params(), 0.01, 0.9)


def from_arrays(arrays):
    network, loss, optimizer = parts()
    step = nn.TrainOneStepCell(nn.WithLossCell(network, loss), optimizer).set_train()
    for images, labels in arrays:
        step(ms.Tensor(images), ms.Tensor(labels))
    return network


def through_model(options):
    network, loss, optimizer = parts()
    ms.Model(network, loss, optimizer).train(1, batches(options))
    return network


def timed(epoch, argument):
    wall, cpu = time.perf_counter(), time.process_time()
    network = epoch(argument)
    times = time.perf_counter() - wall, time.process_time() - cpu
    return times, [weight.asnumpy() for weight in network.trainable_params()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", help="MNIST's or Fashion-MNIST's files, gzipped or not")
    parser.add_argument("--samples", type=int, help="fewer than all the images")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    ms.set_seed(1)
    arrays = list(batches(options).create_tuple_iterator(output_numpy=True))
    from_arrays(arrays[:20])
    rounds = []
    for _ in range(options.rounds):
        plain, expected = timed(from_arrays, arrays)
        piped, weights = timed(through_model, options)
        if not all(map(np.array_equal, expected, weights)):
            raise SystemExit("The two epochs did not reach the same weights.")
        rounds.append((plain, piped))
    print(f"{len(arrays)} steps on {ms.get_num_threads()} threads; medians of {len(rounds)} rounds")
    for i, clock in enumerate(["wall", "CPU"]):
        plain, piped = (statistics.median(pair[side][i] for pair in rounds) for side in (0, 1))
        ratio = statistics.median(pair[1][i] / pair[0][i] for pair in rounds)
        print(f"{clock:>4}: arrays {plain:.2f} s, pipeline {piped:.2f} s, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
