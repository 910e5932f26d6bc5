"""mindone: language models, a diffusion pipeline and LoRA."""

import functools
import sys

import checks
import mindspore as ms
import numpy as np
import transformers
from mindone import transformers as models
from mindspore import nn

TINY = {
    "vocab_size": 64,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "pad_token_id": 0,
}
GROUPED = TINY | {"num_key_value_heads": 2}
SPECIAL = {"vocab_size": 64, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
ARCHITECTURES = {
    "LlamaForCausalLM": GROUPED,
    "Qwen2ForCausalLM": GROUPED,
    "Qwen3ForCausalLM": GROUPED | {"head_dim": 8},
    "Gemma2ForCausalLM": GROUPED | {"head_dim": 8},
    "Phi3ForCausalLM": GROUPED | SPECIAL,
    "MixtralForCausalLM": GROUPED | {"num_local_experts": 4},
    "GPT2LMHeadModel": SPECIAL | {"n_embd": 32, "n_layer": 2, "n_head": 4},
    "BertForMaskedLM": TINY,
    "T5ForConditionalGeneration": SPECIAL
    | {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
    | {"decoder_start_token_id": 0},
    "ViTForImageClassification": TINY | {"image_size": 16, "patch_size": 4, "num_labels": 4},
}
RANDOM = np.random.default_rng(0)
TOKENS = ms.Tensor(RANDOM.integers(3, 64, (4, 12)))
IMAGES = ms.Tensor(RANDOM.normal(size=(4, 3, 16, 16)), ms.float32)


@functools.cache
def smollm2():
    folder = checks.SETTINGS["folders"]["smollm2"]
    model = models.AutoModelForCausalLM.from_pretrained(folder, mindspore_dtype=ms.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = {n: ms.Tensor(x) for n, x in tokenizer(checks.PROMPT, return_tensors="np").items()}
    return tokenizer, lambda: model.generate(**inputs, **checks.GREEDY)


def generates():
    tokenizer, generate = smollm2()
    tokens = generate()[0].tolist()
    assert tokens == checks.SETTINGS["expected"]["smollm2"], tokenizer.decode(tokens)
    return repr(tokenizer.decode(tokens))


def losses_of(loss, weights, steps=40, rate=5e-3):
    step, optimizer = ms.value_and_grad(loss, None, weights), nn.Adam(weights, rate)
    losses = []
    for _ in range(steps):
        value, gradients = step()
        optimizer(gradients)
        losses.append(value.item())
    return losses


def tiny(name):
    ms.set_seed(0)
    kind = getattr(models, name)
    return kind(kind.config_class(**ARCHITECTURES[name], use_cache=False)).set_train()


def learns(name):
    model = tiny(name)

    def loss():
        if name.startswith("ViT"):  # Given labels, it would pick the loss of a language model.
            return ms.ops.cross_entropy(model(IMAGES)[0], ms.Tensor([0, 1, 2, 3]))
        return model(input_ids=TOKENS, labels=TOKENS.int())[0]

    return checks.learned(losses_of(loss, model.trainable_params()))


def lora():
    from mindone.peft import LoraConfig, get_peft_model

    config = LoraConfig(r=4, lora_alpha=16, target_modules=["q_proj", "v_proj", "down_proj"])
    model = get_peft_model(tiny("LlamaForCausalLM"), config)
    frozen = [(w, w.asnumpy().copy()) for w in model.get_parameters() if not w.requires_grad]
    weights = model.trainable_params()
    assert frozen and all("lora" in w.name for w in weights)
    losses = losses_of(lambda: model(input_ids=TOKENS, labels=TOKENS.int())[0], weights, 20, 2e-2)
    assert all(np.array_equal(w.asnumpy(), before) for w, before in frozen)
    return checks.learned(losses, 0.97)


def stable_diffusion():
    from mindone import diffusers

    ms.set_seed(0)
    widths = {"block_out_channels": (8, 16), "norm_num_groups": 4}
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=32,
        attention_head_dim=4,
        **widths,
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        **widths,
    )
    folder = checks.SETTINGS["folders"]["smollm2"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, model_max_length=12)
    words = transformers.CLIPTextConfig(**TINY | SPECIAL | {"vocab_size": len(tokenizer)})
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    parts = vae, models.CLIPTextModel(words), tokenizer, unet, scheduler
    pipeline = diffusers.StableDiffusionPipeline(*parts, None, None, requires_safety_checker=False)
    pipeline.set_progress_bar_config(disable=True)

    def draw(prompt):
        options = {"num_inference_steps": 4, "generator": np.random.default_rng(0)}
        return pipeline(prompt, output_type="np", **options)[0]

    image = draw("a red fox")
    assert image.shape == (1, 16, 16, 3) and np.isfinite(image).all() and image.std() > 0.01
    assert np.array_equal(image, draw("a red fox")) and not np.allclose(image, draw("the sea"))
    return "4 steps give an image that repeats, and that follows its prompt"


if sys.argv[1:] == ["speed"]:
    print(checks.tokens_a_second(smollm2()[1]))
else:
    learning = {name: functools.partial(learns, name) for name in ARCHITECTURES}
    checks.run({"smollm2": generates, **learning, "lora": lora, "diffusion": stable_diffusion})
