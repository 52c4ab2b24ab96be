"""A model as it is stored, in the same terms whichever kind of file holds it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

import wick
from llama.errors import ModelError
from llama.text import Text

Array = NDArray[Any]
Weight: TypeAlias = Array | wick.Quantized


@dataclass(frozen=True)
class Experts:
    count: int
    used: int  # by each token
    hidden: int  # the width inside each
    shared_hidden: int  # that of the one which every token uses, or 0 if there is none
    normalizes: bool  # whether a token's shares are scaled to add up to 1

    def __post_init__(self) -> None:
        if not 0 < self.used <= self.count:
            raise ModelError(f"the model gives each token {self.used} of {self.count} experts")


@dataclass(frozen=True)
class Config:
    layers: int
    width: int
    hidden: int  # the width inside a feed-forward block
    heads: int
    key_heads: int
    head_size: int
    vocabulary: int
    context: int
    epsilon: float
    rope_base: float
    rope_divisors: Sequence[float]  # what rope scaling divides each frequency by
    is_interleaved: bool  # whether rope turns neighbours, or one element from each half
    experts: Experts | None
    windows: Sequence[int | None]  # how many keys a query sees in each layer; None for all

    def __post_init__(self) -> None:
        if len(self.windows) != self.layers:
            raise ModelError(
                f"the model has {self.layers} layers, but types for {len(self.windows)}"
            )


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    text: Text

    # By GGUF's names. Nothing is read until it is asked for, nor kept once the caller drops it.
    tensors: dict[str, Callable[[], Weight]]

    # Rows of the embedding table, in f32, straight from the file. So a table that is tied to the
    # output weight is in memory only once, packed.
    embed: Callable[[Sequence[int]], Array]

    is_gguf: bool = False

    @property
    def head(self) -> str:
        """The projection that gives the logits."""
        return "output" if "output.weight" in self.tensors else "token_embd"


def frequencies(base: float, head_size: int) -> list[float]:
    """Of rope, before any scaling, in radians for each position."""
    return [math.pow(base, -index / head_size) for index in range(0, head_size, 2)]
