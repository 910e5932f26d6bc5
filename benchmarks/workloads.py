"""The rows of the main table."""

from dataclasses import replace
from typing import Any

from workload import Input, Workload, indices, values

SIDE = 2048
MATRIX_BYTES = 4 * SIDE * SIDE


def small(name: str, mindspore: str, pytorch: str, **rest: Any) -> Workload:
    inputs = {"a": values(16), "b": values(16)}
    return Workload(name, mindspore, pytorch, inputs, **rest)


def chain(length: int) -> Workload:
    source = f"chain_gradient({length})(a, b)"
    # Factors near 1 keep a long chain clear of overflow and of subnormal numbers.
    inputs = {"a": values(16), "b": Input((16,), 0.999, 1.001)}
    name = f"Gradient of a chain of {length} small ops"
    return Workload(name, source, source, inputs, gradients=True)


def training(name: str, net: str, optimizer: str, x: Input, batch: int, **rest: Any) -> Workload:
    source = f"Training({net}, {optimizer!r})(x, labels)"
    inputs = {"x": x, "labels": indices(10, batch)}
    # Rounding flips a few ReLUs, which shows in the gradients far more than in the loss.
    rest |= {"gradients": True, "tolerance": 1e-2}
    return Workload(f"Train {name}, batch {batch}", source, source, inputs, **rest)


def gru(batch: int = 16) -> Workload:
    name, x = "a hand-written GRU, 50 steps, hidden 64", values(50, batch, 64)
    return training(name, "HandWrittenGRU(64)", "momentum", x, batch)


def mlp(batch: int = 64) -> Workload:
    flops = 1.211e6 * batch
    return training(
        "MLP 784-256-256-10, Adam", "mlp()", "adam", values(batch, 784), batch, flops=flops
    )


def lenet(batch: int = 64) -> Workload:
    flops = 2.264e6 * batch
    return training("LeNet-5", "lenet()", "momentum", values(batch, 1, 32, 32), batch, flops=flops)


def resnet18(batch: int = 32) -> Workload:
    x, flops = values(batch, 3, 32, 32), 3.33e9 * batch
    return training("ResNet-18 on 32x32", "resnet18()", "momentum", x, batch, flops=flops)


def bert(batch: int = 8) -> Workload:
    x, flops = values(batch, 128, 768), 5.13e9 * batch
    name = "a BERT-base layer, length 128"
    return training(name, "Encoder(1, 768)", "adam", x, batch, flops=flops)


def llama(length: int = 2048) -> Workload:
    name, x = f"a Llama-style block, length {length}", values(1, length, 512)
    return training(name, f"LlamaBlock({length})", "adam", x, 1)


def inference(name: str, net: str, x: Input, flops: float) -> Workload:
    name, source = f"Infer {name}, batch {x.shape[0]}", f"{net}(x)"
    return Workload(name, source, source, {"x": x}, flops=flops * x.shape[0])


def sparse_embedding(batch: int = 4096, width: int = 32, height: int = 1_000_000) -> Workload:
    name = f"Step on a {height:,} x {width} embedding with sparse gradients and LazyAdam"
    source = f"SparseTraining({height}, {width})(ids, target)"
    inputs = {"ids": indices(height, batch), "target": values(batch, width)}
    return Workload(name, source, source, inputs, gradients=True, tolerance=1e-2)


def resnet50() -> Workload:
    return inference("ResNet-50 on 224x224", "resnet50()", values(1, 3, 224, 224), 8.18e9)


def encoder(batch: int = 1) -> Workload:
    name = "a six-layer encoder, width 384, length 128"
    return inference(name, "Encoder(6, 384)", values(batch, 128, 384), 2.87e9)


def token(bits: int) -> Workload:
    """PyTorch keeps float32 weights, and the tolerance allows for what narrower ones lose."""
    source = f"next_logits(prompt, {bits})(token)"
    return Workload(
        f"One token of a 12-layer decoder, width 576, 256 cached, {bits}-bit weights",
        source,
        "NextLogits(prepare, prompt)(token)",
        {"prompt": indices(49152, 256), "token": indices(49152, 1)},
        llama_cpp=source,
        # llama.cpp's cache has 16 bits.
        tolerance={32: 5e-3, 16: 2e-2, 8: 0.1, 4: 0.6}[bits],
    )


def in_half_precision(workload: Workload, dtype: str) -> Workload:
    """The same model under `to_float`. Only its loss or output is held to float32's."""
    source = workload.mindspore.replace(")", f").to_float(ms.{dtype})", 1)
    name = f"{workload.name}, {dtype}"
    return replace(workload, name=name, mindspore=source, tolerance=5e-2, outputs_compared=1)


