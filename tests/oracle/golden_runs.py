"""Checks that golden runs pass between Sporeling and the real MindSpore, both ways.

    python tests/oracle/golden_runs.py PYTHON_WITH_MINDSPORE

Each side records three models. Each then compares its own with the other's files: as they are, they
must agree, and a planted fault must be reported as its layer.
"""

import importlib
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# By its path, as on a machine without Sporeling.
GOLDEN = Path(__file__).parents[2] / "bindings/python/sporeling/golden.py"


def models(ms):
    """Map each name to a model, its input, a Cell's path and what spoils its output."""
    nn, ops, random = ms.nn, ms.ops, np.random.RandomState(0)

    class UNet(nn.Cell):
        def __init__(self):
            super().__init__()
            conv = nn.Conv2d(2, 4, 3, has_bias=True)
            self.down = nn.SequentialCell(conv, nn.BatchNorm2d(4), nn.Tanh())
            self.pool, self.up = nn.MaxPool2d(2, 2), nn.Conv2dTranspose(4, 4, 2, 2)
            self.norm, self.head = nn.GroupNorm(2, 8), nn.Conv2d(8, 1, 1)

        def construct(self, x):
            skip = self.down(x)
            return self.head(self.norm(ops.cat([skip, self.up(self.pool(skip))], 1)))

    class Speech(nn.Cell):
        def __init__(self):
            super().__init__()
            self.conv, self.gru = nn.Conv1d(3, 4, 3), nn.GRU(4, 5, batch_first=True)
            self.head = nn.Dense(5, 6)

        def construct(self, x):
            y, state = self.gru(self.conv(x).swapaxes(1, 2))
            return ops.log_softmax(self.head(y)), state

    def text():
        layers = [nn.TransformerEncoderLayer(8, 2, 16, 0.0, "gelu") for _ in range(2)]
        return nn.SequentialCell(nn.Embedding(9, 8, embedding_table="HeNormal"), *layers)

    def normal(*shape):
        return ms.Tensor(random.standard_normal(shape), ms.float32)

    return {
        "unet": (UNet().set_train(), normal(2, 2, 8, 8), "up", lambda y: y * 1.01),
        "speech": (Speech(), normal(2, 3, 7), "conv", ops.stop_gradient),
        "text": (text(), ms.Tensor(random.randint(0, 9, (5, 2))), "2.dense2", lambda y: y + 0.01),
    }


def act(package, folder, actions):
    golden, failures = runpy.run_path(str(GOLDEN)), 0
    for name, (net, x, path, spoil) in models(importlib.import_module(package)).items():
        other = "mindspore" if package == "sporeling" else "sporeling"
        if "record" in actions:
            golden["record"](net, Path(folder, f"{name}.{package}"), x)
        if "compare" in actions:
            found = golden["compare"](net, Path(folder, f"{name}.{other}"))
            cell = dict(net.cells_and_names())[path]
            cell.register_forward_hook(lambda cell, inputs, y, spoil=spoil: spoil(y))
            blamed = getattr(golden["compare"](net, Path(folder, f"{name}.{other}")), "layer", None)
            print(f"{other} -> {package}, {name}: {found or 'agrees'}; a fault in {path}: {blamed}")
            failures += found is not None or blamed != path
    return failures


def compare(peer):
    ours, theirs = (sys.executable, __file__, "sporeling"), (peer, __file__, "mindspore")
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": {**os.environ, "GLOG_v": "3"}}
        turns = (ours, "record"), (theirs, "record,compare"), (ours, "compare")
        return sum(
            subprocess.run([*who, folder, what], **options).returncode != 0 for who, what in turns
        )


if __name__ == "__main__":
    match sys.argv[1:]:
        case [peer]:
            sys.exit(compare(peer))
        case [package, folder, actions]:
            sys.exit(act(package, folder, actions))
        case _:
            sys.exit(__doc__)
