"""The cases of the `ops` report: those of `every_op`, and the most used ops in more detail.

Those are the ops that 20 or more of 931 public MindSpore projects use, in each spelling and dtype.
Names that do no tensor work (`Shape`, `DType`, `depend`) are left out, as are `DynamicRNN` and
`AllReduce`, which need other hardware or more processes. Optimizers are in the main table.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import every_op
from workload import Input, Workload, indices, values

TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2, "float64": 1e-6, "int32": 0}
SMALL, LARGE = 8, 1024
# A power of two would flatter a Fourier transform, and hide the cost of every vector's tail.
ODD_LARGE = 1000
# Targets and settings, whose gradients are not timed.
CONSTANTS = {"q", "signs", "order", "labels", "pivots", "phases", "h", "t"}

# Each line is one or more MindSpore spellings, split by " | ", then "=>" and the PyTorch form.
ANY_DTYPE = """
ops.Add()(x, y) | ops.TensorAdd()(x, y) => x + y
ops.Sub()(x, y) => x - y
ops.Mul()(x, y) | ops.mul(x, y) => x * y
ops.AddN()((x, y, p)) => x + y + p
ops.Neg()(x) => -x
ops.Abs()(x) | ops.abs(x) => x.abs()
ops.Square()(x) | ops.square(x) => x.square()
ops.Maximum()(x, y) | ops.maximum(x, y) => torch.maximum(x, y)
ops.Minimum()(x, y) => torch.minimum(x, y)
ops.clip_by_value(x, -1, 1) => x.clamp(-1, 1)
ops.Equal()(x, y) | ops.equal(x, y) => x == y
ops.NotEqual()(x, y) => x != y
ops.Greater()(x, y) => x > y
ops.GreaterEqual()(x, y) => x >= y
ops.Less()(x, y) => x < y
ops.LessEqual()(x, y) => x <= y
ops.Select()(mask, x, y) | ops.select(mask, x, y) => torch.where(mask, x, y)
ops.where(mask, x, y) | mnp.where(mask, x, y) => torch.where(mask, x, y)
ops.ReLU()(x) | ops.relu(x) => x.relu()
ops.ReduceSum()(x, 1) | ops.sum(x, 1) | x.sum(1) | mnp.sum(x, 1) => x.sum(1)
ops.ReduceSum()(x, 0) => x.sum(0)
ops.ReduceMax()(x, 1) | x.max(axis=1) => x.amax(1)
ops.max(x, 1) => x.max(1)
ops.ArgMaxWithValue(1)(x) => x.max(1)[::-1]
ops.Argmax(1)(x) => x.argmax(1)
ops.TopK()(x, 5)[0] => x.topk(5)[0]
ops.Sort()(x)[0] => x.sort()[0]
ops.Cast()(x, ms.float16) | ops.cast(x, ms.float16) => x.to(torch.float16)
x.astype(ms.int64) => x.to(torch.int64)
x.float() => x.float()
ops.Reshape()(x, (-1, 4)) | ops.reshape(x, (-1, 4)) | mnp.reshape(x, (-1, 4)) => x.reshape(-1, 4)
x.reshape(-1, 4) | x.view(-1, 4) => x.view(-1, 4)
ops.Flatten()(image) | nn.Flatten()(image) => image.flatten(1)
ops.Transpose()(x, (1, 0)) | ops.transpose(x, (1, 0)) | x.permute(1, 0) => x.permute(1, 0)
x.transpose(1, 0) | x.swapaxes(1, 0) => x.transpose(1, 0)
ops.ExpandDims()(x, 0) | ops.expand_dims(x, 0) | mnp.expand_dims(x, 0) => x.unsqueeze(0)
x.expand_dims(0) | x.unsqueeze(0) => x.unsqueeze(0)
ops.Squeeze()(column) | ops.squeeze(column) | column.squeeze() => column.squeeze()
ops.BroadcastTo((n, n))(row) | ops.broadcast_to(row, (n, n)) => row.broadcast_to((n, n))
row.expand_as(x) => row.expand_as(x)
ops.Identity()(x) | ops.identity(x) => x.clone()
nn.Identity()(x) => nn.Identity()(x)
ops.stop_gradient(x) => x.detach()
ops.Concat(1)((x, y)) | ops.concat((x, y), 1) => torch.cat((x, y), 1)
ops.cat((x, y)) | mnp.concatenate((x, y)) => torch.cat((x, y))
ops.Stack()((x, y)) | ops.stack((x, y)) => torch.stack((x, y))
ops.Split(1, 2)(x) | ops.split(x, n // 2, 1) => x.split(n // 2, 1)
ops.Slice()(x, (1, 1), (n - 2, n - 2)) => x[1:-1, 1:-1]
ops.StridedSlice()(x, (0, 0), (n, n), (2, 2)) => x[::2, ::2]
ops.Tile()(x, (1, 2)) | ops.tile(x, (1, 2)) | mnp.tile(x, (1, 2)) => x.tile((1, 2))
ops.repeat_elements(x, 2, 1) | x.repeat(2, axis=1) => x.repeat_interleave(2, 1)
ops.Pad(((1, 1), (1, 1)))(x) | nn.Pad(((1, 1), (1, 1)))(x) => F.pad(x, (1, 1, 1, 1))
ops.ReverseV2((1,))(x) => x.flip(1)
ops.ReverseSequence(1)(x, i) => reverse_sequence(x, i)
ops.Gather()(x, i, 0) => x.index_select(0, i)
ops.GatherD()(x, 1, ii) => x.gather(1, ii)
ops.GatherNd()(x, pairs) => x[pairs[:, 0], pairs[:, 1]]
j = i.reshape(n, 1); ops.ScatterNd()(j, x, (n, n)) => torch.zeros_like(x).index_add_(0, i, x)
mnp.diag(row) => row.diag()
w = ms.Parameter(x); ops.Assign()(w, y) | w = ms.Parameter(x); ops.assign(w, y) => x.copy_(y)
w = ms.Parameter(x); ops.assign_add(w, y) => x.add_(y)
ops.Zeros()((n, n), dtype) | ops.zeros((n, n), dtype) => torch.zeros(n, n, dtype=dtype)
ops.Ones()((n, n), dtype) | ops.ones((n, n), dtype) => torch.ones(n, n, dtype=dtype)
mnp.zeros((n, n), dtype) => torch.zeros(n, n, dtype=dtype)
mnp.ones((n, n), dtype) => torch.ones(n, n, dtype=dtype)
ops.ZerosLike()(x) | ops.zeros_like(x) => torch.zeros_like(x)
ops.OnesLike()(x) | ops.ones_like(x) => torch.ones_like(x)
ops.Fill()(dtype, (n, n), 3) | ops.fill(dtype, (n, n), 3) => torch.full((n, n), 3, dtype=dtype)
mnp.full((n, n), 3, dtype) => torch.full((n, n), 3, dtype=dtype)
ops.Eye()(n, n, dtype) => torch.eye(n, dtype=dtype)
"""

FLOATS = """
ops.RealDiv()(x, p) | ops.Div()(x, p) => x / p
ops.Reciprocal()(p) => p.reciprocal()
ops.Pow()(p, y) | ops.pow(p, y) => p.pow(y)
ops.pow(x, 2) => x.pow(2)
ops.Sqrt()(p) | ops.sqrt(p) => p.sqrt()
ops.Exp()(x) | ops.exp(x) | mnp.exp(x) => x.exp()
ops.Log()(p) | ops.log(p) | mnp.log(p) => p.log()
ops.sin(x) => x.sin()
ops.Cos()(x) | ops.cos(x) => x.cos()
ops.Floor()(x) => x.floor()
ops.Round()(x) => x.round()
ops.Tanh()(x) | ops.tanh(x) => x.tanh()
ops.Sigmoid()(x) | ops.sigmoid(x) => x.sigmoid()
ops.Softmax()(x) | ops.softmax(x) => x.softmax(-1)
ops.LogSoftmax()(x) => x.log_softmax(-1)
ops.ReduceMean()(x, 1) | ops.mean(x, 1) | x.mean(1) => x.mean(1)
ops.norm(x) => torch.linalg.norm(x)
ops.L2Normalize(1)(x) => F.normalize(x)
ops.FloatStatus()(x) => (~x.isfinite().all()).reshape(1)
nn.ClipByNorm()(x, limit) => x * limit / torch.maximum(torch.linalg.norm(x), limit)
ops.clip_by_global_norm((x,)) => x / torch.linalg.norm(x).clamp(min=1)
ops.BiasAdd()(x, row) => x + row
ops.MatMul()(x, y) | ops.matmul(x, y) => x @ y
ops.BatchMatMul()(batch, batch) => batch @ batch
ops.Conv2D(c, 3)(image, kernel) => F.conv2d(image, kernel)
ops.MaxPool(2, 2)(image) => F.max_pool2d(image, 2)
ops.ResizeNearestNeighbor((2 * c, 2 * c))(image) => F.interpolate(image, (2 * c, 2 * c))
ops.interpolate(image, (2 * c, 2 * c)) => F.interpolate(image, (2 * c, 2 * c))
ops.interpolate(image, (50, 50), mode='bilinear') => F.interpolate(image, 50, mode='bilinear')
ops.ResizeBilinear((50, 50), True)(image) => nn.UpsamplingBilinear2d(50)(image)
nn.ResizeBilinear()(image, (50, 50), align_corners=True) => nn.UpsamplingBilinear2d(50)(image)
nn.ReLU()(x) => nn.ReLU()(x)
nn.ReLU6()(x) => nn.ReLU6()(x)
nn.LeakyReLU()(x) => nn.LeakyReLU(0.2)(x)
nn.GELU()(x) => nn.GELU('tanh')(x)
nn.Tanh()(x) => nn.Tanh()(x)
nn.Sigmoid()(x) => nn.Sigmoid()(x)
nn.Softmax()(x) => nn.Softmax(-1)(x)
nn.LogSoftmax()(x) => nn.LogSoftmax(-1)(x)
nn.Dense(n, n, dtype=dtype)(x) => nn.Linear(n, n)(x)
nn.Embedding(n, n, dtype=dtype)(i) => nn.Embedding(n, n)(i)
nn.Conv1d(c, c, 3, has_bias=True, dtype=dtype)(batch) => nn.Conv1d(c, c, 3, padding=1)(batch)
nn.Conv2d(c, c, 3, has_bias=True, dtype=dtype)(image) => nn.Conv2d(c, c, 3, padding=1)(image)
nn.Conv3d(c, c, 3, has_bias=True, dtype=dtype)(volume) => nn.Conv3d(c, c, 3, padding=1)(volume)
nn.Conv2dTranspose(c, c, 2, 2, dtype=dtype)(image) => \
nn.ConvTranspose2d(c, c, 2, 2, bias=False)(image)
nn.MaxPool2d(2, 2)(image) => nn.MaxPool2d(2)(image)
nn.AvgPool2d(2, 2)(image) => nn.AvgPool2d(2)(image)
nn.AdaptiveAvgPool2d(1)(image) => nn.AdaptiveAvgPool2d(1)(image)
nn.BatchNorm1d(n, dtype=dtype)(x) => nn.BatchNorm1d(n)(x)
nn.BatchNorm2d(c, dtype=dtype)(image) => nn.BatchNorm2d(c)(image)
nn.BatchNorm3d(c, dtype=dtype)(volume) => nn.BatchNorm3d(c)(volume)
nn.LayerNorm((n,), dtype=dtype)(x) => nn.LayerNorm(n, 1e-7)(x)
nn.GroupNorm(2, c, dtype=dtype)(image) => nn.GroupNorm(2, c)(image)
nn.LSTM(c, c, dtype=dtype)(batch) => nn.LSTM(c, c)(batch)
nn.GRU(c, c, dtype=dtype)(batch) => nn.GRU(c, c)(batch)
nn.MSELoss()(x, y) => nn.MSELoss()(x, y)
nn.L1Loss()(x, y) => nn.L1Loss()(x, y)
nn.SmoothL1Loss()(x, y) | ops.SmoothL1Loss()(x, y) => F.smooth_l1_loss(x, y, reduction='none')
nn.BCELoss()(p, q) | ops.BinaryCrossEntropy()(p, q) => nn.BCELoss()(p, q)
nn.BCEWithLogitsLoss()(x, q) => nn.BCEWithLogitsLoss()(x, q)
ops.SigmoidCrossEntropyWithLogits()(x, q) => nn.BCEWithLogitsLoss(reduction='none')(x, q)
nn.CrossEntropyLoss()(x, i) => nn.CrossEntropyLoss()(x, i)
nn.SoftmaxCrossEntropyWithLogits(True, 'mean')(x, i) => nn.CrossEntropyLoss()(x, i)
ops.SoftmaxCrossEntropyWithLogits()(x, q)[0] => F.cross_entropy(x, q, reduction='none')
"""

ONE_DTYPE = """
ops.LogicalAnd()(mask, other_mask) => mask & other_mask
ops.LogicalNot()(mask) => ~mask
nn.PReLU(c)(image) => nn.PReLU(c)(image)
on, off = Tensor(1.0), Tensor(0.0); ops.OneHot()(i, n, on, off) => F.one_hot(i, n).float()
ops.one_hot(i, n) => F.one_hot(i, n)
ops.arange(n * n) | mnp.arange(n * n) => torch.arange(n * n)
ops.scalar_to_tensor(3.0) | Tensor(3.0) | ms.tensor(3.0) => torch.tensor(3.0)
ops.tuple_to_array((1, 2, 3)) => torch.tensor((1, 2, 3))
a = x.asnumpy(); Tensor(a) => a = x.numpy(); torch.tensor(a)
a = x.asnumpy(); Tensor.from_numpy(a) => a = x.numpy(); torch.from_numpy(a)
"""

RANDOM = """
ops.UniformReal()((n, n)) | ops.rand((n, n)) => torch.rand(n, n)
low, high = Tensor(0.0), Tensor(1.0); ops.uniform((n, n), low, high) => torch.rand(n, n)
ops.StandardNormal()((n, n)) | ops.randn((n, n)) => torch.randn(n, n)
drop = nn.Dropout(p=0.5).set_train(); drop(x) => drop = nn.Dropout(0.5); drop(x)
"""


def inputs(n: int) -> dict[str, Input | int]:
    """Every input that a line may name. Most have about n * n elements."""
    c = 4 if n == SMALL else 64
    fraction, mask = Input((n, n), 0.1, 0.9), Input((n, n), kind="mask")
    return {
        "n": n,
        "c": c,
        "x": values(n, n),
        "y": values(n, n),
        "p": fraction,
        "q": fraction,
        "row": values(n),
        "column": values(n * n, 1),
        "limit": Input((1,), 1, 2),
        "mask": mask,
        "other_mask": mask,
        "i": indices(n, n),
        "ii": indices(n, n, n),
        "pairs": indices(n, n * n, 2),
        "batch": values(c, c, c),
        "image": values(2, c, c, c),
        "kernel": values(c, c, 3, 3),
        "volume": values(1, c, 4, c // 2, c // 2),
        "large": Input((n, n), 1.1, 9),
        "ones": Input((n, n), 0.99, 1.01),
        "flat": values(n * n),
        "triples": values(n * n // 3, 3),
        "points": values(n, c),
        "others": values(n, c),
        "a": values(5 * c, 5 * c),
        "b": values(5 * c, 5 * c),
        "matrices": values(2 * n, 8, 8),
        "photos": values(2, 3, 4 * c, 4 * c),
        "grid": Input((2, 2 * c, 2 * c, 2), -1.1, 1.1),
        "grid3d": Input((1, 4, c // 2, c // 2, 3), -1.1, 1.1),
        "phases": Input((2, c, 3), 0, 1),
    }


def workloads(lines: str, n: int, dtype: str) -> Iterator[Workload]:
    random = lines is RANDOM
    # Two samples of n * n values differ, once sorted, by a multiple of 1 / n.
    tolerance = min(20 / n, 0.9) if random else TOLERANCES[dtype]
    for line in lines.strip().splitlines():
        spellings, pytorch = line.split(" => ")
        for spelling in spellings.split(" | "):
            named = set(re.findall(r"\w+", f"{spelling} {pytorch}"))
            yield Workload(
                f"`{spelling}`, n={n}, {dtype}",
                f"import mindspore.numpy as mnp; {spelling}" if "mnp" in named else spelling,
                pytorch,
                {name: given for name, given in inputs(n).items() if name in named},
                dtype=dtype,
                random=random,
                tolerance=tolerance,
            )
            if dtype != "float32":
                break  # The spellings share a kernel.


def each_op(lines: str, n: int) -> Iterator[Workload]:
    """The lines of `every_op`, followed each by its gradient if it has one."""
    random = lines is every_op.RANDOM
    for ours, theirs in every_op.calls(lines):
        words = dict.fromkeys(re.findall(r"(?<![\w.'])\w+", ours))
        setup = "".join(f"{k} = {v}; " for k, v in every_op.DERIVED.items() if k in words)
        named = set(re.findall(r"\w+", f"{setup} {ours} {theirs}"))
        given = {name: each for name, each in inputs(n).items() if name in named}
        forward = Workload(
            f"`{ours}`, n={n}",
            setup + ours,
            setup + theirs,
            given,
            random=random,
            tolerance=min(200 / n, 9) if random else 1e-3,
        )
        yield forward
        if lines is every_op.WITH_GRADIENT:
            floats = {k for k, v in given.items() if isinstance(v, Input) and v.kind == "value"}
            eligible = {"u", *floats, *every_op.DERIVED} - CONSTANTS
            last = re.findall(r"(?<![\w.'])\w+", ours.split("; ")[-1])
            variables = tuple(sorted(eligible.intersection(last))) or ("h",)
            name = f"{forward.name}, gradient"
            yield replace(forward, name=name, gradients=True, variables=variables)


def lacking_a_line(shared: set[str]) -> list[str]:
    """Those of the names that both runtimes have which no case times, in any spelling."""

    def plain(name: str) -> str:
        return name.replace("_", "").lower()

    excused = every_op.NO_TENSOR_WORK + every_op.OTHER_SPELLINGS + every_op.WHOLE_MODELS
    sources = " ".join(f"{each.mindspore} {each.pytorch}" for each in all_workloads())
    known = set(map(plain, re.findall(r"(?<=\.)\w+", sources) + excused.split()))
    return sorted(name for name in shared if plain(name) not in known)


def all_workloads() -> Iterator[Workload]:
    for n in (SMALL, ODD_LARGE):
        for lines in (every_op.WITH_GRADIENT, every_op.WITHOUT_GRADIENT, every_op.RANDOM):
            yield from each_op(lines, n)
    for n in (SMALL, LARGE):
        for lines in (ANY_DTYPE, FLOATS, ONE_DTYPE, RANDOM):
            yield from workloads(lines, n, "float32")
    for dtype in ("float16", "bfloat16", "float64"):
        yield from workloads(ANY_DTYPE + FLOATS.lstrip(), LARGE, dtype)
    yield from workloads(ANY_DTYPE, LARGE, "int32")
