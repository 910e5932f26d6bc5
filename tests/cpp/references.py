"""Writes the files that the C++ tests read: what Python's layers compute, and NumPy's arrays."""

import functools
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import sporeling as ms
from sporeling import mint, nn, ops

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def flattened(value):
    return [x for part in value for x in flattened(part)] if isinstance(value, tuple) else [value]


def save(case, arrays):
    save_file({k: np.array(v, order="C") for k, v in arrays.items()}, f"{case}.safetensors")


def save_layer(case, cell, *inputs, call=None):
    """Save the parameters with their order, the inputs, the outputs and the later parameters.

    A golden run beside them has the gradients.
    """
    arrays = {f"input.{i}": x for i, x in enumerate(inputs)}
    for position, parameter in enumerate(cell.get_parameters()):
        values = normal(*parameter.shape) / 2
        values = np.abs(values) if "variance" in parameter.name else values
        parameter.set_data(ms.Tensor(values))
        arrays[f"before.{parameter.name}"] = values
        arrays[f"listing.{parameter.name}"] = np.array([position, parameter.requires_grad])
    tensors = [ms.Tensor(x) for x in inputs]
    run = functools.partial(call, cell) if call else cell
    ms.golden.record(cell, f"{case}.golden", *tensors, call=run)
    outputs = flattened(run(*tensors))
    arrays |= {f"output.{i}": y.asnumpy() for i, y in enumerate(outputs)}
    save(case, arrays | {f"after.{p.name}": p.asnumpy() for p in cell.get_parameters()})


def save_layers():
    images = normal(2, 4, 7, 6)
    save_layer("dense", nn.Dense(6, 3), images)
    save_layer("conv", nn.Conv2d(4, 2, 2, 2), images)
    padded = nn.Conv2d(4, 6, (3, 2), (2, 1), "pad", (0, 1, 2, 1), 2, 2, True)
    save_layer("conv_padded", padded, images)
    # As in MindSpore, the statistics take their attributes' names only inside another Cell.
    save_layer("batch_norm", nn.SequentialCell(nn.BatchNorm2d(4)), images)
    training = nn.SequentialCell(nn.BatchNorm1d(4, affine=False)).set_train()
    save_layer("batch_norm_training", training, normal(5, 4))
    save_layer("layer_norm", nn.LayerNorm([6]), images / 1000)
    save_layer("max_pool", nn.MaxPool2d(3), images)
    save_layer("max_pool_padded", nn.MaxPool2d(3, 2, "pad", 1, ceil_mode=True), images)
    save_layer("avg_pool_same", nn.AvgPool2d(3, 2, "same"), images)
    save_layer("avg_pool_padded", nn.AvgPool2d(3, 2, "pad", 1), images)
    save_layer("adaptive_avg_pool", nn.AdaptiveAvgPool2d((3, 2)), images)
    save_layer("embedding", nn.Embedding(5, 3), np.array([[4, 0], [1, 4]]))
    steps = [nn.Flatten(), nn.GELU(), nn.Dense(168, 5), nn.Tanh(), nn.Dropout(p=0.5), nn.ReLU()]
    save_layer("sequential", nn.SequentialCell([*steps, nn.Sigmoid(), nn.Softmax()]), images)


class RMSNorm(nn.Cell):
    def __init__(self, size):
        super().__init__()
        self.weight = ms.Parameter(ops.ones(size))

    def construct(self, x):
        return ops.rms_norm(x, self.weight)[0]


def save_spatial_layers():
    lines, images, volumes = normal(2, 4, 9), normal(2, 4, 5, 4), normal(1, 2, 4, 5, 3)
    save_layer("conv1d", nn.Conv1d(4, 2, 4, 2), lines)
    save_layer("conv1d_padded", nn.Conv1d(4, 6, 3, 1, "pad", 2, 2, 2, True), lines)
    save_layer("conv3d", nn.Conv3d(2, 3, (1, 2, 3), has_bias=True), volumes)
    save_layer("up1d", nn.Conv1dTranspose(4, 2, 5, 2, has_bias=True), lines)
    save_layer("up2d", nn.Conv2dTranspose(4, 2, (1, 3), 2), images)
    save_layer("up2d_valid", nn.Conv2dTranspose(4, 6, 2, (3, 1), "valid", group=2), images)
    save_layer("up2d_padded", nn.Conv2dTranspose(4, 2, 3, 2, "pad", 1, 1, has_bias=True), images)
    save_layer("up3d", nn.Conv3dTranspose(2, 3, 3, 2, "pad", 1, output_padding=1), volumes)
    save_layer("max_pool1d", nn.MaxPool1d(3, 2, "same"), lines)
    save_layer("max_pool3d", nn.MaxPool3d(2), volumes)
    save_layer("avg_pool1d", nn.AvgPool1d(3, 2, "pad", 1, True, False), lines)
    save_layer("avg_pool3d", nn.AvgPool3d(2), volumes)
    save_layer("adaptive1d", nn.AdaptiveAvgPool1d(4), lines)
    save_layer("adaptive3d", nn.AdaptiveAvgPool3d(2), volumes)
    save_layer("nearest", nn.Upsample((7, 9)), images)
    save_layer("bilinear", nn.Upsample(None, 1.5, "bilinear", False, True), images)
    save_layer("bicubic", nn.Upsample(8, mode="bicubic", align_corners=True), images)
    save_layer("group_norm", nn.GroupNorm(2, 4), images / 100)
    save_layer("rms_norm", RMSNorm(9), lines / 1000)


