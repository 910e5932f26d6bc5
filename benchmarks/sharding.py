"""How a training step of one model, cut as in Megatron, scales from one one-thread rank to several.

Sporeling's strategies run in turns with PyTorch's DTensor on Gloo. All ranks take the same batch.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from harness import interpreter

RUNTIMES = ("sporeling", "pytorch")
WIDTH, INNER, HEAD, BLOCKS, TOKENS = 1024, 4096, 64, 2, (2, 256, 1024)
MODELS = {
    "mlp": f"Two MLP blocks, {WIDTH} to {INNER} and back",
    "decoder": f"Two decoder blocks, width {WIDTH}",
}
# Each layer's outputs and inputs, and whether its outputs are what is cut
LAYERS = {
    **dict.fromkeys("qkv", (WIDTH, WIDTH, True)),
    "out": (WIDTH, WIDTH, False),
    "up": (INNER, WIDTH, True),
    "down": (WIDTH, INNER, False),
}
Step = Callable[[], float]


def draw(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32) / math.sqrt(shape[-1])


def layers_of(model: str) -> dict[str, tuple[np.ndarray, bool]]:
    names = [
        f"{n}{i}" for i in range(BLOCKS) for n in LAYERS if model != "mlp" or n in ("up", "down")
    ]
    return {
        name: (draw(*LAYERS[name[:-1]][:2], seed=seed), LAYERS[name[:-1]][2])
        for seed, name in enumerate(names)
    }


def loss_of(layers: Any, functional: Any, x: Any) -> Any:
    """The model, in the functions that both runtimes have."""
    for i in range(BLOCKS):
        if f"q{i}" in layers:
            normal = functional.layer_norm(x, (WIDTH,))
            parts = (layers[f"{n}{i}"](normal).reshape(*TOKENS[:2], -1, HEAD) for n in "qkv")
            q, k, v = (part.swapaxes(1, 2) for part in parts)
            heads = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + layers[f"out{i}"](heads.swapaxes(1, 2).reshape(*TOKENS[:2], -1))
        inner = layers[f"up{i}"](functional.layer_norm(x, (WIDTH,)))
        x = x + layers[f"down{i}"](functional.gelu(inner))
    return x.square().mean()


def sporeling_step(model: str, ranks: int, folder: str) -> Step:
    import sporeling as ms
    from sporeling import mint, nn

    ms.communication.init()
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", full_batch=True)
    layers = nn.CellDict()
    for name, (weight, by_outputs) in layers_of(model).items():
        layers[name] = nn.Dense(*weight.shape[::-1], ms.Tensor(weight), has_bias=False)
        layers[name].matmul.shard(((1, 1), (ranks, 1)) if by_outputs else ((1, ranks),) * 2)
    weights, x = layers.trainable_params(), ms.Tensor(draw(*TOKENS))
    optimizer = mint.optim.Adam(weights, 1e-4)
    gradients = ms.value_and_grad(lambda x: loss_of(layers, mint.nn.functional, x), None, weights)

    @ms.jit
    def step(x: ms.Tensor) -> ms.Tensor:
        loss, found = gradients(x)
        optimizer(found)
        return loss

    return lambda: float(step(x))


def pytorch_step(model: str, ranks: int, folder: str) -> Step:
    import torch
    from torch import distributed, nn
    from torch.distributed.tensor import parallel

    torch.set_num_threads(1)
    layers, plan = nn.ModuleDict(), {}
    for name, (weight, by_outputs) in layers_of(model).items():
        layers[name] = nn.Linear(*weight.shape[::-1], bias=False)
        layers[name].weight.data = torch.from_numpy(weight)
        plan[name] = parallel.ColwiseParallel() if by_outputs else parallel.RowwiseParallel()
    if ranks > 1:
        rank = int(os.environ["PMI_RANK"])
        distributed.init_process_group(
            "gloo", f"file://{folder}/store", world_size=ranks, rank=rank
        )
        mesh = distributed.device_mesh.init_device_mesh("cpu", (ranks,))
        parallel.parallelize_module(layers, mesh, plan)
    x, optimizer = (
        torch.from_numpy(draw(*TOKENS)),
        torch.optim.Adam(layers.parameters(), 1e-4, fused=True),
    )

    def step() -> float:
        optimizer.zero_grad()
        (loss := loss_of(layers, nn.functional, x)).backward()
        optimizer.step()
        return float(loss.detach())

    return step


def run_rank(runtime: str, model: str, folder: str, steps: int) -> None:
    """Leave this rank's median seconds per step, and its second loss, in the shared folder."""
    make = sporeling_step if runtime == "sporeling" else pytorch_step
    step, seconds = make(model, int(os.environ["PMI_SIZE"]), folder), []
    _, loss = step(), step()
    for _ in range(steps):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    Path(folder, f"{os.environ['PMI_RANK']}.json").write_text(
        json.dumps([statistics.median(seconds), loss])
    )


def launch(runtime: str, model: str, ranks: int, steps: int) -> list[float]:
    """Return the step time and the loss of the slowest rank."""
    python, environment = interpreter(runtime, 1)
    environment |= {"SPORELING_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    mpirun = [Path(sys.executable).with_name("mpirun"), "-iface", "lo", "-n", str(ranks)]
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *mpirun,
            python,
            __file__,
            "--steps",
            str(steps),
            "--as-rank",
            runtime,
            model,
            folder,
        ]
        subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=True)
        return max(json.loads(path.read_text()) for path in Path(folder).glob("*.json"))


def compare(options: argparse.Namespace) -> None:
    print(f"| Model | Runtime | Step, 1 rank | Step, {options.ranks} ranks | Times one rank |")
    print("|---|---|--:|--:|--:|")
    entries = [(runtime, ranks) for runtime in options.runtimes for ranks in (1, options.ranks)]
    for model, title in MODELS.items():
        rounds = [
            [launch(runtime, model, ranks, options.steps) for runtime, ranks in entries]
            for _ in range(options.rounds)
        ]
        best = dict(zip(entries, map(min, zip(*rounds, strict=True)), strict=True))
        np.testing.assert_allclose([loss for _, loss in best.values()], rounds[0][0][1], 1e-3)
        for runtime in options.runtimes:
            alone, together = best[runtime, 1][0], best[runtime, options.ranks][0]
            times = f"{alone * 1e3:.0f} ms | {together * 1e3:.0f} ms | {alone / together:.2f}"
            print(f"| {title} | {runtime} | {times} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--runtimes", nargs="+", choices=RUNTIMES, default=RUNTIMES)
    parser.add_argument("--steps", type=int, default=5, help="timed in each launch")
    parser.add_argument("--rounds", type=int, default=3, help="of which the best counts")
    parser.add_argument("--as-rank", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        run_rank(*options.as_rank, options.steps)
    else:
        compare(options)


if __name__ == "__main__":
    main()
