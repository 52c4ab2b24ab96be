"""examples/llama against transformers: on SmolLM2, and on small random models for the variants."""

import json
import math
import re
import subprocess
import sys
from collections import Counter

import gguf
import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

import support
import wick
from blocks import random_blocks
from llama import from_safetensors
from llama import model as model_module
from llama.errors import ModelError
from llama.gguf_tokenizer import splitter, text_of
from llama.model import Llama
from llama.sampling import Sampler, generate
from llama.sources import DEFAULT_MODEL, read_checkpoint
from llama.to_gguf import write_gguf
from llama.tokenizer_metadata import metadata_of
from support import ROOT

STORY = """\
The ferry left the harbour at six, before the bakery had opened. Marta stood at the rail and \
counted the boats that were still tied up, as she had done every morning for eleven years. There \
were fewer of them now. Her brother had sold his in the spring and moved to the city, where he \
repaired lifts and wrote long letters about the price of fish.

A compiler reads a program, checks that it makes sense, and writes another program that a machine \
can run. Most of its time goes into making that second program fast. It keeps values in registers, \
moves work out of loops, and throws away whatever is never used.

To make the soup, fry two onions in butter until they are soft. Add the potatoes, cover them with \
water, and let them simmer for twenty minutes. Season with salt and pepper, and serve it hot."""
AWKWARD = "  Héllo,\tit's 12345 火🔥!\n\n\n<|im_end|> x  "
CHAT = [{"role": "user", "content": "Why is the sea salty?"}]


def assert_same_logits(found, wanted):
    assert np.abs(found - wanted).max() < 1e-3 * np.abs(wanted).max()


def typical_error(found, wanted):
    """That of the median token, as rounding may send a few to other experts."""
    return np.median(np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1))


def reference_logits(reference, tokens):
    with torch.no_grad():
        return reference(torch.tensor([tokens])).logits[0].numpy()


def take(count, tokens):
    return [next(tokens) for _ in range(count)]


# The real model


@pytest.fixture(scope="module")
def folder(download):
    return download(DEFAULT_MODEL)


@pytest.fixture(scope="module")
def checkpoint(folder):
    return read_checkpoint(folder)


@pytest.fixture(scope="module")
def reference(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@pytest.fixture(scope="module")
def story(checkpoint, reference):
    tokens = checkpoint.text.encode(STORY)
    return tokens, reference_logits(reference, tokens)


def perplexity(tokens, logits):
    loss = torch.nn.functional.cross_entropy(torch.tensor(logits[:-1]), torch.tensor(tokens[1:]))
    return math.exp(loss)


def test_logits_and_greedy_tokens_match(folder, checkpoint, reference, story):
    model, (tokens, wanted) = Llama(checkpoint, cache_dtype="float32"), story
    assert_same_logits(model.feed(tokens, last=len(tokens)), wanted)

    prompt = checkpoint.text.encode_chat(CHAT)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert prompt == tokenizer.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    found = take(24, generate(model, prompt, Sampler()))
    # Greedy decoding gives these tokens just if each is the likeliest after those before it.
    after_each = reference_logits(reference, prompt + found)[len(prompt) - 1 : -1]
    assert found == after_each.argmax(-1).tolist()


@pytest.mark.parametrize(("format", "bound"), [("q8_0", 0.01), ("q4_k", 0.15)])
def test_quantized_perplexity(checkpoint, story, format, bound, capsys):
    tokens, logits = story
    wanted = perplexity(tokens, logits)
    found = perplexity(tokens, Llama(checkpoint, format).feed(tokens, last=len(tokens)))
    with capsys.disabled():
        print(f"\nperplexity of {len(tokens)} tokens: {found:.3f} in {format}, {wanted:.3f} in f32")
    assert abs(found / wanted - 1) < bound


def test_a_tokenizer_that_transformers_has_saved_again_can_be_saved(folder, checkpoint, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.save_pretrained(tmp_path)
    text = from_safetensors.text_of(tmp_path, {})
    saved = text_of(metadata_of(text, checkpoint.config.vocabulary))
    for each in (STORY, AWKWARD, "a  1\n\n2."):
        assert saved.encode(each) == tokenizer.encode(each)


def test_a_gguf_file_gives_the_same_model(checkpoint, story, tmp_path):
    write_gguf(checkpoint, tmp_path / "model.gguf", None)
    again, (tokens, wanted) = read_checkpoint(tmp_path / "model.gguf"), story
    assert_same_logits(Llama(again, cache_dtype="float32").feed(tokens[:32], 32), wanted[:32])
    (tmp_path / "model.gguf").unlink()  # it is large
    assert again.text.encode(STORY + AWKWARD) == checkpoint.text.encode(STORY + AWKWARD)
    assert again.text.encode_chat(CHAT) == checkpoint.text.encode_chat(CHAT)
    assert "".join(again.text.stream(again.text.encode("火🔥 é"))) == "火🔥 é"
    assert checkpoint.text.stops <= again.text.stops


# Small random models

SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 320}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 128}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
MIXTRAL = {"num_local_experts": 5, "num_experts_per_tok": 2}
QWEN_MOE = {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 32}
QWEN_MOE |= {"shared_expert_intermediate_size": 128}
SLIDING = {"use_sliding_window": True, "sliding_window": 11, "max_window_layers": 1}
VARIANTS = {
    "untied": ("llama", {}),
    "tied": ("llama", {"tie_word_embeddings": True}),
    "biases": ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 32}),
    "linear": ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 4.0}}),
    "llama3": ("llama", {"rope_parameters": LLAMA3 | {"original_max_position_embeddings": 64}}),
    "mistral": ("mistral", {"sliding_window": 11}),
    "qwen2": ("qwen2", {}),
    "partly_sliding": ("qwen2", SLIDING),
    "mixtral": ("mixtral", MIXTRAL),
    "qwen2_moe": ("qwen2_moe", QWEN_MOE),
    "partly_experts": ("qwen2_moe", QWEN_MOE | {"mlp_only_layers": [0], "norm_topk_prob": True}),
}
TOKENS = np.random.default_rng(0).integers(320, size=48).tolist()


