"""Reads a GGUF file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from gguf import GGUFReader, ReaderTensor

import wick
from llama.checkpoint import Array, Checkpoint, Config, Experts, Weight
from llama.errors import ModelError, require
from llama.gguf_tokenizer import text_of

FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


class Reader(GGUFReader):
    """GGUFReader slices a memmap for each token, which takes many seconds for a vocabulary."""

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Array:
        require("byte order", "big" if self.byte_order == "S" else "little", "little")
        return np.ndarray(int(count), dtype, self.data.base, offset)


def map_tensor(path: Path, offset: int, shape: tuple[int, ...], kind: str) -> Weight:
    """Each tensor has a mapping of its own, so its pages go when the last view of it does."""
    data = np.asarray(np.memmap(path, np.uint8, "r", offset, shape))
    return data.view(FLOATS[kind]) if kind in FLOATS else wick.Quantized(data, kind)


def reader_of(path: Path, tensor: ReaderTensor) -> Callable[[], Weight]:
    kind = tensor.tensor_type.name.lower()
    require(f"type of {tensor.name}", kind, *FLOATS, *wick.get_formats())
    return partial(map_tensor, path, tensor.data_offset, tensor.data.view(np.uint8).shape, kind)


def read_header(path: Path) -> tuple[dict[str, Any], dict[str, Callable[[], Weight]]]:
    try:
        reader = Reader(path)
        metadata = {name: field.contents() for name, field in reader.fields.items()}
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise ModelError(f"{path} is cut short, or is no GGUF file: {error}") from error
    require("number of files", metadata.get("split.count") or 1, 1)
    return metadata, {tensor.name: reader_of(path, tensor) for tensor in reader.tensors}


def rope_divisors(given: dict[str, Any], stored: Sequence[float]) -> list[float]:
    kind = given.get("rope.scaling.type", "linear")
    require("rope scaling", kind, "none", "linear")
    require("rope.scaling.attn_factor", given.get("rope.scaling.attn_factor", 1), 1)
    factor = given.get("rope.scaling.factor", given.get("rope.scale_linear"))
    return [each * (factor if factor and kind == "linear" else 1) for each in stored]


def experts_of(given: dict[str, Any], family: str) -> Experts:
    is_qwen, used = family == "qwen2moe", given["expert_used_count"]
    hidden = given["feed_forward_length"]
    usual = hidden // max(used, 1) if is_qwen else hidden
    return Experts(
        count=given["expert_count"],
        used=used,
        hidden=given.get("expert_feed_forward_length", usual),
        shared_hidden=given.get("expert_shared_feed_forward_length", hidden if is_qwen else 0),
        normalizes=given.get("expert_weights_norm", not is_qwen),
    )


def windows_of(given: dict[str, Any]) -> list[int | None]:
    """The pattern says of each layer whether it slides. Or it is n, if every nth does not."""
    slides = given.get("attention.sliding_window_pattern", 0)
    if isinstance(slides, int):
        slides = [slides == 0 or (layer + 1) % slides > 0 for layer in range(given["block_count"])]
    window = given.get("attention.sliding_window") or None
    return [window if each else None for each in slides]


def config_of(metadata: dict[str, Any], vocabulary: int, divisors: list[float] | None) -> Config:
    family = metadata["general.architecture"]
    require("architecture", family, "llama", "qwen2", "qwen2moe")
    given = {name.removeprefix(f"{family}."): value for name, value in metadata.items()}
    heads = given["attention.head_count"]
    head_size = given.get("attention.key_length", given["embedding_length"] // heads)
    require("rope.dimension_count", given.get("rope.dimension_count", head_size), head_size)
    return Config(
        layers=given["block_count"],
        width=given["embedding_length"],
        hidden=given["feed_forward_length"],
        heads=heads,
        key_heads=given.get("attention.head_count_kv", heads),
        head_size=head_size,
        vocabulary=vocabulary,
        context=given["context_length"],
        epsilon=given["attention.layer_norm_rms_epsilon"],
        rope_base=given.get("rope.freq_base", 10000.0),
        rope_divisors=rope_divisors(given, divisors or [1.0] * (head_size // 2)),
        is_interleaved=family == "llama",
        experts=experts_of(given, family) if given.get("expert_count") else None,
        windows=windows_of(given),
    )


def read_gguf(path: Path) -> Checkpoint:
    metadata, tensors = read_header(path)
    if "token_embd.weight" not in tensors:
        raise ModelError(f"{path} is no language model: it has no tensor token_embd.weight")
    table, stored = tensors["token_embd.weight"](), tensors.pop("rope_freqs.weight", None)
    config = config_of(metadata, table.shape[0], stored and np.asarray(stored()).tolist())

    def embed(tokens: Sequence[int]) -> Array:
        rows: Array = wick.cast(wick.index_select(table, np.array(tokens), 0), "f32")
        return rows

    return Checkpoint(config, text_of(metadata), tensors, embed, is_gguf=True)
