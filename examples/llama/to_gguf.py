"""Writes a checkpoint as a GGUF file, which llama.cpp runs too."""

import json
from pathlib import Path

import numpy as np
from gguf import GGMLQuantizationType, GGUFWriter, TokenType

import wick
from llama.checkpoint import Checkpoint, Config, Weight
from llama.errors import ModelError
from llama.gguf_tokenizer import SPLITS
from llama.text import Text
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


def name_of_split(steps: list[dict[str, object]]) -> str:
    for name, pattern in SPLITS.items():
        is_digits = name == "smollm" and steps[0].get("individual_digits")
        if is_digits or steps[0].get("pattern") == {"Regex": pattern}:
            return name
    raise ModelError(f"only the tokenizers of these families can be saved: {', '.join(SPLITS)}")


def write_text(writer: GGUFWriter, text: Text, vocabulary: int) -> None:
    tokenizer = text.tokenizer
    described = json.loads(tokenizer.to_str())
    steps = (described["pre_tokenizer"] or {}).get("pretokenizers", [{}])
    tokens = [tokenizer.id_to_token(index) for index in range(vocabulary)]
    kinds = [TokenType.NORMAL if token else TokenType.UNUSED for token in tokens]
    for index, added in tokenizer.get_added_tokens_decoder().items():
        kinds[index] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(name_of_split(steps))
    writer.add_token_list([token or f"[PAD{index}]" for index, token in enumerate(tokens)])
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in described["model"]["merges"]])
    writer.add_add_bos_token(bool(text.encode("")))
    for end, token in (("bos", text.bos), ("eos", text.eos)):
        if token and (number := tokenizer.token_to_id(token)) is not None:
            writer.add_uint32(f"tokenizer.ggml.{end}_token_id", number)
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
