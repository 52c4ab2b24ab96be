"""llama.cpp as a peer, through bench/peers/llama_cpp.c. It takes part only in `models`."""

import ctypes
import os
import weakref
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int32, c_void_p
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from peers.call import Call
from peers.case import Case, Offer


class Model:
    """A GGUF file that has been loaded, and a cache."""

    def __init__(self, library: ctypes.CDLL, path: Path, *settings: int) -> None:
        self.library = library
        model = c_void_p(library.peer_load(bytes(path)))
        self.session = c_void_p(library.peer_open(model, *settings) if model else None)
        if not self.session:
            raise RuntimeError(f"llama.cpp cannot run {path}")
        weakref.finalize(self, free, library, self.session, model)
        self.vocabulary = library.llama_vocab_n_tokens(
            c_void_p(library.llama_model_get_vocab(model))
        )

    def feed(self, kept: int, tokens: Sequence[int], step: int) -> NDArray[np.float32]:
        """The logits last until the next call."""
        array = (c_int32 * len(tokens))(*tokens)
        logits = self.library.peer_feed(self.session, kept, array, len(tokens), step)
        if not logits:
            raise RuntimeError("llama.cpp failed to decode")
        return np.ctypeslib.as_array(logits, (self.vocabulary,))


def free(library: ctypes.CDLL, session: c_void_p, model: c_void_p) -> None:
    library.peer_close(session)
    library.llama_model_free(model)


class Peer:
    def __init__(self, threads: int) -> None:
        path = Path(os.environ.get("WICK_GGML", "")) / "libllama_peer.so"
        if "WICK_GGML" not in os.environ or not path.exists():
            raise ImportError(f"no {path.name} in WICK_GGML; scripts/peers builds it")
        self.threads, self.library = threads, (library := ctypes.CDLL(str(path)))
        library.peer_load.restype = library.peer_open.restype = c_void_p
        library.llama_model_get_vocab.restype = c_void_p
        library.peer_feed.restype = POINTER(c_float)
        library.peer_quantize.restype = c_bool
        library.llama_version.restype = c_char_p
        library.peer_begin()
        self.version: str = library.llama_version().decode()

    def offers(self, case: Case) -> list[Offer]:
        return []

    def offers_for_call(self, call: Call) -> list[Offer]:
        return []

    def quantize(self, source: Path, target: Path, recipe: str) -> None:
        """`recipe` is q4_0, q8_0 or q4_k_m."""
        if not self.library.peer_quantize(bytes(source), bytes(target), recipe.encode()):
            raise RuntimeError(f"llama.cpp cannot quantize {source}")

    def load(self, path: Path, context: int, has_flash_attention: bool) -> Model:
        return Model(self.library, path, context, self.threads, has_flash_attention)
