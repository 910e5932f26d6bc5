"""Saves a model's weights, a batch and the model's outputs for it, for lenet_test.cpp."""

import numpy as np

import sporeling as ms
from sporeling import nn


class LeNet(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 5, pad_mode="valid")
        self.conv2 = nn.Conv2d(6, 16, 5, pad_mode="valid")
        self.pool = nn.MaxPool2d(2, 2)
        self.fc1 = nn.Dense(400, 120)
        self.fc2 = nn.Dense(120, 84)
        self.fc3 = nn.Dense(84, 10)

    def construct(self, images):
        x = self.pool(ms.ops.relu(self.conv1(images)))
        x = self.pool(ms.ops.relu(self.conv2(x)))
        x = ms.ops.relu(self.fc1(ms.ops.flatten(x)))
        return self.fc3(ms.ops.relu(self.fc2(x)))


if __name__ == "__main__":
    ms.set_seed(0)
    net = LeNet()
    images = ms.ops.randn(4, 1, 32, 32)
    ms.save_checkpoint(net, "lenet.safetensors", format="safetensors")
    np.save("images.npy", images.asnumpy())
    np.save("logits.npy", net(images).asnumpy())
