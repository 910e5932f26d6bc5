"""Teach a GRU encoder and decoder to reverse digit strings, then decode by beam search."""

import argparse

import numpy as np

import sporeling as ms
from sporeling import nn, ops

END, START, VOCABULARY = 10, 11, 12
LENGTH = 6
WIDTH = 96


def draw_strings(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return strings of up to LENGTH - 1 digits, aligned right, and their reversals before END."""
    digits = np.random.randint(0, 10, (count, LENGTH))
    digits[np.arange(LENGTH) >= np.random.randint(1, LENGTH, (count, 1))] = END
    return digits[:, ::-1].copy(), digits


class Translator(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, 32, embedding_table=ops.randn(VOCABULARY, 32))
        self.encoder = nn.GRU(32, WIDTH, batch_first=True)
        self.decoder = nn.GRU(32, WIDTH, batch_first=True)
        self.head = nn.Dense(WIDTH, VOCABULARY)

    def encode(self, source: ms.Tensor) -> ms.Tensor:
        return self.encoder(self.embed(source))[1]

    def decode(self, previous: ms.Tensor, state: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
        outputs, state = self.decoder(self.embed(previous), state)
        return ops.log_softmax(self.head(outputs)), state

    def construct(self, source: ms.Tensor, target: ms.Tensor) -> ms.Tensor:
        previous = ops.pad(target[:, :-1], (1, 0), value=START)
        scores, _ = self.decode(previous, self.encode(source))
        return ops.nll_loss(scores.reshape(-1, VOCABULARY), target.reshape(-1))


def beam_search(
    model: Translator, source: ms.Tensor, beams: int = 4, alpha: float = 0.6
) -> ms.Tensor:
    """Return the best string for each source. No value is read on the host."""
    batch = len(source)
    select, top_k, gather_nd = ops.Select(), ops.TopK(sorted=True), ops.GatherNd()
    sample = ops.arange(batch, dtype=ms.int32)[:, None].tile((1, beams))
    state = model.encode(source)[0][:, None].tile((1, beams, 1))
    strings = ops.full((batch, beams, 1), START, dtype=ms.int32)
    # The beams start alike, so only the first may be extended.
    scores = ms.Tensor([0.0] + [-np.inf] * (beams - 1)).tile((batch, 1))
    only_end = ms.Tensor(np.where(np.arange(VOCABULARY) == END, 0, -np.inf), ms.float32)
    for _ in range(LENGTH):
        last = strings[..., -1:]
        step, state = model.decode(last.reshape(-1, 1), state.reshape(1, -1, WIDTH))
        step = step.reshape(batch, beams, VOCABULARY)
        step = select(
            (last == END).broadcast_to(step.shape), only_end.broadcast_to(step.shape), step
        )
        scores, chosen = top_k((scores[..., None] + step).reshape(batch, -1), beams)
        parents = ops.stack([sample, chosen // VOCABULARY], -1)
        state = gather_nd(state.reshape(batch, beams, WIDTH), parents)
        strings = ops.cat([gather_nd(strings, parents), (chosen % VOCABULARY)[..., None]], -1)
    penalty = ((5 + (strings != END).sum(-1)) / 6) ** alpha
    return strings[sample[:, 0], (scores / penalty).argmax(1), 1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    steps = parser.parse_args().steps

    ms.set_seed(0)
    model = Translator()
    train = nn.TrainOneStepCell(model, nn.Adam(model.trainable_params(), 5e-3))
    for _ in range(steps):
        train(*map(ms.Tensor, draw_strings(64)))

    source, target = draw_strings(200)
    decoded = beam_search(model, ms.Tensor(source)).asnumpy()
    for given, answer in zip(source[:3], decoded, strict=False):
        print(given[given != END], "->", answer[answer != END])
    print(f"Reversed exactly: {(decoded == target).all(1).mean():.1%}")


if __name__ == "__main__":
    main()
