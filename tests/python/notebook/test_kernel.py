"""Sporeling inside a real Jupyter kernel."""

from pathlib import Path

import nbclient
import nbformat
import pytest
from jupyter_client.manager import KernelManager
from nbformat.v4 import new_code_cell, new_notebook

TOUR = Path(__file__).parents[3] / "examples" / "tour.ipynb"


@pytest.fixture
def execute(tmp_path):
    def run(notebook, **options):
        manager = KernelManager(transport="ipc", ip=str(tmp_path / "k"))
        client = nbclient.NotebookClient(notebook, manager, timeout=120, **options)
        client.execute(cwd=tmp_path, cleanup_kc=True)
        return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]

    return run


def test_the_tour(execute):
    tour = nbformat.read(TOUR, 4)
    assert not any(cell.get("outputs") for cell in tour.cells)
    outputs = [output for cell in execute(tour) for output in cell]
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    kinds = {kind for output in outputs for kind in output.get("data", ())}
    assert {"text/html", "image/svg+xml", "image/png"} <= kinds
    printed = "".join(output.get("text", "") for output in outputs)
    assert "gradient of 'Sqrt' made an infinity" in printed and "return ops.sqrt(" in printed
    assert "Cell In[9], line 2" in printed


ENDLESS_TRAINING = """
import os, signal, sys, threading, time, numpy as np, sporeling as ms
from sporeling import nn

class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(2, 1)

    def construct(self, x):
        return self.dense(x)

class Interrupt(ms.Callback):
    def on_train_step_end(self, run_context):
        if run_context.original_args().cur_step_num == 3:
            time.sleep(1)
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()

def train(net, epochs, *callbacks):
    data = ms.dataset.NumpySlicesDataset((np.ones((4, 2), "f"), np.ones((4, 1), "f"))).batch(2)
    ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params())).train(epochs, data, callbacks)

with ms.notebook.detect_anomaly():
    train(Net(), 10**9, Interrupt())
"""
AFTERWARDS = """
assert not ms._core.is_recording() and ms._core.swap_observer(None) is None

class Net(Net):
    def construct(self, x):
        return self.dense(x) * 0.5

train(net := Net(), 40)
print(round(net.dense(ms.ops.ones((1, 2))).item(), 2))
"""


def test_interrupting_long_training_and_redefining_a_class(execute):
    cells = [new_code_cell(ENDLESS_TRAINING), new_code_cell(AFTERWARDS)]
    (bar, error), (*_, printed) = execute(new_notebook(cells=cells), allow_errors=True)
    assert error.ename == "KeyboardInterrupt"
    assert (
        '<progress value="' in bar.data["text/html"] and "/2,000,000,000" in bar.data["text/html"]
    )
    assert "until it stopped" in bar.data["text/plain"]
    assert printed.text == "2.0\n"
