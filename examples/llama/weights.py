"""Takes a checkpoint's tensors into memory: checked, quantized if asked, and packed."""

import itertools
from dataclasses import dataclass

import numpy as np

import wick
from llama.checkpoint import Array, Checkpoint, Weight
from llama.errors import ModelError

# The formats with blocks of 32 that others fall back to, and their bits a weight.
LADDER = {"q4_0": 4.5, "q5_0": 5.5, "q5_1": 6, "q8_0": 8.5}
Q6_K_BITS = 6.5625


@dataclass(frozen=True)
class Projection:
    weight: wick.Packed
    bias: Array | None
    columns: slice  # its place among the outputs of those that it was loaded with


def bits_of(format: str) -> float:
    known = wick.get_formats()[format]
    return float(8 * known.block_bytes / known.block)


def fallback_of(format: str) -> str:
    """For rows that are not whole blocks: the first that has more bits, or else the last."""
    if format == "iq4_xs":
        return "iq4_nl"  # it has the same levels
    return next((each for each, bits in LADDER.items() if bits > bits_of(format)), "q8_0")


def quantize(weight: Weight, format: str | None, name: str, head: str) -> Weight:
    """Chooses as `wick quantize` does, but leaves alone what is quantized already."""
    if format is None or isinstance(weight, wick.Quantized) or weight.ndim < 2:
        return weight
    if "ffn_gate_inp" in name:
        return weight  # a router is small, and its errors change which experts run
    if name == f"{head}.weight" and bits_of(format) < Q6_K_BITS:
        format = "q6_k"  # errors in the output weight reach the logits undiluted
    if weight.shape[-1] % wick.get_formats()[format].block:
        format = fallback_of(format)
    return (
        weight
        if weight.shape[-1] % wick.get_formats()[format].block
        else wick.quantize(weight, format)
    )


def kind_of(weight: Weight) -> str:
    return str(weight.format if isinstance(weight, wick.Quantized) else weight.dtype.name)


def stack(weights: list[Weight]) -> Weight:
    """They must all be of one kind."""
    first = weights[0]
    if len(weights) == 1:
        return first
    rows: Array = wick.concat([w.data if isinstance(w, wick.Quantized) else w for w in weights], 0)
    return wick.Quantized(rows, first.format) if isinstance(first, wick.Quantized) else rows


class Loader:
    def __init__(self, checkpoint: Checkpoint, format: str | None) -> None:
        self.unread, self.format = dict(checkpoint.tensors), format
        self.head, self.nbytes = checkpoint.head, 0

    def take(self, name: str, *shape: int) -> Weight:
        if name not in self.unread:
            raise ModelError(f"the model has no tensor {name}")
        tensor = self.unread.pop(name)()
        if len(shape) == 1 and tensor.shape == (1, *shape):
            tensor = tensor[0]  # a projection to one number is stored either way
        if tensor.shape != shape:
            raise ModelError(f"{name} has shape {tensor.shape}, but the model's sizes give {shape}")
        return tensor

    def vector(self, name: str, size: int) -> Array:
        vector: Array = wick.cast(self.take(name, size), "f32")
        self.nbytes += vector.nbytes
        return vector

    def projections(self, inputs: int, outputs: dict[str, int]) -> list[Projection]:
        """Products of one input. Neighbours of one kind are stacked, so one call does them all."""
        weights = {}
        for name, size in outputs.items():
            weight = self.take(f"{name}.weight", size, inputs)
            weights[name] = quantize(weight, self.format, f"{name}.weight", self.head)

        def likeness(name: str) -> tuple[str, bool]:
            return kind_of(weights[name]), f"{name}.bias" in self.unread

        result, start = [], 0
        for (_, has_bias), group in itertools.groupby(outputs, likeness):
            names = list(group)
            weight = stack([weights[name] for name in names])
            biases = [self.vector(f"{name}.bias", outputs[name]) for name in names if has_bias]
            bias = np.concatenate(biases) if biases else None
            result.append(
                Projection(wick.pack(weight), bias, slice(start, start + weight.shape[0]))
            )
            start += weight.shape[0]
            self.nbytes += weight.nbytes
        return result

    def projection(self, name: str, inputs: int, outputs: int) -> Projection:
        return self.projections(inputs, {name: outputs})[0]

    def experts(self, name: str, count: int, inputs: int, outputs: int) -> wick.Packed:
        name += ".weight"
        weight = quantize(self.take(name, count, outputs, inputs), self.format, name, self.head)
        self.nbytes += weight.nbytes
        packed: wick.Packed = wick.pack(weight, "indexed_linear")
        return packed

    def finish(self) -> None:
        """A tensor that is left over belongs to some step that this program does not take."""
        if self.unread:
            raise ModelError(
                f"the model has a tensor that this program cannot use: {min(self.unread)}"
            )
