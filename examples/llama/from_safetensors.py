"""Reads a folder as the Hugging Face hub has it: config.json, tokenizer.json and safetensors."""

import json
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (it teaches NumPy the name bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

import wick
from llama.checkpoint import Array, Checkpoint, Config, Experts, Weight, frequencies
from llama.errors import ModelError, require
from llama.text import Text

Json = dict[str, Any]

TABLE = "model.embed_tokens.weight"
GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
    "mlp.gate.": "ffn_gate_inp.",
    "block_sparse_moe.gate": "ffn_gate_inp",
    "mlp.shared_expert_gate": "ffn_gate_inp_shexp",
    "mlp.shared_expert.gate_proj": "ffn_gate_shexp",
    "mlp.shared_expert.up_proj": "ffn_up_shexp",
    "mlp.shared_expert.down_proj": "ffn_down_shexp",
    "model.norm": "output_norm",
    "lm_head": "output",
}
EXPERT = r"(blk\.\d+)\.\w+\.experts\.(\d+)\.(w[123]|gate|up|down)(?:_proj)?\.weight"
MIXTRAL_NAMES = {"w1": "gate", "w2": "down", "w3": "up"}


def read_json(path: Path) -> Json:
    """A file that is missing has no settings."""
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise ModelError(f"{path} is not a JSON object: {error}") from error


def rope_divisors(rope: Json, unscaled: list[float]) -> list[float]:
    kind = rope.get("rope_type", rope.get("type", "default"))
    require("rope scaling", kind, "default", "linear", "llama3")
    require("partial_rotary_factor", rope.get("partial_rotary_factor", 1), 1)
    if kind != "llama3":
        return [rope["factor"] if kind == "linear" else 1.0] * len(unscaled)

    def divisor(frequency: float) -> float:
        """Fast pairs are left alone, slow ones are stretched, and those between are blended."""
        turns = rope["original_max_position_embeddings"] * frequency / math.tau
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = min(max((turns - low) / (high - low), 0), 1)
        return float(1 / (kept + (1 - kept) / rope["factor"]))

    return [divisor(frequency) for frequency in unscaled]


def experts_of(given: Json) -> Experts | None:
    if given["model_type"] not in ("mixtral", "qwen2_moe"):
        return None
    is_mixtral = given["model_type"] == "mixtral"
    return Experts(
        count=given["num_local_experts" if is_mixtral else "num_experts"],
        used=given["num_experts_per_tok"],
        hidden=given["intermediate_size" if is_mixtral else "moe_intermediate_size"],
        shared_hidden=0 if is_mixtral else given["shared_expert_intermediate_size"],
        normalizes=is_mixtral or given.get("norm_topk_prob", False),
    )


def windows_of(given: Json) -> list[int | None]:
    family, layers = given["model_type"], range(given["num_hidden_layers"])
    if not given.get("use_sliding_window", family in ("mistral", "mixtral")):
        return [None for _ in layers]
    window = given.get("sliding_window", None if family == "mixtral" else 4096) or None
    edge = given.get("max_window_layers", 28)
    if kinds := given.get("layer_types"):
        for kind in kinds:
            require("layer type", kind, "full_attention", "sliding_attention")
        slides = [kind == "sliding_attention" for kind in kinds]
    elif family == "qwen2_moe":
        slides = [layer < edge and layer % 2 == 0 for layer in layers]
    else:
        slides = [layer >= edge or family != "qwen2" for layer in layers]
    return [window if each else None for each in slides]


def config_of(given: Json) -> Config:
    require("model_type", given["model_type"], "llama", "mistral", "mixtral", "qwen2", "qwen2_moe")
    require("hidden_act", given.get("hidden_act", "silu"), "silu")
    require("quantization_config", given.get("quantization_config"), None)
    rope = given | (given.get("rope_scaling") or given.get("rope_parameters") or {})
    heads, base = given["num_attention_heads"], rope.get("rope_theta", 10000.0)
    head_size = given.get("head_dim") or given["hidden_size"] // heads
    return Config(
        layers=given["num_hidden_layers"],
        width=given["hidden_size"],
        hidden=given["intermediate_size"],
        heads=heads,
        key_heads=given.get("num_key_value_heads") or heads,
        head_size=head_size,
        vocabulary=given["vocab_size"],
        context=given["max_position_embeddings"],
        epsilon=given["rms_norm_eps"],
        rope_base=base,
        rope_divisors=rope_divisors(rope, frequencies(base, head_size)),
        is_interleaved=False,
        experts=experts_of(given),
        windows=windows_of(given),
    )


