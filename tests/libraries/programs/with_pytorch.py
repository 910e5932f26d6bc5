"""Prints the tokens that `transformers` generates on PyTorch, or how fast."""

import json
import sys

import checks
import torch
import transformers


def generator(name, folder):
    if name == "whisper":
        model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
        extractor = transformers.WhisperFeatureExtractor.from_pretrained(folder)
        inputs = extractor(checks.sound(), sampling_rate=16000, return_tensors="pt")
        return lambda: model.generate(inputs.input_features, **checks.TRANSCRIBE)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(checks.PROMPT, return_tensors="pt")
    return lambda: model.generate(**inputs, **checks.GREEDY)


transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
generators = {name: generator(name, at) for name, at in checks.SETTINGS["folders"].items()}
if sys.argv[1] == "speed":
    print(checks.tokens_a_second(generators["smollm2"]))
else:
    print(json.dumps({name: generate()[0].tolist() for name, generate in generators.items()}))
