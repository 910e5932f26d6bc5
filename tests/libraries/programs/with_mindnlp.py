"""mindnlp: generation, and training through its own classes of layers and weights."""

import checks
import mindspore as ms
import numpy as np
from mindnlp import core
from mindnlp import transformers as models


def distilgpt2():
    folder = checks.SETTINGS["folders"]["distilgpt2"]
    tokenizer = models.AutoTokenizer.from_pretrained(folder)
    model = models.AutoModelForCausalLM.from_pretrained(folder)
    inputs = tokenizer(checks.PROMPT, return_tensors="ms")
    tokens = model.generate(**inputs, **checks.GREEDY)[0].tolist()
    assert tokens == checks.SETTINGS["expected"]["distilgpt2"], tokenizer.decode(tokens)
    return repr(tokenizer.decode(tokens))


def whisper():
    folder = checks.SETTINGS["folders"]["whisper"]
    processor = models.WhisperProcessor.from_pretrained(folder)
    model = models.WhisperForConditionalGeneration.from_pretrained(folder)
    inputs = processor(checks.sound(), sampling_rate=16000, return_tensors="ms")
    tokens = model.generate(inputs.input_features, **checks.TRANSCRIBE)[0].tolist()
    # The two libraries differ in which special tokens they return.
    ours, theirs = (
        processor.decode(x, skip_special_tokens=True)
        for x in (tokens, checks.SETTINGS["expected"]["whisper"])
    )
    assert ours and ours == theirs, (ours, theirs)
    return repr(ours)


def trains():
    ms.set_seed(0)
    config = models.GPT2Config(vocab_size=64, n_embd=32, n_layer=2, n_head=4, use_cache=False)
    model = models.GPT2LMHeadModel(config).train()
    tokens = ms.Tensor(np.random.default_rng(0).integers(0, 64, (4, 12)))
    optimizer = core.optim.AdamW(model.parameters(), 5e-3)
    step = core.value_and_grad(lambda x: model(x, labels=x).loss, tuple(model.parameters()))
    losses = []
    for _ in range(40):
        optimizer.zero_grad()
        losses.append(step(tokens).item())
        optimizer.step()
    core.save_checkpoint(model, "tiny.ckpt")
    saved = core.load_checkpoint("tiny.ckpt")
    assert all(np.array_equal(saved[name], x) for name, x in model.state_dict().items())
    return checks.learned(losses)


checks.run({"distilgpt2": distilgpt2, "whisper": whisper, "training": trains})
