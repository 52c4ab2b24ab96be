"""`wick run` and `wick quantize`, whose output the formats' own libraries must read."""

import filecmp
import json
import os
import pty
import re
import resource
import signal
import subprocess

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from support import BUILD, ROOT, command

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((3, 256), np.float32)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def gguf_tensors(path):
    return {each.name: each for each in gguf.GGUFReader(path).tensors}


def load_shards(path):
    with open(path) as index:
        shards = json.load(index)["weight_map"]
    return {name: load_file(shard)[name] for name, shard in shards.items()}


@pytest.mark.parametrize(
    ("path", "load"),
    [
        ("out.npz", np.load),
        ("OUT.SafeTensors", load_file),
        ("out.safetensors.index.json", load_shards),
        ("out.gguf", lambda path: {name: x.data for name, x in gguf_tensors(path).items()}),
    ],
)
def test_several_outputs_go_to_one_container(path, load):
    command("run", "topk", "x.npy", "k=2", "-o", path)
    found = load(path)
    assert np.array_equal(found["values"], -np.sort(-X)[:, :2])
    assert np.array_equal(found["indices"], np.argsort(-X)[:, :2])


def test_numbers_conversions_and_ones_own_ops():
    command("run", "mul", "x.npy@f64", "2", "-o", "out.npy")
    assert np.array_equal(np.load("out.npy"), 2 * X.astype(np.float64))
    command("run", "snake", ROOT / "examples/ops/snake.lua", "x.npy", "1", "-o", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), X + np.sin(X) ** 2, atol=1e-6)
    command("run", "linear", "x.npy", "x.npy@q8_0", "-o", "out.npy")
    assert np.linalg.norm(np.load("out.npy") - X @ X.T) < 0.01 * np.linalg.norm(X @ X.T)


def test_results_are_printed_and_large_ones_abridged():
    np.save("small.npy", np.array([[1, -20], [300, 4]], np.int32))
    assert re.findall(r"-?\d+", command("run", "neg", "small.npy"))[-4:] == [
        "-1",
        "20",
        "-300",
        "-4",
    ]
    np.save("large.npy", np.arange(5000))
    short, whole = (
        command("inspect", "large.npy:array"),
        command("run", "abs", "large.npy", "--all"),
    )
    assert "..." in short
    assert "4999" in short
    assert "2500" not in short
    assert "2500" in whole


def test_the_input_may_be_the_output():
    command("run", "neg", "x.npy", "-o", "x.npy")
    assert np.array_equal(np.load("x.npy"), -X)


def test_a_full_disk_leaves_the_old_file():
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    text = command("run", "neg", "x.npy", "-o", "x.npy", status=1, preexec_fn=limit)
    assert "File too large" in text
    assert os.listdir() == ["x.npy"]
    assert np.array_equal(np.load("x.npy"), X)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_output(number):
    """The first output is on the disk, and the second is a pipe that is full."""
    np.save("large.npy", np.zeros(1 << 17, np.float32))
    os.mkfifo("pipe.npy")
    line = [BUILD / "bin/wick", "run", "topk", "large.npy", f"k={1 << 17}"]
    with (
        subprocess.Popen(
            [*line, "-o", "x.npy", "-o", "pipe.npy"],
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        ) as process,
        open("pipe.npy", "rb") as pipe,
    ):
        process.send_signal(number)
        pipe.read()
    assert process.returncode == -number
    assert sorted(os.listdir()) == ["large.npy", "pipe.npy", "x.npy"]
    assert np.array_equal(np.load("x.npy"), X)


@pytest.fixture
def model():
    shapes = {"wide": (8, 256), "head": (4, 256), "narrow": (8, 96), "odd": (8, 50), "norm": (256,)}
    tensors = {f"{k}.weight": RANDOM.standard_normal(v, np.float32) for k, v in shapes.items()}
    writer = gguf.GGUFWriter("model.gguf", "llama")
    writer.add_token_list(["a", "火", ""])
    writer.add_token_scores([0.5, 1.0, -2.0])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_bool("flag", True)
    for name, array in tensors.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return tensors


def metadata(path):
    fields = gguf.GGUFReader(path).fields.items()
    return {k: b"".join(map(bytes, v.parts)) for k, v in fields if not k.startswith("GGUF.")}


def test_quantizing_in_place_chooses_formats_and_keeps_metadata(model):
    before = metadata("model.gguf")
    flags = ["--format", "q4_k", "--tensor", "head.*=q8_0", "--verbose"]
    text = command("quantize", "model.gguf", "model.gguf", *flags)
    after = gguf_tensors("model.gguf")
    kinds = ["Q4_K", "Q8_0", "Q5_0", "F32", "F32"]
    assert [each.tensor_type.name for each in after.values()] == kinds
    assert before.items() <= metadata("model.gguf").items()
    for name, bound in [("wide", 0.08), ("head", 0.006), ("narrow", 0.05), ("odd", 0), ("norm", 0)]:
        tensor, wanted = after[f"{name}.weight"], model[f"{name}.weight"]
        decoded = gguf.dequantize(tensor.data, tensor.tensor_type)
        error = np.linalg.norm(decoded - wanted) / np.linalg.norm(wanted)
        assert error <= bound
        if bound:
            printed = re.search(rf"([\d.]+)%  {name}\.weight", text)
            assert float(printed[1]) == pytest.approx(100 * error, abs=0.01)

    command("quantize", "model.gguf", "again.gguf", "--format", "f32")
    wide = after["wide.weight"]
    decoded = gguf.dequantize(wide.data, wide.tensor_type)
    assert np.array_equal(gguf_tensors("again.gguf")["wide.weight"].data, decoded)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--format", "q8_0"], 1, "tensor 'bad'"),
        (["--format", "q9"], 2, "q9"),
        (["--format", "f16", "--tensor", "absent=f32"], 1, "no tensor's name matches 'absent'"),
    ],
)
def test_a_refusal_writes_nothing(flags, status, message):
    save_file({"a": X, "bad": X * np.float32("inf")}, "in.safetensors")
    assert message in command("quantize", "in.safetensors", "out.gguf", *flags, status=status)
    assert sorted(os.listdir()) == ["in.safetensors", "x.npy"]


def test_the_summary_stays_out_of_a_file_on_the_standard_output():
    command("quantize", "x.npy", "named.gguf", "--format", "q4_0")
    with open("out.gguf", "wb") as out:
        line = [BUILD / "bin/wick", "quantize", "x.npy", "/dev/stdout", "--format", "q4_0"]
        subprocess.run(line, stdout=out, check=True)
    assert filecmp.cmp("out.gguf", "named.gguf", shallow=False)


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    line = [BUILD / "bin" / "wick", "quantize", "x.npy", "out.gguf", "--format", "q4_0"]
    subprocess.run(line, stderr=terminal, check=True)
    assert b"#] 100%" in os.read(screen, 4096)
