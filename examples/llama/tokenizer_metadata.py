"""Describes a tokenizer as GGUF's metadata, if that can be done without changing its tokens.

One tokenizer can be spelt in many ways, and `transformers` spells it anew whenever it saves one. So
it is known by what it does to some awkward texts.
"""

import itertools
import json
import unicodedata
from collections.abc import Iterator
from typing import Any

from gguf import TokenType
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import PreTokenizer

from llama.errors import ModelError
from llama.gguf_tokenizer import SPLITS, splitter, text_of
from llama.text import Text

# One of each kind of character that some way of splitting or normalizing tells apart.
CHARACTERS = (
    "aZ7 \t\n\r.'/_$\xa0\xe9\N{COMBINING ACUTE ACCENT}\N{LATIN SMALL LIGATURE FI}"
    "\N{ARABIC-INDIC DIGIT ONE}\N{VULGAR FRACTION ONE HALF}\N{CJK UNIFIED IDEOGRAPH-706B}\N{FIRE}"
)
CONTRACTIONS = "it's don't we're I've I'm he'll she'd"
PROBES = (
    *map("".join, itertools.product(CHARACTERS, repeat=3)),
    *(f"x{each * length}y" for each in CHARACTERS for length in (4, 5, 7, 40)),
    *(f"{CONTRACTIONS} {CONTRACTIONS.upper()}", "camelCase HTTPServer x = f(a[0], 3.14159);"),
)


def probes_for(name: str) -> list[str]:
    """Qwen2 composes accents first and llama.cpp does not, so either is taken for it."""
    return [unicodedata.normalize("NFC", each) if name == "qwen2" else each for each in PROBES]


def pieces(split: PreTokenizer | None, text: str) -> list[str]:
    return [piece for piece, _ in split.pre_tokenize_str(text)] if split else [text]


def name_of_split(tokenizer: Tokenizer) -> str:
    normalize = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
    for name in SPLITS:
        own, known = tokenizer.pre_tokenizer, splitter(name)
        if all(pieces(own, normalize(each)) == pieces(known, each) for each in probes_for(name)):
            return name
    raise ModelError(
        f"only tokenizers that split text as these do can be saved: {', '.join(SPLITS)}"
    )


def merges_of(tokenizer: Tokenizer) -> list[str]:
    model = json.loads(tokenizer.to_str())["model"]
    if model["type"] != "BPE" or model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
        raise ModelError("only a tokenizer that merges plain pairs of bytes (BPE) can be saved")
    return [" ".join(pair) for pair in model["merges"]]


def differences(own: Tokenizer, saved: Tokenizer, name: str) -> Iterator[str]:
    """The texts, and the words of the vocabulary, for which they give other tokens."""
    added = [each.content for each in own.get_added_tokens_decoder().values()]
    sample = probes_for(name)[::23]  # they split all of these alike
    for text in (*sample, *(f"a {each} b{each}c" for each in added)):
        if own.encode(text).ids != saved.encode(text).ids:
            yield text
    for word in sorted(own.get_vocab().keys() - added):
        ids, saved_ids = (
            [token.id for token in each.model.tokenize(word)] for each in (own, saved)
        )
        if ids != saved_ids:
            yield word


def metadata_of(text: Text, vocabulary: int) -> dict[str, Any]:
    tokenizer, name = text.tokenizer, name_of_split(text.tokenizer)
    tokens = [tokenizer.id_to_token(index) for index in range(vocabulary)]
    kinds = [TokenType.NORMAL if token else TokenType.UNUSED for token in tokens]
    for index, added in tokenizer.get_added_tokens_decoder().items():
        if index >= vocabulary:
            raise ModelError(f"the token {added.content!r} is past the model's {vocabulary}")
        kinds[index] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED
    given: dict[str, Any] = {
        "model": "gpt2",
        "pre": name,
        "tokens": [token or f"[PAD{index}]" for index, token in enumerate(tokens)],
        "token_type": kinds,
        "merges": merges_of(tokenizer),
    }
    for end, token in (("bos", text.bos), ("eos", text.eos)):
        if token and (number := tokenizer.token_to_id(token)) is not None:
            given[f"{end}_token_id"] = number
    given["add_bos_token"] = "bos_token_id" in given and bool(text.encode(""))
    metadata = {f"tokenizer.ggml.{key}": value for key, value in given.items()}
    for example in differences(tokenizer, text_of(metadata).tokenizer, name):
        raise ModelError(f"GGUF cannot hold this tokenizer: {example!r} would get other tokens")
    return metadata
