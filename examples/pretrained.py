"""Loads a model's files from a folder, or from Hugging Face by the model's name."""

import json
import os
import re
from typing import Any

import sporeling as ms


def model_file(model: str, name: str) -> str:
    if os.path.isdir(model):
        return os.path.join(model, name)
    from huggingface_hub import hf_hub_download

    return hf_hub_download(model, name)


def load_config(model: str) -> dict[str, Any]:
    with open(model_file(model, "config.json"), encoding="utf-8") as file:
        return json.load(file)


def stored_name(path: str, renames: dict[str, str]) -> str:
    """Return the name under which the file keeps the parameter at `path`."""
    for pattern, replacement in renames.items():
        path = re.sub(pattern, replacement, path)
    return path


def load_weights(network: ms.nn.Cell, model: str, renames: dict[str, str]) -> None:
    stored = ms.load_checkpoint(model_file(model, "model.safetensors"), format="safetensors")
    for path, parameter in network.parameters_and_names():
        parameter.set_data(stored[stored_name(path, renames)])
