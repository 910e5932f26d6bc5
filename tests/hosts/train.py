"""The job that check.py runs: `train.py FOLDER SECONDS`.

Its last rank is busy for SECONDS, in a way that lets no Python of its process run. With a negative
number the job trains until something ends it.
"""

import ctypes
import itertools
import os
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, communication, nn

folder, busy_seconds = Path(sys.argv[1]), int(sys.argv[2])
communication.init()
rank, size = communication.get_rank(), communication.get_group_size()
assert communication.get_local_rank_size() == size // 2
ms.set_auto_parallel_context(
    parallel_mode="data_parallel", gradients_mean=True, parameter_broadcast=True
)
# Three buckets, of which two travel during the backward pass
weights = [ms.Parameter(Tensor(np.full(600_000, rank, np.float32)), f"w{i}") for i in range(3)]


class Linear(nn.Cell):
    def construct(self):
        return sum(weight.sum() for weight in weights) * (rank + 1)


network = Linear()
network.weights = ms.ParameterTuple(weights)
step = nn.TrainOneStepCell(network, nn.SGD(weights, 1.0))
for number in itertools.count(1) if busy_seconds < 0 else range(1, 6):
    step()
    if number == 3:
        (folder / f"{rank}.training").write_text(str(os.getpid()))
        if rank == size - 1 and busy_seconds > 0:
            # This kind of call keeps the GIL.
            ctypes.PyDLL(None).sleep(busy_seconds)
assert all((weight == -5 * (size + 1) / 2).all() for weight in weights)
(folder / f"{rank}.passed").touch()
