"""The reports. Each prints a Markdown table row by row, and returns its rows for the JSON file."""

import re
import subprocess
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import data_workloads
import sweep
import workloads
from harness import ENGINES, PYTORCHES, Harness, Measurement, interpreter
from workload import Workload

Rows = list[dict[str, Any]]

TITLES = {
    "sporeling": "Sporeling",
    "pytorch": "PyTorch",
    "pytorch-tuned": "PyTorch tuned",
    "mindspore": "MindSpore",
    "numpy": "NumPy",
    "llama_cpp": "llama.cpp",
    "sporeling-traced": "Sporeling traced",
    "pytorch-compiled": "torch.compile",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
}
SLOWDOWN_LISTED = 1.5


def print_row(*cells: str) -> None:
    print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row("---", *["---:"] * (len(cells) - 1))


def duration(seconds: float) -> str:
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((each for each in units if seconds >= 0.9995 * each[1]), ("ns", 1e-9))
    return f"{seconds / size:.3g} {unit}"


def cell(measurement: Measurement | None) -> str:
    if measurement is None:
        return ""
    if measurement.error:
        return re.sub(r"(\s|-{2,})+", " ", measurement.error)[:100]
    parts = [] if measurement.seconds is None else [duration(measurement.seconds)]
    if measurement.peak_bytes is not None:
        parts.append(f"{measurement.peak_bytes / 2**20:.1f} MiB")
    return ", ".join(parts)


def ratio(top: Measurement, bottom: Measurement, quantity: str = "seconds") -> float | None:
    if top.error or bottom.error or not getattr(bottom, quantity):
        return None
    return getattr(top, quantity) / getattr(bottom, quantity)


def times(factor: float | None) -> str:
    return "" if factor is None else f"{factor:.2f}x"


def against_pytorch(measured: dict[str, Measurement], quantity: str = "seconds") -> float | None:
    """How many times Sporeling's time or memory the better PyTorch takes."""
    if "sporeling" not in measured:
        return None
    peers = [measured[name] for name in PYTORCHES if name in measured]
    ratios = [ratio(peer, measured["sporeling"], quantity) for peer in peers]
    return min((each for each in ratios if each is not None), default=None)


def record(name: str, measured: dict[str, Measurement], **rest: Any) -> dict[str, Any]:
    return {"name": name, **rest, "measured": {key: asdict(each) for key, each in measured.items()}}


def matching(candidates: Iterable[Workload], pattern: str) -> list[Workload]:
    return [each for each in candidates if re.search(pattern, each.name, re.IGNORECASE)]


def best_rate(harness: Harness, limit: Workload) -> float | None:
    """The most FLOP or bytes per second that any runtime reaches."""
    seconds = [each.seconds for each in harness.compare(limit).values() if not each.error]
    return (limit.flops or limit.traffic) / min(seconds) if seconds else None


def table(harness: Harness, pattern: str) -> Rows:
    """Speed against the faster of plain and tuned PyTorch."""
    chosen = matching(workloads.TABLE, pattern)
    rates = {}
    if any(each.flops for each in chosen):
        rates["matmul"] = best_rate(harness, workloads.MATMUL_LIMIT)
    if any(each.traffic for each in chosen):
        rates["copy"] = best_rate(harness, workloads.COPY_LIMIT)
    titles = [TITLES[name] for name in harness.runtimes]
    print_header("Workload", *titles, "Against PyTorch", "Share of limit")
    rows = []
    for workload in chosen:
        measured = harness.compare(workload)
        speed, ours = against_pytorch(measured), measured.get("sporeling")
        limit, work = ("matmul", workload.flops) if workload.flops else ("copy", workload.traffic)
        share = work / ours.seconds / rates[limit] if speed and work and rates[limit] else None
        print_row(
            workload.name,
            *(cell(measured.get(name)) for name in harness.runtimes),
            times(speed),
            f"{share:.0%} of {limit}" if share else "",
        )
        bound = {"limit": limit, "limit_rate": rates[limit], "share": share} if work else {}
        rows.append(record(workload.name, measured, speed=speed, **bound))
    if rates.get("matmul"):
        print(f"\nBest matmul rate in this run: {rates['matmul'] / 1e9:.0f} GFLOP/s.")
    if rates.get("copy"):
        print(
            f"\nBest copy bandwidth in this run: {rates['copy'] / 1e9:.1f} GB/s read and written."
        )
        print("Rows that fit in the cache, or only read, can pass 100%.")
    return rows


def generation(harness: Harness, pattern: str) -> Rows:
    """A decoder's step at each width of weights, against PyTorch in float32 and llama.cpp."""
    titles = map(TITLES.get, harness.runtimes)
    print_header("Workload", *titles, "Against PyTorch", "Against llama.cpp")
    rows = []
    for workload in matching(workloads.GENERATION, pattern):
        measured = harness.compare(workload)
        pair = [measured.get(name) for name in ("llama_cpp", "sporeling")]
        speeds = against_pytorch(measured), ratio(*pair) if all(pair) else None
        print_row(workload.name, *map(cell, measured.values()), *map(times, speeds))
        rows.append(record(workload.name, measured, speed=speeds[0], against_llama_cpp=speeds[1]))
    return rows


