"""The Llama decoder and its KV cache. NumPy only allocates and slices; Wick does the arithmetic."""

from collections.abc import Callable, Sequence

import numpy as np

import wick
from llama.checkpoint import Array, Checkpoint, Config, Weight, frequencies
from llama.errors import ModelError
from llama.feed_forward import load_feed_forward
from llama.weights import Loader

DEFAULT_CONTEXT = 2048
BATCH = 512  # tokens that go through the layers together


class Batch:
    """What the layers share while they work on some tokens: the tokens' state, and scratch."""

    def __init__(self, config: Config, x: Array, start: int, speeds: Array) -> None:
        count, heads, key_heads = len(x), config.heads, config.key_heads
        self.x, self.start, self.end = x, start, start + count
        self.normed = np.empty_like(x)
        self.hidden = np.empty((count, config.hidden), np.float32)
        self.qkv = np.empty((count, (heads + 2 * key_heads) * config.head_size), np.float32)
        self.mixed = np.empty((count, heads * config.head_size), np.float32)

        def by_head(rows: Array) -> Array:
            return rows.reshape(count, -1, config.head_size).swapaxes(0, 1)

        qkv, self.mixed_by_head = by_head(self.qkv), by_head(self.mixed)
        self.q, self.qk, self.kv = qkv[:heads], qkv[: heads + key_heads], qkv[heads:]
        angles = wick.mul(np.arange(start, self.end, dtype=np.float32)[:, None], speeds)
        self.cos, self.sin = wick.cos(angles), wick.sin(angles)

    def keep_last(self, count: int) -> None:
        """Drops the other tokens from the steps that follow the cache's."""
        first = len(self.x) - count
        self.x, self.normed = self.x[first:], self.normed[first:]
        self.hidden, self.mixed = self.hidden[first:], self.mixed[first:]
        self.q, self.mixed_by_head = self.q[:, first:], self.mixed_by_head[:, first:]


class Layer:
    def __init__(self, config: Config, loader: Loader, index: int, cache: Weight) -> None:
        name, width = f"blk.{index}.", config.width
        queries, keys = config.heads * config.head_size, config.key_heads * config.head_size
        sizes = {name + "attn_q": queries, name + "attn_k": keys, name + "attn_v": keys}
        self.attention_norm = loader.vector(name + "attn_norm.weight", width)
        self.qkv = loader.projections(width, sizes)
        self.output = loader.projection(name + "attn_output", queries, width)
        self.feed_forward_norm = loader.vector(name + "ffn_norm.weight", width)
        self.block = load_feed_forward(config, loader, index)
        self.config, self.cache, self.span = config, cache, wick.span(f"layer {index}")
        self.keys, self.values = cache[: config.key_heads], cache[config.key_heads :]
        self.store: Callable[..., object] = wick.cast
        if isinstance(cache, wick.Quantized):
            self.store = wick.quantize
        self.window = config.windows[index]

    def remember(self, b: Batch) -> None:
        """Makes the queries, and adds the keys and values to the cache."""
        wick.rms_norm(b.x, self.attention_norm, self.config.epsilon, out=b.normed)
        for part in self.qkv:
            wick.linear(b.normed, part.weight, part.bias, out=b.qkv[:, part.columns])
        wick.rope(b.qk, b.cos, b.sin, self.config.is_interleaved, out=b.qk)
        self.store(b.kv, out=self.cache[:, b.start : b.end])

    def attend(self, b: Batch) -> None:
        keys, values = self.keys[:, : b.end], self.values[:, : b.end]
        wick.attention(b.q, keys, values, causal=True, window=self.window, out=b.mixed_by_head)
        wick.linear(
            b.mixed, self.output.weight, self.output.bias, epilogue=(wick.add, b.x), out=b.x
        )

    def feed_forward(self, b: Batch) -> None:
        wick.rms_norm(b.x, self.feed_forward_norm, self.config.epsilon, out=b.normed)
        self.block.add_to(b.x, b.normed, b.hidden)