def make_model(folder, family="llama", shard_size="1GB", **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES | settings)
    reference = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in reference.parameters():
        parameter.data.normal_(0, 0.3)
    reference.save_pretrained(folder, max_shard_size=shard_size)

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitter("qwen2")
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        [STORY], trainers.BpeTrainer(vocab_size=320, initial_alphabet=alphabet, show_progress=False)
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    return reference


@pytest.fixture
def small(tmp_path):
    make_model(tmp_path)
    return tmp_path


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_from_shards_and_from_gguf(variant, tmp_path, monkeypatch):
    family, settings = VARIANTS[variant]
    wanted = reference_logits(make_model(tmp_path, family, "100KB", **settings), TOKENS)
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    write_gguf(read_checkpoint(tmp_path), tmp_path / "model.gguf", None)
    monkeypatch.setattr(model_module, "BATCH", 16)
    for source in (tmp_path, tmp_path / "model.gguf"):
        model = Llama(read_checkpoint(source), cache_dtype="float32")
        rows = [model.feed(TOKENS[:40], last=20), *(model.feed([each]) for each in TOKENS[40:])]
        assert_same_logits(np.concatenate(rows), wanted[20:])


def test_quantizing_on_load_is_quantizing_into_a_file(small):
    write_gguf(read_checkpoint(small), small / "model.gguf", "q4_k")
    kinds = {each.tensor_type.name for each in gguf.GGUFReader(small / "model.gguf").tensors}
    assert kinds == {"F32", "Q5_0", "Q8_0"}  # as its rows are too short for a K format
    found = Llama(read_checkpoint(small / "model.gguf")).feed(TOKENS)
    wanted = Llama(read_checkpoint(small), "q4_k").feed(TOKENS)
    assert np.linalg.norm(found - wanted) < 0.05 * np.linalg.norm(wanted)


def test_a_gguf_file_of_types_that_have_no_encoder(tmp_path):
    make_model(tmp_path, hidden_size=256, intermediate_size=256, head_dim=16)
    checkpoint, logits = read_checkpoint(tmp_path), []
    names = [name for name in checkpoint.tensors if "ffn_" in name and "norm" not in name]
    formats = map(wick.get_formats().get, "iq1_s iq1_m iq2_xxs iq2_s iq3_xxs iq3_s".split())
    weights = [random_blocks(each, 256, 256) for each in formats]
    for stored in weights, map(wick.dequantize, weights):
        for name, weight in zip(names, stored, strict=True):
            checkpoint.tensors[name] = lambda weight=weight: weight
        write_gguf(checkpoint, tmp_path / "model.gguf", None)
        logits.append(Llama(read_checkpoint(tmp_path / "model.gguf")).feed(TOKENS, len(TOKENS)))
    assert 0 < typical_error(*logits) < 0.05


