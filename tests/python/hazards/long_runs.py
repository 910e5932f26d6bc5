"""Runs that need a process of their own. Each checks itself and returns what it measured.

python long_runs.py             every run at full length, as `make soak` does
python long_runs.py NAME COUNT  one run, of any length
"""

import concurrent.futures
import contextlib
import hashlib
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import sporeling as ms
from sporeling import Tensor, _core, nn, ops

# Generous, as it only tells a hang from a loaded machine.
PATIENCE_SECONDS = 300


def command(name, count):
    return [sys.executable, __file__, name, str(count)]


def in_new_process(name, count, timeout=PATIENCE_SECONDS, **environment):
    """What a run prints. It must end with status 0 and write nothing to stderr."""
    done = subprocess.run(
        command(name, count),
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | environment,
    )
    assert (done.returncode, done.stderr) == (0, ""), f"status {done.returncode}\n{done.stderr}"
    return done.stdout.strip()


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


class Classifier(nn.Cell):
    """Takes images of any size through convolutions, pooling, a recurrence and attention."""

    def __init__(self, width=8):
        super().__init__()
        self.features = nn.SequentialCell(
            nn.Conv2d(3, width, 3),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, stride=2),
            nn.Conv2d(width, width, 3),
            nn.MaxPool2d(2, 2, "same"),
        )
        self.recurrence = nn.LSTM(width, width)
        self.attention = nn.MultiheadAttention(width, 2)
        self.head = nn.SequentialCell(nn.Dropout(p=0.1), nn.Dense(width, 3).to_float(ms.float16))

    def construct(self, x):
        rows = self.recurrence(self.features(x).mean(3).permute(2, 0, 1))[0]
        return self.head(self.attention(rows, rows, rows)[0].mean(0)).astype(ms.float32)


def batch(count, height=8, width=8):
    """Noise in which the labelled channel is brighter."""
    labels = ops.randint(0, 3, (count,))
    bright = ops.one_hot(labels, 3).astype(ms.float32)[..., None, None]
    return ops.randn(count, 3, height, width) + bright, labels


def loss_and_gradients(net):
    return ms.value_and_grad(
        lambda x, y: ops.cross_entropy(net(x), y), None, net.trainable_params()
    )


def trainer(net):
    optimizer, query = nn.Adam(net.trainable_params(), 3e-3), loss_and_gradients(net.set_train())

    def step(x, y):
        loss, gradients = query(x, y)
        optimizer(gradients)
        return loss

    return step


def bits(tensors):
    return hashlib.sha256(b"".join(x.asnumpy().tobytes() for x in tensors)).hexdigest()


def in_background(work, threads):
    def repeat():
        while True:
            work()

    for _ in range(threads):
        threading.Thread(target=repeat, daemon=True).start()