def new_cache(config: Config, context: int, kind: str) -> Weight:
    """Each layer's keys and then its values, in one of NumPy's dtypes or in a format."""
    shape = config.layers, 2 * config.key_heads, context, config.head_size
    format = wick.get_formats().get(kind)
    if format and config.head_size % format.block:
        raise ModelError(
            f"the model's heads have {config.head_size} elements, "
            f"but a cache in {format} needs a multiple of {format.block}"
        )
    cache: Weight = wick.Quantized.zeros(shape, format) if format else np.empty(shape, kind)
    return cache


class Llama:
    """`format` is what float weights are quantized to, or None to leave them as they are stored."""

    @wick.span("load")
    def __init__(
        self,
        checkpoint: Checkpoint,
        format: str | None = None,
        context: int | None = None,
        cache_dtype: str = "float16",
    ) -> None:
        self.config = config = checkpoint.config
        self.context = context or min(config.context, DEFAULT_CONTEXT)
        if self.context > config.context:
            raise ModelError(f"the model's context is {config.context} tokens, not {self.context}")
        self.tokens: list[int] = []  # those that the cache holds
        self.embed = checkpoint.embed
        unscaled = np.array(frequencies(config.rope_base, config.head_size), np.float32)
        self.speeds = wick.div(unscaled, np.array(config.rope_divisors, np.float32))

        self.cache = new_cache(config, self.context, cache_dtype)
        loader = Loader(checkpoint, format)
        self.layers = [Layer(config, loader, i, self.cache[i]) for i in range(config.layers)]
        self.norm = loader.vector("output_norm.weight", config.width)
        if checkpoint.head == "output":
            loader.take("token_embd.weight", config.vocabulary, config.width)
        self.head = loader.projection(checkpoint.head, config.width, config.vocabulary)
        loader.finish()
        self.nbytes = loader.nbytes + self.cache.nbytes

    def rewind(self, prompt: Sequence[int]) -> int:
        """Keeps what the cache shares with the prompt, short of its last token, and counts it."""
        pairs = enumerate(zip(self.tokens, prompt[:-1], strict=False))
        same = next((i for i, (old, new) in pairs if old != new), max(len(prompt) - 1, 0))
        del self.tokens[same:]
        return len(self.tokens)

    def feed(self, tokens: Sequence[int], last: int = 1) -> Array:
        """Reads more tokens, and gives a row of logits for what follows each of the `last` ones."""
        self.check(tokens)
        states = []
        for first in range(0, len(tokens), BATCH):
            some = tokens[first : first + BATCH]
            later = len(tokens) - first - len(some)
            states.append(self.run_layers(some, min(max(last - later, 0), len(some))))
        normed = wick.rms_norm(wick.concat(states, 0), self.norm, self.config.epsilon)
        logits: Array = wick.linear(normed, self.head.weight, self.head.bias)
        return logits

    def run_layers(self, tokens: Sequence[int], wanted: int) -> Array:
        batch = Batch(self.config, self.embed(tokens), len(self.tokens), self.speeds)
        for layer in self.layers:
            with layer.span:
                layer.remember(batch)
                if layer is self.layers[-1]:
                    batch.keep_last(wanted)
                layer.attend(batch)
                layer.feed_forward(batch)
        self.tokens += tokens
        return batch.x

    def check(self, tokens: Sequence[int]) -> None:
        total, vocabulary = len(self.tokens) + len(tokens), self.config.vocabulary
        if not tokens:
            raise ModelError("the prompt has no tokens")
        if total > self.context:
            raise ModelError(
                f"the text has {total} tokens, but the context holds {self.context}; "
                f"this model allows up to {self.config.context}"
            )
        if not 0 <= min(tokens) <= max(tokens) < vocabulary:
            raise ModelError(f"a token is outside the model's vocabulary of {vocabulary}")
