"""Compare ResNet-50, BERT-base and SmolLM2 with PyTorch on their published weights.

SmolLM2's greedy answers must be the same tokens. The others' outputs must agree within 1e-3, and
each parameter's gradient within 1e-3 of its norm. Where PyTorch's own float32 misses that against
its float64, ours is held to float64 instead, within twice PyTorch's error. That covers ReLUs that
rounding flips, and BERT's key biases, whose true gradient is 0. The peers' Python runs the other
half: `real_weights.py pytorch FOLDER`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
TOLERANCE = 1e-3
MODELS = {"resnet50": "microsoft/resnet-50", "bert": "google-bert/bert-base-uncased"}
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = ["Why do mushrooms grow in rings?", "Write a Python function that adds two numbers."]
ANSWER_TOKENS = 100


def batch(name):
    """Inputs, and a label for each row of the output."""
    random = np.random.default_rng(0)
    if name == "resnet50":
        return random.normal(size=(2, 3, 224, 224)).astype(np.float32), np.array([1, 500])
    return random.integers(1000, 20_000, (2, 32)), random.integers(1000, 20_000, 64)


def comparable(name):
    """One spelling for the norms' parameters, which files and libraries name in two ways."""
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace(
        "LayerNorm.beta", "LayerNorm.bias"
    )


def run_pytorch(folder):
    import torch
    import transformers

    classes = {
        "resnet50": transformers.ResNetForImageClassification,
        "bert": transformers.BertForMaskedLM,
    }
    for name, model in MODELS.items():
        inputs, labels = map(torch.from_numpy, batch(name))
        for dtype in ("float32", "float64"):
            network = classes[name].from_pretrained(model).eval().to(getattr(torch, dtype))
            output = network(inputs.to(network.dtype) if name == "resnet50" else inputs).logits
            torch.nn.functional.cross_entropy(output.flatten(0, -2), labels).backward()
            gradients = {comparable(key): p.grad.numpy() for key, p in network.named_parameters()}
            np.savez(f"{folder}/{name}-{dtype}.npz", output=output.detach().numpy(), **gradients)

    tokenizer = transformers.AutoTokenizer.from_pretrained(CHAT_MODEL)
    network = transformers.AutoModelForCausalLM.from_pretrained(CHAT_MODEL).float()
    for i, question in enumerate(QUESTIONS):
        prompt = tokenizer.apply_chat_template(
            [{"role": "user", "content": question}],
            add_generation_prompt=True,
            return_tensors="pt",
            return_dict=True,
        )
        tokens = network.generate(**prompt, max_new_tokens=ANSWER_TOKENS, do_sample=False)[0]
        np.save(f"{folder}/chat-{i}.npy", tokens.numpy())


def compare_answers(folder):
    import generate
    import pretrained

    tokenizer = generate.Tokenizer.from_file(pretrained.model_file(CHAT_MODEL, "tokenizer.json"))
    network, passed = generate.load(CHAT_MODEL, 32), True
    for i, question in enumerate(QUESTIONS):
        prompt = tokenizer.encode(generate.CHAT.format(question)).ids
        answer = list(network.generate(prompt, ANSWER_TOKENS))
        end = [network.config["eos_token_id"]] * (len(answer) < ANSWER_TOKENS)
        same = prompt + answer + end == np.load(f"{folder}/chat-{i}.npy").tolist()
        print(f"SmolLM2: an answer of {len(answer)} tokens {'is the same' if same else 'differs'}")
        passed &= same
    return passed


def run_sporeling(name):
    import bert
    import pretrained
    import resnet50
    import sporeling as ms

    build, renames = (
        (bert.Bert, bert.RENAMES) if name == "bert" else (resnet50.ResNet, resnet50.RENAMES)
    )
    network = build(pretrained.load_config(MODELS[name]))
    pretrained.load_weights(network, MODELS[name], renames)
    inputs, labels = map(ms.Tensor, batch(name))

    def loss():
        output = network(inputs)
        return ms.ops.cross_entropy(output.reshape(len(labels), -1), labels), output

    weights = {path: p for path, p in network.parameters_and_names() if p.requires_grad}
    gradients, (output,) = ms.grad(loss, None, list(weights.values()), has_aux=True)()
    keys = (comparable(pretrained.stored_name(path, renames)) for path in weights)
    return output.asnumpy(), {key: g.asnumpy() for key, g in zip(keys, gradients, strict=True)}


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def compare(name, folder):
    output, gradients = run_sporeling(name)
    single, double = (np.load(f"{folder}/{name}-{dtype}.npz") for dtype in ("float32", "float64"))
    assert {"output", *gradients} == set(single)
    output_error = np.abs(output - single["output"]).max()
    errors = {key: relative_error(gradient, single[key]) for key, gradient in gradients.items()}
    within = [error for error in errors.values() if error <= TOLERANCE]
    print(
        f"{name}: outputs within {output_error:.1e}; "
        f"{len(within)} of {len(errors)} gradients within {max(within):.1e}"
    )
    passed = output_error <= TOLERANCE
    for key in (key for key, error in errors.items() if not error <= TOLERANCE):
        ours, theirs = (relative_error(g[key], double[key]) for g in (gradients, single))
        print(
            f"  {key}: against float64, Sporeling is off by {ours:.1e} and PyTorch by {theirs:.1e}"
        )
        passed &= ours <= max(TOLERANCE, 2 * theirs)
    return passed


if __name__ == "__main__":
    if sys.argv[1:2] == ["pytorch"]:
        run_pytorch(sys.argv[2])
    else:
        sys.path.insert(0, str(ROOT / "examples"))
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(
                [ROOT / ".peers/bin/python", "-I", __file__, "pytorch", scratch], check=True
            )
            results = [*(compare(name, scratch) for name in MODELS), compare_answers(scratch)]
            sys.exit(0 if all(results) else 1)
