"""The decoder of `programs_mindspore`, with the same weights, as a model file for llama.cpp."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import gguf
import llama_cpp as llama
import numpy as np

from workload import DecoderSizes, Workload, draw_weight

STORED = {32: "F32", 16: "F16", 8: "Q8_0", 4: "Q4_0"}


def named_weights(sizes: DecoderSizes) -> Iterator[tuple[str, np.ndarray]]:
    positions, width = itertools.count(), sizes.width

    def draw(*shape: int) -> np.ndarray:
        return draw_weight(next(positions), np.ones(shape, np.float32))

    def paired(heads: int) -> np.ndarray:
        """llama.cpp turns neighbouring features together, where our model turns the halves."""
        weight = draw(heads * sizes.head_width, width)
        return weight.reshape(heads, 2, -1, width).swapaxes(1, 2).reshape(weight.shape)

    yield "output_norm", draw(width)
    yield "token_embd", draw(sizes.vocabulary, width)
    for i in range(sizes.depth):
        yield f"blk.{i}.attn_norm", draw(width)
        yield f"blk.{i}.ffn_norm", draw(width)
        yield f"blk.{i}.attn_q", paired(sizes.heads)
        yield f"blk.{i}.attn_k", paired(sizes.key_heads)
        yield f"blk.{i}.attn_v", draw(sizes.key_heads * sizes.head_width, width)
        yield f"blk.{i}.attn_output", draw(width, width)
        yield f"blk.{i}.ffn_gate", draw(sizes.hidden, width)
        yield f"blk.{i}.ffn_up", draw(sizes.hidden, width)
        yield f"blk.{i}.ffn_down", draw(width, sizes.hidden)
    yield "output", draw(sizes.vocabulary, width)


def write_model(path: str, sizes: DecoderSizes, bits: int) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_block_count(sizes.depth)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.hidden)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(sizes.vocabulary)
    writer.add_tokenizer_model("none")
    for name, weight in named_weights(sizes):
        is_dense = weight.ndim == 2 and name != "token_embd"
        kind = gguf.GGMLQuantizationType[STORED[bits if is_dense else 32]]
        writer.add_tensor(f"{name}.weight", gguf.quantize(weight, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Runtime:
    """What the worker needs to know of llama.cpp."""

    api = "llama_cpp"

    def __init__(self, threads: int) -> None:
        self.threads, self.version = threads, llama.__version__
        llama.llama_backend_init()

    def next_logits(self, prompt: np.ndarray, bits: int) -> Callable[[np.ndarray], np.ndarray]:
        sizes = DecoderSizes()
        with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
            write_model(file.name, sizes, bits)
            options = llama.llama_model_default_params()
            model = llama.llama_model_load_from_file(file.name.encode(), options)
        options = llama.llama_context_default_params()
        options.n_threads = options.n_threads_batch = self.threads
        context = llama.llama_init_from_model(model, options)

        def read(tokens: np.ndarray, start: int) -> np.ndarray:
            llama.llama_memory_seq_rm(llama.llama_get_memory(context), 0, start, -1)
            batch = llama.llama_batch_get_one(np.ctypeslib.as_ctypes(tokens), len(tokens))
            if status := llama.llama_decode(context, batch):
                raise RuntimeError(f"llama_decode gave {status}")
            logits = llama.llama_get_logits_ith(context, -1)
            return np.ctypeslib.as_array(logits, (sizes.vocabulary,))

        read(prompt, 0)
        return lambda token: read(token, len(prompt))

    def enter(self, workload: Workload) -> dict[str, Any]:
        return {"next_logits": self.next_logits}

    def prepare(self, op: Any) -> Any:
        return op

    def tensor(self, array: np.ndarray, dtype: str) -> np.ndarray:
        return array.astype(np.int32)

    def array(self, tensor: np.ndarray) -> np.ndarray:
        return tensor

    def wait(self) -> None:
        pass
