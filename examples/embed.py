"""Turns sentences into vectors with a BERT encoder, such as all-MiniLM-L6-v2, and compares them.

    pip install numpy huggingface_hub safetensors tokenizers
    python examples/embed.py "A cat sits outside." "The kitten is in the garden." "Stocks fell."
    python examples/embed.py --output vectors.npy < sentences.txt

Nothing is padded. A batch's tokens are the rows of one matrix, and only attention and pooling
know where a sentence ends.
"""

import argparse
import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

import wick
from saving import draft_of, exit_on_signals, refuse_to_replace

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_TOKENS = 512  # enough to repay reading the weights; more would push results out of the cache

Floats = NDArray[np.float32]


class ModelError(Exception):
    """The model cannot be found, or is not one that this program runs."""


class Run(NamedTuple):
    """Sentences of one length, whose tokens are adjacent rows."""

    rows: slice
    length: int


def find_folder(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model, allow_patterns=["*.json", "model.safetensors"]))
    except Exception as error:  # the client has no one class for its failures
        raise ModelError(f"{model} is no folder, and the hub did not give it: {error}") from error


def read_json(path: Path, kind: type = dict, is_optional: bool = False) -> Any:
    try:
        content = kind() if is_optional and not path.exists() else json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read {path}: {error}") from error
    if not isinstance(content, kind):
        raise ModelError(f"{path} should hold a JSON {'object' if kind is dict else 'array'}")
    return content


def read_tensor(folder: Path, name: str) -> Floats:
    """The file is mapped for one tensor at a time, so that its pages don't stay resident."""
    path = folder / "model.safetensors"
    try:
        with safe_open(path, "numpy") as file:
            tensor: Floats = file.get_tensor(name)
    except (OSError, SafetensorError, TypeError) as error:
        raise ModelError(f"cannot read {name} from {path}: {error}") from error
    return tensor if tensor.dtype == np.float32 else wick.cast(tensor, "f32")


class Linear:
    """One product, with the outputs of all the named ones side by side."""

    def __init__(self, folder: Path, *names: str) -> None:
        self.weight = wick.pack(wick.concat([read_tensor(folder, f"{n}.weight") for n in names], 0))
        self.bias = wick.concat([read_tensor(folder, f"{n}.bias") for n in names], 0)

    def __call__(self, x: Floats, epilogue: Any = None, out: Floats | None = None) -> Floats:
        result: Floats = wick.linear(x, self.weight, self.bias, epilogue=epilogue, out=out)
        return result


class Norm:
    def __init__(self, folder: Path, name: str, eps: float) -> None:
        self.weight = read_tensor(folder, f"{name}.LayerNorm.weight")
        self.bias = read_tensor(folder, f"{name}.LayerNorm.bias")
        self.eps = eps

    def apply(self, x: Floats) -> None:
        wick.layer_norm(x, self.weight, self.bias, self.eps, out=x)


class Layer:
    def __init__(self, folder: Path, name: str, heads: int, eps: float) -> None:
        self.heads = heads
        self.qkv = Linear(
            folder, *(f"{name}.attention.self.{n}" for n in ("query", "key", "value"))
        )
        self.mix = Linear(folder, f"{name}.attention.output.dense")
        self.mix_norm = Norm(folder, f"{name}.attention.output", eps)
        self.up = Linear(folder, f"{name}.intermediate.dense")
        self.down = Linear(folder, f"{name}.output.dense")
        self.down_norm = Norm(folder, f"{name}.output", eps)

    def attend(self, x: Floats, runs: list[Run]) -> Floats:
        qkv, attended = self.qkv(x), np.empty_like(x)
        dim = x.shape[1] // self.heads
        for rows, length in runs:
            q, k, v = qkv[rows].reshape(-1, length, 3, self.heads, dim).transpose(2, 0, 3, 1, 4)
            out = attended[rows].reshape(-1, length, self.heads, dim).swapaxes(1, 2)
            wick.attention(q, k, v, out=out)
        return attended

    def apply(self, x: Floats, runs: list[Run]) -> None:
        self.mix(self.attend(x, runs), (wick.add, x), out=x)
        self.mix_norm.apply(x)
        self.down(self.up(x, wick.gelu), (wick.add, x), out=x)
        self.down_norm.apply(x)


def read_config(folder: Path) -> dict[str, Any]:
    """The encoder's settings, once it is clear that they and the pooling are the ones used here."""
    config: dict[str, Any] = read_json(folder / "config.json")
    settings = config | read_json(folder / "1_Pooling" / "config.json", is_optional=True)
    for key, wanted in (
        ("model_type", "bert"),
        ("hidden_act", "gelu"),
        ("position_embedding_type", "absolute"),
        ("pooling_mode", "mean"),
        ("pooling_mode_mean_tokens", True),
    ):
        if settings.get(key, wanted) != wanted:
            raise ModelError(f"{folder} has {key} {settings[key]!r}, but only {wanted!r} is run")
    for key in ("model_type", "num_hidden_layers", "num_attention_heads", "layer_norm_eps"):
        if key not in config:
            raise ModelError(f"{folder / 'config.json'} has no {key}")
    for module in read_json(folder / "modules.json", list, is_optional=True):
        if not module["type"].endswith(("Transformer", "Pooling", "Normalize")):
            raise ModelError(f"{folder} has a step {module['type']}, which is not run")
    return config


