"""Which tokenizers the language model's --save takes, and what it calls them."""

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, processors
from tokenizers.pre_tokenizers import ByteLevel, Digits, Metaspace, Sequence, Split

from llama.errors import ModelError
from llama.gguf_tokenizer import SPLITS
from llama.text import Text
from llama.tokenizer_metadata import metadata_of

BYTES, WORDS = (ByteLevel(add_prefix_space=False, use_regex=each) for each in (False, True))
(QWEN,), (LLAMA,) = SPLITS["qwen2"], SPLITS["llama-bpe"]


def by(pattern):
    return Sequence([Split(Regex(pattern), "isolated"), BYTES])


def describe(split=WORDS, words=(), added="<e>", options=None, **steps):
    tokens = [*sorted(ByteLevel.alphabet()), "aa", "77", *words]
    ids = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(ids, [("a", "a"), ("7", "7")], **options or {}))
    tokenizer.add_special_tokens(["<s>", added])
    for name, step in {"pre_tokenizer": split, **steps}.items():
        setattr(tokenizer, name, step)
    metadata = metadata_of(Text(tokenizer, None, "<s>", "<e>", frozenset()), 264)
    return {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}


def around(template):
    return processors.TemplateProcessing(template, special_tokens=[("<s>", 258), ("<e>", 259)])


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("gpt-2", {}),
        ("gpt-2", {"split": Sequence([WORDS]), "normalizer": normalizers.Sequence([])}),
        ("smollm", {"split": Sequence([Digits(individual_digits=True), WORDS])}),
        ("smollm", {"split": Sequence([Split(Regex(r"\p{N}"), "isolated"), WORDS])}),
        ("qwen2", {"split": by(QWEN), "normalizer": normalizers.NFC()}),
        ("qwen2", {"split": by(QWEN.replace("'s|'t|'re|'ve|'m|'ll|'d", "'(?:[sdmt]|ll|ve|re)"))}),
        ("llama-bpe", {"split": by(LLAMA), "words": ["abc"], "options": {"ignore_merges": True}}),
        ("llama-bpe", {"split": Sequence([Split(Regex(LLAMA), "removed", invert=True), BYTES])}),
    ],
)
def test_it_is_known_however_it_is_spelt(name, parts):
    found = describe(**parts)
    assert (found["pre"], found["add_bos_token"]) == (name, False)


def test_it_may_start_every_text_with_a_token():
    assert describe(post_processor=around("<s> $A"))["add_bos_token"]


@pytest.mark.parametrize(
    ("message", "parts"),
    [
        ("split text", {"split": ByteLevel(add_prefix_space=True)}),
        ("split text", {"split": BYTES}),
        ("split text", {"split": Metaspace()}),
        ("split text", {"split": None}),
        ("split text", {"split": Sequence([Digits(individual_digits=False), WORDS])}),
        ("split text", {"split": Sequence([Digits(individual_digits=True), BYTES])}),
        ("split text", {"split": Sequence([Split(Regex(QWEN), "isolated"), WORDS])}),
        ("split text", {"split": by(LLAMA.replace("{1,3}", "{1,4}"))}),
        ("split text", {"normalizer": normalizers.Lowercase()}),
        ("split text", {"normalizer": normalizers.NFC()}),
        ("split text", {"split": by(QWEN), "normalizer": normalizers.NFKC()}),
        ("plain pairs", {"options": {"end_of_word_suffix": "</w>"}}),
        ("'abc' would", {"words": ["abc"], "options": {"ignore_merges": True}}),
        ("'abc' would", {"words": ["abc"], "split": by(LLAMA)}),
        ("other tokens", {"options": {"dropout": 1.0}}),
        ("other tokens", {"added": AddedToken("<e>", rstrip=True)}),
        ("other tokens", {"post_processor": around("$A <e>")}),
        ("past the model's", {"words": list(map(str, range(100, 105)))}),
    ],
)
def test_one_that_would_give_other_tokens_is_refused(message, parts):
    with pytest.raises(ModelError, match=message):
        describe(**parts)
