"""What the error-samples mode and the debug mode change in a `map`."""

import copy
from collections.abc import Iterator

from sporeling import _arguments as check
from sporeling import log
from sporeling.dataset import _blocks, _random, config
from sporeling.dataset._blocks import Block, Row, Wanted
from sporeling.dataset._workers import Run, Task, reported
from sporeling.dataset.config import ErrorSamplesMode
from sporeling.dataset.engine._mapping import MapStage, replaced
from sporeling.dataset.transforms._base import Operation, run_chain


def _forgives() -> bool:
    return config.get_error_samples_mode() != ErrorSamplesMode.RETURN


def _show(operation: Operation, row: Row, is_input: bool) -> None:
    for hook in config._debug_hooks():
        hook.set_previous_op_name(getattr(operation, "__name__", type(operation).__name__))
        hook.set_is_first(is_input)
        hook(*row)


def _mended(blocks: Iterator[Block], replaces: bool) -> Iterator[Block]:
    """Drop the rows of None, or put the nearest good row before each in its place."""
    good: Row | None = None
    owed = 0
    for block in blocks:
        rows: list[Row] = []
        for row in _blocks.rows([block]):
            if row[0] is not None:
                good = row
                rows.append(row)
            else:
                owed += replaces
            if owed and good is not None:
                rows += [copy.deepcopy(good) for _ in range(owed)]
                owed = 0
        # Whoever reads these rows may write to them.
        good = copy.deepcopy(good) if replaces else None
        if rows:
            yield _blocks.from_rows(rows)
    if owed:
        raise RuntimeError(check.rule("map", "every row failed, so none can replace another"))


class ModalMapStage(MapStage):
    """A `map` that follows the modes of `config`."""

    @property
    def _goes_to_rows(self) -> bool:  # type: ignore[override]
        return not _forgives()

    def _size(self) -> int:
        skips = config.get_error_samples_mode() == ErrorSamplesMode.SKIP
        return self._count() if skips else super()._size()

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        if not _forgives():
            return super()._blocks(run, epoch, wanted)
        replaces = config.get_error_samples_mode() == ErrorSamplesMode.REPLACE
        return _blocks.after(_mended(super()._blocks(run, epoch), replaces), wanted)

    def _apply(self, task: Task) -> Block:
        apply = self._shown if config.get_debug_mode() else super()._apply
        if not _forgives():
            return apply(task)
        rows: list[Row] = []
        for i, position in enumerate(task.positions):
            one = task._replace(block=_blocks.cut(task.block, i, i + 1), positions=[position])
            try:
                rows += _blocks.rows([apply(one)])
            except RuntimeError as error:
                log.warning(f"Row {position} is left out, because {error}")
                rows.append([None] * len(self._names()))
        return _blocks.from_rows(rows)

    def _shown(self, task: Task) -> Block:
        """Map the one row that a task has in the debug mode, and show each step to the hooks."""
        places, width = self._layout
        (position,), inputs = task.positions, [task.block[i] for i in places]
        row = tuple(next(_blocks.rows([inputs])))
        enter = _random.enter_row
        with reported("map", row):
            _show(self._steps[0][0], row, is_input=True)
            for operation, number in self._steps:
                enter(task.key ^ number, position)
                row, enter = run_chain([operation], row), _random.enter_transform
                _show(operation, row, is_input=False)
            if len(row) != width:
                raise ValueError(f"there are {width} output columns, but got {len(row)} values")
            return replaced(task.block, places, [[_blocks.to_value(value)] for value in row])