def text_of(folder: Path, config: Json) -> Text:
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # it raises nothing narrower
        raise ModelError(f"{folder / 'tokenizer.json'} cannot be read: {error}") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    settings = read_json(folder / "tokenizer_config.json")
    template = settings.get("chat_template")
    if (folder / "chat_template.jinja").exists():
        template = (folder / "chat_template.jinja").read_text("utf-8")
    elif isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}.get("default")
    ends = settings.get("bos_token"), settings.get("eos_token")
    bos, eos = (each["content"] if isinstance(each, dict) else each for each in ends)
    ids = (config | read_json(folder / "generation_config.json")).get("eos_token_id")
    stops = {*(ids if isinstance(ids, list) else [ids]), eos and tokenizer.token_to_id(eos)}
    return Text(tokenizer, template, bos, eos, frozenset(s for s in stops if s is not None))


def open_shard(path: Path) -> Any:
    try:
        return safe_open(path, "numpy")
    except SafetensorError as error:
        raise ModelError(f"{path} is cut short, or is no safetensors file: {error}") from error


def read_tensor(path: Path, name: str) -> Array:
    with open_shard(path) as shard:  # closing it lets go of the pages that were read
        require(f"type of {name}", shard.get_slice(name).get_dtype(), "F32", "F16", "BF16")
        tensor: Array = shard.get_tensor(name)
        return tensor


def find_tensors(folder: Path) -> dict[str, Path]:
    index = read_json(folder / "model.safetensors.index.json")
    files = set(index["weight_map"].values()) if index else {"model.safetensors"}
    for file in files:
        if not (folder / file).is_file():
            raise ModelError(f"{folder} has no {file}")
    return {name: folder / file for file in files for name in open_shard(folder / file).keys()}  # noqa: SIM118


def read_experts(name: str, readers: dict[int, Callable[[], Array]]) -> Array:
    matrices = [readers[each]() for each in range(len(readers)) if each in readers]
    if len(matrices) < len(readers) or len({(each.shape, each.dtype) for each in matrices}) > 1:
        raise ModelError(f"an expert of {name} is missing, or is unlike the others")
    return np.stack(matrices)


def readers_of(paths: dict[str, Path]) -> dict[str, Callable[[], Weight]]:
    """By GGUF's names, where one tensor holds a matrix of each of a layer's experts."""
    readers: dict[str, Callable[[], Weight]] = {}
    experts: dict[str, dict[int, Callable[[], Array]]] = {}
    for name, path in paths.items():
        renamed = re.sub("|".join(map(re.escape, GGUF_NAMES)), lambda x: GGUF_NAMES[x[0]], name)
        if expert := re.fullmatch(EXPERT, renamed):
            layer, number, role = expert.groups()
            stack = f"{layer}.ffn_{MIXTRAL_NAMES.get(role, role)}_exps.weight"
            experts.setdefault(stack, {})[int(number)] = partial(read_tensor, path, name)
        elif not name.endswith("rotary_emb.inv_freq"):  # old files store what the config implies
            readers[renamed] = partial(read_tensor, path, name)
    return readers | {name: partial(read_experts, name, each) for name, each in experts.items()}


def read_folder(folder: Path) -> Checkpoint:
    given = read_json(folder / "config.json")
    if not given:
        raise ModelError(f"{folder} has no config.json")
    config, paths = config_of(given), find_tensors(folder)
    is_tied = given.get("tie_word_embeddings", False)
    for needed in (TABLE, *["lm_head.weight"] * (not is_tied)):
        if needed not in paths:
            raise ModelError(f"the model has no tensor {needed}")
    table = open_shard(paths[TABLE]).get_slice(TABLE)

    def embed(tokens: Sequence[int]) -> Array:
        rows: Array = wick.cast(wick.concat([table[each : each + 1] for each in tokens], 0), "f32")
        return rows

    return Checkpoint(config, text_of(folder, given), readers_of(paths), embed)