def replay(harness: Harness, pattern: str) -> Rows:
    """Traced functions and `vmap`, against the fastest of PyTorch's forms and of the engines."""
    print_header("Workload", *map(TITLES.get, harness.runtimes), "Traced against the best peer")
    exportable = {each.name for each in workloads.INFERENCE_REPLAYS}
    rows = []
    for workload in matching(workloads.REPLAYS, pattern):
        names = [x for x in harness.runtimes if x not in ENGINES or workload.name in exportable]
        measured = dict(zip(names, harness.race([(x, workload) for x in names]), strict=True))
        ours = measured.get("sporeling-traced")
        peers = [each for name, each in measured.items() if not name.startswith("sporeling")]
        speed = min(filter(None, (ours and ratio(peer, ours) for peer in peers)), default=None)
        print_row(workload.name, *(cell(measured.get(x)) for x in harness.runtimes), times(speed))
        rows.append(record(workload.name, measured, speed=speed))
    return rows


def tracing(harness: Harness, pattern: str) -> Rows:
    """What a call that is traced takes beyond a plain one."""
    print_header("Workload", "Plain", "Being traced", "Plain calls added")
    rows = []
    for plain in matching(workloads.TRACED, pattern):
        anew = replace(plain, mindspore=plain.mindspore.replace("compiled(", "traced_anew("))
        base, traced = harness.race([("sporeling", plain), ("sporeling", anew)], check=False)
        factor = ratio(traced, base)
        print_row(plain.name, cell(base), cell(traced), f"{factor - 1:.1f}" if factor else "")
        rows.append(record(plain.name, {"plain": base, "traced": traced}))
    return rows


def half(harness: Harness, pattern: str) -> Rows:
    """Time under `to_float` against the same runtime's float32 time."""
    print_header("Workload", "Runtime", "float32", "float16", "Ratio", "bfloat16", "Ratio")
    rows = []
    for full in matching([workloads.resnet18(), workloads.resnet50(), workloads.bert()], pattern):
        forms = {"float32": full}
        forms |= {each: workloads.in_half_precision(full, each) for each in ("float16", "bfloat16")}
        for runtime in harness.runtimes:
            measured = harness.race([(runtime, form) for form in forms.values()])
            base, *halves = measured
            cells = [text for each in halves for text in (cell(each), times(ratio(each, base)))]
            print_row(full.name, TITLES[runtime], cell(base), *cells)
            rows.append(record(full.name, dict(zip(forms, measured, strict=True)), runtime=runtime))
    return rows


def memory(harness: Harness, pattern: str) -> Rows:
    """Peak memory of a training step above that of the imports."""
    print_header("Workload", *map(TITLES.get, harness.runtimes), "PyTorch over Sporeling")
    rows = []
    for workload in matching([workloads.resnet18(), workloads.bert()], pattern):
        measured = {name: harness.peak_memory(name, workload) for name in harness.runtimes}
        saving = against_pytorch(measured, "peak_bytes")
        print_row(workload.name, *map(cell, measured.values()), times(saving))
        rows.append(record(workload.name, measured, saving=saving))
    return rows


def scaling(harness: Harness, pattern: str) -> Rows:
    """What ten times the batch or the chain length costs."""
    sizes = [(workloads.chain, 1000), (workloads.chain, 10_000), (workloads.gru, 16)]
    sizes += [(workloads.mlp, 64), (workloads.lenet, 64)]
    sizes += [(workloads.resnet18, 8), (workloads.bert, 2)]
    print_header("Workload", "Runtime", "As named", "Tenfold", "Time", "Memory")
    rows = []
    for make, size in sizes:
        pair = [make(size), make(10 * size)]
        for runtime in harness.runtimes if matching(pair[:1], pattern) else ():
            small, large = harness.race([(runtime, each) for each in pair], check=False)
            for measurement, workload in zip((small, large), pair, strict=True):
                peak = harness.peak_memory(runtime, workload)
                measurement.peak_bytes = peak.peak_bytes
                measurement.error = measurement.error or peak.error
            growth = [times(ratio(large, small, each)) for each in ("seconds", "peak_bytes")]
            print_row(pair[0].name, TITLES[runtime], cell(small), cell(large), *growth)
            rows.append(record(pair[0].name, {"named": small, "tenfold": large}, runtime=runtime))
    return rows


