"""Callbacks that save checkpoints while training, and resume from one."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from typing import Any

from sporeling import _arguments as check
from sporeling.common._streams import restore_streams, save_streams
from sporeling.nn.cell import Cell
from sporeling.train import _packing, serialization
from sporeling.train.callback._callback import Callback, RunContext, RunState, _step_in_epoch
from sporeling.train.serialization import Path

_RUN_STATE = ["epoch_num", "step_num", "rng_state"]


def _run_state(state: RunState, start: dict[str, Any]) -> dict[str, Any]:
    """Fill in those of `_RUN_STATE` that `start` has. The counts add to the values there."""
    now = {"epoch_num": state.cur_epoch_num, "step_num": state.cur_step_num}
    filled = start | {key: start[key] + count for key, count in now.items() if key in start}
    return filled | {"rng_state": save_streams()} if "rng_state" in start else filled


class CheckpointConfig:
    """When `ModelCheckpoint` saves, what it adds, and which files it keeps.

    Steps win over seconds, and `keep_checkpoint_max` over `keep_checkpoint_per_n_minutes`.
    `append_info` lists "epoch_num", "step_num", "rng_state" and dicts of further values.

    The steps are counted over the whole run, so for a file per epoch give the dataset's size.
    `saved_network` is saved in place of the training network, which holds the optimizer too.

    >>> config = ms.CheckpointConfig(save_checkpoint_steps=100, append_info=["epoch_num"])
    >>> saver = ms.ModelCheckpoint("lenet", "checkpoints", config)
    >>> config.save_checkpoint_steps, config.keep_checkpoint_max
    (100, 5)
    """

    def __init__(
        self,
        save_checkpoint_steps: int | None = 1,
        save_checkpoint_seconds: int | None = 0,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_per_n_minutes: int | None = 0,
        integrated_save: bool = True,
        async_save: bool | str = False,
        saved_network: Cell | None = None,
        append_info: list[Any] | None = None,
        enc_key: bytes | None = None,
        enc_mode: str = "AES-GCM",
        exception_save: bool = False,
        crc_check: bool = False,
        remove_redundancy: bool = False,
        format: str = "ckpt",
        **kwargs: object,
    ) -> None:
        check.unset(self, enc_key=enc_key, remove_redundancy=remove_redundancy, **kwargs)
        steps = check.integer(self, "save_checkpoint_steps", save_checkpoint_steps or 0)
        seconds = check.integer(self, "save_checkpoint_seconds", save_checkpoint_seconds or 0)
        count = check.integer(self, "keep_checkpoint_max", keep_checkpoint_max or 0)
        minutes = keep_checkpoint_per_n_minutes or 0
        check.integer(self, "keep_checkpoint_per_n_minutes", minutes)
        if not (steps or seconds or count or minutes):
            raise ValueError(check.rule(self, "the steps, seconds, count and minutes are all 0"))
        self.save_checkpoint_steps = steps
        self.save_checkpoint_seconds = None if steps else seconds
        self.keep_checkpoint_max = count or (0 if minutes else 1)
        self.keep_checkpoint_per_n_minutes = None if count else minutes
        self.saved_network = check.typed(self, "saved_network", saved_network, Cell, type(None))
        self.integrated_save, self.async_save = integrated_save, async_save
        self.exception_save, self.crc_check = exception_save, crc_check
        self.enc_key, self.enc_mode = enc_key, enc_mode
        self.format = check.one_of(self, "format", format, serialization.FORMATS)
        self.append_dict: dict[str, Any] = {}
        for item in check.typed(self, "append_info", append_info or [], list):
            if isinstance(check.typed(self, "append_info", item, str, dict), dict):
                self.append_dict.update(item)
            else:
                self.append_dict.setdefault(check.one_of(self, "append_info", item, _RUN_STATE), 0)

    def get_checkpoint_policy(self) -> dict[str, Any]:
        """Return the settings for saving and keeping."""
        saving = "save_checkpoint_steps", "save_checkpoint_seconds"
        keeping = "keep_checkpoint_max", "keep_checkpoint_per_n_minutes"
        return {name: getattr(self, name) for name in (*saving, *keeping, "saved_network")}


class ModelCheckpoint(Callback):
    """Saves the training network as `prefix-epoch_step.ckpt`, as `config` says and at the end.

    If an earlier run left such files, the prefix becomes `prefix_1` and so on, and they are kept.
    `prefix` and `directory` may be functions of the run's state.

    Without a `config` it saves after every step, and keeps the last five files.

    >>> import os
    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> rows = dataset.NumpySlicesDataset((np.float32([[1], [1]]), np.float32([[5], [5]])))
    >>> model = ms.Model(net, nn.MSELoss(), optimizer)
    >>> config = ms.CheckpointConfig(save_checkpoint_steps=2, keep_checkpoint_max=2)
    >>> model.train(3, rows.batch(1), ms.ModelCheckpoint("line", "saved", config))
    >>> sorted(os.listdir("saved"))
    ['line-2_2.ckpt', 'line-3_2.ckpt']
    """

    def __init__(
        self,
        prefix: str | Callable[[RunState], str] = "CKP",
        directory: Path | Callable[[RunState], str] | None = None,
        config: CheckpointConfig | None = None,
    ) -> None:
        if not callable(prefix) and (not isinstance(prefix, str) or "/" in prefix):
            raise ValueError(check.rule(self, f"'prefix' must be a name without '/': {prefix!r}"))
        self._config = check.typed(self, "config", config or CheckpointConfig(), CheckpointConfig)
        self._directory = directory if callable(directory) else os.path.abspath(directory or ".")
        if isinstance(self._directory, str):
            os.makedirs(self._directory, exist_ok=True)
        self._prefix = prefix
        self._state: RunState | None = None
        self._files: list[tuple[str, float]] = []
        self._last_step: int | None = None
        self._last_time = time.monotonic()

    @property
    def latest_ckpt_file_name(self) -> str:
        """The path of the last file saved."""
        return self._files[-1][0] if self._files else ""

    def __exit__(self, *error: object) -> None:
        state, self._state = self._state, None
        if error[0] is not None and self._config.exception_save and state:
            self._write(state, "_breakpoint")
        serialization._background.wait()

    def step_end(self, run_context: RunContext) -> None:
        """Save if it is time to."""
        state = self._state = run_context.original_args()
        if self._last_step is None or self._last_step > state.cur_step_num:
            self._last_step = state.get("initial_step") or 0
        steps, seconds = self._config.save_checkpoint_steps, self._config.save_checkpoint_seconds
        steps_passed = steps and state.cur_step_num - self._last_step >= steps
        if steps_passed or (seconds and time.monotonic() - self._last_time >= seconds):
            self._save_ckpt(state)

    def end(self, run_context: RunContext) -> None:
        """Save the last step, unless that has been done."""
        state = run_context.original_args()
        if state.cur_step_num != (self._last_step or state.get("initial_step") or 0):
            self._save_ckpt(state)
        self._last_step = None
        serialization._background.wait()
        self._remove_old()

    def _stem(self, state: RunState, directory: str) -> str:
        if callable(self._prefix):
            return self._prefix(state)
        pattern = re.escape(self._prefix) + r"(?:_(\d+))?-\d+_\d+(_breakpoint)?\."
        names, suffix = [] if self._files else os.listdir(directory), self._config.format
        if earlier := [m for name in names if (m := re.fullmatch(pattern + suffix, name))]:
            self._prefix += f"_{1 + max(int(match[1] or 0) for match in earlier)}"
        return f"{self._prefix}-{state.cur_epoch_num}_{_step_in_epoch(state)}"

    def _write(self, state: RunState, mark: str = "") -> str:
        config = self._config
        directory = self._directory(state) if callable(self._directory) else self._directory
        os.makedirs(directory, exist_ok=True)
        path = os.path.join(directory, f"{self._stem(state, directory)}{mark}.{config.format}")
        serialization.save_checkpoint(
            state.train_network if config.saved_network is None else config.saved_network,
            path,
            config.integrated_save,
            async_save=config.async_save,
            append_dict=_run_state(state, config.append_dict),
            crc_check=config.crc_check,
        )
        return path

    def _save_ckpt(self, state: RunState) -> None:
        # Old files go only once their successor is complete, which in the background is later.
        serialization._background.wait()
        self._remove_old()
        state.latest_ckpt_file = path = self._write(state)
        self._last_step, self._last_time = state.cur_step_num, time.monotonic()
        self._files = [*(file for file in self._files if file[0] != path), (path, self._last_time)]
        if not self._config.async_save:
            self._remove_old()

    def _remove_old(self) -> None:
        files, minutes = self._files, self._config.keep_checkpoint_per_n_minutes
        while len(files) > self._config.keep_checkpoint_max > 0:
            _remove(files.pop(0)[0])
        if minutes and len(files) > 2 and files[-2][1] - files[-3][1] < 60 * minutes:
            _remove(files.pop(-2)[0])


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def _counting_parts(state: RunState) -> list[Any]:
    """Return the parts of a run, apart from its Cells, that carry something from step to step."""
    parts = [*state.get("list_callback", ()), state.get("loss_scale_manager")]
    return [part for part in parts if getattr(part, "_resumed", ())]


class BackupAndRestore(Callback):
    """Makes an interrupted training go on where its last backup was made, when it is run again.

    The backup holds the network, the optimizer, every random state, the place in the data, and
    what the built-in callbacks have counted. It is made after each epoch or every `save_freq`
    steps, once the other callbacks have run. A backup of another network raises ValueError.
    """

    _runs_last = True
    # A backup from within an epoch, until that epoch has begun again
    _pending: dict[str, Any] | None = None

    def __init__(
        self,
        backup_dir: Path,
        save_freq: str | int = "epoch",
        delete_checkpoint: bool = True,
    ) -> None:
        self.save_freq = save_freq
        self._steps = 0 if save_freq == "epoch" else check.integer(self, "save_freq", save_freq, 1)
        self.delete_checkpoint = check.typed(self, "delete_checkpoint", delete_checkpoint, bool)
        os.makedirs(backup_dir, exist_ok=True)
        self.backup_dir = os.path.abspath(backup_dir)
        self.backup_file = os.path.join(self.backup_dir, "backup.ckpt")

    def on_train_begin(self, run_context: RunContext) -> None:
        """Restore the backup, if there is one."""
        state = run_context.original_args()
        self._pending = None
        if os.path.exists(self.backup_file):
            values = serialization.load_checkpoint(self.backup_file)
            self._restore(state, values)
            state.initial_step = int(values["step_num"])
            self._pending = values if state.initial_step % state.batch_num else None

    def on_train_epoch_begin(self, run_context: RunContext) -> None:
        """Undo what other callbacks did on seeing an epoch begin for the second time."""
        if self._pending is not None:
            self._restore(run_context.original_args(), self._pending)
            self._pending = None

    def _restore(self, state: RunState, values: dict[str, Any]) -> None:
        pairs = serialization._pair_up(state.train_network, values, strict=True)
        run = _packing.unpack("run", values) if "run" + _packing.OUTLINE in values else {}
        # Without that outline a backup has parameters alone, and perhaps not all the optimizer's.
        own = {h.name for h, key in pairs if key} | {"step_num", "rng_state"}
        needed = set(map(id, (state.train_network if run else state.network).get_parameters()))
        odd = [h.name for h, key in pairs if key is None and id(h.tensor) in needed]
        odd += [name for name in run.get("parameters", values) if name not in own]
        odd += [name for name in ("step_num", "rng_state") if name not in values]
        if odd:
            rule = f"'{self.backup_file}' must be a backup of this network and optimizer"
            found = f"only one of the two has '{odd[0]}'. Delete it, or name another folder"
            raise ValueError(check.rule(self, f"{rule}, but {found}"))
        serialization._fill(pairs, values, strict=True, resuming=True)
        saved_parts = run.get("parts", [])
        for part in _counting_parts(state):
            if saved := next((x for x in saved_parts if tuple(x) == part._resumed), None):
                vars(part).update(saved)
                saved_parts = [x for x in saved_parts if x is not saved]
        restore_streams(values["rng_state"])

    def _save(self, state: RunState, step_in_epoch: int) -> None:
        network = state.train_network
        parts = [{name: getattr(x, name) for name in x._resumed} for x in _counting_parts(state)]
        extras = {
            "step_num": (state.cur_epoch_num - 1) * state.batch_num + step_in_epoch,
            "rng_state": save_streams(),
            **_packing.pack("run", {"parameters": list(network.parameters_dict()), "parts": parts}),
        }
        serialization.save_checkpoint(network, self.backup_file, append_dict=extras)

    def on_train_step_end(self, run_context: RunContext) -> None:
        """Make a backup if it is time to. After an epoch's last step, it waits for the end."""
        state = run_context.original_args()
        is_due = self._steps and state.cur_step_num % self._steps == 0
        if is_due and _step_in_epoch(state) < state.batch_num:
            self._save(state, _step_in_epoch(state))

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """Make a backup if it is time to."""
        state = run_context.original_args()
        is_cut_short = run_context.get_stop_requested() and _step_in_epoch(state) < state.batch_num
        if state.cur_step_num % (self._steps or 1) == 0 and not is_cut_short:
            self._save(state, state.batch_num)

    def on_train_end(self, run_context: RunContext) -> None:
        """Delete the backup if the training ran to its end."""
        if self.delete_checkpoint and not run_context.get_stop_requested():
            _remove(self.backup_file)
