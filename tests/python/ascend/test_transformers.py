"""The fused operators of a transformer, and a decoder's training step."""

import itertools

import numpy as np
import pytest

import sporeling as ms
from ascend import decoder
from ascend.double import NO_FALLBACK, assert_agree, configure, count, isolated, with_gradients
from sporeling import _core, nn, ops

RANDOM = np.random.default_rng(0)
FUSED = """
    FlashAttentionScore FlashAttentionScoreGrad RmsNorm RmsNormGrad RotaryPositionEmbedding
    CrossEntropyLoss CrossEntropyLossGrad ApplyAdamW
""".split()
OPTIMIZERS = {
    "AdamW": decoder.adamw,
    "Adam": lambda weights: nn.Adam(weights, 1e-2, eps=1e-4, weight_decay=0.01),
    "AdamWeightDecay": lambda weights: nn.AdamWeightDecay(
        weights, 3e-3, eps=1e-3, weight_decay=1.0
    ),
}
CLOSE = {"rtol": 1e-4, "atol": 1e-5}
native = isolated(**NO_FALLBACK)


def normal(*shape, dtype=np.float32):
    return RANDOM.normal(size=shape).astype(dtype)


def calls(name):
    return count(f"aclnn{name}")


def check_training(build, optimizer=decoder.adamw, **tolerance):
    def train(tokens, labels):
        net = build()
        step = decoder.training_step(net, optimizer)
        waits = count("synchronizations"), count("aclrtMemcpy")
        losses = [step(tokens, labels).float() for _ in range(3)]
        assert (count("synchronizations"), count("aclrtMemcpy")) == waits
        assert losses[2] < losses[0]
        return losses, net.trainable_params()

    assert_agree("decoder", train, *decoder.batch(), **(tolerance or CLOSE))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@native
def test_a_decoder_trains_as_on_the_cpu_and_never_waits(optimizer):
    check_training(decoder.Decoder, OPTIMIZERS[optimizer])
    assert [name for name in (*FUSED, "Silu", "SiluBackward", "Sin") if not calls(name)] == []
    assert calls("Softmax") == 0


@isolated(**NO_FALLBACK, ACL_DOUBLE_MISSING=",".join(f"aclnn{name}" for name in FUSED))
def test_a_decoder_is_composed_where_cann_lacks_the_fused_operators():
    check_training(decoder.Decoder)


@pytest.mark.parametrize(("dtype", "rounding"), [("float16", 2**-10), ("bfloat16", 2**-7)])
@native
def test_a_decoder_trains_in_16_bits(dtype, rounding):
    def build():
        return decoder.Decoder().to_float(getattr(ms, dtype))

    check_training(build, rtol=2 * rounding, atol=2 * rounding)
    assert calls("FlashAttentionScoreGrad") == 6


@native
def test_a_decoder_may_be_recomputed_traced_and_batched():
    def run(tokens, labels):
        net = decoder.Decoder()
        traced = ms.jit(net, capture_mode="trace")
        losses = [traced(tokens, labels) for _ in range(3)]
        losses.append(ms.vmap(net)(tokens[:, None], labels[:, None]))
        net.layers[0].recompute()
        return losses, ms.grad(net, None, net.trainable_params())(tokens, labels)

    assert_agree("decoder", run, *decoder.batch(), **CLOSE)


@native
def test_a_decoder_trains_with_dropout():
    """The card draws other numbers, so the CPU is given the card's masks."""
    masks = []

    def on_card(x):
        y, mask = _core.dropout(x, 0.25, None)
        masks.append(mask)
        return y

    def build():
        if not masks:
            return decoder.Decoder(on_card)
        masks[:] = [mask.move_to("CPU") for mask in masks]
        return decoder.Decoder(lambda x: x * masks.pop(0) / 0.75)

    check_training(build)
    assert calls("InplaceBernoulli") == 12 and not masks


def check_attention(q, k, v, masks=(), causal="no", fused=True, **tolerance):
    def attend(q, k, v):
        given = [ms.Tensor(mask) for mask in masks]
        return _core.attend(q, k, v, given, 0.3, causal, 0, q.ndim > 2, False)[0]

    label = f"{q.shape}, {k.shape}, {v.shape}, {[m.shape for m in masks]}, {causal}"
    before = calls("FlashAttentionScoreGrad")
    assert_agree(label, with_gradients(attend), q, k, v, **(tolerance or CLOSE))
    assert calls("FlashAttentionScoreGrad") == before + fused, label


@native
def test_attention_with_every_kind_of_mask():
    for (queries, keys), causal in itertools.product(
        [(3, 5), (5, 3), (1, 4)], ["no", "from_start", "from_end"]
    ):
        inputs = normal(2, 4, queries, 6), normal(2, 2, keys, 6), normal(2, 2, keys, 3)
        check_attention(*inputs, (), causal)
        for shape in (queries, keys), (2, 1, 1, keys), (4, queries, 1), (2, 4, queries, keys):
            # Some queries see no key.
            hidden = RANDOM.random(shape) < 0.5
            check_attention(*inputs, [hidden], causal)
            check_attention(*inputs, [np.where(hidden, -np.inf, normal(*shape))], causal)


