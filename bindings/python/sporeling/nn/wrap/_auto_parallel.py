"""The parallel context of one network."""

from collections.abc import Callable

from sporeling import _arguments as check
from sporeling.nn.cell import Cell
from sporeling.parallel._auto_parallel_context import check_options, overriding
from sporeling.parallel._sharding import Strategy

__all__ = ["AutoParallel"]

_MODES = {
    "semi_auto": {"parallel_mode": "semi_auto_parallel"},
    "sharding_propagation": {"parallel_mode": "semi_auto_parallel"},
    "recursive_programming": {"parallel_mode": "auto_parallel"},
}


class AutoParallel(Cell):
    """Calls `network`, the outermost Cell or function, with its model split among the ranks.

    Its methods stand for the options of `set_auto_parallel_context`, and hold for its own calls
    only. Wrap the whole training step, or give it to `Model`. With one rank nothing is split.
    'recursive_programming' would search for strategies, and is refused on several ranks.

    >>> from sporeling.parallel.auto_parallel import AutoParallel
    >>> net = AutoParallel(nn.Dense(4, 2))
    >>> net.dataset_strategy("full_batch")
    >>> net(ops.ones((3, 4))).shape
    (3, 2)
    """

    def __init__(self, network: Callable[..., object], parallel_mode: str = "semi_auto") -> None:
        super().__init__(auto_prefix=False)
        self.network = check.function(self, "network", network)
        self._options: dict[str, object] = {}
        self._set(**_MODES[check.one_of(self, "parallel_mode", parallel_mode, _MODES)])

    def _set(self, **options: object) -> None:
        self._options.update(check_options("AutoParallel", options, self._options))

    def _around(self, network: Cell) -> "AutoParallel":
        """Return another network under the same options, as they are at each call."""
        other = AutoParallel(network)
        other._options = self._options
        return other

    def __call__(self, *args: object, **kwargs: object) -> object:
        with overriding(self._options):
            return super().__call__(*args, **kwargs)

    def construct(self, *args: object, **kwargs: object) -> object:
        return self.network(*args, **kwargs)

    def compile(self, *args: object, **kwargs: object) -> "AutoParallel":
        """Cut the parameters as a call with these inputs would, and change no value."""
        with overriding(self._options):
            return super().compile(*args, **kwargs)

    def dataset_strategy(self, config: str | Strategy) -> None:
        """Say what each rank feeds: 'data_parallel', 'full_batch', or counts for each input."""
        self._set(dataset_strategy=config)

    def enable_gradients_mean(self) -> None:
        """Divide each weight's gradient by the number of ranks that hold its slice."""
        self._set(gradients_mean=True)

    def disable_loss_repeated_mean(self) -> None:
        """Multiply the gradients by the number of ranks that hold a copy of the loss."""
        self._set(loss_repeated_mean=False)

    def hsdp(
        self, shard_size: int = -1, threshold: int = 64, optimizer_level: str = "level1"
    ) -> None:
        """Cut each slice of `threshold` KB or more again, among `shard_size` of its holders."""
        check.one_of(self, "optimizer_level", optimizer_level, ["level1", "level2", "level3"])
        config = {
            "parallel_optimizer_threshold": threshold,
            "optimizer_weight_shard_size": shard_size,
        }
        self._set(enable_parallel_optimizer=True, parallel_optimizer_config=config)

    def save_param_strategy_file(self, file_path: str) -> None:
        """Write how the parameters are cut to this file, after the first call."""
        self._set(strategy_ckpt_save_file=file_path)

    def load_param_strategy_file(self, file_path: str) -> None:
        """Cut the parameters that have no strategy as this file says."""
        self._set(strategy_ckpt_load_file=file_path)

    def disable_strategy_file_only_for_trainable_params(self) -> None:
        """Have the strategy file list every frozen parameter, and not only those that are cut."""
        self._set(strategy_ckpt_config={"only_trainable_params": False})

    def pipeline(
        self,
        stages: int = 1,
        output_broadcast: bool = False,
        interleave: bool = False,
        scheduler: str = "1f1b",
    ) -> None:
        """Accept one stage. More are refused on several ranks."""
        self._set(pipeline_stages=stages)

    def get_pipeline_stages(self) -> object:
        """Return what `pipeline` was given."""
        return self._options.get("pipeline_stages", 1)

    def _tuning(self, *args: object, **kwargs: object) -> None:
        """Do nothing: this only tunes MindSpore's communication."""

    comm_fusion = enable_fp32_communication = disable_gradient_fp32_sync = _tuning
    set_group_ckpt_save_file = transformer_opt = _tuning
