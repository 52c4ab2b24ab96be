"""examples/embed.py against transformers, and what it says of bad input."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import wick

EXAMPLE = Path(__file__).parents[3] / "examples" / "embed.py"
spec = importlib.util.spec_from_file_location("embed", EXAMPLE)
embed = importlib.util.module_from_spec(spec)
spec.loader.exec_module(embed)

LONG = " ".join(f"Sentence {number} goes on." for number in range(80))
SENTENCES = [
    "A cat sits outside.",
    LONG,
    "",
    "Stocks fell sharply after the central bank's announcement on Tuesday.",
    "A dog sleeps inside.",
    "Ünïcödé, 漢字 and 🙂",
    LONG[:950],
    "The kitten is in the garden.",
]


@pytest.fixture(scope="module")
def folder(download):
    return download(embed.DEFAULT_MODEL)


@pytest.fixture(scope="module")
def encoder(folder):
    return embed.Encoder(str(folder))


@pytest.fixture
def copy(folder, tmp_path):
    """The model's folder, with files that may be replaced."""
    for file in folder.glob("*.*"):
        (tmp_path / file.name).symlink_to(file)
    return tmp_path


def replace(path, content):
    path.unlink(missing_ok=True)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)


def run(*arguments, stdin=b""):
    command = [sys.executable, EXAMPLE, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, check=False)


def test_vectors_match_transformers(folder, encoder):
    import torch
    from transformers import AutoTokenizer, BertModel

    inputs = AutoTokenizer.from_pretrained(folder)(
        SENTENCES, padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    mask = inputs["attention_mask"]
    assert mask.sum(1).max() == 256
    assert mask.sum() > embed.BATCH_TOKENS
    with torch.inference_mode():
        states = BertModel.from_pretrained(folder)(**inputs).last_hidden_state
    expected = torch.nn.functional.normalize((states * mask[..., None]).sum(1)).numpy()
    errors = np.abs(encoder.embed(SENTENCES) - expected).max(1) / np.abs(expected).max(1)
    assert errors.max() < 1e-4


def test_a_vector_does_not_depend_on_the_batch(encoder):
    alone = np.concatenate([encoder.embed([sentence]) for sentence in SENTENCES])
    np.testing.assert_allclose(encoder.embed(SENTENCES), alone, atol=1e-6)


def test_a_long_sentence_loses_its_end(encoder):
    long, longer, shorter = encoder.embed([LONG, LONG + " And then it stops.", LONG[:700]])
    np.testing.assert_allclose(long, longer, atol=1e-6)
    assert np.abs(long - shorter).max() > 1e-3


def test_no_sentences_give_no_rows_and_a_string_is_refused(encoder):
    assert encoder.embed([]).shape == (0, 384)
    with pytest.raises(TypeError, match="list of sentences"):
        encoder.embed("A cat")


def test_halves_load(copy, encoder):
    tensors = load_file(copy / "model.safetensors")
    (copy / "model.safetensors").unlink()
    halves = {name: wick.cast(tensor, "f16") for name, tensor in tensors.items()}
    save_file(halves, copy / "model.safetensors")
    vectors = embed.Encoder(str(copy)).embed(SENTENCES[:1])
    np.testing.assert_allclose(vectors, encoder.embed(SENTENCES[:1]), atol=1e-3)


def test_the_command_ranks_by_likeness_without_torch(folder):
    command = [sys.executable, "-X", "importtime", EXAMPLE, *(SENTENCES[i] for i in (0, 3, 7))]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [line[8:] for line in result.stdout.splitlines()] == [SENTENCES[7], SENTENCES[3]]
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "wick" in imported
    assert "torch" not in imported


def test_the_command_saves_a_vector_for_each_line(folder, encoder, tmp_path):
    result = run("--model", folder, "-o", tmp_path / "vectors", stdin=b"one\r\n\nthree")
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(
        np.load(tmp_path / "vectors"), encoder.embed(["one", "", "three"])
    )


def test_the_output_is_none_of_the_inputs(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (tmp_path / "link.npy").symlink_to(copy / "config.json")
    result = run("--model", copy, "-o", tmp_path / "link.npy", stdin=b"one")
    assert b"would replace the input" in result.stderr
    assert (copy / "config.json").read_bytes() == (folder / "config.json").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["alone"], b"", b"two or more sentences"),
        ([], b"caf\xe9\ntea\n", b"not valid UTF-8"),
        (["--model", "/no/such/folder", "a", "b"], b"", b"/no/such/folder is no folder"),
    ],
)
def test_the_command_names_bad_input(arguments, stdin, message):
    result = run(*arguments, stdin=stdin)
    assert result.returncode > 0
    assert message in result.stderr
    assert b"Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", b"{", "cannot read .*config.json"),
        ("config.json", b"[]", "config.json should hold a JSON object"),
        ("config.json", b"{}", "has no model_type"),
        ("config.json", {"model_type": "mpnet"}, "model_type 'mpnet', but only 'bert'"),
        ("config.json", {"num_hidden_layers": 7}, "cannot read encoder.layer.6"),
        ("config.json", {"num_attention_heads": 7}, "7 heads"),
        ("1_Pooling/config.json", b'{"pooling_mode_mean_tokens": false}', "pooling_mode_mean"),
        ("modules.json", b'[{"type": "models.Dense"}]', "a step models.Dense"),
        ("model.safetensors", b"version https://git-lfs", "cannot read .*model.safetensors"),
        ("tokenizer.json", b"", "cannot read .*tokenizer.json"),
    ],
)
def test_a_model_that_cannot_run_is_refused(copy, name, content, message):
    if isinstance(content, dict):
        content = json.dumps(json.loads((copy / name).read_text()) | content).encode()
    replace(copy / name, content)
    with pytest.raises(embed.ModelError, match=message):
        embed.Encoder(str(copy))
