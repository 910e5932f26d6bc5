"""Settings for training on several processes. Only the data is ever split among them."""

from sporeling.parallel import _auto_parallel_context, _utils
from sporeling.parallel._cost_model_context import (
    get_algo_parameters, reset_algo_parameters, set_algo_parameters,
)  # fmt: skip
from sporeling.parallel._slices import build_searched_strategy, merge_sliced_parameter


__all__ = [
    "build_searched_strategy", "get_algo_parameters", "merge_sliced_parameter",
    "reset_algo_parameters", "set_algo_parameters",
]  # fmt: skip
