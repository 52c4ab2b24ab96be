"""Choosing tokens, one after another."""

import math
import random
from collections.abc import Iterator, Sequence

import wick
from llama.checkpoint import Array
from llama.errors import ModelError
from llama.model import Llama


class Sampler:
    """Draws among the `top_k` likeliest tokens, cut to the fewest whose chances reach `top_p`.

    A temperature of 0 takes the likeliest, and a `top_k` of 0 sets no limit.
    """

    def __init__(
        self, temperature: float = 0, top_k: int = 0, top_p: float = 1, seed: int | None = None
    ) -> None:
        self.temperature, self.top_k, self.top_p = temperature, top_k, top_p
        self.random = random.Random(seed)

    @wick.span("sample")
    def choose(self, logits: Array) -> int:
        best = int(wick.argmax(logits))  # or the first NaN
        if not math.isfinite(logits[best]):
            raise ModelError("the model gave logits that are not finite; try a cache of f32")
        if self.temperature == 0:
            return best
        scores, tokens = wick.topk(logits, min(self.top_k or len(logits), len(logits)))
        scaled = wick.div(wick.sub(scores, scores[0]), max(self.temperature, 1e-30))
        totals = wick.cumsum(wick.softmax(scaled))

        def first_to_reach(total: float) -> int:
            return int(wick.sum(wick.lt(totals[:-1], total)))

        kept = float(totals[first_to_reach(self.top_p)])
        return int(tokens[first_to_reach(self.random.random() * kept)])


def generate(model: Llama, prompt: Sequence[int], sampler: Sampler) -> Iterator[int]:
    """Gives tokens until the context is full. Whatever of the prompt is in the cache is reused."""
    with wick.span("prompt"):
        logits = model.feed(prompt[model.rewind(prompt) :])
    while True:
        token = sampler.choose(logits[0])
        yield token
        if len(model.tokens) == model.context:
            return
        with wick.span("decode"):
            logits = model.feed([token])