@pytest.mark.parametrize(("family", "settings"), [("qwen2", {}), ("qwen2_moe", QWEN_MOE)])
def test_a_config_without_layer_types_implies_them(tmp_path, family, settings):
    reference, config = (
        make_model(tmp_path, family, **settings, **SLIDING),
        tmp_path / "config.json",
    )
    config.write_text(json.dumps(json.loads(config.read_text()) | {"layer_types": None}))
    found = Llama(read_checkpoint(tmp_path), cache_dtype="float32").feed(TOKENS, len(TOKENS))
    assert_same_logits(found, reference_logits(reference, TOKENS))


def test_a_quantized_cache(tmp_path):
    wanted = reference_logits(
        make_model(tmp_path, "mistral", head_dim=32, sliding_window=11), TOKENS
    )
    model = Llama(read_checkpoint(tmp_path), cache_dtype="q8_0")
    assert model.cache.format == "q8_0"
    rows = [model.feed(TOKENS[:40], last=40), *(model.feed([each]) for each in TOKENS[40:])]
    assert typical_error(rows[0], wanted[:40]) < 0.02
    assert typical_error(np.concatenate(rows[1:]), wanted[40:]) < 0.02


def test_a_quantized_cache_needs_whole_blocks(small):
    with pytest.raises(ModelError, match="heads have 16 elements, but a cache in q8_0 needs"):
        Llama(read_checkpoint(small), cache_dtype="q8_0")


def test_experts_are_quantized_but_not_their_router(tmp_path):
    def kinds(name):
        return {each.name: each.tensor_type for each in gguf.GGUFReader(tmp_path / name).tensors}

    reference = make_model(tmp_path, "qwen2_moe", **QWEN_MOE)
    write_gguf(read_checkpoint(tmp_path), tmp_path / "plain.gguf", None)
    write_gguf(read_checkpoint(tmp_path), tmp_path / "saved.gguf", "q8_0")
    support.command("quantize", "plain.gguf", "made.gguf", "--format", "q8_0", cwd=tmp_path)
    assert kinds("saved.gguf") == kinds("made.gguf")
    assert kinds("saved.gguf")["blk.0.ffn_up_exps.weight"].name == "Q8_0"
    wanted = reference_logits(reference, TOKENS)
    for source, format in ((tmp_path, "q8_0"), (tmp_path / "saved.gguf", None)):
        found = Llama(read_checkpoint(source), format).feed(TOKENS, last=len(TOKENS))
        assert typical_error(found, wanted) < 0.03


def test_an_expert_that_is_missing_is_refused(tmp_path):
    make_model(tmp_path, "mixtral", **MIXTRAL)
    tensors = load_file(tmp_path / "model.safetensors")
    del tensors["model.layers.1.block_sparse_moe.experts.2.w3.weight"]
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match=r"an expert of blk\.1\.ffn_up_exps\.weight is missing"):
        Llama(read_checkpoint(tmp_path))


def test_the_cache_is_reused_and_generation_ends_with_the_context(small):
    model, fresh = (Llama(read_checkpoint(small), context=24) for _ in range(2))
    assert len(list(generate(model, TOKENS[:20], Sampler()))) == 5
    prompt = TOKENS[:10] + TOKENS[30:35]
    assert model.rewind(prompt) == 10
    assert list(generate(model, prompt, Sampler())) == list(generate(fresh, prompt, Sampler()))
    with pytest.raises(ModelError, match="48 tokens, but the context holds 24"):
        next(generate(model, TOKENS, Sampler()))
    with pytest.raises(ModelError, match="context is 128 tokens, not 129"):
        Llama(read_checkpoint(small), context=129)


@pytest.mark.parametrize(
    ("settings", "chances"),
    [
        ({"temperature": 1}, [0.1, 0.4, 0.2, 0.3]),
        ({"temperature": 0.5}, [1 / 30, 16 / 30, 4 / 30, 9 / 30]),
        ({"temperature": 1, "top_k": 2}, [0, 4 / 7, 0, 3 / 7]),
        ({"temperature": 1, "top_p": 0.8}, [0, 4 / 9, 2 / 9, 3 / 9]),
        ({"temperature": 1e-40}, [0, 1, 0, 0]),
    ],
)
def test_sampling(settings, chances):
    sampler, logits = Sampler(**settings, seed=1), np.log(np.float32([0.1, 0.4, 0.2, 0.3]))
    counts = Counter(sampler.choose(logits) for _ in range(2000))
    assert [counts[token] / 2000 for token in range(4)] == pytest.approx(chances, abs=0.03)
    assert all(chances[token] > 0 for token in counts)


