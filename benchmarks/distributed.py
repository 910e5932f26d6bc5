"""How training ResNet-18 scales from one one-thread rank to several on this host.

Sporeling's TrainOneStepCell runs in turns with PyTorch's DistributedDataParallel on Gloo.
Every rank takes a batch of its own, so N ranks would ideally give N times the throughput.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import interpreter
from worker import Program, start_runtime
from workloads import resnet18

RUNTIMES = ("sporeling", "pytorch", "pytorch-tuned")
WARM_UP_STEPS = 2


def replicate_sporeling(training: Any, overlap: bool) -> Callable[[], None]:
    """Make the step average its gradients, and return a barrier."""
    from sporeling import communication, nn, set_auto_parallel_context, set_seed

    communication.init()
    set_seed(0)
    set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
    step = nn.TrainOneStepCell(
        nn.WithLossCell(training.net, training.criterion), training.optimizer
    )
    if not overlap:
        reducer = step.grad_reducer
        step.grad_reducer = lambda gradients: reducer(gradients)
    training.gradient = lambda *batch: (step(*batch), ())
    training.optimizer = lambda gradients: None
    return communication.comm_func.barrier


def replicate_pytorch(training: Any, folder: str) -> Callable[[], None]:
    from torch import distributed, nn

    rank, size = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
    distributed.init_process_group("gloo", f"file://{folder}/store", world_size=size, rank=rank)
    # Sporeling does not exchange batch norm's moving statistics either.
    training.net = nn.parallel.DistributedDataParallel(
        training.net, forward_sync_buffers=False, gradient_as_bucket_view=True
    )
    return distributed.barrier


def run_rank(options: argparse.Namespace) -> None:
    """Leave this rank's median seconds per step in the shared folder."""
    runtime, folder = options.as_rank
    program = Program(start_runtime(runtime, 1), resnet18(options.batch))
    training, barrier = program.names["op"], lambda: None
    if int(os.environ["PMI_SIZE"]) > 1:
        if runtime == "sporeling":
            barrier = replicate_sporeling(training, not options.no_overlap)
        else:
            barrier = replicate_pytorch(training, folder)
    program.seconds_per_call(WARM_UP_STEPS)
    barrier()
    seconds = statistics.median(program.seconds_per_call(1) for _ in range(options.steps))
    Path(folder, f"{os.environ['PMI_RANK']}.seconds").write_text(str(seconds))
    barrier()


def step_seconds(runtime: str, ranks: int, options: argparse.Namespace) -> float:
    """Launch a job, and return the step time of its slowest rank."""
    python, environment = interpreter(runtime, 1)
    environment |= {"SPORELING_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    mpirun = [Path(sys.executable).with_name("mpirun"), "-iface", "lo", "-n", str(ranks)]
    sizes = ["--batch", str(options.batch), "--steps", str(options.steps)]
    sizes += ["--no-overlap"] * options.no_overlap
    with tempfile.TemporaryDirectory() as folder:
        command = [*mpirun, python, __file__, *sizes, "--as-rank", runtime, folder]
        subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=True)
        return max(float(path.read_text()) for path in Path(folder).glob("*.seconds"))


def compare(options: argparse.Namespace) -> None:
    entries = [(runtime, ranks) for runtime in options.runtimes for ranks in (1, options.ranks)]
    rounds = [[step_seconds(*entry, options) for entry in entries] for _ in range(options.rounds)]
    best = dict(zip(entries, map(min, zip(*rounds, strict=True)), strict=True))
    print(f"| Runtime | Step, 1 rank | Step, {options.ranks} ranks | Images/s | Times one rank |")
    print("|---|--:|--:|--:|--:|")
    for runtime in options.runtimes:
        alone, together = best[runtime, 1], best[runtime, options.ranks]
        print(
            f"| {runtime} | {alone * 1e3:.0f} ms | {together * 1e3:.0f} ms "
            f"| {options.ranks * options.batch / together:.0f} "
            f"| {options.ranks * alone / together:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--batch", type=int, default=32, help="for each rank")
    parser.add_argument("--steps", type=int, default=8, help="timed in each launch")
    parser.add_argument("--rounds", type=int, default=3, help="of which the best counts")
    parser.add_argument("--runtimes", nargs="+", choices=RUNTIMES, default=RUNTIMES)
    parser.add_argument("--no-overlap", action="store_true", help="reduce after our backward pass")
    parser.add_argument("--as-rank", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    (run_rank if options.as_rank else compare)(options)


if __name__ == "__main__":
    main()
