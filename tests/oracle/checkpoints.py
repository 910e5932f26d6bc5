"""Checks that checkpoints pass between Sporeling and the real MindSpore bit for bit, both ways.

    python tests/oracle/checkpoints.py PYTHON_WITH_MINDSPORE

Each side saves the same values and a trained network with its optimizer. Each then loads the
other's files, and the digests of what it finds must be those of what was saved.
"""

import hashlib
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

DTYPES = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()
FILES = [f"{name}.{format}" for name in ("values", "trained") for format in ("ckpt", "safetensors")]
# MindSpore 2.10 raises when it computes the CRC of bfloat16 in safetensors.
WITH_CRC = set(FILES) - {"values.safetensors"}


def digest(ms, value):
    if isinstance(value, str):
        return value
    exact = value.astype(ms.float32) if value.dtype == ms.bfloat16 else value
    content = hashlib.sha256(exact.asnumpy().tobytes()).hexdigest()
    return f"{value.dtype} {tuple(value.shape)} {content}"


def values(ms):
    # Random bytes include NaNs with payloads and subnormals.
    bits = np.random.RandomState(0).randint(0, 256, (3, 512), np.uint8)
    arrays = {name: bits.view(name) for name in DTYPES}
    arrays |= {"bool": bits > 99, "scalar": np.array(1.5, np.float32), "名前": bits[0, :1]}
    tensors = {name: ms.Tensor(array) for name, array in arrays.items()}
    return tensors | {"bfloat16": ms.Tensor(bits / np.float32(8), ms.bfloat16)}


def training_step(ms):
    nn = ms.nn
    layers = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Dense(32, 1)
    net = nn.SequentialCell(*layers)
    optimizer = nn.Adam(net.trainable_params(), [0.1, 0.2])
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()


def save(ms, folder):
    step = training_step(ms)
    step(ms.Tensor(np.random.rand(2, 1, 4, 4), ms.float32), ms.ops.ones((2, 1)))
    digests = {}
    for file in FILES:
        name, format = file.split(".")
        content = values(ms) if name == "values" else dict(step.parameters_dict())
        saved = [{"name": n, "data": x} for n, x in content.items()] if name == "values" else step
        extras = {"epoch": 3} | ({"note": "déjà"} if file == "values.ckpt" else {})
        options = {"append_dict": dict(extras), "crc_check": file in WITH_CRC, "format": format}
        ms.save_checkpoint(saved, str(folder / file), **options)
        content |= {key: x if isinstance(x, str) else ms.Tensor(x) for key, x in extras.items()}
        digests[file] = {key: digest(ms, value) for key, value in content.items()}
    return digests


def load(ms, folder):
    digests = {}
    for file in FILES:
        name, format = file.split(".")
        content = ms.load_checkpoint(str(folder / file), crc_check=file in WITH_CRC, format=format)
        if name == "trained":
            ms.load_param_into_net(step := training_step(ms), content, strict_load=True)
            content = {**step.parameters_dict(), "epoch": content["epoch"]}
        digests[file] = {key: digest(ms, value) for key, value in content.items()}
    return digests


def run(python, package, action, folder):
    environment = {**os.environ, "GLOG_v": "3"}
    subprocess.run([python, __file__, package, action, folder], check=True, env=environment)
    return json.loads(Path(folder, f"{action}.json").read_text())


def compare(peer):
    ours, theirs = (sys.executable, "sporeling"), (peer, "mindspore")
    differences = 0
    for writer, reader in (ours, theirs), (theirs, ours):
        with tempfile.TemporaryDirectory() as folder:
            saved, loaded = run(*writer, "save", folder), run(*reader, "load", folder)
        for file in FILES:
            names = saved[file].keys() | loaded[file].keys()
            wrong = [name for name in names if saved[file].get(name) != loaded[file].get(name)]
            print(f"{writer[1]} -> {reader[1]}, {file}: {len(names) - len(wrong)} of {len(names)}")
            for name in wrong:
                print(f"  {name}: saved {saved[file].get(name)}, loaded {loaded[file].get(name)}")
            differences += len(wrong)
    return differences


if __name__ == "__main__":
    match sys.argv[1:]:
        case [peer]:
            sys.exit(bool(compare(peer)))
        case [package, action, folder]:
            result = {"save": save, "load": load}[action](
                importlib.import_module(package), Path(folder)
            )
            Path(folder, f"{action}.json").write_text(json.dumps(result))
        case _:
            sys.exit(__doc__)