def read_tokenizer(folder: Path, positions: int) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # it raises nothing narrower
        raise ModelError(f"cannot read {folder / 'tokenizer.json'}: {error}") from error
    trained = read_json(folder / "sentence_bert_config.json", is_optional=True)
    tokenizer.enable_truncation(min(trained.get("max_seq_length") or positions, positions))
    tokenizer.no_padding()
    return tokenizer


def batches(tokens: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """The sentences' numbers, by length, so that equal ones share a call of attention."""
    batch: list[int] = []
    rows = 0
    for number in sorted(range(len(tokens)), key=lambda number: len(tokens[number])):
        if batch and rows + len(tokens[number]) > BATCH_TOKENS:
            yield batch
            batch, rows = [], 0
        batch.append(number)
        rows += len(tokens[number])
    if batch:
        yield batch


def find_runs(tokens: Sequence[Sequence[int]]) -> list[Run]:
    runs, start = [], 0
    for length, equals in itertools.groupby(map(len, tokens)):
        end = start + sum(equals)
        runs.append(Run(slice(start, end), length))
        start = end
    return runs


class Encoder:
    """`model` is a folder, or a name on the Hugging Face hub."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.folder = folder = find_folder(model)
        config = read_config(folder)
        eps, heads = config["layer_norm_eps"], config["num_attention_heads"]
        self.words, self.positions, kinds = (
            read_tensor(folder, f"embeddings.{name}_embeddings.weight")
            for name in ("word", "position", "token_type")
        )
        if heads < 1 or self.words.shape[1] % heads:
            raise ModelError(f"{heads} heads cannot share a width of {self.words.shape[1]}")
        wick.add(self.positions, kinds[0], out=self.positions)  # a lone sentence is all one type
        self.norm = Norm(folder, "embeddings", eps)
        self.layers = [
            Layer(folder, f"encoder.layer.{number}", heads, eps)
            for number in range(config["num_hidden_layers"])
        ]
        self.tokenizer = read_tokenizer(folder, len(self.positions))

    def embed(self, sentences: Sequence[str]) -> Floats:
        """A row of length 1 for each sentence. One with too many tokens loses its end."""
        if isinstance(sentences, str):
            raise TypeError("embed takes a list of sentences, not one string")
        return self.embed_tokens([self.tokenizer.encode(sentence).ids for sentence in sentences])

    def embed_tokens(self, tokens: Sequence[Sequence[int]]) -> Floats:
        means = np.empty((len(tokens), self.words.shape[1]), np.float32)
        for batch in batches(tokens):
            means[batch] = self.mean_states([tokens[number] for number in batch])
        lengths = wick.sqrt(wick.sum(wick.sqr(means), 1, keepdims=True))
        wick.div(means, wick.maximum(lengths, 1e-12), out=means)
        return means

    def mean_states(self, tokens: Sequence[Sequence[int]]) -> Floats:
        runs = find_runs(tokens)
        x: Floats = wick.index_select(self.words, np.concatenate(tokens), 0)
        sentences = [x[rows].reshape(-1, length, x.shape[1]) for rows, length in runs]
        for equals in sentences:
            wick.add(equals, self.positions[: equals.shape[1]], out=equals)
        self.norm.apply(x)
        for layer in self.layers:
            layer.apply(x, runs)
        means: Floats = wick.concat([wick.mean(equals, 1) for equals in sentences], 0)
        return means


def save(vectors: Floats, path: Path, folder: Path) -> None:
    model = [folder / "model.safetensors", *folder.rglob("*.json")]
    refuse_to_replace(path, [Path("/dev/stdin"), *model])
    exit_on_signals()
    with draft_of(path) as draft, draft.open("wb") as file:
        np.save(file, vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description="Ranks sentences by their likeness to the first.")
    parser.add_argument("sentences", nargs="*", help="by default, the lines of standard input")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a folder, or a name on the hub")
    parser.add_argument("--output", "-o", type=Path, help="saves the vectors as .npy instead")
    options = parser.parse_args()
    try:
        sentences = options.sentences or [line.rstrip("\r\n") for line in sys.stdin]
        "".join(sentences).encode()
    except UnicodeError:
        parser.error("the sentences are not valid UTF-8")
    if len(sentences) < 2 and not options.output:
        parser.error("give two or more sentences to compare, or --output")
    try:
        encoder = Encoder(options.model)
        vectors = encoder.embed(sentences)
        if options.output:
            save(vectors, options.output, encoder.folder)
            return
    except (ModelError, wick.Error, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    likenesses, order = wick.topk(wick.matmul(vectors[1:], vectors[0]), len(sentences) - 1)
    for likeness, number in zip(likenesses, order, strict=True):
        print(f"{likeness:6.3f}  {sentences[number + 1]}")


if __name__ == "__main__":
    main()