def save_activations():
    x = normal(3, 6) * 4
    for name in "SiLU ReLU6 HSwish HSigmoid LeakyReLU ELU GLU LogSoftmax Identity".split():
        save_layer(name, getattr(nn, name)(), x)
    save_layer("Dropout2d", nn.Dropout2d(), normal(1, 2, 2, 2))


def save_recurrent_layers():
    x, h = normal(3, 2, 4), normal(2, 5)
    save_layer("rnn", nn.RNN(4, 5, has_bias=False, nonlinearity="relu"), x)
    save_layer("gru", nn.GRU(4, 5, 2, bidirectional=True), x, normal(4, 2, 5), np.array([2, 3]))
    save_layer("rnn_cell", nn.RNNCell(4, 5), x[0], h)
    save_layer("gru_cell", nn.GRUCell(4, 5), x[0], h)
    state = h, normal(2, 5)
    save_layer("lstm_cell", nn.LSTMCell(4, 5), x[0], *state, call=lambda f, x, h, c: f(x, (h, c)))


def save_sequence_layers():
    x, memory = normal(3, 2, 4), normal(5, 2, 4)
    save_layer("lstm", nn.LSTM(4, 5), x)
    deep = nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True)
    state = normal(4, 3, 5), normal(4, 3, 5)
    save_layer("lstm_deep", deep, x, *state, call=lambda cell, x, h, c: cell(x, (h, c)))
    padding = np.array([[0, 0, 1, 0, 1], [0, 1, 0, 0, 0]], bool)
    save_layer(
        "attention",
        nn.MultiheadAttention(4, 2),
        *(x, memory, padding, normal(4, 3, 5)),
        call=lambda cell, q, k, padding, mask: cell(q, k, k, padding, attn_mask=mask),
    )
    causal = np.triu(np.ones((3, 3), bool), 1)
    save_layer("encoder", nn.TransformerEncoderLayer(4, 2, 8), x, causal)
    early = nn.TransformerEncoderLayer(4, 2, 8, 0.1, "gelu", batch_first=True, norm_first=True)
    save_layer("encoder_norm_first", early, x)


def save_losses():
    logits, shares = normal(4, 3), np.abs(normal(4, 3)) / 3
    save_layer("mse", nn.MSELoss(), logits, shares)
    save_layer("l1", nn.L1Loss("sum"), logits, shares)
    save_layer("bce", nn.BCEWithLogitsLoss("none"), logits * 40, shares)
    save_layer("softmax_loss", nn.SoftmaxCrossEntropyWithLogits(), logits, shares)
    labels = np.array([2, 0, 1, 0], np.int32)
    save_layer("sparse_loss", nn.SoftmaxCrossEntropyWithLogits(True, "mean"), logits, labels)
    save_layer("cross_entropy", nn.CrossEntropyLoss(None, 1, label_smoothing=0.2), logits, labels)


def save_more_losses():
    logits, shares, labels = normal(4, 3), np.abs(normal(4, 3)) / 4, np.array([2, 0, 1, 0])
    weight = ms.Tensor([0.5, 1.0, 3.0])
    save_layer("smooth_l1", nn.SmoothL1Loss(), logits, shares)
    save_layer("bce_plain", nn.BCELoss(weight), 1 / (1 + np.exp(logits)), shares)
    save_layer("bce_weighted", nn.BCEWithLogitsLoss("sum", weight, weight * 2), logits, shares)
    save_layer("dice", nn.DiceLoss(), logits, shares)
    save_layer("nll", nn.NLLLoss(weight), logits, labels)
    save_layer("class_weights", nn.CrossEntropyLoss(weight), logits, labels)
    scores = ops.log_softmax(ms.Tensor(normal(6, 2, 4))).asnumpy()
    lengths = np.array([6, 4]), np.array([3, 2])
    save_layer("ctc", nn.CTCLoss(), scores, np.array([[1, 1, 3], [2, 3, 0]]), *lengths)


