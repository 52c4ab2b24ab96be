"""examples/llama beside llama.cpp, on the same GGUF files, which llama.cpp quantizes.

Wick's times include all of the example's Python, and llama.cpp's have none.
"""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from models import EXAMPLES, case
from models.memory import resident_growth
from peers.binding import Setting
from peers.case import Memory, Offer

if TYPE_CHECKING:
    from llama.checkpoint import Array
    from llama.model import Llama

sys.path.append(str(EXAMPLES))

PROMPT, REPLY, CONTEXT = 256, 16, 512  # in tokens
RECIPES = {"q4_0": "q4_0", "q8_0": "q8_0", "q4_k_m": "q4_k"}  # llama.cpp's, and the nearest format
TOLERANCE = 0.1  # of the logits' standard deviation, since each side rounds its activations


def gguf_file(recipe: str, peer: Any) -> Path:
    """It is made once, and kept beside the peers. Without llama.cpp, Wick quantizes it."""
    from llama.sources import DEFAULT_MODEL, read_checkpoint
    from llama.to_gguf import write_gguf

    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wick-dev/models"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{Path(DEFAULT_MODEL).name}.{recipe}{'' if peer else '.wick'}.gguf"
    if not path.exists():
        write_gguf(read_checkpoint(DEFAULT_MODEL), floats := path.with_suffix(".floats"), None)
        draft = path.with_suffix(".draft")
        if peer:
            peer.quantize(floats, draft, recipe)
        else:
            write_gguf(read_checkpoint(floats), draft, RECIPES[recipe])
        floats.unlink()
        draft.replace(path)
    return path


def loader(path: Path) -> Callable[[], object]:
    """For the memory that a user's process holds: tokenizer included, and the cache full."""
    import numpy as np

    from llama.model import Llama
    from llama.sources import read_checkpoint

    def load() -> object:
        checkpoint = read_checkpoint(path)
        model = Llama(checkpoint)
        np.asarray(model.cache).fill(0)
        return checkpoint, model

    return load


def feed(model: Llama, kept: int, tokens: list[int], step: int) -> Array:
    del model.tokens[kept:]
    for first in range(0, len(tokens), step):
        logits = model.feed(tokens[first : first + step])
    last: Array = logits[0]
    return last


def offers(recipe: str, is_decoding: bool, setting: Setting) -> list[Offer]:
    from numpy.linalg import norm

    from llama.model import Llama
    from llama.sources import read_checkpoint

    peer: Any = setting.peers.get("llama.cpp")
    path = gguf_file(recipe, peer)
    checkpoint = read_checkpoint(path)
    model = Llama(checkpoint)
    engines = {"wick": partial(feed, model)}
    if peer:
        engines["llama.cpp"] = peer.load(path, CONTEXT, has_flash_attention=False).feed
        engines["llama.cpp -fa"] = peer.load(path, CONTEXT, has_flash_attention=True).feed

    tokens = checkpoint.text.encode(some_text())
    prompt = 0, tokens[:PROMPT], PROMPT
    work = (PROMPT, tokens[PROMPT : PROMPT + REPLY], 1) if is_decoding else prompt
    logits = {}
    for name, engine in engines.items():
        if is_decoding:
            engine(*prompt)
        raw = engine(*work)
        logits[name] = raw - raw.mean()  # softmax ignores the mean, which rounding moves most
        if not norm(logits[name] - logits["wick"]) < TOLERANCE * norm(logits["wick"]):
            raise ValueError(f"the logits of {name} are not Wick's")
    memory = Memory(resident_growth(partial(loader, path)), model.nbytes) if is_decoding else None
    return [
        Offer(name, setting.threads, partial(engine, *work), memory=memory)
        for name, engine in engines.items()
    ]


def some_text() -> str:
    numbers = random.Random(0).choices(range(2, 100), k=PROMPT // 8)
    return " ".join(f"The number that comes after {each} is {each + 1}." for each in numbers)


CASES = [
    *(case(f"llama.{each}.decode{REPLY}", 1.3, partial(offers, each, True)) for each in RECIPES),
    *(case(f"llama.{each}.prompt{PROMPT}", 1.5, partial(offers, each, False)) for each in RECIPES),
]