def regions(harness: Harness, pattern: str) -> Rows:
    """How much of each model's work could use 16 or more threads, from a run on one."""
    threads, many = 64, 16
    models = [each for each in workloads.TABLE if re.match("Train|Infer", each.name)]
    print_header("Workload", "Outside parallel regions", f"In under {many} tasks", "Bound at 16")
    worker, rows = harness.workers[0], []
    worker.start()
    for workload in matching(models + workloads.GENERATION, pattern):
        worker.ask("load", workload)
        total, seconds = worker.ask("rehearse", threads, 1 + int(0.03 / worker.ask("time", 1)))
        worker.ask("unload")
        serial, narrow = 1 - sum(seconds) / total, sum(seconds[:many]) / total
        shared = sum(each / min(max(count, 1), many) for count, each in enumerate(seconds))
        bound = 1 / (serial + shared / total)
        print_row(workload.name, f"{serial:.1%}", f"{narrow:.1%}", f"{bound:.1f}x")
        rows.append({"name": workload.name, "serial": serial, "narrow": narrow, "bound": bound})
    return rows


FIRST_OP = """
import time
start = time.perf_counter()
import {module} as m
m.{make}([1.0, 2.0]).sum().item()
seconds = time.perf_counter() - start
print(seconds, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def first_op(runtime: str, threads: int) -> Measurement:
    module = "torch" if runtime in PYTORCHES else runtime
    source = FIRST_OP.format(module=module, make="array" if module == "numpy" else "Tensor")
    python, environment = interpreter(runtime, threads)
    ended = subprocess.run([python, "-c", source], env=environment, capture_output=True, text=True)
    if ended.returncode:
        last_line = ended.stderr.strip().rpartition("\n")[2]
        return Measurement(error=last_line or f"status {ended.returncode}")
    seconds, kibibytes = ended.stdout.split()[-2:]
    return Measurement(float(seconds), int(kibibytes) * 1024)


def imports(harness: Harness, pattern: str) -> Rows:
    """Time and peak memory of the import and a first op, in a fresh process."""
    runtimes, name = harness.runtimes, "Import and a first op"
    rounds = [[first_op(each, harness.threads) for each in runtimes] for _ in range(harness.rounds)]
    best = [min(tries, key=lambda each: each.seconds or 0) for tries in zip(*rounds, strict=True)]
    print_header("Workload", *map(TITLES.get, runtimes))
    print_row(name, *map(cell, best))
    return [record(name, dict(zip(runtimes, best, strict=True)))]


def is_slow(measured: dict[str, Measurement]) -> bool:
    speed = against_pytorch(measured)
    return speed is not None and speed * SLOWDOWN_LISTED < 1


def ops(harness: Harness, pattern: str) -> Rows:
    """The ops and gradients that fail, or are more than 1.5 times slower than PyTorch's."""
    print_header("Op", *map(TITLES.get, harness.runtimes), "Against PyTorch")
    rows, listed = [], 0
    for workload in matching(sweep.all_workloads(), pattern):
        measured = harness.compare(workload, turn_seconds=0.002)
        if is_slow(measured):
            # A resumed process may keep its threads on one core for all of a short turn.
            measured = harness.compare(workload, turn_seconds=0.03)
        speed = against_pytorch(measured)
        if is_slow(measured) or any(each.error for each in measured.values()):
            listed += 1
            cells = [cell(measured.get(name)) for name in harness.runtimes]
            print_row(workload.name, *cells, times(speed))
        rows.append(record(workload.name, measured, speed=speed))
    print(f"\n{listed} of {len(rows)} cases are listed.")
    if rows and set(harness.runtimes) == {"sporeling", "pytorch"}:
        shared = set.intersection(*harness.public_names())
        print(
            f"Names of both that lack a line: {', '.join(sweep.lacking_a_line(shared)) or 'none'}."
        )
    return rows


def against_mindspore(
    harness: Harness, workload: Workload, turn_seconds: float
) -> tuple[dict[str, Measurement], float | None]:
    """Race without comparing results, which are random. `make oracle` compares them."""
    entries = [(name, workload) for name in harness.runtimes]
    measured = dict(zip(harness.runtimes, harness.race(entries, turn_seconds, False), strict=True))
    both = {"sporeling", "mindspore"} <= measured.keys()
    return measured, ratio(measured["mindspore"], measured["sporeling"]) if both else None


def pipelines(harness: Harness, pattern: str) -> Rows:
    """Images a second through usual data pipelines, in batches of 32 with two workers."""
    print_header("Pipeline", *map(TITLES.get, harness.runtimes), "Against MindSpore")
    rows = []
    for workload, images in data_workloads.pipelines():
        if matching([workload], pattern):
            measured, speed = against_mindspore(harness, workload, 0.1)
            rates = [
                cell(x) if x.error else f"{images / x.seconds:,.0f}" for x in measured.values()
            ]
            print_row(workload.name, *rates, times(speed))
            rows.append(record(workload.name, measured, speed=speed, images=images))
    return rows


def transforms(harness: Harness, pattern: str) -> Rows:
    """The time of each of the datasets' transforms."""
    print_header("Transform", *map(TITLES.get, harness.runtimes), "Against MindSpore")
    rows = []
    for workload in matching(data_workloads.transforms(), pattern):
        measured, speed = against_mindspore(harness, workload, 0.02)
        print_row(workload.name, *map(cell, measured.values()), times(speed))
        rows.append(record(workload.name, measured, speed=speed))
    return rows
