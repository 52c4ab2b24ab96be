"""Writes a checkpoint as a GGUF file, which llama.cpp runs too."""

from pathlib import Path

import numpy as np
from gguf import GGMLQuantizationType, GGUFValueType, GGUFWriter

import wick
from llama.checkpoint import Checkpoint, Config, Weight
from llama.text import Text
from llama.tokenizer_metadata import metadata_of
from llama.weights import quantize
from saving import draft_of


def write_config(writer: GGUFWriter, config: Config) -> None:
    writer.add_block_count(config.layers)
    writer.add_embedding_length(config.width)
    writer.add_feed_forward_length(config.hidden)
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.key_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_context_length(config.context)
    writer.add_layer_norm_rms_eps(config.epsilon)
    writer.add_rope_freq_base(config.rope_base)
    if window := max((each or 0 for each in config.windows), default=0):
        writer.add_sliding_window(window)
        writer.add_sliding_window_pattern([each is not None for each in config.windows])
    if experts := config.experts:
        writer.add_expert_count(experts.count)
        writer.add_expert_used_count(experts.used)
        writer.add_expert_feed_forward_length(experts.hidden)
        writer.add_expert_shared_feed_forward_length(experts.shared_hidden)
        writer.add_expert_weights_norm(experts.normalizes)
    if any(each != 1 for each in config.rope_divisors):
        writer.add_tensor("rope_freqs.weight", np.array(config.rope_divisors, np.float32))


def write_text(writer: GGUFWriter, text: Text, vocabulary: int) -> None:
    for key, value in metadata_of(text, vocabulary).items():
        kind = GGUFValueType.UINT32 if key.endswith("_id") else GGUFValueType.get_type(value)
        writer.add_key_value(key, value, kind)
    if text.template:
        writer.add_chat_template(text.template)


def interleave(tensor: Weight, head_size: int) -> Weight:
    """Moves the rows that rope pairs next to each other, as GGUF's Llama has them."""
    if isinstance(tensor, wick.Quantized):
        return wick.Quantized(interleave(tensor.data, head_size), tensor.format)
    halves = tensor.reshape(-1, 2, head_size // 2, *tensor.shape[1:])
    return halves.swapaxes(1, 2).reshape(tensor.shape)


def write_tensor(writer: GGUFWriter, name: str, tensor: Weight) -> None:
    if isinstance(tensor, wick.Quantized):
        writer.add_tensor(
            name, tensor.data, raw_dtype=GGMLQuantizationType(tensor.format.gguf_type)
        )
    elif tensor.ndim == 1 or "ffn_gate_inp" in name:
        writer.add_tensor(name, wick.cast(tensor, "f32"))
    elif tensor.dtype.name == "bfloat16":
        writer.add_tensor(name, tensor.view(np.uint8), raw_dtype=GGMLQuantizationType.BF16)
    else:
        writer.add_tensor(name, tensor)


def write_gguf(checkpoint: Checkpoint, path: Path, format: str | None) -> None:
    """The file appears whole or not at all."""
    config = checkpoint.config
    family = "qwen2moe" if config.experts and config.experts.shared_hidden else "llama"
    interleaves = family == "llama" and not config.is_interleaved
    with draft_of(path) as draft:
        writer = GGUFWriter(draft, family)
        write_config(writer, config)
        write_text(writer, checkpoint.text, config.vocabulary)
        for name, read in checkpoint.tensors.items():
            tensor = quantize(read(), format, name, checkpoint.head)
            if interleaves and (".attn_q." in name or ".attn_k." in name):
                tensor = interleave(tensor, config.head_size)
            write_tensor(writer, name, tensor)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
