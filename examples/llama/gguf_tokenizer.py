"""Builds a tokenizer from a GGUF file's metadata."""

from typing import Any

from gguf import TokenType
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers
from tokenizers.models import BPE
from tokenizers.processors import TemplateProcessing

from llama.errors import require
from llama.text import Text

SPACE = "\N{LOWER ONE EIGHTH BLOCK}"  # as SentencePiece writes it

# A file names the way that text is split before merging, but doesn't describe it.
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|%s"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
SPLITS = {
    "gpt-2": [GPT2_WORDS],
    "smollm": [r"\p{N}", GPT2_WORDS],
    "llama-bpe": [WORDS % r"\p{N}{1,3}"],
    "qwen2": [WORDS % r"\p{N}"],
}

# Some files name only one of the tokens that end a reply.
ENDS = ("<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>")


def splitter(name: str) -> pre_tokenizers.PreTokenizer:
    steps = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in SPLITS[name]]
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return pre_tokenizers.Sequence([*steps, as_bytes])


def byte_level(given: dict[str, Any], ids: dict[str, int]) -> Tokenizer:
    name = given["pre"]
    require("pre-tokenizer", name, *SPLITS)
    merges = [tuple(merge.split(" ")) for merge in given["merges"]]
    tokenizer = Tokenizer(BPE(ids, merges, ignore_merges=name == "llama-bpe"))
    if name == "qwen2":
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = splitter(name)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def sentence_piece(given: dict[str, Any], ids: dict[str, int]) -> Tokenizer:
    """It lists no merges: any two pieces that make a third may merge, the best scored first."""
    pieces = sorted(ids, key=lambda piece: -given["scores"][ids[piece]])
    pairs = ((piece[:cut], piece[cut:]) for piece in pieces for cut in range(1, len(piece)))
    merges = [(left, right) for left, right in pairs if left in ids and right in ids]
    tokenizer = Tokenizer(BPE(ids, merges, byte_fallback=True))
    prefix = SPACE if given.get("add_space_prefix", True) else ""
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend(prefix), normalizers.Replace(" ", SPACE)]
    )
    steps = [decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=len(prefix))])
    return tokenizer


def text_of(metadata: dict[str, Any]) -> Text:
    given = {name.removeprefix("tokenizer.ggml."): value for name, value in metadata.items()}
    require("tokenizer", given.get("model"), "gpt2", "llama")
    tokens, is_bytes = given["tokens"], given["model"] == "gpt2"
    ids = {token: index for index, token in enumerate(tokens)}
    tokenizer = (byte_level if is_bytes else sentence_piece)(given, ids)
    special = TokenType.CONTROL, TokenType.UNKNOWN
    tokenizer.add_tokens(
        [
            AddedToken(token, special=kind in special, normalized=False)
            for token, kind in zip(tokens, given["token_type"], strict=True)
            if kind in (*special, TokenType.USER_DEFINED)
        ]
    )
    bos, eos, eot = (given.get(f"{end}_token_id") for end in ("bos", "eos", "eot"))
    if given.get("add_bos_token", not is_bytes or given["pre"] == "llama-bpe"):
        tokenizer.post_processor = TemplateProcessing("bos $A", special_tokens=[("bos", bos)])
    stops = frozenset(each for each in (eos, eot, *map(ids.get, ENDS)) if each is not None)
    ends = (None if index is None else tokens[index] for index in (bos, eos))
    return Text(tokenizer, metadata.get("tokenizer.chat_template"), next(ends), next(ends), stops)
