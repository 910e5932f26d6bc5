"""Answer a question with SmolLM2, a token at a time, with weights of 32, 16, 8 or 4 bits."""

import argparse
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import sporeling as ms
from pretrained import load_config, load_weights, model_file
from sporeling import nn, ops
from sporeling.mint.nn import functional as F

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The form of conversation that the model was taught.
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)
# The cosines and the sines that turn each position.
Angles = tuple[ms.Tensor, ms.Tensor]
RENAMES = {
    r"^(head.weight|embedding.embedding_table)": "embed_tokens.weight",
    r"\.([qkvo]_proj)": r".self_attn.\1",
    r"\.((gate|up|down)_proj)": r".mlp.\1",
    r"^": "model.",
}


class RmsNorm(nn.Cell):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.weight = ms.Parameter(ops.ones(config["hidden_size"]))
        self.epsilon = config["rms_norm_eps"]

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return ops.rms_norm(x, self.weight, self.epsilon)[0]


class Layer(nn.Cell):
    def __init__(self, config: dict[str, Any], dtype: ms.Type) -> None:
        super().__init__()
        width, hidden = config["hidden_size"], config["intermediate_size"]
        self.head_width = width // config["num_attention_heads"]
        shared = config["num_key_value_heads"] * self.head_width

        def dense(inputs: int, outputs: int) -> nn.Dense:
            return nn.Dense(inputs, outputs, "zeros", has_bias=False, dtype=dtype)

        self.input_layernorm, self.post_attention_layernorm = RmsNorm(config), RmsNorm(config)
        self.q_proj, self.o_proj = dense(width, width), dense(width, width)
        self.k_proj, self.v_proj = dense(width, shared), dense(width, shared)
        self.gate_proj, self.up_proj = dense(width, hidden), dense(width, hidden)
        self.down_proj = dense(hidden, width)

    def construct(
        self, x: ms.Tensor, angles: Angles, keys: ms.Tensor, values: ms.Tensor
    ) -> ms.Tensor:
        """`keys` and `values` are (heads, positions, features), and end with room for `x`."""
        y, count = self.input_layernorm(x), len(x)
        query, key, value = (
            dense(y).reshape(count, -1, self.head_width).swapaxes(0, 1)
            for dense in (self.q_proj, self.k_proj, self.v_proj)
        )
        keys[:, -count:] = ops.rotary_position_embedding(key, *angles)
        values[:, -count:] = value
        query = ops.rotary_position_embedding(query, *angles)
        # Several tokens are a whole prompt, and one may see all that came before it.
        attended = F.scaled_dot_product_attention(
            query, keys, values, is_causal=count > 1, enable_gqa=True
        )
        x = x + self.o_proj(attended.swapaxes(0, 1).reshape(x.shape))
        y = self.post_attention_layernorm(x)
        return x + self.down_proj(F.silu(self.gate_proj(y)) * self.up_proj(y))


class Llama(nn.Cell):
    def __init__(self, config: dict[str, Any], dtype: ms.Type = ms.float32) -> None:
        super().__init__()
        self.config, self.dtype = config, dtype
        words, width = config["vocab_size"], config["hidden_size"]
        self.embedding = nn.Embedding(words, width, embedding_table="zeros", dtype=dtype)
        self.layers = nn.CellList(
            [Layer(config, dtype) for _ in range(config["num_hidden_layers"])]
        )
        self.norm = RmsNorm(config)
        self.head = nn.Dense(width, words, "zeros", has_bias=False, dtype=dtype)
        self.head.weight = self.embedding.embedding_table

    def construct(
        self, tokens: list[int], angles: Angles, caches: list[ms.Tensor], end: int
    ) -> ms.Tensor:
        """The scores of the token at `end`, from the `tokens` before it that are not yet cached."""
        x = self.embedding(ms.Tensor(tokens))
        cos, sin = (table[end - len(tokens) : end] for table in angles)
        for layer, cache in zip(self.layers, caches, strict=True):
            x = layer(x, (cos, sin), cache[0, :, :end], cache[1, :, :end])
        return self.head(self.norm(x[-1]))

    def generate(self, prompt: list[int], limit: int) -> Iterator[int]:
        """The likeliest token each time, until the model ends its turn."""
        length, features = len(prompt) + limit, self.layers[0].head_width
        rates = self.config["rope_theta"] ** (-np.arange(0, features, 2) / features)
        turns = np.tile(np.outer(np.arange(length), rates), 2)
        cos, sin = (ms.Tensor(f(turns)).astype(self.dtype) for f in (np.cos, np.sin))
        shape = (2, self.config["num_key_value_heads"], length, features)
        caches, tokens = [ops.zeros(shape, self.dtype) for _ in self.layers], prompt
        for end in range(len(prompt), length):
            tokens = [int(self(tokens, (cos, sin), caches, end).argmax())]
            if tokens[0] == self.config["eos_token_id"]:
                return
            yield tokens[0]


def load(model: str, bits: int) -> Llama:
    network = Llama(load_config(model), ms.bfloat16 if bits == 16 else ms.float32)
    load_weights(network, model, RENAMES)
    return nn.quantize_weights(network, bits) if bits < 16 else network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="Why do mushrooms grow in rings?")
    parser.add_argument("--bits", type=int, default=32, choices=(32, 16, 8, 4))
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    options = parser.parse_args()
    if options.tokens < 1:
        parser.error(f"--tokens must be at least 1, but got {options.tokens}")

    tokenizer = Tokenizer.from_file(model_file(options.model, "tokenizer.json"))
    prompt = tokenizer.encode(CHAT.format(options.question)).ids
    # A token can hold a part of a character, which the stream keeps until it is whole.
    stream, times = DecodeStream(skip_special_tokens=True), []
    for token in load(options.model, options.bits).generate(prompt, options.tokens):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
        times.append(time.perf_counter())
    print()
    if len(times) > 1:
        print(f"{(len(times) - 1) / (times[-1] - times[0]):.0f} tokens a second", file=sys.stderr)


if __name__ == "__main__":
    main()
