"""The second half of a layer: one feed-forward block, or a mixture of experts."""

import wick
from llama.checkpoint import Array, Config, Experts
from llama.weights import Loader


class FeedForward:
    """`name` has {} where each weight's own part goes."""

    def __init__(self, loader: Loader, name: str, width: int, hidden: int) -> None:
        self.up = loader.projection(name.format("up"), width, hidden)
        self.gate = loader.projection(name.format("gate"), width, hidden)
        self.down = loader.projection(name.format("down"), hidden, width)

    def activate(self, normed: Array, hidden: Array | None = None) -> Array:
        up, gate = self.up, self.gate
        found: Array = wick.linear(normed, up.weight, up.bias, out=hidden)
        wick.linear(normed, gate.weight, gate.bias, epilogue=(wick.swiglu, found), out=found)
        return found

    def project(self, hidden: Array, x: Array) -> None:
        wick.linear(hidden, self.down.weight, self.down.bias, epilogue=(wick.add, x), out=x)

    def add_to(self, x: Array, normed: Array, scratch: Array) -> None:
        self.project(self.activate(normed, scratch), x)


class Mixture:
    """A router sends each token to a few experts. Qwen has one more, which sees every token."""

    def __init__(self, loader: Loader, name: str, width: int, experts: Experts) -> None:
        count, hidden = experts.count, experts.hidden
        self.router = loader.projection(name.format("gate_inp"), width, count)
        self.up = loader.experts(name.format("up_exps"), count, width, hidden)
        self.gate = loader.experts(name.format("gate_exps"), count, width, hidden)
        self.down = loader.experts(name.format("down_exps"), count, hidden, width)
        self.experts = experts
        if experts.shared_hidden:
            self.shared = FeedForward(loader, name.format("{}_shexp"), width, experts.shared_hidden)
            self.shared_gate = loader.vector(name.format("gate_inp_shexp.weight"), width)[None]

    def add_to(self, x: Array, normed: Array, scratch: Array) -> None:
        chances = wick.softmax(wick.linear(normed, self.router.weight, self.router.bias))
        shares, chosen = wick.topk(chances, self.experts.used)
        if self.experts.normalizes:
            wick.div(shares, wick.sum(shares, -1, keepdims=True), out=shares)
        hidden = wick.indexed_linear(normed, self.up, chosen)
        wick.swiglu(wick.indexed_linear(normed, self.gate, chosen), hidden, out=hidden)
        results, rows = wick.indexed_linear(hidden, self.down, chosen), x[:, None]
        wick.matmul(shares[:, None], results, epilogue=(wick.add, rows), out=rows)
        if self.experts.shared_hidden:
            share = wick.linear(normed, self.shared_gate, epilogue=wick.sigmoid)
            self.shared.project(wick.mul(self.shared.activate(normed), share), x)


def load_feed_forward(config: Config, loader: Loader, layer: int) -> FeedForward | Mixture:
    """A model with experts may have some layers without."""
    name = f"blk.{layer}.ffn_{{}}"
    if config.experts and name.format("up.weight") not in loader.unread:
        return Mixture(loader, name, config.width, config.experts)
    return FeedForward(loader, name, config.width, config.hidden)
