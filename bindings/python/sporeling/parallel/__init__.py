"""Work on several processes: the parallel context, and models that are split among ranks."""

from sporeling.parallel import _auto_parallel_context, _utils
from sporeling.parallel._cost_model_context import (
    get_algo_parameters, reset_algo_parameters, set_algo_parameters,
)  # fmt: skip
from sporeling.parallel._layout import Layout
from sporeling.parallel._sharding import reshard, shard
from sporeling.parallel._slices import merge_sliced_parameter
from sporeling.parallel._strategy_files import build_searched_strategy

__all__ = [
    "Layout", "build_searched_strategy", "get_algo_parameters", "merge_sliced_parameter",
    "reset_algo_parameters", "reshard", "set_algo_parameters", "shard",
]  # fmt: skip
