"""What mypy makes of programs that use the package."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
HEAD = """import sporeling as ms
from sporeling import mint, nn, ops
x = ms.Tensor([1.0])
class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.weight = ms.Parameter(x)
        self.cast = ops.Cast()
        self.blocks = nn.CellList([nn.Conv2d(1, 2, [3, 3]), nn.ReLU()])
    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return self.cast(x, ms.float32) * self.weight
net = Net()
"""
RIGHT = [
    "dense = nn.Dense(1, 2); weights = dense.trainable_params()",
    "groups = [{'params': weights, 'lr': 0.1}, {'order_params': weights}]",
    "nn.Adam(groups, [0.1, 0.2]), nn.SGD(iter(weights), x), nn.Lamb(weights, nn.WarmUpLR(0.1, 2))",
    "ms.dataset.GeneratorDataset([1], 'x').shuffle(2).map([abs]).batch(2).get_dataset_size() + 1",
    "ms.dataset.vision.Normalize([0], [1])(x).shape, ms.dataset.vision.ToPIL()(x).mode",
    "ms.amp.auto_mixed_precision(dense, 'O2').in_channels",
    "ms.amp.StaticLossScaler(2).scale(x).shape",
    "net.set_train().to_float(ms.float16).weight.name, net.blocks[0].weight, net(x).shape",
    "nn.Dense(1, 2).bias.name, nn.MaxPool2d(2)(x).shape, nn.SequentialCell().named_member",
    "outputs, (h, c) = nn.LSTM(1, 2, batch_first=True)(x)",
    "x.sum().sqrt().add_(1).T.float().shape",
    "ops.Add()(x, x).shape, nn.Dense(1, 2, has_bias=True)(x).ndim, mint.exp(x).dtype",
    "ms.Model, ms.dataset.MnistDataset, nn.Accuracy, ms.numpy.zeros, ms.amp.all_finite",
    "ms.numpy.add([[1, 2]], 0.5, dtype=float).T, ms.numpy.fft.fft2(x, axes=(0, 1)).shape",
    "values, places = mint.max(x, 0); mint.max(x).item(), ms.numpy.linspace(0, 1).shape",
]
WRONG = [
    "nn.Adam(weights, lr=0.1)",
    "nn.Momentum(weights, 0.1)",
    "ms.Model(net).train(1, [x])",
    "ms.dataset.MnistDataset('.').batch(2).suffle(2)",
    "next(ms.dataset.MnistDataset('.').create_dict_iterator())[0]",
    "net.weigth",
    "net.eval()",
    "net.set_train().to_float(ms.float16).weigth",
    "nn.Dense(1, 2).bias.shap",
    "nn.LSTM(1, 2, batch_frist=True)",
    "x.summ()",
    "ops.relu(x).shap",
    "ops.nope(x)",
    "nn.Dense(1, 2, has_bais=True)",
    "ops.Add()(x, x).shap",
    "nn.Dense(1, 2)(x).shap",
    "x.sum().backward()",
    "ms.Modell",
    "nn.Dens",
    "mint.nope",
    "mint.max(x, 0).shape",
    "ms.numpy.exp(x, dtpe=float)",
    "ms.numpy.fft.rfft(x, dim=0)",
    "ms.numpy.linspace(0, 1).shap",
]


def test_mistakes_are_reported_and_the_examples_pass(tmp_path):
    (program := tmp_path / "program.py").write_text(HEAD + "\n".join(RIGHT + WRONG))
    examples = sorted((ROOT / "examples").glob("*.py"))
    command = ["mypy", "--allow-untyped-defs", "--check-untyped-defs", "--ignore-missing-imports"]
    printed = subprocess.run(
        [sys.executable, "-m", *command, program, *examples],
        cwd=ROOT,
        capture_output=True,
        text=True,
    ).stdout
    lines = program.read_text().splitlines()
    errors = re.findall(r"^(.*?):(\d+): error", printed, re.MULTILINE)
    assert [file for file, _ in errors if not file.endswith("program.py")] == [], printed
    assert [lines[int(number) - 1] for _, number in errors] == WRONG, printed
