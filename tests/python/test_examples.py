"""The examples, at sizes that take a second or two."""

import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from PIL import Image

import sporeling as ms

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)

    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def figures(output):
    return [float(figure) for figure in re.findall(r": ([\d.]+)%?$", output, re.MULTILINE)]


def test_lenet_on_the_digits(run):
    assert figures(run("lenet"))[0] > 95


def test_lenet_on_mnist_files(run, tmp_path):
    # Each class is a bright band at a height of its own.
    labels = np.arange(1280, dtype=np.uint8) % 10
    images = np.uint8(255) * (np.arange(28)[:, None] // 2 == labels[:, None, None]).repeat(28, 2)
    for part in ("train", "t10k"):
        for name, array in {"images-idx3": images, "labels-idx1": labels}.items():
            header = np.array([0x800 + array.ndim, *array.shape], ">u4")
            (tmp_path / f"{part}-{name}-ubyte").write_bytes(header.tobytes() + array.tobytes())
    assert figures(run("lenet", "--data", tmp_path, "--epochs", 3)) == [100]


def test_beam_search(run):
    assert figures(run("beam_search", "--steps", 400))[0] > 70


def test_second_order_needs_fewer_steps(run):
    momentum, second_order = figures(run("second_order"))
    assert second_order < momentum < 1000


def test_quantization(run):
    exact, rounded, retrained = figures(run("quantization"))
    assert rounded < retrained
    assert min(exact, retrained) > 90


def test_detection(run):
    overlap, dice = figures(run("detection"))
    assert overlap > 0.6
    assert dice > 0.9


def test_physics(run):
    assert figures(run("physics"))[0] < 0.01


def save_model(folder, network, config, renames):
    from pretrained import stored_name

    (folder / "config.json").write_text(json.dumps(config))
    weights = {stored_name(path, renames): p for path, p in network.parameters_and_names()}
    ms.save_checkpoint(weights, str(folder / "model.safetensors"), format="safetensors")


def test_resnet(run, tmp_path):
    import resnet50

    config = {"embedding_size": 4, "depths": [1, 2], "hidden_sizes": [8, 16]}
    config["id2label"] = {"0": "cat", "1": "dog", "2": "eel"}
    network = resnet50.ResNet(config)
    network.head.bias[1] = 50
    save_model(tmp_path, network, config, resnet50.RENAMES)
    Image.new("LA", (300, 260), (90, 255)).save(tmp_path / "grey.png")
    assert run("resnet50", tmp_path / "grey.png", "--model", tmp_path).startswith("100.0%  dog")


def test_bert(run, tmp_path):
    import bert

    words = {word: i for i, word in enumerate(["[MASK]", "it", "is", "red", "blue"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "it"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {"vocab_size": 5, "hidden_size": 8, "intermediate_size": 16, "type_vocab_size": 2}
    config |= {"num_attention_heads": 2, "num_hidden_layers": 2, "max_position_embeddings": 4}
    config |= {"layer_norm_eps": 1e-12, "hidden_dropout_prob": 0.1}
    network = bert.Bert(config)
    network.bias[words["red"]] = 1
    save_model(tmp_path, network, config, bert.RENAMES)
    options = ["--model", tmp_path, "--teach", "blue", "--rate", 0.05, "--steps", 20]
    before, after = run("bert", "it is [MASK]", *options).splitlines()
    assert before.startswith("Pretrained: red")
    assert after.startswith("Fine-tuned: blue")


@pytest.mark.parametrize("bits", [32, 16, 8, 4])
def test_generate(run, tmp_path, bits):
    import generate

    words = {word: i for i, word in enumerate(["the", "end", "a", "b", "c"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "a"))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {"vocab_size": 5, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2}
    config |= {"num_attention_heads": 2, "num_key_value_heads": 1, "eos_token_id": 1}
    config |= {"rms_norm_eps": 1e-5, "rope_theta": 100}
    network = generate.Llama(config)
    # Each word is a feature, and the first layer turns a to b, b to c and c to the end.
    layer, follows = network.layers[0], np.zeros((8, 8), np.float32)
    follows[[3, 4, 1], [2, 3, 4]] = 1
    network.head.weight.set_data(ms.ops.eye(5, 8))
    layer.gate_proj.weight = layer.up_proj.weight = ms.ops.eye(8)
    layer.down_proj.weight = ms.Tensor(follows)
    save_model(tmp_path, network, config, generate.RENAMES)
    assert run("generate", "--model", tmp_path, "--bits", bits) == "b c\n"
    assert run("generate", "--model", tmp_path, "--tokens", 1) == "b\n"
