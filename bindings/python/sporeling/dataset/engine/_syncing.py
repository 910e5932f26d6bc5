"""The `sync_wait` stage, which holds rows back until the loop that reads them lets more through."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator

from sporeling import _arguments as check
from sporeling import log
from sporeling.dataset import _blocks, config
from sporeling.dataset._blocks import Block, Wanted
from sporeling.dataset._workers import Run
from sporeling.dataset.engine._batching import BatchStage
from sporeling.dataset.engine._stage import Stage

# How often a waiting stage looks whether its reader has gone
_POLL_SECONDS = 0.05


class SyncStage(Stage):
    """The work of `Dataset.sync_wait`."""

    _holds_back = True

    def __init__(
        self,
        input_dataset: Stage,
        condition_name: str,
        num_batch: int = 1,
        callback: Callable[..., object] | None = None,
    ) -> None:
        super().__init__(input_dataset)
        self.condition_name = check.typed("sync_wait", "condition_name", condition_name, str)
        self.num_batch = check.integer("sync_wait", "num_batch", num_batch, 1)
        self.callback = callback and check.function("sync_wait", "callback", callback)
        if condition_name in conditions(input_dataset):
            raise RuntimeError(check.rule("sync_wait", f"the name '{condition_name}' is in use"))
        self.enabled = True
        # One permit for each batch that may pass. Only the latest iterator's count.
        self._permits: threading.Semaphore | None = None

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_permits": None}

    def update(self, num_batch: int | None, data: object) -> None:
        """Call back, and then let more batches through."""
        if self.callback:
            self.callback(data)
        if self._permits:
            self._permits.release(num_batch or self.num_batch)

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        blocks = self.children[0]._blocks(run, epoch, wanted)
        # A pass that only counts rows, or asks for shapes, has no loop to wait for.
        return self._held(run, blocks) if self in run.turnstiles else blocks

    def _held(self, run: Run, blocks: Iterator[Block]) -> Iterator[Block]:
        for row in _blocks.rows(blocks):
            next(run.turnstiles[self])
            yield _blocks.from_rows([row])

    def _turnstile(self, run: Run, permits: threading.Semaphore, rows: int) -> Iterator[None]:
        """Yield once for each row that may pass."""
        while True:
            limit = time.monotonic() + config.get_callback_timeout()
            while self.enabled and not permits.acquire(timeout=_POLL_SECONDS):
                run.check()
                if time.monotonic() > limit:
                    late = f"no sync_update('{self.condition_name}') came in time, so waiting ends"
                    log.warning(check.rule("sync_wait", late))
                    self.enabled = False
            yield from itertools.repeat(None, rows)


def conditions(dataset: Stage) -> dict[str, SyncStage]:
    """Find the stages of a pipeline that wait, by name."""
    return {s.condition_name: s for s in dataset._lineage() if isinstance(s, SyncStage)}


def set_turnstiles(dataset: Stage, run: Run) -> None:
    """Make the waiting stages count anew, in the batches that the reader of `dataset` gets."""
    waiting = [(dataset, 1)]
    for stage, rows in waiting:
        if isinstance(stage, SyncStage):
            stage._permits = threading.Semaphore(stage.num_batch)
            run.turnstiles[stage] = stage._turnstile(run, stage._permits, rows)
        elif isinstance(stage, BatchStage):
            rows *= abs(stage.get_batch_size())
        waiting += [(child, rows) for child in stage.children]