def in_groups(kind):
    """Give the weight a decay, and the other parameters a rate, of their own."""

    def make(parameters, **settings):
        first = {"params": parameters[:1], "weight_decay": 0.3}
        return kind([first, {"params": parameters[1:], "lr": 0.05}], **settings)

    return make


def save_optimizer(case, kind, *settings, **keywords):
    """Save three steps on a model of which some parameters are decayed, and the state after two."""
    net = nn.SequentialCell([nn.Dense(3, 2), nn.LayerNorm([2])])
    parameters = net.trainable_params()
    optimizer = kind(parameters, *settings, **keywords)
    arrays = {f"before.{p.name}": p.asnumpy().copy() for p in parameters}
    for step in range(3):
        ms.save_checkpoint(optimizer, f"{case}.ckpt")
        arrays |= (gradients := {f"step{step}.{p.name}": normal(*p.shape) for p in parameters})
        optimizer(tuple(map(ms.Tensor, gradients.values())))
    save(case, arrays | {f"after.{p.name}": p.asnumpy() for p in parameters})


def save_models():
    """Save a model with a branch and an open size, and one that needs Python."""
    dense = nn.Dense(3, 2)

    def net(x):
        return ms.ops.softmax(dense(x)) if x.sum() > 0 else dense(x).T / len(x)

    ms.export(net, ms.Tensor(shape=[None, 3], dtype=ms.float32), file_name="branching")
    x = ms.Tensor(abs(normal(5, 3)))
    save("branching", {"x": x.asnumpy(), "above": net(x).asnumpy(), "below": net(-x).asnumpy()})
    ms.export(ms.ops.cholesky, ms.ops.eye(2), file_name="cholesky")


def save_checkpoints():
    counting = ops.arange(24).reshape(2, 3, 4)
    values = {"halves": counting.astype(ms.bfloat16), "flags": counting > 5, "epoch": 3}
    ms.save_checkpoint(values, "python.ckpt", append_dict={"note": "déjà 😀"}, crc_check=True)


def save_golden_runs():
    """Save the manual's model, one in training with a bias before a norm, and one in bfloat16."""
    ms.set_seed(0)
    manual = (Path(__file__).parents[2] / "docs/cpp.md").read_text()
    exec(manual.split("```python")[1].split("```")[0], {"__name__": "manual"})
    block = nn.SequentialCell(nn.Conv2d(2, 3, 3, has_bias=True), nn.BatchNorm2d(3), nn.Tanh())
    net = nn.SequentialCell([block, nn.Flatten(), nn.Dense(48, 2)]).set_train()
    ms.golden.record(net, "net.golden", ms.Tensor(normal(3, 2, 4, 4)))
    x = ms.Tensor(normal(2, 4)).astype(ms.bfloat16)
    ms.golden.record(nn.Dense(4, 3, dtype=ms.bfloat16), "narrow.golden", x)


def save_arrays():
    counting = np.arange(24).reshape(2, 3, 4)
    dtypes = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
    for dtype in dtypes.split():
        np.save(f"{dtype}.npy", counting.astype(dtype))
    save("dtypes", {dtype: counting.astype(dtype) for dtype in dtypes.split()})
    np.save("column_major.npy", np.asfortranarray(counting))
    np.save("scalar.npy", 2.5)
    np.save("big_endian.npy", counting.astype(">f4"))
    np.save("text.npy", counting.astype(str))
    np.save("complex.npy", counting * (1 - 2j))
    with open("version2.npy", "wb") as file:
        np.lib.format.write_array(file, counting, (2, 0))
    np.save("all_halves.npy", np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32))


if __name__ == "__main__":
    save_layers()
    save_sequence_layers()
    save_spatial_layers()
    save_activations()
    save_recurrent_layers()
    save_losses()
    save_more_losses()
    save_optimizer("momentum", nn.Momentum, 0.1, 0.9, 0.2, 4.0)
    save_optimizer("sgd", nn.SGD)
    save_optimizer("sgd_dampened", nn.SGD, 0.2, 0.9, 0.3, 0.1)
    save_optimizer("sgd_nesterov", nn.SGD, momentum=0.9, nesterov=True)
    save_optimizer("adam", nn.Adam)
    save_optimizer("adam_tuned", nn.Adam, 0.1, 0.8, 0.9, 0.01, weight_decay=0.1, loss_scale=2.0)
    save_optimizer("adam_decay", nn.AdamWeightDecay, weight_decay=0.5)
    save_optimizer("adamw", mint.optim.AdamW)
    save_optimizer("adamw_tuned", mint.optim.AdamW, 0.1, (0.0, 0.9), 0.01, 0.2, maximize=True)
    save_optimizer("adam_groups", in_groups(nn.Adam), weight_decay=0.1)
    save_optimizer("adamw_groups", in_groups(mint.optim.AdamW), lr=0.1)
    save_checkpoints()
    save_golden_runs()
    save_models()
    save_arrays()
