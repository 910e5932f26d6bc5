"""Networks that MindSpore itself exported to `mindspore/`. Run this with its Python to write them.

python graphs.py mindspore
"""

import importlib
import sys

import numpy as np

ms = importlib.import_module(sys.argv[1] if __name__ == "__main__" else "sporeling")
nn, ops = ms.nn, ms.ops


def floats(*shape):
    return np.sin(np.arange(np.prod(shape)) * 1.7 + len(shape)).reshape(shape).astype(np.float32)


class Loop(nn.Cell):
    """A loop, a branch, and a count of the turns that lasts."""

    def __init__(self):
        super().__init__()
        self.turns = ms.Parameter(ms.Tensor(0, ms.int32), "turns")

    def construct(self, x):
        before = self.turns * 1
        while x.sum() < 100:
            x = x + 1
            ops.assign_add(self.turns, 1)
        return (x * 2 if x.max() > 60 else -x), before, self.turns * 1


class Layers(nn.Cell):
    def __init__(self):
        super().__init__()
        self.image = nn.SequentialCell(
            nn.Conv2d(2, 4, 3, 2, has_bias=True),
            nn.BatchNorm2d(4),
            nn.PReLU(4),
            nn.Conv2dTranspose(4, 2, 2, 2),
            nn.MaxPool2d(2, 2),
            nn.AvgPool2d(2, 1, "same"),
        )
        self.lstm, self.norm, self.head = nn.LSTM(16, 3), nn.LayerNorm((3,)), nn.Dense(3, 4)

    def construct(self, x):
        rows = self.image(x).reshape(x.shape[0], 2, -1).transpose(1, 0, 2)
        return ops.softmax(self.head(ops.gelu(self.norm(self.lstm(rows)[0][-1]))))


def layers():
    net = Layers()
    for weight in net.get_parameters():
        weight.set_data(ms.Tensor(floats(*weight.shape) * 0.5 + ("variance" in weight.name)))
    return net


if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE)
    release = ms.__version__.rpartition(".")[0]
    for name, net, x in ("loop", Loop(), floats(2)), ("layers", layers(), floats(2, 2, 8, 8)):
        ms.export(net, ms.Tensor(x), file_name=f"mindspore/{name}-{release}", file_format="MINDIR")
