"""Exchanges among processes, with the signatures of PyTorch.

They write their results into the tensors or lists that they are given. With `async_op` they return
at once, and whatever uses those tensors waits. A group is a name, and None is the world. `src` and
`dst` are ranks of the world.
"""

from sporeling.mint.distributed._membership import (
    destroy_process_group, get_backend, get_global_rank, get_group_rank, get_process_group_ranks,
    get_rank, get_world_size, init_process_group, is_available, is_initialized, new_group,
)  # fmt: skip
from sporeling.mint.distributed._messages import P2POp, batch_isend_irecv, irecv, isend, recv, send
from sporeling.mint.distributed._objects import (
    all_gather_object, broadcast_object_list, gather_object, recv_object_list, scatter_object_list,
    send_object_list,
)  # fmt: skip
from sporeling.mint.distributed._tensors import (
    all_gather, all_gather_into_tensor, all_gather_into_tensor_uneven, all_reduce, all_to_all,
    all_to_all_single, barrier, broadcast, gather, reduce, reduce_scatter, reduce_scatter_tensor,
    reduce_scatter_tensor_uneven, scatter,
)  # fmt: skip


__all__ = [
    "P2POp", "all_gather", "all_gather_into_tensor", "all_gather_into_tensor_uneven",
    "all_gather_object", "all_reduce", "all_to_all", "all_to_all_single", "barrier",
    "batch_isend_irecv", "broadcast", "broadcast_object_list", "destroy_process_group", "gather",
    "gather_object", "get_backend", "get_global_rank", "get_group_rank", "get_process_group_ranks",
    "get_rank", "get_world_size", "init_process_group", "irecv", "is_available", "is_initialized",
    "isend", "new_group", "recv", "recv_object_list", "reduce", "reduce_scatter",
    "reduce_scatter_tensor", "reduce_scatter_tensor_uneven", "scatter", "scatter_object_list",
    "send", "send_object_list",
]  # fmt: skip
