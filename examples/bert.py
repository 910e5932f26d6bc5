"""Fill a masked word with BERT-base, then fine-tune it for a few steps to prefer another word."""

import argparse
import math
from typing import Any

from tokenizers import Tokenizer

import sporeling as ms
from pretrained import load_config, load_weights, model_file
from sporeling import nn, ops

MODEL = "google-bert/bert-base-uncased"
RENAMES = {
    r"^(word|position|token_type)\.embedding_table": r"bert.embeddings.\1_embeddings.weight",
    "^norm": "bert.embeddings.LayerNorm",
    "^layers": "bert.encoder.layer",
    "(query|key|value)": r"attention.self.\1",
    "merge": "attention.output",
    "expand": "intermediate.dense",
    "contract": "output",
    "^transform": "cls.predictions.transform.dense",
    "^final_norm": "cls.predictions.transform.LayerNorm",
    "^bias": "cls.predictions.bias",
    r"output\.norm": "output.LayerNorm",
}


def layer_norm(config: dict[str, Any]) -> nn.Cell:
    return nn.LayerNorm((config["hidden_size"],), epsilon=config["layer_norm_eps"])


class Residual(nn.Cell):
    """Projects a branch, adds it to the trunk and normalises."""

    def __init__(self, inputs: int, config: dict[str, Any]) -> None:
        super().__init__()
        self.dense = nn.Dense(inputs, config["hidden_size"])
        self.dropout = nn.Dropout(p=config["hidden_dropout_prob"])
        self.norm = layer_norm(config)

    def construct(self, trunk: ms.Tensor, branch: ms.Tensor) -> ms.Tensor:
        return self.norm(trunk + self.dropout(self.dense(branch)))


class Layer(nn.Cell):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width, inner = config["hidden_size"], config["intermediate_size"]
        self.heads = config["num_attention_heads"]
        self.query, self.key, self.value = (nn.Dense(width, width) for _ in range(3))
        self.merge = Residual(width, config)
        self.expand = nn.Dense(width, inner)
        self.contract = Residual(inner, config)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        query, key, value = (
            dense(x).reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)
            for dense in (self.query, self.key, self.value)
        )
        attention = ops.softmax(query @ key.mT / math.sqrt(key.shape[-1]))
        x = self.merge(x, (attention @ value).swapaxes(1, 2).reshape(x.shape))
        return self.contract(x, ops.gelu(self.expand(x)))


class Bert(nn.Cell):
    """Gives each position of unpadded sentences a score for every word."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["hidden_size"]
        self.word = nn.Embedding(config["vocab_size"], width)
        self.position = nn.Embedding(config["max_position_embeddings"], width)
        self.token_type = nn.Embedding(config["type_vocab_size"], width)
        self.norm = layer_norm(config)
        self.layers = nn.SequentialCell([Layer(config) for _ in range(config["num_hidden_layers"])])
        self.transform = nn.Dense(width, width)
        self.final_norm = layer_norm(config)
        self.bias = ms.Parameter(ops.zeros(config["vocab_size"]))

    def construct(self, ids: ms.Tensor) -> ms.Tensor:
        x = self.word(ids) + self.position(ops.arange(ids.shape[1]))
        x = self.layers(self.norm(x + self.token_type(ops.zeros_like(ids))))
        x = self.final_norm(ops.gelu(self.transform(x)))
        return ops.dense(x, self.word.embedding_table, self.bias)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default="The capital of France is [MASK].")
    parser.add_argument("--teach", default="lyon", help="the word to fine-tune towards")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--rate", type=float, default=1e-5)
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    options = parser.parse_args()

    tokenizer = Tokenizer.from_file(model_file(options.model, "tokenizer.json"))
    encoded, taught = tokenizer.encode(options.text), tokenizer.token_to_id(options.teach)
    if "[MASK]" not in encoded.tokens or taught is None:
        parser.error("the text needs a [MASK], and --teach a word of the vocabulary")
    network = Bert(load_config(options.model))
    load_weights(network, options.model, RENAMES)

    def scores() -> ms.Tensor:
        return network(ms.Tensor([encoded.ids]))[:, encoded.tokens.index("[MASK]")]

    def report(when: str) -> None:
        best = zip(*ops.topk(ops.softmax(scores()[0]), 3), strict=True)
        print(when, ", ".join(f"{tokenizer.id_to_token(int(i))} {p:.1%}" for p, i in best))

    report("Pretrained:")
    ms.set_seed(0)
    network.set_train()
    optimizer = nn.Adam(network.trainable_params(), options.rate)
    gradients = ms.grad(
        lambda: ops.cross_entropy(scores(), ms.Tensor([taught])), None, optimizer.parameters
    )
    for _ in range(options.steps):
        optimizer(gradients())
    network.set_train(False)
    report("Fine-tuned:")


if __name__ == "__main__":
    main()