def training(steps):
    net = Classifier()
    step, memory, seconds = trainer(net), [], []
    for _ in range(10):
        start = time.process_time()
        for _ in range(steps // 10):
            handle = net.head.register_forward_hook(lambda cell, inputs, output: None)
            x, y = batch(8)
            loss = step(x, y)
            handle.remove()
            net(x)
        seconds.append((time.process_time() - start) / (steps // 10))
        memory.append(resident_megabytes())
    assert loss < 0.5, loss
    assert max(memory[1:]) - memory[1] < 1, memory
    return (
        f"MB after each tenth: {' '.join(f'{m:.1f}' for m in memory)}\n"
        f"CPU ms a step in each: {' '.join(f'{1e3 * s:.2f}' for s in seconds)}"
    )


def kept_losses(steps):
    """Small tensors that stay must pin neither their tape nor the large blocks around them."""
    query = ms.value_and_grad(lambda x: (x.tanh() * x).mean())
    losses = [query(ops.ones(size))[0] for size in range(20_000, 40_000, 1000)]
    before = resident_megabytes()
    losses += [query(ops.ones(random.randrange(20_000, 40_000)))[0] for _ in range(steps)]
    growth = resident_megabytes() - before
    assert growth < 3 + steps / 1000, growth
    return f"{growth:.1f} MB for {steps} more losses"


def changing_shapes(steps):
    step, memory = trainer(Classifier(32)), []
    before = resident_megabytes()
    for i in range(steps):
        step(*batch(random.randint(1, 16), random.randint(4, 40), random.randint(4, 40)))
        if i % 10 == 0:
            ops.ones(int(2 ** random.uniform(22, 25)))
        memory.append(resident_megabytes() - before)
    assert max(memory) < 650, max(memory)
    ms.runtime.empty_cache()
    tenths = np.array_split(memory, 10)
    return (
        f"most MB gained in each tenth: {' '.join(f'{part.max():.0f}' for part in tenths)}\n"
        f"after empty_cache: {resident_megabytes() - before:.0f}"
    )


def eight_threads(queries):
    query = loss_and_gradients(Classifier(32))
    batches = [batch(4 + i, 24, 24) for i in range(8)]
    expected = [bits(query(*own)[1]) for own in batches]

    def mismatches(i):
        return sum(bits(query(*batches[i])[1]) != expected[i] for _ in range(queries))

    sys.setswitchinterval(1e-5)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(mismatches, range(8))) == [0] * 8
    return f"{8 * queries} queries on one network gave the bits of a single thread"


def forks(count):
    """Other threads are in the middle of kernels, and of planning new ones, at each fork."""
    query, (x, y) = loss_and_gradients(Classifier(32)), batch(16, 24, 24)
    expected, square = query(x, y)[1], ops.ones((256, 256))

    def right():
        close = (
            ops.isclose(a, b, 1e-2, 1e-4).all()
            for a, b in zip(query(x, y)[1], expected, strict=True)
        )
        return all(close) and (square @ square == 256).all()

    def fork():
        if (child := os.fork()) == 0:
            signal.alarm(PATIENCE_SECONDS // 5)
            try:
                query(*batch(2, random.randint(4, 99)))
                os._exit(0 if right() else 1)
            finally:
                os._exit(2)
        return os.waitpid(child, 0)[1]

    in_background(lambda: query(*batch(16, random.randint(16, 99), random.randint(16, 32))), 2)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        for i in range(count):
            status = pool.submit(fork).result() if i % 2 else fork()
            assert status == 0, f"child {i} ended with {status}"
    assert right()
    return f"{count} children computed the parent's gradients"


def leave_busy(milliseconds):
    global survivors
    survivors = [ops.ones((512, 512)), Tensor.from_numpy(np.ones(9)), ops.ones(9).asnumpy()]
    square, query, (x, y) = survivors[0], loss_and_gradients(Classifier()), batch(32, 32, 32)
    in_background(lambda: square @ square, 1)
    in_background(lambda: query(x, y), 2)
    in_background(lambda: (Tensor.from_numpy(np.ones(1 << 18)) * 2).asnumpy(), 1)
    time.sleep(milliseconds / 1000)
    return ""


def exits(count):
    for _ in range(count):
        in_new_process("leave_busy", random.randint(1, 100))
    return f"{count} exits with status 0 and no message"


@contextlib.contextmanager
def ctrl_c_after(seconds):
    """Expects the block to be interrupted. The traceback is kept, as a notebook keeps it."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        yield lambda: signal.setitimer(signal.ITIMER_REAL, seconds)
    except KeyboardInterrupt as error:
        sys.last_value = error
    else:
        raise AssertionError("the block ran to its end")


def interrupts(count):
    assert signal.getsignal(signal.SIGINT) in (signal.default_int_handler, signal.SIG_IGN)
    reached = []

    def chain(x, start):
        x.register_hook(reached.append)
        for _ in range(5000):
            x = x.sin()
        x.register_hook(lambda _: start() and None)
        return x

    # No Python code runs between the two hooks, so only the engine can notice the signal.
    with ctrl_c_after(1e-3) as start:
        ms.grad(lambda x: chain(x * 1, start))(ops.ones(2000))
    assert reached == []

    net, (x, y) = Classifier(), batch(4)
    query = loss_and_gradients(net)
    step, expected = trainer(Classifier()), bits(query(x, y)[1])
    for i in range(count):
        with ctrl_c_after(random.uniform(1e-5, 2e-3)) as start:
            start()
            while True:
                step(x, y)
                with ms._no_grad():
                    net(x)
        assert not (_core.is_recording() or _core.is_paused()), f"interrupt {i} left a mode on"
        assert bits(query(x, y)[1]) == expected, f"interrupt {i} changed the next gradient"
    return f"{count} interrupts at random moments left the next gradient right"


def save_forever(_):
    for version in itertools.count():
        entries = [{"name": name, "data": ops.full((1 << 20,), version)} for name in "ab"]
        ms.save_checkpoint(entries, "model.ckpt")
        print(version, flush=True)


def kills(count):
    for _ in range(count):
        with (
            tempfile.TemporaryDirectory() as folder,
            subprocess.Popen(
                command("save_forever", 0), cwd=folder, stdout=subprocess.PIPE
            ) as saver,
        ):
            assert saver.stdout.readline()
            time.sleep(random.uniform(0, 0.05))
            saver.kill()
            saver.wait()
            found = ms.load_checkpoint(f"{folder}/model.ckpt")
        assert found["a"].shape == found["b"].shape == (1 << 20,)
        assert (found["a"] == found["b"][-1]).all()
    return f"{count} kills each left a whole checkpoint"


def seeded_training(steps):
    ms.set_seed(int(os.environ["SEED"]))
    net = Classifier(32)
    step, (x, y) = trainer(net), batch(64, 24, 24)
    rows = ms.dataset.NumpySlicesDataset((x.asnumpy(), y.asnumpy()), ["x", "y"], shuffle=True)
    rows = rows.map(ms.dataset.vision.RandomErasing(), "x", num_parallel_workers=2)
    losses = [step(*pair) for pair in itertools.islice(rows.batch(16).repeat(), steps)]
    return bits([*losses, *net.get_parameters()])


def repeats(steps):
    first, second, other = (
        in_new_process("seeded_training", steps, SEED=seed, PYTHONHASHSEED=str(i))
        for i, seed in enumerate("778")
    )
    assert first == second != other
    return f"{steps} steps gave the same bits twice, and others with another seed"


FULL_LENGTHS = {
    "training": 100_000,
    "kept_losses": 100_000,
    "changing_shapes": 5000,
    "eight_threads": 500,
    "forks": 500,
    "exits": 100,
    "interrupts": 10_000,
    "kills": 50,
    "repeats": 1000,
}

if __name__ == "__main__":
    if len(sys.argv) == 3:
        random.seed(0)
        ms.set_seed(0)
        _core.set_num_threads(max(_core.num_threads(), 2))
        print(globals()[sys.argv[1]](int(sys.argv[2])))
    else:
        for name, count in FULL_LENGTHS.items():
            print(f"--- {name}\n{in_new_process(name, count, timeout=None)}", flush=True)