def test_a_sentencepiece_vocabulary_merges_by_score():
    pieces = ["<unk>", "<s>", "</s>", "<0xC3>", "<0xA9>", "▁", "a", "b", "c", "ab", "bc", "▁a"]
    given = {"model": "llama", "tokens": pieces, "bos_token_id": 1, "eos_token_id": 2}
    given |= {"scores": [0] * 9 + [-2, -1, -3], "token_type": [2, 3, 3, 6, 6] + [1] * 7}
    text = text_of({f"tokenizer.ggml.{name}": value for name, value in given.items()})
    tokens = text.encode("abc abé")
    assert [pieces[each] for each in tokens] == "<s> ▁a bc ▁ ab <0xC3> <0xA9>".split()
    assert "".join(text.stream(tokens)) == "abc abé"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gemma"}, "model_type is 'gemma'"),
        ({"hidden_act": "gelu"}, "hidden_act is 'gelu'"),
        ({"rope_scaling": {"type": "yarn", "factor": 2}}, "rope scaling is 'yarn'"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor is 0.5"),
        ({"num_hidden_layers": 1}, "cannot use: blk.1."),
        ({"num_hidden_layers": 3}, "no tensor blk.2."),
        ({"intermediate_size": 64}, r"has shape \(96, 64\)"),
    ],
)
def test_a_config_that_it_cannot_follow_is_refused(small, change, message):
    config = small / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        Llama(read_checkpoint(small))


def test_damaged_files_are_refused(small):
    weights, as_gguf = small / "model.safetensors", small / "model.gguf"
    write_gguf(read_checkpoint(small), as_gguf, None)
    tensors = load_file(weights)
    del tensors["lm_head.weight"]
    save_file(tensors, weights)
    with pytest.raises(ModelError, match="no tensor lm_head"):
        read_checkpoint(small)
    for source, file in ((small, weights), (as_gguf, as_gguf)):
        for size in (file.stat().st_size - 100, 2000, 0):
            file.write_bytes(file.read_bytes()[:size])
            with pytest.raises(ModelError, match="is cut short"):
                read_checkpoint(source)


def test_the_command(small):
    def command(*words, **options):
        line = [sys.executable, "-X", "importtime", ROOT / "examples/llama", "--model", small]
        return subprocess.run([*line, *words], capture_output=True, text=True, **options)

    (small / "chat_template.jinja").write_text("{% for m in messages %}{{ m.content }}{% endfor %}")
    checkpoint = read_checkpoint(small)
    prompt = checkpoint.text.encode("The ferry")
    tokens = take(5, generate(Llama(checkpoint, "q8_0"), prompt, Sampler(0.7, 40, 0.9, seed=3)))
    done = command("--seed=3", "--max-tokens=5", input="The ferry\nAnd then?\n")
    reply = "".join(checkpoint.text.stream(tokens, prompt)) + "\n"
    assert done.stdout.startswith(re.sub("\r\n?", "\n", reply))  # as text is read
    assert done.stderr.count("reply: 5 tokens") == 2
    assert "torch" not in done.stderr

    done = command(STORY)
    assert done.returncode == 1
    assert "but the context holds 128" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("format", ["q4_0", "q4_k", "q8_0"])
def test_saving_chooses_the_formats_that_the_command_does(tmp_path, is_tied, format):
    def kinds(name):
        return {each.name: each.tensor_type for each in gguf.GGUFReader(tmp_path / name).tensors}

    make_model(tmp_path, tie_word_embeddings=is_tied)
    write_gguf(read_checkpoint(tmp_path), tmp_path / "plain.gguf", None)
    write_gguf(read_checkpoint(tmp_path), tmp_path / "saved.gguf", format)
    support.command("quantize", "plain.gguf", "made.gguf", "--format", format, cwd=tmp_path)
    assert kinds("saved.gguf") == kinds("made.gguf")


def test_saving_keeps_the_model_and_links_and_permissions(small):
    def save(model, output):
        line = [sys.executable, ROOT / "examples/llama", "--model", model, "--save", output]
        return subprocess.run(line, capture_output=True, text=True, cwd=small).stderr

    (small / "real.gguf").touch(0o600)
    (small / "link.gguf").symlink_to("real.gguf")
    assert save(".", "link.gguf") == ""
    assert (small / "link.gguf").is_symlink()
    assert (small / "real.gguf").stat().st_mode & 0o777 == 0o600
    before = {path: path.read_bytes() for path in small.iterdir()}
    assert "would replace the input" in save("real.gguf", "link.gguf")
    assert "would replace the input" in save(small, "model.safetensors")
    assert before == {path: path.read_bytes() for path in small.iterdir()}