def against_bfloat16(workload: Workload) -> Workload:
    """Float32 weights under `to_float`, against a PyTorch model that is converted beforehand."""
    source = workload.pytorch.replace(")(x)", ").bfloat16()(x)")
    source = f"x = x.bfloat16(); {source}"
    return replace(in_half_precision(workload, "bfloat16"), pytorch=source, flops=0)


def heavy(name: str, mindspore: str, pytorch: str, x: Input, **rest: Any) -> Workload:
    return Workload(name, mindspore, pytorch, {"x": x}, **rest)


def matmul(rows: int, inner: int, columns: int, flip_a: bool, flip_b: bool) -> Workload:
    a, b = "a.T" if flip_a else "a", "b.T" if flip_b else "b"
    return Workload(
        f"Matmul {rows}x{inner} by {inner}x{columns}, {a} @ {b}",
        f"ops.MatMul({flip_a}, {flip_b})(a, b)",
        f"{a} @ {b}",
        {
            "a": values(inner, rows) if flip_a else values(rows, inner),
            "b": values(columns, inner) if flip_b else values(inner, columns),
        },
        flops=2 * rows * inner * columns,
    )


def depthwise(name: str, mindspore_setup: str = "", pytorch_setup: str = "") -> Workload:
    return heavy(
        f"Depthwise 3x3 convolution of 8x128x56x56, {name}",
        mindspore_setup + "nn.Conv2d(128, 128, 3, group=128, has_bias=True)(x)",
        pytorch_setup + "nn.Conv2d(128, 128, 3, padding=1, groups=128)(x)",
        values(8, 128, 56, 56),
        traffic=2 * 4 * 8 * 128 * 56 * 56,
    )


def streaming(name: str, mindspore: str, pytorch: str, passes: float) -> Workload:
    """An op on a matrix, which must move `passes` times the matrix's bytes."""
    inputs = {"x": values(SIDE, SIDE), "y": values(SIDE, SIDE), "i": indices(SIDE, SIDE)}
    name, traffic = f"{name}, {SIDE}x{SIDE}", passes * MATRIX_BYTES
    return Workload(name, mindspore, pytorch, inputs, traffic=traffic)


CELL_ADD = small("Add through a Cell", "Add()(a, b)", "Add()(a, b)")
LSTM_INPUT = values(50, 32, 256)
LSTM_FLOPS = 2 * 50 * 32 * 8 * 256 * 256

TABLE = [
    small("a + b on 16 floats", "a + b", "a + b", numpy="a + b"),
    chain(100),
    small("Add through a primitive", "ops.Add()(a, b)", "torch.add(a, b)"),
    small("Add through a function", "ops.add(a, b)", "torch.add(a, b)"),
    small("Add through a method", "a.add(b)", "a.add(b)"),
    CELL_ADD,
    small("Index a[3]", "a[3]", "a[3]"),
    small("Index a[2:10]", "a[2:10]", "a[2:10]"),
    gru(),
    mlp(),
    lenet(),
    resnet18(),
    resnet50(),
    bert(),
    llama(),
    sparse_embedding(),
    encoder(),
    against_bfloat16(encoder()),
    against_bfloat16(inference("ResNet-18 on 32x32", "resnet18()", values(32, 3, 32, 32), 1.11e9)),
    replace(
        matmul(1024, 1024, 1024, False, False),
        name="Matmul 1024x1024 by 1024x1024 in bfloat16",
        dtype="bfloat16",
        tolerance=1e-2,
    ),
    *(
        matmul(*sizes, flip_a, flip_b)
        for sizes in ((1024, 1024, 1024), (16, 1024, 4096))
        for flip_a in (False, True)
        for flip_b in (False, True)
    ),
    depthwise("NCHW input"),
    depthwise(
        "after a 1x1 convolution",
        "x = prepare(nn.Conv2d(128, 128, 1))(x); ",
        "x = prepare(nn.Conv2d(128, 128, 1, bias=False))(x); ",
    ),
    heavy(
        "Infer nn.LSTM, 50 steps, hidden 256, batch 32",
        "nn.LSTM(256, 256)(x)",
        "nn.LSTM(256, 256)(x)",
        LSTM_INPUT,
        flops=LSTM_FLOPS,
    ),
    training(
        "nn.LSTM, 50 steps, hidden 256",
        "LSTMClassifier(256)",
        "momentum",
        LSTM_INPUT,
        32,
        flops=2.5 * LSTM_FLOPS,
    ),
    Workload(
        "Broadcast add of 16M floats",
        "x + row",
        "x + row",
        {"x": values(4096, 4096), "row": values(4096)},
        traffic=2 * 4 * 4096 * 4096,
    ),
    streaming("Sum over axis 0", "x.sum(0)", "x.sum(0)", 1),
    streaming("Sum over axis 1", "x.sum(1)", "x.sum(1)", 1),
    streaming("Sum over a middle axis", *["x = x.reshape(32, -1, 256); x.sum(1)"] * 2, 1),
    streaming("Sum over all axes", *["x = x.abs(); x.sum()"] * 2, 1),
    streaming("Max over axis 0", "ops.ReduceMax()(x, 0)", "x.amax(0)", 1),
    streaming("Max over axis 1", "ops.ReduceMax()(x, 1)", "x.amax(1)", 1),
    streaming("Softmax", "ops.softmax(x, -1)", "x.softmax(-1)", 2),
    streaming("Layer norm", f"nn.LayerNorm(({SIDE},))(x)", f"nn.LayerNorm({SIDE}, 1e-7)(x)", 2),
    streaming("GELU", "ops.gelu(x)", "F.gelu(x)", 2),
    streaming("GELU, tanh form", "nn.GELU()(x)", "nn.GELU('tanh')(x)", 2),
    streaming("Gather rows", "ops.gather(x, i, 0)", "x.index_select(0, i)", 2),
    streaming(
        "Scatter-add rows",
        "i = i.reshape(-1, 1); ops.tensor_scatter_add(x, i, y)",
        "x.index_add(0, i, y)",
        3,
    ),
    streaming("TopK of 10", "ops.TopK()(x, 10)[0]", "x.topk(10)[0]", 1),
    streaming("Transposed copy", "x.T.contiguous()", "x.T.contiguous()", 2),
    streaming("Concat", "ops.concat((x, y), 1)", "torch.cat((x, y), 1)", 4),
    streaming("Cast to float16", "x.astype(ms.float16)", "x.to(torch.float16)", 1.5),
]

