"""Writes one of each thing that users store into a folder, for `test_stored.py` to open for ever.

Run it with a release whose formats are new, and never again on the same folder.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

import sporeling as ms
from sporeling import Parameter, Tensor, dataset, nn, ops
from sporeling.dataset import transforms, vision
from sporeling.experimental import optim

X = np.linspace(-1, 1, 16, dtype=np.float32).reshape(8, 2)
DTYPES = ["bool", "int8", "uint16", "int64", "float16", "float32", "float64"]


def network():
    ms.set_seed(3)
    return nn.SequentialCell(nn.Dense(2, 3), nn.BatchNorm1d(3), nn.Dropout(p=0.25), nn.Dense(3, 2))


def train(net, *callbacks):
    rows = dataset.NumpySlicesDataset((X, -X), ["x", "y"], shuffle=False).batch(4)
    ms.Model(net, nn.MSELoss(), nn.Adam(net.trainable_params(), 0.1)).train(3, rows, [*callbacks])


class StopAtThree(ms.Callback):
    def on_train_step_end(self, run_context):
        if run_context.original_args().cur_step_num == 3:
            run_context.request_stop()


def objects():
    net, wrapped, half = network(), network(), nn.Dense(2, 2).to(ms.float16)
    wrapped[0].recompute()
    wrapped[3].to_float(ms.float16).set_grad()
    holder = nn.CellDict({"list": nn.Dense(2, 2)})
    holder["list"].register_buffer("scale", Tensor([2.0]))
    holder["list"].extras = ms.ParameterTuple([Parameter(Tensor([1.0]), "extra")])
    holder["list"].product = ops.MatMul(transpose_b=True)
    stepped = {
        "adam": nn.Adam(network().trainable_params(), [0.1, 0.2, 0.3], weight_decay=0.1),
        "half_adam": nn.Adam(half.trainable_params(), 0.1),
        "momentum": nn.Momentum(network().trainable_params(), 0.1, 0.9),
        "adamw": optim.AdamW(network().trainable_params(), 0.1),
    }
    for optimizer in stepped.values():
        optimizer(tuple(ops.ones_like(w) for w in optimizer.parameters))
    schedule = optim.lr_scheduler.StepLR(optim.SGD(network().trainable_params(), 1.0), 2, 0.5)
    schedule.step()
    generator, noise = ms.Generator().manual_seed(5), ops.StandardNormal(seed=4)
    ms.mint.rand(2, generator=generator), noise((2,))
    return {
        "tensors": [*(Tensor(X.astype(d)) for d in DTYPES), Tensor(X, ms.bfloat16), Tensor(X * 1j)],
        "parameter": Parameter(Tensor(X), "w", requires_grad=False),
        "dtype": ms.float16,
        "net": net,
        "wrapped": wrapped,
        "o1": ms.amp.auto_mixed_precision(holder, "O1"),
        "o2": ms.amp.auto_mixed_precision(network(), "O2"),
        "layers": nn.CellList([nn.Conv2d(1, 1, 1), nn.LSTM(1, 1), nn.MultiheadAttention(2, 1)]),
        "schedule": schedule,
        "generator": generator,
        "noise": noise,
        "transform": transforms.Compose([vision.Rescale(2.0, 1.0), vision.HWC2CHW()]),
        **stepped,
    }


def answers(things):
    """Use each object. The release that stored them keeps what it got, beside them."""
    x = Tensor(X)
    found = {name: things[name](x) for name in ("net", "wrapped", "o2")}
    found["o1"] = things["o1"]["list"](x) + things["o1"]["list"].product(x, x[:2])
    found["members"] = ops.cat([v.flatten() for v in things["o1"].state_dict().values()])
    found["gradient"] = ms.grad(things["wrapped"])(x)
    convolution, recurrence, attention = things["layers"]
    found["convolution"] = convolution(x[None, None])
    found["recurrence"] = recurrence(x[..., None])[0]
    found["attention"] = attention(x, x, x)[0]
    for name in ("adam", "half_adam", "momentum", "adamw"):
        things[name](tuple(2 * ops.ones_like(w) for w in things[name].parameters))
        found[name] = things[name].parameters[0]
    things["schedule"].step()
    found["schedule"] = things["schedule"].get_last_lr()[0]
    found["generator"] = ms.mint.rand(2, generator=things["generator"])
    found["noise"] = things["noise"]((2,))
    found["transform"] = things["transform"](X[None])
    return {name: np.array(value) for name, value in found.items()}


def write(folder):
    folder.mkdir()
    (folder / "objects.pickle").write_bytes(pickle.dumps(things := objects()))
    expected = answers(things)
    values = {name: Tensor(X.astype(name)) for name in DTYPES} | {"bf": Tensor(X, ms.bfloat16)}
    extras = {"epoch": 3, "note": "größe", "rng_state": ms.get_rng_state()}
    expected["draws"] = ops.rand(3).asnumpy()
    ms.save_checkpoint(values, folder / "plain.ckpt", append_dict=extras)
    ms.save_checkpoint(values, folder / "checked.ckpt", crc_check=True)
    ms.save_checkpoint(values, folder / "checked.safetensors", crc_check=True)
    train(network(), ms.BackupAndRestore(str(folder / "backup")), StopAtThree())
    train(unbroken := network())
    np.savez(folder / "expected.npz", unbroken=unbroken[0].weight.asnumpy(), **expected)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