@native
def test_attention_of_other_shapes_and_dtypes():
    check_attention(normal(3, 4), normal(5, 4), normal(5, 4), [normal(5) > 0])
    many = normal(300, 2, 2), normal(150, 3, 2), normal(150, 3, 2)
    check_attention(*many, [normal(300, 1, 3) > 0])
    check_attention(
        normal(2, 3, 2, 3, 4), normal(3, 1, 5, 4), normal(3, 1, 5, 4), [normal(3, 1, 1, 5)]
    )
    halves = [normal(1, 2, 3, 4, dtype=np.float16) for _ in "qkv"]
    check_attention(*halves, [np.full((3, 3), -1e5, np.float32)], atol=2e-2)
    # Beyond aclnn's limits, the composition stays on the card.
    check_attention(normal(1, 2, 769) / 20, normal(1, 3, 769), normal(1, 3, 2), fused=False)
    check_attention(normal(1, 2, 2), normal(1, 3, 2), normal(1, 3, 4), fused=False)
    check_attention(normal(300, 2, 2), normal(1, 3, 2), normal(1, 3, 2), fused=False, atol=1e-3)


@native
def test_statistics_and_second_derivatives_of_attention():
    def attend(q, k, v):
        return _core.attend(q, k, v, [], 0.3, "from_end", 0, False, True)

    def twice(q, k, v):
        slope = ms.grad(lambda q: attend(q, k, v)[0].square().sum())
        return ms.grad(lambda q: slope(q).square().sum())(q)

    inputs = normal(2, 4, 3), normal(2, 3, 3), normal(2, 3, 3)
    assert_agree("statistics", attend, *inputs, **CLOSE)
    assert_agree("second order", twice, *inputs, **CLOSE)


@isolated(**NO_FALLBACK, SPORELING_DEVICE="Ascend")
def test_attention_drops_weights_without_a_wait():
    ones = ops.ones((40, 50, 2))
    kept = _core.attend(ones, ones, ones, [], 1, "no", 0.5, False, False)[0]
    assert count("synchronizations") == 0
    # Each output is twice the share of 50 weights that was kept.
    assert abs(kept.mean().item() - 1) < 0.02 and abs(kept.std().item() - 50**-0.5) < 0.02


@native
def test_decoding_takes_its_own_operator_where_there_is_one():
    def decode(q, cache):
        k, v = cache[..., :5, :]
        return _core.attend(q, k, v, [], 0.5, "from_end", 0, True, False)[0]

    inputs = normal(2, 4, 1, 8, dtype=np.float16), normal(2, 2, 2, 9, 8, dtype=np.float16)
    assert_agree("A2", decode, *inputs, atol=2e-3)
    assert (calls("IncreFlashAttention"), calls("FlashAttentionScore")) == (1, 0)
    configure("FAIL", "aclnnIncreFlashAttentionGetWorkspaceSize:1:561002")
    assert_agree("refused", decode, *inputs, atol=2e-3)
    configure("CHIP", "A3")
    assert_agree("A3", decode, *inputs, atol=2e-3)
    assert (calls("IncreFlashAttention"), calls("FlashAttentionScore")) == (1, 2)


@native
def test_rotary_embedding_in_every_layout():
    for mode, (x, table, fused) in itertools.product(
        [0, 1],
        [
            ((2, 3, 5, 4), (5, 4), True),
            ((2, 5, 3, 4), (1, 5, 1, 4), True),
            ((2, 3, 5, 4), (2, 1, 5, 4), True),
            ((3, 4), (4,), True),
            ((4,), (4,), True),
            ((1000, 2, 2), (2, 2), False),
            ((2, 896), (2, 896), False),
        ],
    ):
        before = calls("RotaryPositionEmbedding")
        turn = with_gradients(lambda *x, mode=mode: ops.rotary_position_embedding(*x, mode))
        assert_agree(str(x), turn, normal(*x), normal(*table), normal(*table), **CLOSE)
        assert (calls("RotaryPositionEmbedding") > before) == fused


@native
def test_float64_is_composed_on_the_card():
    def fused(x, y):
        loss = ops.cross_entropy(x, ms.Tensor([1, 0, 3]))
        return ops.rms_norm(x, y), ops.rotary_position_embedding(x, y, y), loss

    assert_agree(
        "float64", fused, *(normal(*s, dtype=np.float64) for s in [(3, 4), (4,)]), rtol=1e-12
    )


@isolated(**NO_FALLBACK, SPORELING_DEVICE="Ascend")
def test_a_label_outside_the_classes_raises_at_the_next_read():
    for bad in (3, -100):
        loss = ops.cross_entropy(ops.ones((3, 3)), ms.Tensor([0, 7, bad]), ignore_index=7)
        with pytest.raises(IndexError, match=rf"'CrossEntropy'.* \[0, 3\) .* got {bad}\."):
            loss.item()