GENERATION = [token(bits) for bits in (32, 16, 8, 4)]


def compiled(workload: Workload) -> Workload:
    """The same, with its callable traced, compiled or exported in the runtimes that can."""

    def wrapped(source: str) -> str:
        made, _, arguments = source.rpartition("(")
        return f"compiled({made})({arguments}"

    return replace(
        workload, mindspore=wrapped(workload.mindspore), pytorch=wrapped(workload.pytorch)
    )


FORMULA = "(((x * y + 1).square() - x * 0.5).abs().sqrt() + (y / 3).tanh() * x - y) * 2 + x"
FORMULA = f"(lambda x, y: {FORMULA} - 1)(x, y)"
INFERENCE_REPLAYS = [
    inference("MobileNetV2 on 224x224", "mobilenet()", values(1, 3, 224, 224), 0.6e9),
    resnet50(),
    encoder(),
    token(32),
]
REPLAYS = [
    *map(compiled, INFERENCE_REPLAYS),
    compiled(
        Workload(
            "Gradients of a physics-informed loss with second derivatives, 4,096 points",
            "physics_gradients()(x, t)",
            "physics_gradients(prepare(tanh_network(2, 1)))(x, t)",
            {"x": values(4096, 1), "t": values(4096, 1)},
            gradients=True,
        )
    ),
    compiled(
        # It is deep enough for rounding to flip many more of its ReLUs.
        replace(
            training("MobileNetV2 on 96x96", "mobilenet()", "momentum", values(16, 3, 96, 96), 16),
            tolerance=5e-2,
        )
    ),
    compiled(chain(100)),
    compiled(
        Workload(
            "A formula of 15 elementwise ops on 4M floats",
            FORMULA,
            FORMULA,
            {"x": values(SIDE, SIDE), "y": values(SIDE, SIDE)},
        )
    ),
    Workload(
        "Per-sample gradients of a small network, 512 samples",
        "per_sample_gradients()(x, labels)",
        "per_sample_gradients(prepare(tanh_network(32, 10)))(x, labels)",
        {"x": values(512, 32), "labels": indices(10, 512)},
        gradients=True,
    ),
]
TRACED = [
    *REPLAYS[:-1],
    *map(compiled, (gru(), mlp(), CELL_ADD)),
]

# The machine's limits are the best that any runtime reaches on these two.
MATMUL_LIMIT = matmul(SIDE, SIDE, SIDE, False, False)
COPY_LIMIT = Workload(
    "Copy of 16M floats",
    "x.copy()",
    "y = torch.empty_like(x); y.copy_(x)",
    {"x": values(4096, 4096)},
    traffic=2 * 4 * 4096 * 4096,
)
