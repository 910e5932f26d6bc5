"""What the programs share: their inputs, their runner, and what counts as having learned."""

import json
import os
import statistics
import sys
import time
import traceback

import numpy as np

SETTINGS = json.loads(os.environ.get("LIBRARY_SETTINGS", "{}"))
PROMPT = "The three most important inventions in history are"
GREEDY = {"do_sample": False, "max_new_tokens": 32, "min_new_tokens": 32}
TRANSCRIBE = {"language": "en", "task": "transcribe", "max_new_tokens": 8, "do_sample": False}


def sound():
    """Return two seconds of a rising whistle at 16 kHz."""
    seconds = np.arange(32000) / 16000
    return (0.3 * np.sin(2 * np.pi * (300 + 200 * seconds) * seconds)).astype(np.float32)


def tokens_a_second(generate):
    """Time `generate`, prompt included, after one call that warms it up."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        generate()
        times.append(time.perf_counter() - start)
    return GREEDY["max_new_tokens"] / statistics.median(times[1:])


def learned(losses, share=0.5):
    """Require that the loss has fallen below a share of its first value, and say how far."""
    assert np.isfinite(losses).all() and losses[-1] < share * losses[0], losses
    return f"loss {losses[0]:.3f} -> {losses[-1]:.3f} in {len(losses)} steps"


def run(checks):
    """Run the checks that the command line names, or all. Each returns a line about its result."""
    failed = False
    for name, check in checks.items():
        if name in (sys.argv[1:] or checks):
            try:
                print(f"  ok      {name}: {check()}", flush=True)
            except Exception:
                failed = True
                print(f"  FAILED  {name}\n{traceback.format_exc()}", flush=True)
    sys.exit(failed)
