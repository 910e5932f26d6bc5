"""The bar that `Model.train` shows in a notebook once it has run for a while."""

import datetime
import html
import sys
import time
from typing import Any

from sporeling.train.callback._callback import Callback, RunContext, _mean_loss, _step_in_epoch

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.25


class ProgressBar(Callback):
    """Draws with plain HTML, so it needs no widget extension and stays in a saved notebook."""

    _display: Any = None

    def on_train_begin(self, run_context: RunContext) -> None:
        self._state = run_context.original_args()
        self._start = time.monotonic()
        self._due = self._start + _QUIET_SECONDS
        self._steps_taken = 0

    def on_train_step_end(self, run_context: RunContext) -> None:
        self._steps_taken += 1
        if time.monotonic() >= self._due:
            self._draw(running=True)
            self._due = time.monotonic() + _REFRESH_SECONDS

    def __exit__(self, *error: object) -> None:
        if self._display is not None:
            self._draw(running=False)

    def _draw(self, running: bool) -> None:
        state, elapsed = self._state, time.monotonic() - self._start
        total = state.epoch_num * state.batch_num
        done = (state.cur_epoch_num - 1) * state.batch_num + _step_in_epoch(state)
        rate = self._steps_taken / elapsed
        facts = [f"epoch {state.cur_epoch_num}/{state.epoch_num}", f"step {done:,}/{total:,}"]
        if isinstance(loss := _mean_loss(state.net_outputs), float):
            facts.append(f"loss {loss:.4g}")
        clock = datetime.timedelta(seconds=round((total - done) / rate if running else elapsed))
        ending = "left" if running else "in all" if done == total else "until it stopped"
        facts += [f"{rate:,.{1 if rate < 100 else 0}f} steps/s", f"{clock} {ending}"]
        text = " · ".join(facts)
        bar = f'<progress value="{done}" max="{total}" style="width:100%;max-width:44em">'
        content = {"text/html": f"{bar}</progress><br>{html.escape(text)}", "text/plain": text}
        if self._display is None:
            display = sys.modules["IPython.display"].display
            self._display = display(content, raw=True, display_id=True)
        else:
            self._display.update(content, raw=True)
